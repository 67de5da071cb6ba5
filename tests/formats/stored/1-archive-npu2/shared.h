#define STEP 1000

#ifdef __cplusplus
extern "C"
#endif
int bias(int calls);
