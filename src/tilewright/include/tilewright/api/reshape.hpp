// The AIE API's rearrangements of elements.
#pragma once

TW_BEGIN_INLINE

namespace aie {

// Keeps the bits, between vectors and accumulators of any elements.
template <class To, class From> auto vector_cast(const From &v) {
  if constexpr (AccumElemBaseType<To>)
    return accum<To, sizeof(From) / sizeof(typename To::lane) / To::parts>(v.lanes());
  else
    return vector<To, From::bits() / detail::type_bits_v<To>>(v.lanes());
}
template <class To, Accum From> auto accum_cast(const From &a) { return a.template cast_to<To>(); }

template <VectorOrOp V, class To = typename detail::rescaled<detail::element_t<V>, 2, 1>::type>
auto unpack(const V &v) {
  auto given = detail::operand(v);
  return given.value.template unpack_sign<To>(given.is_signed);
}
template <VectorOrOp V, class To = typename detail::rescaled<detail::element_t<V>, 1, 2>::type>
auto pack(const V &v) {
  auto given = detail::operand(v);
  return given.value.template pack_sign<To>(given.is_signed);
}

template <class First, class... Others>
  requires((Vector<First> || Accum<First>) && (std::is_same_v<First, Others> && ...))
auto concat(const First &first, const Others &...others) {
  auto whole = first.template grow<First::size() * (1 + sizeof...(Others))>();
  whole.upd_all(first, others...);
  return whole;
}

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <TupleLike Parts> auto concat(const Parts &parts) {
  return std::apply([](const auto &...each) { return aie::concat(each...); }, parts);
}

namespace detail {

// Calls `use.operator()<value>()`, so that a size which the API takes as an argument can shape a
// shuffle. It is nearly always a constant, and then only one call remains.
template <unsigned Most, unsigned Candidate = 1, class Use>
auto with_power_of_two(unsigned value, Use use) {
  if (value == Candidate) return use.template operator()<Candidate>();
  if constexpr (Candidate < Most)
    return with_power_of_two<Most, 2 * Candidate>(value, use);
  else
    tw_abort("rearranges a vector by a size that is not a power of two within its length");
}

// A lane for each element. Floats are moved as integers, which keeps their bits.
template <class V> auto elements(const V &v) { return as_signed(v.elements()); }

template <class T, class L> vector<T, lane_count<L>> rearranged(L x) {
  return vector<T, lane_count<L>>::from_elements(from_alu(x));
}

} // namespace detail

template <Vector V> V shuffle_down_fill(const V &v, const V &fill, unsigned n) {
  return detail::rearranged<typename V::value_type>(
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
  return shuffle_down_fill(v, broadcast<typename V::value_type, V::size()>(v[V::size() - 1]), n);
}
template <Vector V> V shuffle_up_replicate(const V &v, unsigned n) {
  return shuffle_up_fill(v, broadcast<typename V::value_type, V::size()>(v[0]), n);
}
// The vacated elements are undefined.
template <Vector V> V shuffle_down(const V &v, unsigned n) { return shuffle_down_fill(v, V(), n); }
template <Vector V> V shuffle_up(const V &v, unsigned n) { return shuffle_up_fill(v, V(), n); }

template <class T, unsigned N> vector<T, N> reverse(const vector<T, N> &v) {
  auto x = detail::elements(v);
  return detail::rearranged<T>(TW_SHUFFLE(N, x, x, N - 1 - I));
}

template <class T, unsigned N>
vector<T, N> transpose(const vector<T, N> &v, unsigned rows, unsigned columns) {
  if (rows * columns != N)
    tw_abort("transposes a vector as a matrix that has another number of elements");
  auto x = detail::elements(v);
  return detail::rearranged<T>(detail::with_power_of_two<N>(rows, [&]<unsigned Rows>() {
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
  both = made<unit::alu, sizeof(L) < 128 ? 2 : sizeof(L) / 64>(both);
  using Half = vector<T, N>;
  return std::pair(Half::from_elements(slice<0, N>(both)), Half::from_elements(slice<N, N>(both)));
}

} // namespace detail

// A chunk's size, worked out before a loop.
template <class T, unsigned N> struct interleave_zip_mode {
  explicit interleave_zip_mode(unsigned chunk) : chunk(chunk) {}
  unsigned chunk;
};
template <class T, unsigned N> struct interleave_unzip_mode {
  explicit interleave_unzip_mode(unsigned chunk) : chunk(chunk) {}
  unsigned chunk;
};
template <class T, unsigned N> struct filter_mode {
  static filter_mode even(unsigned chunk) { return {chunk, false}; }
  static filter_mode odd(unsigned chunk) { return {chunk, true}; }
  unsigned chunk;
  bool keeps_odd;
};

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
  return rearranged<T>(with_power_of_two<N / 2>(chunk, [&]<unsigned C>() {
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

template <class T, unsigned N> auto filter(const vector<T, N> &v, filter_mode<T, N> mode) {
  return mode.keeps_odd ? filter_odd(v, mode.chunk) : filter_even(v, mode.chunk);
}
template <class T, unsigned N>
auto interleave_zip(const vector<T, N> &a, const vector<T, N> &b, interleave_zip_mode<T, N> mode) {
  return interleave_zip(a, b, mode.chunk);
}
template <class T, unsigned N>
auto interleave_unzip(const vector<T, N> &a, const vector<T, N> &b,
                      interleave_unzip_mode<T, N> mode) {
  return interleave_unzip(a, b, mode.chunk);
}

} // namespace aie

TW_END_INLINE
