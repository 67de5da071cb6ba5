// The AIE API's element-wise operations, comparisons and reductions, and the core's modes.
#pragma once

TW_BEGIN_INLINE

namespace aie {

enum class saturation_mode : unsigned { none = 0, truncate = 1, saturate = 1, symmetric = 3 };

enum class rounding_mode : unsigned {
  floor = rnd_floor,
  ceil = rnd_ceil,
  symmetric_floor = rnd_sym_floor,
  symmetric_ceil = rnd_sym_ceil,
  negative_inf = rnd_neg_inf,
  positive_inf = rnd_pos_inf,
  symmetric_zero = rnd_sym_zero,
  symmetric_inf = rnd_sym_inf,
  conv_even = rnd_conv_even,
  conv_odd = rnd_conv_odd
};

inline void set_saturation(saturation_mode mode) { tw_set_saturation(unsigned(mode)); }
inline void set_rounding(rounding_mode mode) { tw_set_rounding(unsigned(mode)); }
inline saturation_mode get_saturation() { return saturation_mode(tw_saturation); }
inline rounding_mode get_rounding() { return rounding_mode(tw_rounding); }

inline saturation_mode swap_saturation(saturation_mode mode) {
  saturation_mode old = get_saturation();
  set_saturation(mode);
  return old;
}

inline rounding_mode swap_rounding(rounding_mode mode) {
  rounding_mode old = get_rounding();
  set_rounding(mode);
  return old;
}

struct tile_id {
  uint16_t row, col;
};

struct tile {
  static tile current() { return {}; }
  tile_id global_id() const { return {uint16_t(tw_core_id()), uint16_t(tw_core_id() >> 16)}; }
  // Rows count from the first row of cores.
  tile_id id() const { return {uint16_t(global_id().row - 2), global_id().col}; }
  uint64_t cycles() const { return tw_cycles(); }
  void set_saturation(saturation_mode mode) { aie::set_saturation(mode); }
  void set_rounding(rounding_mode mode) { aie::set_rounding(mode); }
  saturation_mode get_saturation() const { return aie::get_saturation(); }
  rounding_mode get_rounding() const { return aie::get_rounding(); }
};

template <class T, unsigned N = native_vector_length_v<T>> auto zeros() {
  if constexpr (requires { typename T::lane; })
    return accum<T, N>();
  else
    return vector<T, N>();
}

template <class T, unsigned N = native_vector_length_v<T>> vector<T, N> broadcast(T value) {
  if constexpr (detail::is_nibble<T>)
    return vector<T, N>::from_values(detail::splat<N>(int8(value)));
  else
    return detail::splat<N>(__builtin_bit_cast(detail::stored_t<T>, value));
}

namespace detail {

// Two vectors of one type, or a vector and a scalar that stands for a vector of it.
template <class A, class B>
concept Operands = (Vector<A> && (std::is_same_v<A, B> || Elem<B>)) || (Elem<A> && Vector<B>);
template <class A, class B> using vector_among = std::conditional_t<Vector<A>, A, B>;

template <class V, class T> V as(const T &operand) {
  if constexpr (Vector<T>)
    return operand;
  else
    return broadcast<typename V::value_type, V::size()>(typename V::value_type(operand));
}

template <class V> void occupy_alu() { occupy<unit::alu, V::bits() / register_bits>(); }

// The core adds floating-point vectors in its accumulators.
template <class V> void occupy_adder() {
  if constexpr (V::is_floating_point())
    occupy<unit::multiplier, V::size() * 64 / accumulator_bits>();
  else
    occupy_alu<V>();
}

template <class L, class Combine> lane_of<L> fold(L x, Combine combine) {
  constexpr unsigned half = lane_count<L> / 2;
  if constexpr (half == 0)
    return x[0];
  else
    return fold(combine(slice<0, half>(x), slice<half, half>(x)), combine);
}

template <class V> auto equal_elements(const V &x, const V &y) {
  auto same = x.values() == y.values();
  if constexpr (V::is_complex())
    return mask<V::size()>::from_lanes(TW_SHUFFLE(V::size(), same, same, 2 * I) &
                                       TW_SHUFFLE(V::size(), same, same, 2 * I + 1));
  else
    return mask<V::size()>::from_lanes(same);
}

template <class V, class Combine> auto reduce(const V &v, Combine combine) {
  using T = typename V::value_type;
  static_assert(V::is_real(), "of the reductions, complex vectors have only reduce_add");
  occupy<unit::alu, 2 * __builtin_ctz(V::size())>();
  return T(fold(v.values(), combine));
}

} // namespace detail

// Defines `name` for every pair of operands. In `result`, x and y are both vectors of type V.
#define TW_BINARY(name, cost, result)                                                              \
  template <class A, class B>                                                                      \
    requires detail::Operands<A, B>                                                                \
  auto name(const A &a, const B &b) {                                                              \
    using V = detail::vector_among<A, B>;                                                          \
    const V x = detail::as<V>(a), y = detail::as<V>(b);                                            \
    detail::cost<V>();                                                                             \
    return result;                                                                                 \
  }
#define TW_COMPARISON(name, relation)                                                              \
  TW_BINARY(name, occupy_alu, mask<V::size()>::from_lanes(x.values() relation y.values()))         \
  template <Elem T> bool name(T a, T b) { return a relation b; }

TW_BINARY(add, occupy_adder, V::from_values(detail::plus(x.values(), y.values())))
TW_BINARY(sub, occupy_adder, V::from_values(detail::minus(x.values(), y.values())))
TW_BINARY(saturating_add, occupy_alu,
          V::from_values(__builtin_elementwise_add_sat(x.values(), y.values())))
TW_BINARY(saturating_sub, occupy_alu,
          V::from_values(__builtin_elementwise_sub_sat(x.values(), y.values())))
TW_BINARY(bit_and, occupy_alu,
          V(detail::reinterpret<uint8>(x.data) & detail::reinterpret<uint8>(y.data)))
TW_BINARY(bit_or, occupy_alu,
          V(detail::reinterpret<uint8>(x.data) | detail::reinterpret<uint8>(y.data)))
TW_BINARY(bit_xor, occupy_alu,
          V(detail::reinterpret<uint8>(x.data) ^ detail::reinterpret<uint8>(y.data)))
TW_COMPARISON(lt, <)
TW_COMPARISON(le, <=)
TW_COMPARISON(gt, >)
TW_COMPARISON(ge, >=)
TW_BINARY(eq, occupy_alu, detail::equal_elements(x, y))
TW_BINARY(neq, occupy_alu, ~detail::equal_elements(x, y))
TW_BINARY(equal, occupy_alu, detail::equal_elements(x, y).full())
TW_BINARY(not_equal, occupy_alu, !detail::equal_elements(x, y).full())
TW_BINARY(contains, occupy_alu, !detail::equal_elements(x, y).empty())
template <Elem T> bool eq(T a, T b) { return a == b; }
template <Elem T> bool neq(T a, T b) { return a != b; }

namespace detail {

template <class V> V choose(const V &unset, const V &set, const mask<V::size()> &which) {
  if constexpr (is_nibble<typename V::value_type>)
    return V::from_values(which.choose(unset.values(), set.values()));
  else
    return which.template choose<typename V::stored_type>(unset.data, set.data);
}

template <class V> V lesser_or_greater(const V &x, const V &y, bool greater) {
  static_assert(V::is_real(), "complex numbers have no order");
  auto a = x.values(), b = y.values();
  if constexpr (V::is_floating_point())
    return choose(x, y, mask<V::size()>::from_lanes(greater ? a < b : b < a));
  else
    return V::from_values(greater ? __builtin_elementwise_max(a, b)
                                  : __builtin_elementwise_min(a, b));
}

} // namespace detail

TW_BINARY(min, occupy_alu, detail::lesser_or_greater(x, y, false))
TW_BINARY(max, occupy_alu, detail::lesser_or_greater(x, y, true))
TW_BINARY(maxdiff, occupy_alu,
          V::from_values(detail::minus(detail::lesser_or_greater(x, y, true).values(), y.values())))
TW_BINARY(min_cmp, occupy_alu, std::make_tuple(min(x, y), ge(x, y)))
TW_BINARY(max_cmp, occupy_alu, std::make_tuple(max(x, y), lt(x, y)))

#define TW_WITH_SIGN(name)                                                                         \
  template <class A, class B>                                                                      \
    requires detail::Operands<A, B>                                                                \
  auto name(const A &a, const B &b, bool is_signed) {                                              \
    using V = detail::vector_among<A, B>;                                                          \
    using T = typename V::value_type;                                                              \
    auto in = [&]<class S>() {                                                                     \
      return name(detail::as<V>(a).template cast_to<S>(), detail::as<V>(b).template cast_to<S>())  \
          .template cast_to<T>();                                                                  \
    };                                                                                             \
    return is_signed ? in.template operator()<detail::signed_t<T>>()                               \
                     : in.template operator()<detail::unsigned_t<T>>();                            \
  }
TW_WITH_SIGN(min)
TW_WITH_SIGN(max)
TW_WITH_SIGN(maxdiff)

// The empty pack lets std::min and std::max win where both namespaces are in use.
template <Elem T, class... None>
  requires(sizeof...(None) == 0)
T min(T a, T b, None...) {
  return b < a ? b : a;
}
template <Elem T, class... None>
  requires(sizeof...(None) == 0)
T max(T a, T b, None...) {
  return a < b ? b : a;
}
template <Elem A, Elem B> auto add(A a, B b) { return a + b; }
template <Elem A, Elem B> auto sub(A a, B b) { return a - b; }

template <Vector V, class Low, class High> V clamp(const V &v, const Low &low, const High &high) {
  return min(max(v, low), high);
}

// Takes `b` where the mask is set.
template <class A, class B, unsigned N> auto select(const A &a, const B &b, const mask<N> &which) {
  using Among = detail::vector_among<A, B>;
  using V = vector<detail::element_t<Among>, N>;
  detail::occupy_alu<V>();
  return detail::choose(detail::as<V>(a), detail::as<V>(b), which);
}

template <Vector V> V bit_not(const V &v) {
  detail::occupy_alu<V>();
  return ~detail::reinterpret<uint8>(v.data);
}

template <Vector V> V neg(const V &v) {
  detail::occupy_alu<V>();
  if constexpr (std::is_same_v<typename V::value_type, bfloat16>)
    return v.data ^ uint16(0x8000);
  else
    return V::from_values(-detail::wrapping(v.values()));
}

template <RealVector V> V abs(const V &v) {
  detail::occupy_alu<V>();
  if constexpr (std::is_same_v<typename V::value_type, bfloat16>)
    return v.data & uint16(0x7FFF);
  else if constexpr (V::is_floating_point())
    return __builtin_elementwise_abs(v.values());
  else
    return V::from_values(v.values() < 0 ? -detail::wrapping(v.values())
                                         : detail::wrapping(v.values()));
}

template <Elem T> T neg(T value) { return -value; }
template <Elem T> T abs(T value) { return value < T(0) ? T(-value) : value; }
template <class T> T op_abs(const T &v) { return abs(v); }
template <class T> T op_neg(const T &v) { return neg(v); }
template <class T> T op_conj(const T &v) { return v; }
template <Vector V> V op_add(const V &a, const V &b) { return add(a, b); }
template <Vector V> V op_sub(const V &a, const V &b) { return sub(a, b); }
template <Vector V> V op_min(const V &a, const V &b) { return min(a, b); }
template <Vector V> V op_max(const V &a, const V &b) { return max(a, b); }

template <RealVector V> V abs_square(const V &v, int shift = 0) {
  return mul(v, v).template to_vector<typename V::value_type>(shift);
}

// Shifts pass through an accumulator, so they round and saturate by the core's modes.
template <class T, unsigned N> vector<T, N> upshift(const vector<T, N> &v, unsigned shift) {
  return accum<detail::accum_tag_for_type<T>, N>(v, shift).template to_vector<T>();
}
template <class T, unsigned N> vector<T, N> downshift(const vector<T, N> &v, unsigned shift) {
  return accum<detail::accum_tag_for_type<T>, N>(v).template to_vector<T>(shift);
}
template <class T, unsigned N>
vector<T, N> logical_downshift(const vector<T, N> &v, unsigned shift) {
  return downshift(v.template cast_to<detail::unsigned_t<T>>(), shift).template cast_to<T>();
}

#define TW_ACCUMULATOR_SUM(name, operation)                                                        \
  template <class Tag, unsigned N, class B>                                                        \
  accum<Tag, N> name(const accum<Tag, N> &a, const B &b) {                                         \
    detail::occupy<detail::unit::multiplier, accum<Tag, N>::bits() / detail::accumulator_bits>();  \
    if constexpr (Tag::parts == 2)                                                                 \
      return detail::operation(a.values(), detail::complex_lanes<typename Tag::lane, N>(b));       \
    else                                                                                           \
      return detail::operation(a.values(), detail::widened<typename Tag::lane, N>(b));             \
  }
TW_ACCUMULATOR_SUM(add, plus)
TW_ACCUMULATOR_SUM(sub, minus)

template <class Tag, unsigned N> accum<Tag, N> neg(const accum<Tag, N> &a) {
  return sub(accum<Tag, N>(), a);
}

template <Vector V> auto reduce_add(const V &v) {
  return detail::reduce(v, [](auto a, auto b) { return detail::plus(a, b); });
}
template <Vector V> auto reduce_mul(const V &v) {
  return detail::reduce(v, [](auto a, auto b) { return detail::times(a, b); });
}
template <Vector V> auto reduce_min(const V &v) {
  return detail::reduce(v, [](auto a, auto b) { return b < a ? b : a; });
}
template <Vector V> auto reduce_max(const V &v) {
  return detail::reduce(v, [](auto a, auto b) { return a < b ? b : a; });
}
template <Vector V, Vector... Others> V reduce_add_v(const V &v, const Others &...others) {
  return V(reduce_add(v), reduce_add(others)...);
}

#define TW_OPERATOR(symbol, name)                                                                  \
  template <class A, class B>                                                                      \
    requires(detail::Operands<A, B> || Accum<A>)                                                   \
  auto operator symbol(const A &a, const B &b) {                                                   \
    return name(a, b);                                                                             \
  }
#define TW_UPDATING_OPERATOR(symbol, updating, name)                                               \
  TW_OPERATOR(symbol, name)                                                                        \
  template <class A, class B>                                                                      \
    requires(Vector<A> || Accum<A>)                                                                \
  A &operator updating(A &a, const B &b) {                                                         \
    return a = name(a, b);                                                                         \
  }

namespace operators {
TW_UPDATING_OPERATOR(+, +=, add)
TW_UPDATING_OPERATOR(-, -=, sub)
TW_UPDATING_OPERATOR(&, &=, bit_and)
TW_UPDATING_OPERATOR(|, |=, bit_or)
TW_UPDATING_OPERATOR(^, ^=, bit_xor)
TW_UPDATING_OPERATOR(<<, <<=, upshift)
TW_UPDATING_OPERATOR(>>, >>=, downshift)
TW_OPERATOR(<, lt)
TW_OPERATOR(<=, le)
TW_OPERATOR(>, gt)
TW_OPERATOR(>=, ge)
TW_OPERATOR(==, eq)
TW_OPERATOR(!=, neq)
template <Vector V> V operator-(const V &v) { return neg(v); }
template <Vector V> V operator~(const V &v) { return bit_not(v); }
} // namespace operators

} // namespace aie

TW_END_INLINE
