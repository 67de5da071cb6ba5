// Peano's intrinsics for moving, combining and converting vectors, on top of the API's classes.
#pragma once

TW_BEGIN_INLINE

namespace aie::detail {

// Intrinsics take the machine's own types, and the API's classes that convert to them.
template <class T>
concept Register = HostVector<T> || Vector<T> || Accum<T>;

template <class T> auto lift(const T &x) {
  if constexpr (!HostVector<T>) {
    return x;
  } else {
    using Lane = lane_of<T>;
    constexpr unsigned N = lane_count<T>;
    if constexpr (one_of<Lane, tw_acc32, long long, double> ||
                  std::is_same_v<T, typename native_accumulator<float, N>::type>)
      return accum(x);
    else if constexpr (one_of<Lane, v2int4, v2uint4>)
      return vector<integer_t<4, std::is_same_v<Lane, v2int4>>, 2 * N>(x);
    else
      return vector<Lane, N>(x);
  }
}

template <class T> using lifted = decltype(lift(std::declval<T>()));
template <class T> using native = typename lifted<T>::native_type;

template <class T> vector<uint8, sizeof(T)> as_bytes(const T &x) { return lift(x).data; }
template <class T, unsigned N> T from_bytes(const vector<uint8, N> &x) {
  return (T) typename vector<uint8, N>::stored_type(x.data);
}

template <class T, class Scalar> T filled(Scalar value) {
  using Class = lifted<T>;
  if constexpr (Accum<Class>)
    return Class(splat<Class::size()>(typename Class::lane(value)));
  else if constexpr (HostVector<Scalar>)
    return from_bytes<T>(as_bytes(value).template grow_replicate<sizeof(T)>());
  else
    return as<Class>(value);
}

template <unsigned N> auto mask_word(const mask<N> &m) {
  if constexpr (N > 32)
    return m.to_uint64();
  else
    return m.to_uint32();
}

// A shuffle mode transposes matrices of `rows` by `columns` elements of `bits` bits, which fill
// the two operands, and gives the low or the high half of the result.
constexpr unsigned shuffle_mode(unsigned bits, unsigned rows, unsigned columns, unsigned high = 0) {
  return __builtin_ctz(bits / 8) | __builtin_ctz(rows) << 4 | __builtin_ctz(columns) << 8 |
         high << 12 | 1 << 16;
}

inline lanes<uint8, 64> shuffle_bytes(lanes<uint8, 128> both, unsigned mode) {
  unsigned size = mode & 15, rows = mode >> 4 & 15, columns = mode >> 8 & 15;
  lanes<uint8, 64> result;
#pragma clang loop unroll(full)
  for (unsigned i = 0; i < 64; i++) {
    unsigned byte = i + (mode >> 12 & 1) * 64, element = byte >> size;
    unsigned matrix = element >> (rows + columns), row = element & ((1 << rows) - 1);
    unsigned column = element >> rows & ((1 << columns) - 1);
    result[i] =
        both[((matrix << rows | row) << columns | column) << size | (byte & ((1 << size) - 1))];
  }
  return result;
}

// Indexed by the number that Peano gives each mode. Zero marks those that are no transposition.
#define TW_BOTH_HALVES(bits, rows, columns)                                                        \
  shuffle_mode(bits, rows, columns), shuffle_mode(bits, rows, columns, 1)
inline constexpr unsigned shuffle_modes[] = {TW_BOTH_HALVES(8, 64, 2),
                                             TW_BOTH_HALVES(16, 32, 2),
                                             TW_BOTH_HALVES(32, 16, 2),
                                             TW_BOTH_HALVES(64, 8, 2),
                                             TW_BOTH_HALVES(128, 4, 2),
                                             TW_BOTH_HALVES(256, 2, 2),
                                             TW_BOTH_HALVES(128, 2, 4),
                                             TW_BOTH_HALVES(64, 2, 8),
                                             TW_BOTH_HALVES(32, 2, 16),
                                             TW_BOTH_HALVES(16, 2, 32),
                                             TW_BOTH_HALVES(8, 2, 64),
                                             TW_BOTH_HALVES(512, 1, 2),
                                             TW_BOTH_HALVES(16, 16, 4),
                                             TW_BOTH_HALVES(16, 4, 16),
                                             shuffle_mode(16, 8, 4),
                                             shuffle_mode(16, 4, 8),
                                             TW_BOTH_HALVES(32, 8, 4),
                                             TW_BOTH_HALVES(32, 4, 8),
                                             shuffle_mode(32, 4, 4),
                                             shuffle_mode(8, 8, 8),
                                             shuffle_mode(8, 16, 4),
                                             shuffle_mode(8, 4, 16),
                                             0,
                                             shuffle_mode(16, 4, 4),
                                             shuffle_mode(16, 4, 2),
                                             shuffle_mode(16, 2, 4),
                                             shuffle_mode(16, 8, 2),
                                             shuffle_mode(16, 2, 8),
                                             shuffle_mode(16, 16, 2),
                                             shuffle_mode(16, 2, 16),
                                             shuffle_mode(8, 8, 4),
                                             shuffle_mode(8, 4, 8),
                                             shuffle_mode(32, 8, 2),
                                             shuffle_mode(32, 2, 8),
                                             shuffle_mode(64, 4, 2),
                                             shuffle_mode(64, 2, 4),
                                             TW_BOTH_HALVES(16, 8, 8)};

} // namespace aie::detail

// clang-format off
enum : unsigned {
  T8_64x2_lo, T8_64x2_hi, T16_32x2_lo, T16_32x2_hi, T32_16x2_lo, T32_16x2_hi, T64_8x2_lo, T64_8x2_hi,
  T128_4x2_lo, T128_4x2_hi, T256_2x2_lo, T256_2x2_hi, T128_2x4_lo, T128_2x4_hi, T64_2x8_lo, T64_2x8_hi,
  T32_2x16_lo, T32_2x16_hi, T16_2x32_lo, T16_2x32_hi, T8_2x64_lo, T8_2x64_hi, T512_1x2_lo, T512_1x2_hi,
  T16_16x4_lo, T16_16x4_hi, T16_4x16_lo, T16_4x16_hi, T16_8x4, T16_4x8, T32_8x4_lo, T32_8x4_hi,
  T32_4x8_lo, T32_4x8_hi, T32_4x4, T8_8x8, T8_16x4, T8_4x16,
  T16_4x4 = 39, T16_4x2, T16_2x4, T16_8x2, T16_2x8, T16_16x2, T16_2x16, T8_8x4, T8_4x8,
#if __AIE_ARCH__ == 21
  T32_8x2, T32_2x8, T64_4x2, T64_2x4, T16_8x8_lo, T16_8x8_hi,
#endif
#define TW_INTERLEAVING(sizes, apart, together)                                                    \
  DINTLV_lo_##sizes = apart##_lo, DINTLV_hi_##sizes = apart##_hi,                                  \
  INTLV_lo_##sizes = together##_lo, INTLV_hi_##sizes = together##_hi
  TW_INTERLEAVING(8o16, T8_64x2, T8_2x64), TW_INTERLEAVING(16o32, T16_32x2, T16_2x32),
  TW_INTERLEAVING(32o64, T32_16x2, T32_2x16), TW_INTERLEAVING(64o128, T64_8x2, T64_2x8),
  TW_INTERLEAVING(128o256, T128_4x2, T128_2x4), TW_INTERLEAVING(256o512, T256_2x2, T256_2x2),
  TW_INTERLEAVING(512o1024, T512_1x2, T512_1x2)
};
// clang-format on

#define TW_MODE_ALIAS(mode) inline constexpr unsigned shuffle_##mode = mode;
#define TW_MODE_ALIASES(a, b)                                                                      \
  TW_MODE_ALIAS(a##_lo)                                                                            \
  TW_MODE_ALIAS(a##_hi)                                                                            \
  TW_MODE_ALIAS(b##_lo)                                                                            \
  TW_MODE_ALIAS(b##_hi)
TW_MODE_ALIASES(T8_64x2, T8_2x64)
TW_MODE_ALIASES(T16_32x2, T16_2x32)
TW_MODE_ALIASES(T32_16x2, T32_2x16)
TW_MODE_ALIASES(T64_8x2, T64_2x8)
TW_MODE_ALIASES(T128_4x2, T128_2x4)
TW_MODE_ALIASES(T256_2x2, T512_1x2)
TW_MODE_ALIASES(T16_16x4, T16_4x16)
TW_MODE_ALIASES(T32_8x4, T32_4x8)
TW_MODE_ALIAS(T8_8x8)
TW_MODE_ALIAS(T8_16x4)
TW_MODE_ALIAS(T8_4x16)
TW_MODE_ALIAS(T8_8x4)
TW_MODE_ALIAS(T8_4x8)
TW_MODE_ALIAS(T16_8x4)
TW_MODE_ALIAS(T16_4x8)
TW_MODE_ALIAS(T16_4x4)
TW_MODE_ALIAS(T16_4x2)
TW_MODE_ALIAS(T16_2x4)
TW_MODE_ALIAS(T16_8x2)
TW_MODE_ALIAS(T16_2x8)
TW_MODE_ALIAS(T16_16x2)
TW_MODE_ALIAS(T16_2x16)
TW_MODE_ALIAS(T32_4x4)

// Calls `Family(type)` for each of the machine's vector and accumulator types.
#define TW_EACH_LENGTH(Family, a, b, c, d, element)                                                \
  Family(v##a##element) Family(v##b##element) Family(v##c##element) Family(v##d##element)
#define TW_EACH_VECTOR(Family)                                                                     \
  TW_EACH_LENGTH(Family, 32, 64, 128, 256, int4)                                                   \
  TW_EACH_LENGTH(Family, 32, 64, 128, 256, uint4)                                                  \
  TW_EACH_LENGTH(Family, 16, 32, 64, 128, int8)                                                    \
  TW_EACH_LENGTH(Family, 16, 32, 64, 128, uint8)                                                   \
  TW_EACH_LENGTH(Family, 8, 16, 32, 64, int16)                                                     \
  TW_EACH_LENGTH(Family, 8, 16, 32, 64, uint16)                                                    \
  TW_EACH_LENGTH(Family, 4, 8, 16, 32, int32)                                                      \
  TW_EACH_LENGTH(Family, 4, 8, 16, 32, uint32)                                                     \
  TW_EACH_LENGTH(Family, 4, 8, 16, 32, float)                                                      \
  TW_EACH_LENGTH(Family, 8, 16, 32, 64, bfloat16)
#define TW_EACH_ACCUMULATOR(Family)                                                                \
  TW_EACH_LENGTH(Family, 8, 16, 32, 64, acc32)                                                     \
  TW_EACH_LENGTH(Family, 4, 8, 16, 32, acc64)                                                      \
  TW_EACH_LENGTH(Family, 8, 16, 32, 64, accfloat)

// Everything here is a template, so that the prelude instantiates nothing that a kernel does not
// use.
#define TW_PARTS(type)                                                                             \
  template <class T = type> T undef_##type() { return T(); }                                       \
  template <class T = type> T null_##type() { return T(); }                                        \
  template <class T = type> T broadcast_zero_to_##type() { return T(); }                           \
  template <class T = type> T broadcast_one_to_##type() { return aie::detail::filled<T>(1); }      \
  template <class Scalar> type broadcast_to_##type(Scalar value) {                                 \
    return aie::detail::filled<type>(value);                                                       \
  }                                                                                                \
  template <class T> type extract_##type(const T &from, int index) {                               \
    return aie::detail::from_bytes<type>(                                                          \
        aie::detail::as_bytes(from).template extract<sizeof(type)>(index));                        \
  }                                                                                                \
  template <class T> type set_##type(int index, const T &part) {                                   \
    return aie::detail::from_bytes<type>(                                                          \
        aie::detail::as_bytes(part).template grow<sizeof(type)>(index));                           \
  }
TW_EACH_VECTOR(TW_PARTS)
TW_EACH_ACCUMULATOR(TW_PARTS)
TW_PARTS(v4bfloat16)
TW_PARTS(v4int16)
TW_PARTS(v8int8)
TW_PARTS(v2int32)

#define TW_BROADCASTS(suffix, type)                                                                \
  template <class Scalar> type broadcast_##suffix(Scalar value) {                                  \
    return aie::detail::filled<type>(value);                                                       \
  }                                                                                                \
  template <class T = type> T broadcast_zero_##suffix() { return T(); }                            \
  template <class T = type> T broadcast_one_##suffix() { return aie::detail::filled<T>(1); }
TW_BROADCASTS(s8, v64int8)
TW_BROADCASTS(u8, v64uint8)
TW_BROADCASTS(s16, v32int16)
TW_BROADCASTS(u16, v32uint16)
TW_BROADCASTS(s32, v16int32)
TW_BROADCASTS(u32, v16uint32)
TW_BROADCASTS(bfloat16, v32bfloat16)
TW_BROADCASTS(float, v16float)

// An unqualified call with the API's classes also finds the API's function of the same name. The
// empty pack makes these the less specialised, so that the API's is chosen.
#define TW_INTRINSIC(...)                                                                          \
  template <__VA_ARGS__, class... None>                                                            \
    requires(sizeof...(None) == 0)
#define TW_REGISTER aie::detail::Register

TW_INTRINSIC(TW_REGISTER A, TW_REGISTER B)
auto concat(const A &a, const B &b, None...) {
  return aie::concat(aie::detail::lift(a), aie::detail::lifted<A>(aie::detail::lift(b).data))
      .to_native();
}
template <aie::detail::HostVector A> auto concat(A a, A b, A c, A d) {
  return ::concat(::concat(a, b), ::concat(c, d));
}

template <TW_REGISTER A, class Part> auto insert(const A &into, int index, const Part &part) {
  if constexpr (aie::Elem<Part>) {
    auto result = aie::detail::lift(into);
    result.set(part, index);
    return result.to_native();
  } else {
    using namespace aie::detail;
    return from_bytes<native<A>>(as_bytes(into).insert(index, as_bytes(part)));
  }
}
template <TW_REGISTER A, class Scalar> auto upd_elem(const A &into, int index, Scalar value) {
  return ::insert(into, index, value);
}
template <TW_REGISTER A> auto ext_elem(const A &from, int index, int = 0) {
  return aie::detail::lift(from).get(index);
}
template <TW_REGISTER A> auto extract_elem(const A &from, int index, int = 0) {
  return ext_elem(from, index);
}
template <TW_REGISTER A> auto broadcast_elem(const A &from, int index) {
  return aie::detail::filled<aie::detail::native<A>>(ext_elem(from, index));
}

template <TW_REGISTER A, TW_REGISTER B> auto shift_bytes(const A &a, const B &b, unsigned bytes) {
  using namespace aie::detail;
  return from_bytes<native<A>>(aie::shuffle_down_fill(as_bytes(a), as_bytes(b), bytes));
}
template <TW_REGISTER A, TW_REGISTER B> auto shift(const A &a, const B &b, unsigned elements) {
  return shift_bytes(a, b, elements * sizeof(A) / aie::detail::lifted<A>::size());
}
template <TW_REGISTER A, class Scalar> auto shiftl_elem(const A &a, Scalar last) {
  return shift(a, aie::detail::filled<aie::detail::native<A>>(last), 1);
}
template <TW_REGISTER A, class Scalar> auto shiftr_elem(const A &a, Scalar first) {
  return aie::detail::lift(a).push(first).to_native();
}

template <TW_REGISTER A, TW_REGISTER B> auto shuffle(const A &a, const B &b, unsigned mode) {
  using namespace aie::detail;
  static_assert(sizeof(A) == 64 && sizeof(B) == 64, "shuffle() takes vectors of 512 bits");
  if (mode >= std::size(shuffle_modes) || !shuffle_modes[mode])
    tw_unmodelled("a shuffle mode that is not a transposition");
  occupy<unit::alu, 1>();
  return (native<A>)shuffle_bytes(join(as_bytes(a).values(), as_bytes(b).values()),
                                  shuffle_modes[mode]);
}
template <TW_REGISTER A> auto shuffle(const A &a, unsigned mode) { return shuffle(a, a, mode); }

#define TW_ELEMENTWISE(name, api, result)                                                          \
  TW_INTRINSIC(TW_REGISTER A, TW_REGISTER B)                                                       \
  auto name(const A &a, const B &b, None...) {                                                     \
    using namespace aie::detail;                                                                   \
    return result(aie::api(lift(a), lifted<A>(lift(b).data)));                                     \
  }
TW_ELEMENTWISE(add, add, native<A>)
TW_ELEMENTWISE(sub, sub, native<A>)
TW_ELEMENTWISE(min, min, native<A>)
TW_ELEMENTWISE(max, max, native<A>)
TW_ELEMENTWISE(maxdiff, maxdiff, native<A>)
TW_ELEMENTWISE(band, bit_and, native<A>)
TW_ELEMENTWISE(bor, bit_or, native<A>)
TW_ELEMENTWISE(bxor, bit_xor, native<A>)
TW_ELEMENTWISE(lt, lt, mask_word)
TW_ELEMENTWISE(le, le, mask_word)
TW_ELEMENTWISE(gt, gt, mask_word)
TW_ELEMENTWISE(ge, ge, mask_word)
TW_ELEMENTWISE(eq, eq, mask_word)
TW_ELEMENTWISE(ne, neq, mask_word)

TW_INTRINSIC(TW_REGISTER A)
auto abs(const A &a, None...) { return aie::abs(aie::detail::lift(a)).to_native(); }
TW_INTRINSIC(TW_REGISTER A)
auto neg(const A &a, None...) { return aie::neg(aie::detail::lift(a)).to_native(); }
template <TW_REGISTER A> auto bneg(const A &a) {
  return aie::bit_not(aie::detail::lift(a)).to_native();
}
template <TW_REGISTER A> auto eqz(const A &a) { return ::eq(a, aie::detail::native<A>()); }
template <TW_REGISTER A> auto ltz(const A &a) { return ::lt(a, aie::detail::native<A>()); }
template <TW_REGISTER A> auto gtz(const A &a) { return ::gt(a, aie::detail::native<A>()); }

template <TW_REGISTER A, TW_REGISTER B> auto sel(const A &unset, const B &set, uint64_t which) {
  using V = aie::detail::lifted<A>;
  return aie::select(V(unset), V(aie::detail::lift(set).data),
                     aie::mask<V::size()>::from_uint64(which))
      .to_native();
}
template <TW_REGISTER A, TW_REGISTER B, class Word>
auto min_ge(const A &a, const B &b, Word &compared) {
  return compared = ::ge(a, b), ::min(a, b);
}
template <TW_REGISTER A, TW_REGISTER B, class Word>
auto max_lt(const A &a, const B &b, Word &compared) {
  return compared = ::lt(a, b), ::max(a, b);
}

template <aie::detail::HostVector A> auto unpack(A a) {
  return aie::detail::lift(a).unpack().to_native();
}
template <aie::detail::HostVector A> auto pack(A a) {
  return aie::detail::lift(a).pack().to_native();
}
template <TW_REGISTER A> auto unpack(const A &a, int sign) {
  return aie::detail::lift(a).unpack_sign(sign).to_native();
}
template <TW_REGISTER A> auto pack(const A &a, int sign) {
  return aie::detail::lift(a).pack_sign(sign).to_native();
}

// From an accumulator to a quarter (s) or a half (l) of its width, and back.
#define TW_NARROWING(name, ratio, signedness)                                                      \
  template <TW_REGISTER A> auto name(const A &a, int shift, int sign = signedness) {               \
    using T = aie::detail::integer_t<aie::detail::lifted<A>::accum_bits() / ratio, signedness>;    \
    return aie::detail::lift(a).template to_vector_sign<T>(sign, shift).to_native();               \
  }
TW_NARROWING(ssrs, 4, true)
TW_NARROWING(ussrs, 4, false)
TW_NARROWING(lsrs, 2, true)
TW_NARROWING(ulsrs, 2, false)

namespace aie::detail {

template <class Result, class A> Result upshifted(const A &a, int shift, int sign) {
  lifted<Result> result;
  if constexpr (lifted<A>::is_floating_point())
    result.from_vector(lift(a));
  else
    result.from_vector_sign(lift(a), sign, shift);
  return result;
}

// Peano also takes a vector of floats where it asks for an accumulator of them.
template <class Result, class A> Result narrowed(const A &a, int shift, int sign) {
  if constexpr (Vector<A>)
    return narrowed<Result>(accum<accfloat, A::size()>(a), shift, sign);
  else
    return a.template to_vector_sign<typename lifted<Result>::value_type>(sign, shift);
}

template <class A, unsigned Ratio>
using accumulator_for =
    typename accum<std::conditional_t<lifted<A>::type_bits() * Ratio <= 32, acc32, acc64>,
                   lifted<A>::size()>::native_type;

} // namespace aie::detail

#define TW_WIDENING(name, ...)                                                                     \
  template <TW_REGISTER A>                                                                         \
  auto name(const A &a, int shift = 0, int sign = aie::detail::lifted<A>::is_signed()) {           \
    return aie::detail::upshifted<__VA_ARGS__>(a, shift, sign);                                    \
  }
#define TW_TO_ACCUMULATOR(type) TW_WIDENING(ups_to_##type, type)
TW_WIDENING(sups, aie::detail::accumulator_for<A, 2>)
TW_WIDENING(lups, aie::detail::accumulator_for<A, 4>)
TW_WIDENING(ups, typename aie::accum<accfloat, aie::detail::lifted<A>::size()>::native_type)
TW_EACH_ACCUMULATOR(TW_TO_ACCUMULATOR)

#define TW_TO_VECTOR(type)                                                                         \
  template <TW_REGISTER A, class T = type>                                                         \
  T srs_to_##type(const A &a, int shift = 0, int sign = aie::detail::lifted<T>::is_signed()) {     \
    return aie::detail::narrowed<T>(aie::detail::lift(a), shift, sign);                            \
  }                                                                                                \
  template <TW_REGISTER A, class... Rest> type to_##type(const A &a, Rest... rest) {               \
    return srs_to_##type(a, rest...);                                                              \
  }
TW_EACH_VECTOR(TW_TO_VECTOR)

template <TW_REGISTER A> auto bfloat16_to_int(const A &a, int shift) {
  return aie::to_fixed<int32>(aie::detail::lift(a), shift).to_native();
}

TW_END_INLINE
