// The AIE API's rearrangements of elements.
#pragma once

TW_BEGIN_INLINE

namespace aie {

// Keeps the bits, between vectors and accumulators of any elements.
template <class To, class From> auto vector_cast(const From &v) {
  if constexpr (AccumElemBaseType<To>)
    return accum<To, sizeof(From) / sizeof(typename To::lane) / To::parts>(v.data);
  else
    return vector<To, From::bits() / detail::type_bits_v<To>>(v.data);
}
template <class To, Accum From> auto accum_cast(const From &a) { return a.template cast_to<To>(); }
template <class To = void, Vector V> auto unpack(const V &v) { return v.template unpack<To>(); }
template <class To = void, Vector V> auto pack(const V &v) { return v.template pack<To>(); }

template <template <class, unsigned> class Kind, class T, unsigned N, class... Others>
  requires(Vector<Kind<T, N>> || Accum<Kind<T, N>>)
auto concat(const Kind<T, N> &first, const Others &...others) {
  using Part = Kind<T, N>;
  Kind<T, N * (1 + sizeof...(Others))> result;
  result.upd_all(first, Part(others)...);
  return result;
}

template <class... Parts> auto concat(const std::tuple<Parts...> &parts) {
  return std::apply([](const auto &...each) { return aie::concat(each...); }, parts);
}
template <class Part> auto concat(const std::pair<Part, Part> &parts) {
  return aie::concat(parts.first, parts.second);
}

namespace detail {

// One lane for each element, with its bits unchanged.
template <class V> auto elements(const V &v) {
  if constexpr (is_nibble<typename V::value_type>)
    return v.values();
  else
    return typename V::stored_type(v.data);
}

template <class T, class L> vector<T, lane_count<L>> shuffled(L x) {
  using Result = vector<T, lane_count<L>>;
  occupy_alu<Result>();
  if constexpr (is_nibble<T>)
    return Result::from_values(x);
  else
    return x;
}

} // namespace detail

template <Vector V> V shuffle_down_fill(const V &v, const V &fill, unsigned n) {
  return detail::shuffled<typename V::value_type>(
      detail::window(detail::elements(v), detail::elements(fill), n));
}
template <Vector V> V shuffle_up_fill(const V &v, const V &fill, unsigned n) {
  return shuffle_down_fill(fill, v, V::size() - std::min(n, V::size()));
}
template <Vector V> V shuffle_down_rotate(const V &v, unsigned n) {
  return shuffle_down_fill(v, v, n % V::size());
}
template <Vector V> V shuffle_up_rotate(const V &v, unsigned n) {
  return shuffle_up_fill(v, v, n % V::size());
}
template <Vector V> V shuffle_down_replicate(const V &v, unsigned n) {
  return shuffle_down_fill(v, detail::as<V>(v[V::size() - 1]), n);
}
template <Vector V> V shuffle_up_replicate(const V &v, unsigned n) {
  return shuffle_up_fill(v, detail::as<V>(v[0]), n);
}
// The API leaves the vacated elements undefined. They are zero here.
template <Vector V> V shuffle_down(const V &v, unsigned n) { return shuffle_down_fill(v, V(), n); }
template <Vector V> V shuffle_up(const V &v, unsigned n) { return shuffle_up_fill(v, V(), n); }

template <class T, unsigned N> vector<T, N> reverse(const vector<T, N> &v) {
  auto x = detail::elements(v);
  return detail::shuffled<T>(TW_SHUFFLE(N, x, x, N - 1 - I));
}

template <class T, unsigned N>
vector<T, N> transpose(const vector<T, N> &v, unsigned rows, unsigned columns) {
  if (rows * columns != N)
    tw_abort("transposes a vector as a matrix that has another number of elements");
  auto x = detail::elements(v);
  return detail::shuffled<T>(detail::with_power_of_two<N>(rows, [&]<unsigned Rows>() {
    return TW_SHUFFLE(N, x, x, I % Rows * (N / Rows) + I / Rows);
  }));
}

namespace detail {

template <class T, unsigned Bits, unsigned N> struct transpose_bits_impl {
  static vector<T, N> run(const vector<T, N> &v, unsigned rows, unsigned columns) {
    return aie::transpose(v, rows, columns);
  }
};
template <class T, unsigned N> using transpose = transpose_bits_impl<T, type_bits_v<T>, N>;

template <class T, class L> auto halves(L both) {
  constexpr unsigned N = lane_count<L> / 2;
  return std::pair(shuffled<T>(slice<0, N>(both)), shuffled<T>(slice<N, N>(both)));
}

} // namespace detail

// Chunks of `a` and `b` in turn.
template <class T, unsigned N>
auto interleave_zip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  auto x = detail::elements(a), y = detail::elements(b);
  return detail::halves<T>(detail::with_power_of_two<N>(chunk, [&]<unsigned C>() {
    return TW_SHUFFLE(2 * N, x, y, I / C % 2 * N + I / (2 * C) * C + I % C);
  }));
}

// The even chunks of `a` followed by `b`, and the odd ones.
template <class T, unsigned N>
auto interleave_unzip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
  auto x = detail::elements(a), y = detail::elements(b);
  return detail::halves<T>(detail::with_power_of_two<N>(chunk, [&]<unsigned C>() {
    return TW_SHUFFLE(2 * N, x, y, I % N / C * 2 * C + I / N * C + I % C);
  }));
}

namespace detail {

template <unsigned Parity, class T, unsigned N> auto filter(const vector<T, N> &v, unsigned chunk) {
  auto x = elements(v);
  return shuffled<T>(with_power_of_two<N / 2>(chunk, [&]<unsigned C>() {
    return TW_SHUFFLE(N / 2, x, x, (I / C * 2 + Parity) * C + I % C);
  }));
}

} // namespace detail

template <Vector V> auto filter_even(const V &v, unsigned chunk = 1) {
  return detail::filter<0>(v, chunk);
}
template <Vector V> auto filter_odd(const V &v, unsigned chunk = 1) {
  return detail::filter<1>(v, chunk);
}

} // namespace aie

TW_END_INLINE
