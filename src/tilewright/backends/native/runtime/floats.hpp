// IEEE 754 arithmetic on the bits of floats and doubles: exact, to nearest even, with subnormals.

template <class Word, class Product, i32 Fraction> struct Format {
  using Bits = Word;
  static constexpr i32 kWidth = 8 * sizeof(Bits), kFraction = Fraction;
  static constexpr i32 kTopExponent = (1 << (kWidth - 1 - Fraction)) - 1, kBias = kTopExponent / 2;
  static constexpr Bits kSign = Bits(1) << (kWidth - 1), kOne = Bits(1) << Fraction;
  static constexpr Bits kInfinity = Bits(kTopExponent) << Fraction, kQuiet = kOne / 2;
  static constexpr Bits kNan = kInfinity | kQuiet;
  // A number on its way keeps this many bits below its last. The lowest says "and more".
  static constexpr i32 kExtra = 3;

  // The number is significand / kOne * 2^(exponent - kBias).
  struct Parts {
    i32 exponent;
    Bits significand;
  };

  INLINE Bits size(Bits x) { return x & ~kSign; }
  INLINE bool is_special(Bits x) { return size(x) - 1 >= kInfinity - 1; }

  // Of a finite number other than zero. Its significand has its top bit at kOne.
  INLINE Parts split(Bits x) {
    const i32 exponent = size(x) >> Fraction;
    const Bits significand = (x & (kOne - 1)) | (exponent ? kOne : 0);
    const i32 places = leading_zeros(significand) - (kWidth - 1 - Fraction);
    return {(exponent ? exponent : 1) - places, significand << places};
  }

  template <class T> INLINE T shift_sticky(T x, i32 places) {
    places = places < i32(8 * sizeof(T)) ? places : 8 * sizeof(T) - 1;
    return x >> places | (x >> places << places != x);
  }

  // Rounds significand / (kOne << kExtra) * 2^(exponent - kBias), for any significand but zero.
  __attribute__((noinline)) static Bits join(Bits sign, i32 exponent, Bits significand) {
    i32 excess = kWidth - 1 - leading_zeros(significand) - Fraction - kExtra;
    excess = exponent + excess < 1 ? 1 - exponent : excess;
    exponent += excess;
    significand = excess > 0 ? shift_sticky(significand, excess) : significand << -excess;
    significand = (significand + 3 + (significand >> kExtra & 1)) >> kExtra;
    // The significand's top bit adds one to the exponent.
    return sign | (exponent < kTopExponent ? (Bits(exponent - 1) << Fraction) + significand : kInfinity);
  }

  INLINE Bits nan_of(Bits a, Bits b) {
    return size(a) > kInfinity ? a | kQuiet : size(b) > kInfinity ? b | kQuiet : kNan;
  }

  INLINE Bits add(Bits a, Bits b) {
    const Bits large = size(a) < size(b) ? b : a, small = size(a) < size(b) ? a : b;
    if (size(large) >= kInfinity)
      return size(large) > kInfinity || (a ^ b) == kSign ? nan_of(a, b) : large;
    if (size(small) == 0 || (a ^ b) == kSign)
      return size(large) == 0 ? a & b : size(small) == 0 ? large : 0;
    const Parts x = split(large), y = split(small);
    const Bits lesser = shift_sticky(y.significand << kExtra, x.exponent - y.exponent);
    return join(large & kSign, x.exponent,
                (x.significand << kExtra) + negated_if((a ^ b) & kSign, lesser));
  }

  INLINE Bits multiply(Bits a, Bits b) {
    const Bits sign = (a ^ b) & kSign;
    if (is_special(a) || is_special(b)) {
      const Bits large = size(a) < size(b) ? size(b) : size(a);
      const bool has_zero = size(a) == 0 || size(b) == 0;
      return large < kInfinity ? sign : large > kInfinity || has_zero ? nan_of(a, b) : sign | large;
    }
    const Parts x = split(a), y = split(b);
    const Product whole = Product(x.significand) * y.significand;
    return join(sign, x.exponent + y.exponent - kBias, shift_sticky(whole, Fraction - kExtra));
  }

  INLINE Bits divide(Bits a, Bits b) {
    const Bits sign = (a ^ b) & kSign;
    if (is_special(a) || is_special(b)) {
      if (size(a) > kInfinity || size(b) > kInfinity || size(a) == size(b))
        return nan_of(a, b);
      return size(a) > size(b) ? sign | kInfinity : sign;
    }
    const Parts x = split(a), y = split(b);
    // A leading one counts the steps, so that this is no zero-overhead loop: see chess.hpp.
    constexpr Bits kDone = Bits(1) << (Fraction + kExtra + 2);
    Bits rest = x.significand, quotient = 1;
    while (quotient < kDone) {
      quotient = quotient << 1 | (rest >= y.significand);
      rest = (rest >= y.significand ? rest - y.significand : rest) << 1;
    }
    return join(sign, x.exponent - y.exponent + kBias - 1, (quotient - kDone) | (rest != 0));
  }

  INLINE Bits square_root(Bits a) {
    if (a - 1 >= kInfinity - 1)
      return size(a) == 0 || a == kInfinity ? a : nan_of(a, a);
    const Parts x = split(a);
    const i32 power = x.exponent - kBias;
    Bits rest = x.significand << (kExtra + (power & 1)), root = 0;
    for (Bits bit = kOne << kExtra; bit; bit >>= 1) {
      const Bits trial = 2 * root + bit;
      root += rest >= trial ? bit : 0;
      rest = (rest >= trial ? rest - trial : rest) << 1;
    }
    return join(0, (power >> 1) + kBias, root | (rest != 0));
  }

  INLINE Bits remainder(Bits a, Bits b) {
    if (size(a) >= kInfinity || size(b) > kInfinity || size(b) == 0)
      return nan_of(a, b);
    if (size(a) < size(b))
      return a;
    const Parts x = split(a), y = split(b);
    Bits rest = x.significand;
    for (i32 i = x.exponent; i >= y.exponent; i--)
      rest = (rest >= y.significand ? rest - y.significand : rest) << 1;
    return rest ? join(a & kSign, y.exponent + kExtra - 1, rest) : a & kSign;
  }

  INLINE Bits scale(Bits a, i32 power) {
    if (is_special(a))
      return a;
    const Parts x = split(a);
    power = power < -4 * kBias ? -4 * kBias : power > 4 * kBias ? 4 * kBias : power;
    return join(a & kSign, x.exponent + power + kExtra, x.significand);
  }

  // Below zero, zero or above it; `unordered` if either is a NaN.
  INLINE i32 compare(Bits a, Bits b, i32 unordered) {
    if (size(a) > kInfinity || size(b) > kInfinity)
      return unordered;
    const Bits x = kSign + negated_if(a & kSign, size(a)), y = kSign + negated_if(b & kSign, size(b));
    return (x > y) - (x < y);
  }

  template <class T> INLINE Bits from_integer(bool negative, T x) {
    if (x == 0)
      return 0;
    const i32 length = 8 * sizeof(T) - leading_zeros(x);
    const i32 excess = length > kWidth ? length - kWidth : 0;
    return join(negative ? kSign : 0, kBias + Fraction + kExtra + excess, shift_sticky(x, excess));
  }

  // Toward zero. What does not fit gives the nearest end of the range, and a NaN gives zero.
  template <class T> INLINE T to_integer(Bits a, bool has_sign) {
    const i32 power = i32(size(a) >> Fraction) - kBias;
    const bool negative = a & kSign;
    if (power < 0 || size(a) > kInfinity || (negative && !has_sign))
      return 0;
    if (power >= i32(8 * sizeof(T)) - has_sign)
      return (~T(0) >> has_sign) + negative;
    const Bits significand = (a & (kOne - 1)) | kOne;
    return negated_if(negative, power < Fraction ? T(significand >> (Fraction - power))
                                                 : T(significand) << (power - Fraction));
  }

  template <class Other> INLINE Bits convert(typename Other::Bits a) {
    const Bits sign = a & Other::kSign ? kSign : 0;
    constexpr i32 kFewer = Other::kFraction - Fraction;
    if (Other::is_special(a)) {
      const u64 fraction = a & (Other::kOne - 1);
      const Bits payload = kFewer > 0 ? fraction >> (kFewer & 63) : fraction << (-kFewer & 63);
      return sign | (Other::size(a) ? kInfinity : 0) | (fraction ? payload | kQuiet : 0);
    }
    const auto x = Other::split(a);
    constexpr i32 kDropped = kFewer > kExtra ? kFewer - kExtra : 0;
    const i32 exponent = x.exponent - Other::kBias + kBias + kExtra + kDropped - kFewer;
    return join(sign, exponent, shift_sticky(x.significand, kDropped));
  }

  enum Way { kDown, kUp, kToZero, kHalfAway, kHalfEven };

  INLINE Bits to_whole(Bits a, Way way) {
    const i32 power = i32(size(a) >> Fraction) - kBias;
    if (power >= Fraction || size(a) == 0)
      return a;
    constexpr Bits kUnit = Bits(kBias) << Fraction;
    const Bits unit = power < 0 ? kUnit : kOne >> power, half = power < 0 ? kUnit - kOne : unit / 2;
    const Bits rest = power < 0 ? size(a) : a & (unit - 1), whole = a - rest;
    const bool is_odd = power == 0 || (power > 0 && (whole & unit));
    const bool grows = way == kHalfAway   ? rest >= half
                       : way == kHalfEven ? rest + is_odd > half
                                          : rest && way == (a & kSign ? kDown : kUp);
    return whole + (grows ? unit : 0);
  }
};

using Single = Format<u32, u64, 23>;
using Double = Format<u64, unsigned __int128, 52>;

#define ARITHMETIC(F, mode)                                                                        \
  RUNTIME F::Bits __add##mode##3(F::Bits a, F::Bits b) { return F::add(a, b); }                    \
  RUNTIME F::Bits __sub##mode##3(F::Bits a, F::Bits b) {                                           \
    return __add##mode##3(a, F::size(b) > F::kInfinity ? b : b ^ F::kSign);                        \
  }                                                                                                \
  RUNTIME F::Bits __mul##mode##3(F::Bits a, F::Bits b) { return F::multiply(a, b); }               \
  RUNTIME F::Bits __div##mode##3(F::Bits a, F::Bits b) { return F::divide(a, b); }                 \
  RUNTIME i32 __le##mode##2(F::Bits a, F::Bits b) { return F::compare(a, b, 1); }                  \
  RUNTIME i32 __ge##mode##2(F::Bits a, F::Bits b) { return F::compare(a, b, -1); }                 \
  RUNTIME i32 __lt##mode##2(F::Bits a, F::Bits b) { return __le##mode##2(a, b); }                  \
  RUNTIME i32 __eq##mode##2(F::Bits a, F::Bits b) { return __le##mode##2(a, b); }                  \
  RUNTIME i32 __ne##mode##2(F::Bits a, F::Bits b) { return __le##mode##2(a, b); }                  \
  RUNTIME i32 __gt##mode##2(F::Bits a, F::Bits b) { return __ge##mode##2(a, b); }                  \
  RUNTIME i32 __unord##mode##2(F::Bits a, F::Bits b) { return F::compare(a, b, 2) == 2; }          \
  CONVERSIONS(F, mode, si, i32, u32)                                                               \
  CONVERSIONS(F, mode, di, i64, u64)

#define CONVERSIONS(F, mode, width, Signed, Unsigned)                                              \
  RUNTIME F::Bits __float##width##mode(Signed x) { return F::from_integer(x < 0, magnitude(x)); }  \
  RUNTIME F::Bits __floatun##width##mode(Unsigned x) { return F::from_integer(false, x); }         \
  RUNTIME Signed __fix##mode##width(F::Bits a) { return F::to_integer<Unsigned>(a, true); }        \
  RUNTIME Unsigned __fixuns##mode##width(F::Bits a) { return F::to_integer<Unsigned>(a, false); }

ARITHMETIC(Single, sf)
ARITHMETIC(Double, df)

RUNTIME u64 __extendsfdf2(u32 a) { return Double::convert<Single>(a); }
RUNTIME u32 __truncdfsf2(u64 a) { return Single::convert<Double>(a); }

// `mode` is the core's rounding register: floor 0, ceil 1, toward zero 2, away 3, and from 8 on
// nearest with the same four ways of breaking a tie, then even 12 and odd 13.
RUNTIME u32 __narrow_bf16(u32 a, u32 mode) {
  const u32 lean = (mode & 6) == 0 ? a >> 31 : (mode & 6) == 4 ? a >> 16 & 1 : 0;
  const u32 up = lean ^ (mode & 1), bias = mode >= 8 ? 0x7fff + up : 0xffff * up;
  return (Single::size(a) > Single::kInfinity ? a | Single::kQuiet : a + bias) >> 16;
}
