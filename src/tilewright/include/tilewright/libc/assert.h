/* As the standard asks, this header follows NDEBUG anew each time that it is included. */
#include <tilewright/machine.h>

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : tw_abort("failed the assertion " #__VA_ARGS__))
#endif

#if !defined(__cplusplus) && !defined(static_assert)
#define static_assert _Static_assert
#endif
