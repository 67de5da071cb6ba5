// aie::accum, and the multiplications that fill one.
#pragma once

TW_BEGIN_INLINE

// A tag names the least width that a kernel needs. The core has 32 and 64 bits.
#define TW_TAG(name, least, type, count)                                                           \
  struct name {                                                                                    \
    static constexpr unsigned min_bits = least, parts = count;                                     \
    using lane = type;                                                                             \
  };
// Each part of a complex integer has 64 bits.
#define TW_ACCUMULATOR_TAG(name, least, type)                                                      \
  TW_TAG(name, least, type, 1) TW_TAG(c##name, least, int64_t, 2)
TW_ACCUMULATOR_TAG(acc16, 16, int32)
TW_ACCUMULATOR_TAG(acc24, 24, int32)
TW_ACCUMULATOR_TAG(acc32, 32, int32)
TW_ACCUMULATOR_TAG(acc40, 40, int64_t)
TW_ACCUMULATOR_TAG(acc48, 48, int64_t)
TW_ACCUMULATOR_TAG(acc56, 56, int64_t)
TW_ACCUMULATOR_TAG(acc64, 64, int64_t)
TW_TAG(accfloat, 32, float, 1)
TW_TAG(caccfloat, 32, float, 2)
struct accauto;

namespace aie {

template <class T, unsigned Elems> class block_vector;

namespace detail {

template <class T>
concept BlockType = std::is_class_v<T> && !Complex<T>;

template <class A, class B>
using real_accum_tag_t = std::conditional_t<
    is_floating_point_v<A> || is_floating_point_v<B> || std::is_floating_point_v<A> ||
        std::is_floating_point_v<B> || BlockType<A> || BlockType<B>,
    accfloat, std::conditional_t<(sizeof(A) <= 2 && sizeof(B) <= 2), acc32, acc64>>;
template <class A, class B>
using default_accum_tag_t = std::conditional_t<
    Complex<A> || Complex<B>,
    std::conditional_t<std::is_same_v<real_accum_tag_t<A, B>, accfloat>, caccfloat, cacc64>,
    real_accum_tag_t<A, B>>;
template <class Tag, class A, class B = A>
using accum_tag_or_default_t =
    std::conditional_t<std::is_same_v<Tag, accauto>, default_accum_tag_t<A, B>, Tag>;
template <class A, class B> using accum_tag_for_mul_types = default_accum_tag_t<A, B>;
template <class T> using accum_tag_for_type = default_accum_tag_t<T, T>;

// Integer arithmetic wraps, as on the core.
template <class L> auto wrapping(L x) {
  if constexpr (std::is_same_v<lane_of<L>, float>)
    return x;
  else
    return as_unsigned(x);
}
template <class L> L plus(L a, L b) { return L(wrapping(a) + wrapping(b)); }
template <class L> L minus(L a, L b) { return L(wrapping(a) - wrapping(b)); }
template <class L> L times(L a, L b) { return L(wrapping(a) * wrapping(b)); }

// Multiplies complex numbers whose real and imaginary parts take turns in the lanes.
template <class L> L complex_times(L a, L b) {
  constexpr unsigned N = lane_count<L>;
  L straight = times(a, TW_SHUFFLE(N, b, b, I & ~1));
  L crossed = times(TW_SHUFFLE(N, a, a, I ^ 1), TW_SHUFFLE(N, b, b, I | 1));
  L real = minus(straight, crossed), imag = plus(straight, crossed);
  return TW_SHUFFLE(N, real, imag, I + I % 2 * N);
}

template <class Lane, unsigned N> struct native_accumulator {
  using element = std::conditional_t<sizeof(Lane) == 4, tw_acc32, long long>;
  using type = lanes<element, (N * sizeof(Lane) + sizeof(element) - 1) / sizeof(element)>;
};
template <unsigned N> struct native_accumulator<float, N> {
  typedef TW_ACCFLOAT(N) type;
};
template <class L>
using tag_of = std::conditional_t<
    std::is_floating_point_v<lane_of<L>>, accfloat,
    std::conditional_t<sizeof(lane_of<L>) == 4 || one_of<lane_of<L>, tw_acc32>, acc32, acc64>>;

} // namespace detail

template <class Tag, unsigned Elems> class accum {
  static constexpr unsigned lane_count = Elems * Tag::parts;

public:
  using value_type = Tag;
  using lane = typename Tag::lane;
  using stored_type = detail::lanes<lane, lane_count>;
  using storage_t = typename detail::native_accumulator<lane, lane_count>::type;
  using native_type = storage_t;
  typedef stored_type aligned_type __attribute__((aligned(TW_ALIGNMENT(sizeof(stored_type)))));

  // Floats pass through any 32-bit accumulator unchanged.
  template <class T>
  static constexpr bool holds_bits_of = std::is_same_v<T, float> && sizeof(lane) == 4;

  aligned_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned accum_min_bits() { return Tag::min_bits; }
  static constexpr unsigned accum_bits() { return 8 * sizeof(lane); }
  static constexpr unsigned value_bits() { return accum_bits(); }
  static constexpr unsigned memory_bits() { return accum_bits(); }
  static constexpr unsigned bits() { return lane_count * accum_bits(); }
  static constexpr bool is_complex() { return Tag::parts == 2; }
  static constexpr bool is_real() { return !is_complex(); }
  static constexpr bool is_floating_point() { return std::is_same_v<lane, float>; }

  constexpr accum() : data{} {}
  template <detail::HostVector L>
    requires(sizeof(L) == sizeof(stored_type))
  accum(L native) : data((stored_type)native) {}
  template <class Other>
    requires(std::is_same_v<typename Other::lane, float> == std::is_same_v<lane, float> &&
             Other::parts == Tag::parts)
  accum(const accum<Other, Elems> &other) : data(detail::convert<lane>(other.values())) {}
  template <class T> explicit accum(const vector<T, Elems> &v, int shift = 0) {
    from_vector(v, shift);
  }
  template <class T> explicit accum(const block_vector<T, Elems> &v, int = 0) { from_vector(v); }

  template <class T> accum &operator=(const vector<T, Elems> &v) { return *this = accum(v); }
  template <class T> operator vector<T, Elems>() const { return to_vector<T>(); }
  operator storage_t() const { return to_native(); }
  storage_t to_native() const { return (storage_t)data; }
  stored_type values() const { return data; }

  template <class T> void from_vector(const vector<T, Elems> &v, int shift = 0) {
    if constexpr (holds_bits_of<T>) {
      data = (stored_type)v.values();
      return;
    }
    static_assert(is_floating_point() == detail::is_floating_point_v<T> || holds_bits_of<T>,
                  "an accumulator takes integers or floating-point numbers, according to its tag");
    if constexpr (!std::is_same_v<T, float>)
      detail::occupy<detail::unit::converter, bits() / detail::accumulator_bits>();
    data = detail::convert<lane>(v.values());
    if constexpr (!is_floating_point())
      data = shift < 0 ? values() >> -shift : detail::shift_left_saturating(values(), shift);
  }
  template <class T> void from_vector(const block_vector<T, Elems> &v, int = 0) {
    data = v.values();
  }
  template <class T>
  void from_vector_sign(const vector<T, Elems> &v, bool is_signed, int shift = 0) {
    if (is_signed)
      from_vector(v.template cast_to<detail::signed_t<T>>(), shift);
    else
      from_vector(v.template cast_to<detail::unsigned_t<T>>(), shift);
  }

  template <class T> vector<T, Elems> to_vector_sign(bool is_signed, int shift = 0) const {
    static_assert(is_floating_point() == detail::is_floating_point_v<T> || holds_bits_of<T>,
                  "an accumulator gives integers or floating-point numbers, according to its tag");
    static_assert(is_complex() == detail::Complex<T>,
                  "an accumulator gives real or complex numbers, according to its tag");
    if constexpr (!std::is_same_v<T, float>)
      detail::occupy<detail::unit::converter, bits() / detail::accumulator_bits>();
    if constexpr (holds_bits_of<T>)
      return values();
    else if constexpr (is_floating_point())
      return vector<T, Elems>::from_values(values());
    else
      return vector<T, Elems>::from_values(
          detail::shift_round_saturate<detail::type_bits_v<T> / Tag::parts>(values(), shift,
                                                                            is_signed));
  }

  template <class T = std::conditional_t<is_complex(), cfloat, float>>
  auto to_vector(int shift = 0) const {
    if constexpr (detail::BlockType<T>)
      return block_vector<T, Elems>::from_values(values());
    else
      return to_vector_sign<T>(detail::is_signed_v<T>, shift);
  }

  template <class To> auto cast_to() const {
    return accum<To, bits() / 8 / sizeof(typename To::lane) / To::parts>(values());
  }

  template <unsigned Count> accum<Tag, Count> extract(unsigned index) const {
    static_assert(Count <= Elems, "extract() cannot give more elements than the accumulator has");
    return ((const typename accum<Tag, Count>::aligned_type *)&data)[index % (Elems / Count)];
  }
  template <class Other, unsigned Count>
  accum &insert(unsigned index, const accum<Other, Count> &part) {
    static_assert(Count <= Elems, "insert() cannot take more elements than the accumulator has");
    using Part = accum<Tag, Count>;
    ((typename Part::aligned_type *)&data)[index % (Elems / Count)] = Part(part).data;
    return *this;
  }
  template <unsigned Count> accum &insert(unsigned index, const accum<Tag, Count> &part) {
    return insert<Tag, Count>(index, part);
  }
  template <unsigned Count = 0, detail::HostVector L> accum &insert(unsigned index, L part) {
    return insert(index, accum<Tag, sizeof(L) / sizeof(lane)>(part));
  }
  template <unsigned Count> accum<Tag, Count> grow(unsigned index = 0) const {
    return accum<Tag, Count>().insert(index, *this);
  }
  template <unsigned Count> accum<Tag, Count> grow_replicate() const {
    stored_type own = data;
    return TW_SHUFFLE(Count * Tag::parts, own, own, I % lane_count);
  }
  template <unsigned Count> accum<Tag, Count> grow_extract(unsigned index) const {
    if constexpr (Count > Elems)
      return grow<Count>();
    else
      return extract<Count>(index);
  }
  template <unsigned Count> auto split() const {
    return [&]<unsigned... I>(std::integer_sequence<unsigned, I...>) {
      return std::make_tuple(extract<Count>(I)...);
    }(std::make_integer_sequence<unsigned, Elems / Count>());
  }
  void upd_all(const auto &...parts) {
    unsigned index = 0;
    (insert(index++, parts), ...);
  }
};

template <detail::HostVector L>
accum(L) -> accum<detail::tag_of<L>, sizeof(L) / sizeof(typename detail::tag_of<L>::lane)>;

namespace detail {

template <class T> struct element : std::type_identity<T> {};
template <class T>
  requires requires { typename T::value_type; }
struct element<T> : std::type_identity<typename T::value_type> {};
template <class T> using element_t = typename element<T>::type;

// A vector whose sign is only chosen at run time.
template <class V> struct with_sign {
  using value_type = typename V::value_type;
  static constexpr unsigned size() { return V::size(); }

  auto values() const {
    using Wide = integer_t<2 * std::max(8u, V::type_bits()), true>;
    return is_signed ? convert<Wide>(vector.template cast_to<signed_t<value_type>>().values())
                     : convert<Wide>(vector.template cast_to<unsigned_t<value_type>>().values());
  }

  V vector;
  bool is_signed;
};

// A complex factor that the multiplier conjugates, so that even the least integer can be negated.
template <class T> struct conjugated {
  using value_type = element_t<T>;
  static constexpr unsigned size() { return T::size(); }
  T operand;
};
template <class T> constexpr bool is_conjugated = false;
template <class T> constexpr bool is_conjugated<conjugated<T>> = true;
template <class T> constexpr bool is_scalar = Elem<T>;
template <class T> constexpr bool is_scalar<conjugated<T>> = Elem<T>;

// An accumulator from which the next product is subtracted.
template <class A> struct subtracting : A {};
template <class A> constexpr bool is_subtracting = false;
template <class A> constexpr bool is_subtracting<subtracting<A>> = true;

template <class T>
concept Factors = Vector<T> || requires(T x) { x.vector, x.is_signed; };
template <class T>
concept Factor = Factors<T> || Elem<T> || is_conjugated<T>;
template <class A, class B>
concept FactorPair = Factor<A> && Factor<B> && !(is_scalar<A> && is_scalar<B>);

template <class A, class B> constexpr unsigned length_of() {
  if constexpr (!is_scalar<A> && !is_scalar<B>)
    static_assert(A::size() == B::size(), "the operands have different numbers of elements");
  return std::conditional_t<is_scalar<A>, B, A>::size();
}

template <class Lane, unsigned N, class T> lanes<Lane, N> widened(const T &operand) {
  if constexpr (Elem<T>)
    return splat<N>(Lane(operand));
  else
    return convert<Lane>(operand.values());
}

// N complex numbers, from a vector or a scalar of any kind.
template <class Lane, unsigned N, class T> lanes<Lane, 2 * N> complex_lanes(const T &operand) {
  if constexpr (is_conjugated<T>) {
    auto x = complex_lanes<Lane, N>(operand.operand), negated = decltype(x)(-wrapping(x));
    return TW_SHUFFLE(2 * N, x, negated, I + I % 2 * 2 * N);
  } else if constexpr (Complex<T>) {
    lanes<Lane, 2> one = {Lane(operand.real), Lane(operand.imag)};
    return TW_SHUFFLE(2 * N, one, one, I % 2);
  } else if constexpr (requires { requires T::is_complex(); }) {
    return convert<Lane>(operand.values());
  } else {
    auto x = widened<Lane, N>(operand), zeros = decltype(x)();
    return TW_SHUFFLE(2 * N, x, zeros, I % 2 ? N : I / 2);
  }
}

// Wider factors take several passes through the multiplier.
template <class A, class B, unsigned N> void occupy_multiplier() {
  constexpr unsigned passes =
      one_of<float, A, B> ? 9 : (sizeof(A) > 2 ? 2 : 1) * (sizeof(B) > 2 ? 2 : 1);
  constexpr unsigned width =
      one_of<bfloat16, A, B> || passes > 1 ? accumulator_bits / 64 : accumulator_bits / 32;
  occupy<unit::multiplier, passes *((N + width - 1) / width)>();
}

template <class Tag, class A, class B> auto product(const A &a, const B &b) {
  constexpr unsigned N = length_of<A, B>();
  using Result = accum<accum_tag_or_default_t<Tag, element_t<A>, element_t<B>>, N>;
  using Lane = typename Result::lane;
  occupy_multiplier<element_t<A>, element_t<B>, N>();
  static_assert(Result::is_complex() == (Complex<element_t<A>> || Complex<element_t<B>>),
                "a product needs a complex accumulator just if a factor is complex");
  if constexpr (Result::is_complex())
    return Result(complex_times(complex_lanes<Lane, N>(a), complex_lanes<Lane, N>(b)));
  else
    return Result(times(widened<Lane, N>(a), widened<Lane, N>(b)));
}

} // namespace detail

template <class Tag = accauto, class A, class B>
  requires detail::FactorPair<A, B>
auto mul(const A &a, const B &b) {
  return detail::product<Tag>(a, b);
}

template <class Tag = accauto, class A, class B>
  requires detail::FactorPair<A, B>
auto negmul(const A &a, const B &b) {
  auto result = detail::product<Tag>(a, b);
  return decltype(result)(-detail::wrapping(result.values()));
}

template <class Tag, unsigned N, class A, class B>
  requires detail::FactorPair<A, B>
accum<Tag, N> mac(const accum<Tag, N> &sum, const A &a, const B &b) {
  return detail::plus(sum.values(), detail::product<Tag>(a, b).values());
}

template <class Tag, unsigned N, class A, class B>
  requires detail::FactorPair<A, B>
accum<Tag, N> msc(const accum<Tag, N> &sum, const A &a, const B &b) {
  return detail::minus(sum.values(), detail::product<Tag>(a, b).values());
}

template <class Sum, class A, class B>
Sum mac(const detail::subtracting<Sum> &sum, const A &a, const B &b) {
  return msc(static_cast<const Sum &>(sum), a, b);
}

template <Elem A, Elem B> auto mul(A a, B b) { return a * b; }
template <Elem Sum, Elem A, Elem B> Sum mac(Sum sum, A a, B b) { return sum + a * b; }
template <Elem Sum, Elem A, Elem B> Sum msc(Sum sum, A a, B b) { return sum - a * b; }

template <class Tag = accauto, Vector V> auto mul_square(const V &v) { return mul<Tag>(v, v); }
template <Accum Sum, Vector V> Sum mac_square(const Sum &sum, const V &v) { return mac(sum, v, v); }
template <Accum Sum, Vector V> Sum msc_square(const Sum &sum, const V &v) { return msc(sum, v, v); }

// The sum of `data[i]` times the coefficient at `start + i`.
template <unsigned Lanes, int CoeffStep = 1, Accum Sum, Vector Coeffs, Vector... Data>
Sum accumulate(Sum sum, const Coeffs &coeffs, unsigned start, const Data &...data) {
  ((sum = mac(sum, coeffs[start], data.template extract<Lanes>(0)), start += CoeffStep), ...);
  return sum;
}

template <unsigned Lanes, class Tag = accauto, int CoeffStep = 1, Vector Coeffs, Vector First,
          Vector... Data>
auto accumulate(const Coeffs &coeffs, unsigned start, const First &first, const Data &...data) {
  using Chosen =
      detail::accum_tag_or_default_t<Tag, typename Coeffs::value_type, typename First::value_type>;
  return accumulate<Lanes, CoeffStep>(accum<Chosen, Lanes>(), coeffs, start, first, data...);
}

template <class Tag, class T, unsigned N>
accum<Tag, N> from_vector(const vector<T, N> &v, int shift = 0) {
  return accum<Tag, N>(v, shift);
}
template <class T, class Source> auto to_vector(const Source &source, int shift = 0) {
  return source.template to_vector<T>(shift);
}

template <Vector V> auto op_sign(const V &v, bool is_signed) {
  return detail::with_sign<V>{v, is_signed};
}
template <class T> T op_none(const T &operand) { return operand; }
template <Accum Sum> Sum op_add(const Sum &sum) { return sum; }
template <Accum Sum> auto op_sub(const Sum &sum) { return detail::subtracting<Sum>{sum}; }
template <class Sum> Sum op_zero(const Sum &sum, bool zero) { return zero ? Sum() : sum; }

} // namespace aie

TW_END_INLINE
