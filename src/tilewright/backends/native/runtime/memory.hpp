// Block moves, and the steps of start-up. A store of less than a word takes seven cycles, so
// whole words move wherever the addresses allow.

RUNTIME void *memcpy(void *__restrict target, const void *__restrict source, u32 size) {
  u32 words = (u32(target) | u32(source)) & 3 ? 0 : size / 4;
  for (u32 i = 0; i < words; i++)
    ((u32 *)target)[i] = ((const u32 *)source)[i];
  for (u32 i = 4 * words; i < size; i++)
    ((u8 *)target)[i] = ((const u8 *)source)[i];
  return target;
}

RUNTIME void *memmove(void *target, const void *source, u32 size) {
  u8 *to = (u8 *)target;
  const u8 *from = (const u8 *)source;
  const i32 step = to < from ? 1 : -1;
  for (u32 left = size, i = to < from ? 0 : size - 1; left; left--, i += step)
    to[i] = from[i];
  return target;
}

RUNTIME void *memset(void *target, i32 byte, u32 size) {
  u32 words = u32(target) & 3 ? 0 : size / 4;
  for (u32 i = 0; i < words; i++)
    ((u32 *)target)[i] = u8(byte) * 0x01010101u;
  for (u32 i = 4 * words; i < size; i++)
    ((u8 *)target)[i] = byte;
  return target;
}

RUNTIME i32 memcmp(const u8 *a, const u8 *b, u32 size) {
  for (u32 i = 0; i < size; i++)
    if (a[i] != b[i])
      return a[i] - b[i];
  return 0;
}

RUNTIME i32 bcmp(const u8 *a, const u8 *b, u32 size) { return memcmp(a, b, size); }

RUNTIME u32 strlen(const char *text) {
  u32 length = 0;
  while (text[length])
    length++;
  return length;
}

RUNTIME void abort() { tw_abort(nullptr); }
RUNTIME void __cxa_pure_virtual() { tw_abort(nullptr); }

extern "C" u32 __bss_start[], __bss_end[];
extern "C" void (*const __init_array_start[])(), (*const __init_array_end[])();

RUNTIME void __clear_statics() {
  for (u32 *word = __bss_start; word < __bss_end; word++)
    *word = 0;
}

RUNTIME void __construct_statics() {
  for (auto *entry = __init_array_start; entry < __init_array_end; entry++)
    (*entry)();
}
