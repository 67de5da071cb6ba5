/* <math.h> for a core. The functions are the host's or our runtime's, so
 * their last bit may differ from Peano's. */
#pragma once
#include <tilewright/machine.h>

#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

typedef float float_t;
typedef double double_t;

#ifndef __cplusplus
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)
#endif

/* A builtin may become a call of the library's function, so each of these needs another symbol. */
#define TW_MATH(type, name, parameters, ...)                                                       \
  TW_INLINE type name parameters __asm__("tw_inline_" #name);                                      \
  TW_INLINE type name parameters { return __builtin_##name(__VA_ARGS__); }
#define TW_MATH_1(name) TW_MATH(double, name, (double x), x) TW_MATH(float, name##f, (float x), x)
#define TW_MATH_2(name)                                                                            \
  TW_MATH(double, name, (double x, double y), x, y)                                                \
  TW_MATH(float, name##f, (float x, float y), x, y)

TW_MATH_1(acos)
TW_MATH_1(acosh)
TW_MATH_1(asin)
TW_MATH_1(asinh)
TW_MATH_1(atan)
TW_MATH_1(atanh)
TW_MATH_1(cbrt)
TW_MATH_1(ceil)
TW_MATH_1(cos)
TW_MATH_1(cosh)
TW_MATH_1(erf)
TW_MATH_1(erfc)
TW_MATH_1(exp)
TW_MATH_1(exp2)
TW_MATH_1(expm1)
TW_MATH_1(fabs)
TW_MATH_1(floor)
TW_MATH_1(lgamma)
TW_MATH_1(log)
TW_MATH_1(log10)
TW_MATH_1(log1p)
TW_MATH_1(log2)
TW_MATH_1(logb)
TW_MATH_1(nearbyint)
TW_MATH_1(rint)
TW_MATH_1(round)
TW_MATH_1(sin)
TW_MATH_1(sinh)
TW_MATH_1(sqrt)
TW_MATH_1(tan)
TW_MATH_1(tanh)
TW_MATH_1(tgamma)
TW_MATH_1(trunc)
TW_MATH_2(atan2)
TW_MATH_2(copysign)
TW_MATH_2(fdim)
TW_MATH_2(fmax)
TW_MATH_2(fmin)
TW_MATH_2(fmod)
TW_MATH_2(nextafter)
TW_MATH_2(pow)
TW_MATH_2(remainder)

TW_MATH(double, fma, (double x, double y, double z), x, y, z)
TW_MATH(float, fmaf, (float x, float y, float z), x, y, z)
TW_MATH(double, hypot, (double x, double y), x, y)
TW_MATH(double, scalbn, (double x, int power), x, power)
TW_MATH(float, scalbnf, (float x, int power), x, power)
TW_INLINE float hypotf(float x, float y) { return (float)sqrt((double)x * x + (double)y * y); }
TW_INLINE double ldexp(double x, int power) { return __builtin_scalbn(x, power); }
TW_INLINE float ldexpf(float x, int power) { return __builtin_scalbnf(x, power); }
TW_INLINE double frexp(double x, int *power) { return __builtin_frexp(x, power); }
TW_INLINE float frexpf(float x, int *power) { return (float)frexp(x, power); }
TW_MATH(double, modf, (double x, double *whole), x, whole)
TW_MATH(float, modff, (float x, float *whole), x, whole)
TW_INLINE long lround(double x) { return (long)round(x); }
TW_INLINE long lroundf(float x) { return (long)roundf(x); }
TW_INLINE long lrint(double x) { return (long)rint(x); }
TW_INLINE long lrintf(float x) { return (long)rintf(x); }
