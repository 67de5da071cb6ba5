// <math.h>, from series that are cut off where the type's precision ends. Short code comes before
// speed, since a core has 16 KB for its program.

namespace math {

template <class T> struct Traits;
template <> struct Traits<float> : Single {};
template <> struct Traits<double> : Double {};

#define SHARED template <class T> __attribute__((noinline)) static T
#define SMALL template <class T> INLINE T

template <class T> INLINE auto bits(T x) { return __builtin_bit_cast(typename Traits<T>::Bits, x); }
SMALL number(typename Traits<T>::Bits x) { return __builtin_bit_cast(T, x); }
SMALL size(T x) { return number<T>(Traits<T>::size(bits(x))); }
SMALL with_sign_of(T x, T sign) { return number<T>(bits(x) ^ (bits(sign) & Traits<T>::kSign)); }
SMALL infinity() { return number<T>(Traits<T>::kInfinity); }
SMALL nan() { return number<T>(Traits<T>::kNan); }
template <class T> INLINE bool is_special(T x) { return Traits<T>::is_special(bits(x)); }
template <class T> constexpr i32 terms(i32 few, i32 many) { return sizeof(T) == 4 ? few : many; }

constexpr double kPi = 3.14159265358979323846, kLn2 = 0.69314718055994530942;
constexpr double kLn10 = 2.30258509299404568402, kRootOfPi = 1.77245385090551602730;
constexpr double kLogRootOfTurn = 0.91893853320467274178;
// The first part of each has so few bits that its product with a whole number is exact.
constexpr double kLn2High = 0x1.62ep-1, kLn2Low = 0x1.0bfbe8e7bcd5ep-15;
constexpr double kQuarterTurn[] = {0x1.921fbp0, 0x1.5110bp-22, 0x1.18469898cc517p-44};

// 1 / k! and 1 / k.
template <class T, bool Factorial> struct Reciprocals {
  T of[terms<T>(14, 28)] = {1};
  constexpr Reciprocals() {
    double product = 1;
    for (i32 k = 1; k < terms<T>(14, 28); k++) of[k] = 1 / (Factorial ? product *= k : k);
  }
};
template <class T> constexpr Reciprocals<T, true> kFactorials;
template <class T> constexpr Reciprocals<T, false> kFractions;

// The sum of `count` terms, whose factors lie `step` apart.
SHARED series(T x, const T *factors, i32 count, i32 step) {
  T sum = factors[--count * step];
  while (count--) sum = sum * x + factors[count * step];
  return sum;
}

SHARED scalbn(T x, i32 power) { return number<T>(Traits<T>::scale(bits(x), power)); }
SHARED sqrt(T x) { return number<T>(Traits<T>::square_root(bits(x))); }
SMALL fmod(T x, T y) { return number<T>(Traits<T>::remainder(bits(x), bits(y))); }
SMALL floor(T x) { return number<T>(Traits<T>::to_whole(bits(x), Traits<T>::kDown)); }
SMALL ceil(T x) { return number<T>(Traits<T>::to_whole(bits(x), Traits<T>::kUp)); }
SMALL trunc(T x) { return number<T>(Traits<T>::to_whole(bits(x), Traits<T>::kToZero)); }
SMALL round(T x) { return number<T>(Traits<T>::to_whole(bits(x), Traits<T>::kHalfAway)); }
SHARED rint(T x) { return number<T>(Traits<T>::to_whole(bits(x), Traits<T>::kHalfEven)); }
SMALL fmin(T x, T y) { return x < y || y != y ? x : y; }
SMALL fmax(T x, T y) { return x > y || y != y ? x : y; }
SMALL fdim(T x, T y) { return x <= y ? 0 : x - y; }

// As frexp gives it: 0 for a zero, an infinity or a NaN.
template <class T> __attribute__((noinline)) static i32 exponent(T x) {
  return is_special(x) ? 0 : Traits<T>::split(bits(x)).exponent - Traits<T>::kBias + 1;
}
SMALL logb(T x) { return !is_special(x) ? T(exponent(x) - 1) : x == 0 ? -infinity<T>() : size(x); }
SMALL fractional_part(T x) {
  return with_sign_of(size(x) == infinity<T>() ? 0 : size(x - trunc(x)), x);
}

SMALL nextafter(T x, T y) {
  if (!(x < y || x > y)) return x != x ? x : y;
  return x == 0 ? with_sign_of(number<T>(1), y)
                : number<T>(bits(x) + ((x < y) == (x > 0) ? 1 : -1));
}

// Taking off twice the divisor keeps the quotient even, which decides a tie.
SMALL remainder(T x, T y) {
  T rest = fmod(size(x), 2 * (y = size(y)));
  if (2 * rest > y && 2 * (rest -= y) >= y) rest -= y;
  return with_sign_of(rest, x);
}

// e^x - 1, for x within ln 2 of zero.
SMALL small_expm1(T x) { return x + x * x * series(x, kFactorials<T>.of + 2, terms<T>(8, 16), 1); }

// Far enough out for every power to overflow or vanish.
SMALL clamped(T x) { return size(x) > 1100 ? with_sign_of(T(1100), x) : x; }

SHARED exp(T x) {
  const T whole = rint((x = clamped(x)) * T(1 / kLn2));
  return scalbn(1 + small_expm1(x - whole * T(kLn2High) - whole * T(kLn2Low)), i32(whole));
}

SHARED exp2(T x) {
  const T whole = rint(x = clamped(x));
  return scalbn(1 + small_expm1((x - whole) * T(kLn2)), i32(whole));
}

SHARED expm1(T x) { return x == 0 ? x : size(x) < T(kLn2) ? small_expm1(x) : exp(x) - 1; }

// x is 2^power times a number near 1, whose logarithm this is.
SHARED log_of_fraction(T x, i32 &power) {
  using F = Traits<T>;
  power = 0;
  if (is_special(x) || x < 0) return x == 0 ? -infinity<T>() : x < 0 ? nan<T>() : x;
  const auto parts = F::split(bits(x));
  const bool is_high = parts.significand > typename F::Bits(F::kOne * 1.41421356);
  power = parts.exponent - F::kBias + is_high;
  const T excess = number<T>(bits(T(1)) + parts.significand - (F::kOne << is_high)) - 1;
  const T ratio = excess / (excess + 2), square = ratio * ratio;
  const T rest = 2 * square * series(square, kFractions<T>.of + 3, terms<T>(5, 11), 2);
  return excess - ratio * (excess - rest);
}

SHARED log(T x) {
  i32 power;
  const T rest = log_of_fraction(x, power);
  return power * T(kLn2High) + (power * T(kLn2Low) + rest);
}

SMALL log2(T x) {
  i32 power;
  const T rest = log_of_fraction(x, power);
  return power + rest * T(1 / kLn2);
}

SMALL log10(T x) { return log(x) * T(1 / kLn10); }

SHARED log1p(T x) {
  const T sum = 1 + x;
  return sum == 1 || x == infinity<T>() ? x : log(sum) * (x / (sum - 1));
}

SHARED pow(T x, T y) {
  if (y == 0 || x == 1 || (x == -1 && size(y) == infinity<T>())) return 1;
  const bool is_whole = rint(y) == y, is_odd = is_whole && rint(y / 2) != y / 2;
  if (x < 0 && !is_whole && !is_special(x)) return nan<T>();
  const T power = exp(y * log(double(size(x))));
  return is_odd ? with_sign_of(power, x) : power;
}

SMALL exp10(T x) { return pow(T(10), x); }

SMALL cbrt(T x) {
  if (is_special(x)) return x;
  const T root = with_sign_of(exp(log(size(x)) / 3), x);
  return root + (x / (root * root) - root) / 3;
}

SMALL hypot(T x, T y) {
  if (size(x) == infinity<T>() || size(y) == infinity<T>()) return infinity<T>();
  const T large = size(x) > size(y) ? size(x) : size(y), small = size(x) > size(y) ? y : x;
  return large == 0 ? size(small) : large * sqrt(1 + (small / large) * (small / large));
}

// The sine of x plus some quarter turns. Beyond 2^32 the turns cannot be taken off exactly.
SHARED turned_sine(T x, i32 quarters) {
  T near = x;
  if (!(size(x) <= T(kPi / 4))) {
    const double turns = rint(x * (2 / kPi));
    double rest = x;
    for (double part : kQuarterTurn) rest -= turns * part;
    near = rest, quarters += i32(i64(turns));
  }
  const T square = -(near * near), first = quarters & 1 ? 1 : near;
  const T *factors = kFactorials<T>.of + 3 - (quarters & 1);
  const T sum =
      x == 0 ? first : first + first * square * series(square, factors, terms<T>(5, 9), 2);
  return quarters & 2 ? -sum : sum;
}

SMALL sin(T x) { return turned_sine(x, 0); }
SMALL cos(T x) { return turned_sine(x, 1); }
SMALL tan(T x) { return sin(x) / cos(x); }

SHARED atan(T x) {
  const bool is_steep = size(x) > 1;
  T slope = is_steep ? 1 / size(x) : size(x), times = 1;
  for (; slope > T(0.25); times *= 2) slope /= 1 + sqrt(1 + slope * slope);
  const T angle =
      times * slope * series(-(slope * slope), kFractions<T>.of + 1, terms<T>(7, 14), 2);
  return with_sign_of(is_steep ? T(kPi / 2) - angle : angle, x);
}

SHARED atan2(T y, T x) {
  const T angle = size(x) == size(y) ? (x == 0 ? 0 : T(kPi / 4)) : atan(size(y / x));
  return with_sign_of(bits(x) & Traits<T>::kSign ? T(kPi) - angle : angle, y);
}

SMALL asin(T x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
SMALL acos(T x) { return atan2(sqrt((1 - x) * (1 + x)), x); }

SMALL tanh(T x) {
  const T excess = expm1(2 * size(x));
  return with_sign_of(size(x) > 20 ? 1 : excess / (excess + 2), x);
}

// e^x / 2, which is finite a little further than e^x.
SMALL half_exp(T x) {
  const T root = exp(x / 2);
  return root / 2 * root;
}

SMALL sinh(T x) {
  const T excess = expm1(size(x));
  return with_sign_of(size(x) > 20 ? half_exp(size(x)) : (excess + excess / (excess + 1)) / 2, x);
}

SMALL cosh(T x) { return size(x) > 20 ? half_exp(size(x)) : (exp(x) + exp(-x)) / 2; }

SMALL asinh(T x) {
  const T a = size(x);
  return with_sign_of(a > T(1e9) ? log(a) + T(kLn2) : log1p(a + a * a / (1 + sqrt(1 + a * a))), x);
}

SMALL acosh(T x) {
  return x < 1 ? nan<T>() : x > T(1e9) ? log(x) + T(kLn2) : log1p(x - 1 + sqrt((x - 1) * (x + 1)));
}

SMALL atanh(T x) { return with_sign_of(log1p(2 * size(x) / (1 - size(x))) / 2, x); }

// e^(-x^2) / sqrt(pi). The square of the upper half of x is exact.
SHARED bell(T x) {
  const T high =
      number<T>(bits(x) & ~typename Traits<T>::Bits(0) << (Traits<T>::kFraction / 2 + 2));
  return exp(-(high * high)) * exp((high - x) * (high + x)) * T(1 / kRootOfPi);
}

// erfc from 1 on, as a continued fraction. It needs more terms, the nearer x is to 1.
SHARED tail(T x) {
  if (x > 30) return 0;
  T rest = x;
  for (i32 k = 3 + i32(terms<T>(45, 200) / (x * x) + terms<T>(8, 32) / x); k > 0; k--)
    rest = x + T(k) * T(0.5) / rest;
  return bell(x) / rest;
}

SHARED erf(T x) {
  if (!(size(x) < 1)) return x != x ? x : with_sign_of(size(x) > 6 ? 1 : 1 - tail(size(x)), x);
  const T square = -(x * x);
  T sum = 0;
  for (i32 k = terms<T>(10, 18); k > 0; k--)
    sum = (sum + kFactorials<T>.of[k] / T(2 * k + 1)) * square;
  return x == 0 ? x : (x + x * sum) * T(2 / kRootOfPi);
}

SMALL erfc(T x) { return x >= 1 ? tail(x) : 1 - erf(x); }

// log Γ(x) for a positive x: Stirling's series, once Γ(x + 1) = x Γ(x) has raised x far enough.
__attribute__((noinline)) static double log_gamma(double x) {
  static constexpr double kTerms[] = {1. / 12,    -1. / 360, 1. / 1260,
                                      -1. / 1680, 1. / 1188, -691. / 360360};
  if (x == 1 || x == 2 || x == infinity<double>()) return x > 2 ? x : 0;
  double factors = 1;
  for (; x < 12; x++) factors *= x;
  const double rest = series(1 / (x * x), kTerms, 6, 1) / x + (kLogRootOfTurn - 0.5);
  return (x - 0.5) * (log(x) - 1) + rest - log(factors);
}

// Γ(x) Γ(1 - x) = π / sin πx gives the rest.
INLINE double sine_of_half_turns(double x) {
  const double whole = rint(x), sine = sin(kPi * (x - whole));
  return fmod(whole, 2.) ? -sine : sine;
}
SMALL lgamma(T x) {
  if (!(x <= 0)) return log_gamma(x);
  if (x == rint(x)) return infinity<T>();
  return log(kPi) - log(size(sine_of_half_turns(x))) - log_gamma(1. - x);
}
SMALL tgamma(T x) {
  if (x <= 0 && x == rint(x)) return x == 0 ? 1 / x : nan<T>();
  const double result = exp(lgamma(double(x)));
  return x < 0 ? with_sign_of(result, sine_of_half_turns(x)) : x == rint(x) ? rint(result) : result;
}

} // namespace math

#define OF_ONE(name)                                                                               \
  RUNTIME float name##f(float x) { return math::name(x); }                                         \
  RUNTIME double name(double x) { return math::name(x); }
#define OF_TWO(name)                                                                               \
  RUNTIME float name##f(float x, float y) { return math::name(x, y); }                             \
  RUNTIME double name(double x, double y) { return math::name(x, y); }

// clang-format off
OF_ONE(sqrt) OF_ONE(cbrt) OF_ONE(floor) OF_ONE(ceil) OF_ONE(trunc) OF_ONE(round) OF_ONE(rint)
OF_ONE(exp) OF_ONE(exp2) OF_ONE(exp10) OF_ONE(expm1) OF_ONE(log) OF_ONE(log2) OF_ONE(log10)
OF_ONE(log1p) OF_ONE(sin) OF_ONE(cos) OF_ONE(tan) OF_ONE(asin) OF_ONE(acos) OF_ONE(atan)
OF_ONE(sinh) OF_ONE(cosh) OF_ONE(tanh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh) OF_ONE(erf)
OF_ONE(erfc) OF_TWO(fmod) OF_TWO(fmin) OF_TWO(fmax) OF_TWO(fdim) OF_TWO(pow) OF_TWO(atan2)
OF_TWO(hypot) OF_TWO(nextafter) OF_TWO(remainder) OF_ONE(logb) OF_ONE(lgamma) OF_ONE(tgamma)
    // clang-format on

    RUNTIME float scalbnf(float x, i32 power) {
  return math::scalbn(x, power);
}
RUNTIME double scalbn(double x, i32 power) { return math::scalbn(x, power); }
RUNTIME float ldexpf(float x, i32 power) { return math::scalbn(x, power); }
RUNTIME double ldexp(double x, i32 power) { return math::scalbn(x, power); }

// The halves of frexp and modf, which LLVM returns as pairs.
RUNTIME i32 __exponentf(float x) { return math::exponent(x); }
RUNTIME i32 __exponent(double x) { return math::exponent(x); }
RUNTIME float __fractional_partf(float x) { return math::fractional_part(x); }
RUNTIME double __fractional_part(double x) { return math::fractional_part(x); }

// The product is exact as a double. A sum that is not is made odd, so that it rounds only once.
RUNTIME float fmaf(float x, float y, float z) {
  const double product = double(x) * y, sum = product + z, added = sum - product;
  const double error = (product - (sum - added)) + (z - added);
  const u64 raw = math::bits(sum);
  if (math::is_special(error) || raw & 1) return sum;
  return math::number<double>((error < 0) == (sum < 0) ? raw + 1 : raw - 1);
}
