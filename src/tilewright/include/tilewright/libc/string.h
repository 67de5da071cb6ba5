/* The part of <string.h> that a core has, written so that the bounds checks see every access. */
#pragma once
#include <tilewright/machine.h>

/* The compiler turns these three into its own operations. */
#ifdef __cplusplus
extern "C" {
#endif
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
#ifdef __cplusplus
}
#endif

TW_INLINE int memcmp(const void *left, const void *right, size_t size) {
  const unsigned char *a = (const unsigned char *)left, *b = (const unsigned char *)right;
  for (size_t i = 0; i < size; i++)
    if (a[i] != b[i])
      return a[i] - b[i];
  return 0;
}

TW_INLINE size_t strlen(const char *text) {
  size_t length = 0;
  while (((const volatile char *)text)[length])
    length++;
  return length;
}

TW_INLINE int strcmp(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  return (unsigned char)*a - (unsigned char)*b;
}
