/* The part of <stdlib.h> that a core has. It has no heap. */
#pragma once
#include <tilewright/machine.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

typedef struct {
  int quot, rem;
} div_t;
typedef struct {
  long quot, rem;
} ldiv_t;
typedef struct {
  long long quot, rem;
} lldiv_t;

TW_INLINE __attribute__((noreturn)) void abort(void) { tw_abort("called abort()"); }
TW_INLINE __attribute__((noreturn)) void exit(int status) { tw_abort("called exit()"); }

#ifndef __cplusplus
TW_INLINE int abs(int x) { return x < 0 ? -x : x; }
#endif
TW_INLINE long labs(long x) { return x < 0 ? -x : x; }
TW_INLINE long long llabs(long long x) { return x < 0 ? -x : x; }
TW_INLINE div_t div(int a, int b) { return (div_t){a / b, a % b}; }
TW_INLINE ldiv_t ldiv(long a, long b) { return (ldiv_t){a / b, a % b}; }
TW_INLINE lldiv_t lldiv(long long a, long long b) { return (lldiv_t){a / b, a % b}; }
