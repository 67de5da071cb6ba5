// The AIE API's reductions. Each combines the two halves of a vector until one element is left.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// A core has no registers for short vectors, so the last steps turn a whole one.
template <unsigned Left, unsigned Half, class L, class Combine>
auto fold_register(L x, Combine combine) {
  constexpr unsigned N = lane_count<L>;
  if constexpr (Half < Left)
    return slice<0, 2 * Half + !Half>(x);
  else
    return fold_register<Left, Half / 2>(combine(x, from_alu(TW_SHUFFLE(N, x, x, (I + Half) % N))),
                                         combine);
}

template <unsigned Left, class L, class Combine> auto fold(L x, Combine combine) {
  constexpr unsigned half = lane_count<L> / 2;
  if constexpr (sizeof(L) <= 64)
    return fold_register<Left, half>(resized<64 / sizeof(x[0])>(x), combine);
  else
    return fold<Left>(combine(slice<0, half>(x), from_alu(slice<half, half>(x))), combine);
}

template <class T, class L> T first_as(L x) {
  return __builtin_bit_cast(T, slice<0, sizeof(T) / sizeof(x[0])>(x));
}

template <bool Greater, class V> auto extreme_of(const V &v) {
  return typename V::value_type(
      fold<1>(in_order(v), [](auto a, auto b) { return extreme<Greater>(a, b); })[0]);
}

} // namespace detail

template <ElemBaseType T, Accum Sum> T reduce_add(const Sum &sum) {
  using namespace detail;
  auto total =
      fold<Sum::value_type::parts>(sum.lanes(), [](auto a, auto b) { return add_sums(a, b); });
  if constexpr (one_of<remove_complex_t<T>, float>)
    return first_as<T>(total);
  else if constexpr (Sum::is_floating_point())
    return first_as<T>(to_bf16(total));
  else
    return first_as<T>(shift_rounded<lane_for<T>>(total, 0, is_signed_v<T>));
}

// Sums of integers wrap, but the last steps for bytes and half-words are a product with ones, whose
// result leaves its accumulator under the saturation mode.
template <Vector V> auto reduce_add(const V &v) {
  using namespace detail;
  using T = typename V::value_type;
  auto wrapping = [](auto a, auto b) { return from_alu(plus(a, b)); };
  if constexpr (V::is_floating_point()) {
    return reduce_add<T>(accum<accum_tag_for_type<T>, V::size()>(v));
  } else if constexpr (is_nibble<T>) {
    return T(reduce_add(v.unpack()));
  } else if constexpr (sizeof(T) > 2) {
    return first_as<T>(fold<1 + V::is_complex()>(v.lanes(), wrapping));
  } else {
    auto wide = extend<int32>(fold<16 / sizeof(T)>(v.lanes(), wrapping), V::is_signed());
    occupy<unit::multiplier, 2>();
    return T(
        shift_rounded<lane_for<T>>(splat<16>(__builtin_reduce_add(wide)), 0, V::is_signed())[0]);
  }
}
template <Vector V> auto reduce_max(const V &v) { return detail::extreme_of<true>(v); }
template <Vector V> auto reduce_min(const V &v) { return detail::extreme_of<false>(v); }

template <class T, unsigned N> T reduce_add(const T &total, const vector<T, N> &v) {
  return total + reduce_add(v);
}
template <class T, unsigned N> T reduce_max(const T &most, const vector<T, N> &v) {
  return reduce_max(aie::max(v, most));
}
template <class T, unsigned N> T reduce_min(const T &least, const vector<T, N> &v) {
  return reduce_min(aie::min(v, least));
}

// Each product is brought back to the elements' type.
template <class Tag = accauto, Vector V> auto reduce_mul(const V &v) {
  using T = typename V::value_type;
  constexpr unsigned N = std::max(V::size(), 16u);
  auto whole = v.template grow<N>();
  for (unsigned left = V::size() / 2; left; left /= 2)
    whole = mul<Tag>(whole, shuffle_down_rotate(whole, left)).template to_vector<T>();
  return whole.get(0);
}

template <Vector V, SameAs<V>... Others>
constexpr V reduce_add_v(const V &v, const Others &...others) {
  TW_REQUIRE(sizeof...(Others) < 4, "reduce_add_v() takes up to four vectors");
  return V(reduce_add(v), reduce_add(others)...);
}

// Their names in earlier releases of the API.
#define TW_OLDER_NAME(older, name)                                                                 \
  template <class... Tag> auto older(const auto &...operands) {                                    \
    if constexpr (sizeof...(Tag))                                                                  \
      return name<Tag...>(operands...);                                                            \
    else                                                                                           \
      return name(operands...);                                                                    \
  }
TW_OLDER_NAME(add_reduce, reduce_add)
TW_OLDER_NAME(add_reduce_v, reduce_add_v)
TW_OLDER_NAME(max_reduce, reduce_max)
TW_OLDER_NAME(min_reduce, reduce_min)
TW_OLDER_NAME(mul_reduce, reduce_mul)

} // namespace aie

TW_END_INLINE
