// aie::accum.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

template <class Tag, unsigned N> struct native_accumulator {
  using element =
      std::conditional_t<Tag::parts == 2, lane_of<v1cacc64>,
                         std::conditional_t<sizeof(typename Tag::lane) == 4, tw_acc32, long long>>;
  using type = lanes<element, N * sizeof(Tag) / sizeof(element)>;
};
template <unsigned N>
struct native_accumulator<accfloat, N> : std::type_identity<lanes<double, N / 2>> {};
template <class L>
using tag_of = std::conditional_t<std::is_floating_point_v<lane_of<L>>, accfloat,
                                  std::conditional_t<one_of<lane_of<L>, tw_acc32>, acc32, acc64>>;

} // namespace detail

template <class Tag, unsigned Elems> class accum {
  TW_REQUIRE(
      requires { typename Tag::lane; }, "an accumulator has 32 or 64 bits, or floats; "
                                        "its tag is one from acc16 to acc64, or accfloat");
  static constexpr unsigned lane_count = Elems * Tag::parts;
  TW_REQUIRE(lane_count * sizeof(typename Tag::lane) >= 16 && (Elems & (Elems - 1)) == 0,
             "an aie::accum has 128 bits, or a higher power of two");

public:
  using value_type = Tag;
  using lane = typename Tag::lane;
  using stored_type = detail::lanes<lane, lane_count>;
  using storage_t = typename detail::native_accumulator<Tag, Elems>::type;
  using native_type = storage_t;
  typedef stored_type aligned_type __attribute__((aligned(TW_ALIGNMENT(sizeof(stored_type)))));

  aligned_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned accum_min_bits() { return Tag::min_bits; }
  static constexpr unsigned accum_bits() { return 8 * sizeof(lane); }
  static constexpr unsigned value_bits() { return accum_bits() * Tag::parts; }
  static constexpr unsigned memory_bits() { return value_bits(); }
  static constexpr unsigned bits() { return lane_count * accum_bits(); }
  static constexpr bool is_complex() { return Tag::parts == 2; }
  static constexpr bool is_real() { return !is_complex(); }
  static constexpr bool is_floating_point() { return std::is_same_v<lane, float>; }
  static constexpr AccumClass value_class() {
    return AccumClass(2 * is_floating_point() + is_complex());
  }

  accum() : data(detail::undefined<stored_type>()) {}
  template <detail::Lanes L>
    requires(sizeof(L) == sizeof(stored_type))
  accum(L native) : data((stored_type)native) {}
  template <class Other>
    requires std::is_same_v<typename accum<Other, Elems>::stored_type, stored_type>
  accum(const accum<Other, Elems> &other) : data(other.data) {}
  template <class T> explicit accum(const vector<T, Elems> &v, int shift = 0) {
    from_vector(v, shift);
  }
  template <class T> explicit accum(const block_vector<T, Elems> &v, int = 0) { from_vector(v); }

  template <class T> accum &operator=(const vector<T, Elems> &v) { return *this = accum(v); }
  template <class T>
    requires(is_floating_point() && detail::is_floating_point_v<T>)
  operator vector<T, Elems>() const {
    return to_vector<T>();
  }
  operator storage_t() const { return to_native(); }
  storage_t to_native() const { return (storage_t)data; }
  stored_type lanes() const { return data; }

  template <class T>
  constexpr void from_vector_sign(const vector<T, Elems> &v, bool is_signed, int shift = 0) {
    check_kind<T>();
    if constexpr (holds_bits_of<T>)
      data = (stored_type)v.lanes();
    else if constexpr (is_floating_point())
      data = detail::from_bf16(v.lanes());
    else
      data = detail::upshifted<lane>(v.lanes(), shift, is_signed);
  }
  template <class T> constexpr void from_vector(const vector<T, Elems> &v, int shift = 0) {
    from_vector_sign(v, v.is_signed(), shift);
  }
  template <class T> constexpr void from_vector(const block_vector<T, Elems> &v, int = 0) {
    data = v.values();
  }

  template <class T>
  constexpr vector<T, Elems> to_vector_sign(bool is_signed, int shift = 0) const {
    constexpr bool is_cast = SameAs<Tag, accfloat> && AnyOf<T, int32, uint32>;
    if constexpr (!is_cast) check_kind<T>();
    if constexpr (is_cast)
      return vector<float, Elems>(lanes()).template cast_to<T>();
    else if constexpr (holds_bits_of<T>)
      return lanes();
    else if constexpr (is_floating_point())
      return detail::to_bf16(lanes());
    else
      return detail::shift_rounded<detail::lane_for<T>>(lanes(), shift, is_signed);
  }
  template <class T = std::conditional_t<is_complex(), cfloat, float>>
  auto to_vector(int shift = 0) const {
    if constexpr (BlockType<T>)
      return block_vector<T, Elems>::from_values(lanes());
    else
      return to_vector_sign<T>(detail::is_signed_v<T>, shift);
  }

  template <class To> auto cast_to() const { return accum<To, bits() / 8 / sizeof(To)>(lanes()); }

  template <unsigned Count> constexpr accum<Tag, Count> extract(unsigned index) const {
    TW_REQUIRE(Count <= Elems, "extract() cannot give more elements than the accumulator has");
    return detail::part_of<typename accum<Tag, Count>::stored_type>(lanes(), index);
  }
  template <unsigned Count, class Other>
  constexpr accum &insert(unsigned index, const accum<Other, Count> &part) {
    TW_REQUIRE(Count <= Elems, "insert() cannot take more elements than the accumulator has");
    return *this = detail::with_part(lanes(), index, accum<Tag, Count>(part).lanes());
  }
  template <unsigned Count = 0, detail::Lanes L> constexpr accum &insert(unsigned index, L part) {
    return insert(index, accum<Tag, sizeof(L) / sizeof(Tag)>(part));
  }
  template <unsigned Count> constexpr accum<Tag, Count> grow(unsigned index = 0) const {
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
      return std::array{extract<Count>(I)...};
    }(std::make_integer_sequence<unsigned, Elems / Count>());
  }
  void upd_all(const auto &...parts) {
    unsigned index = 0;
    (insert(index++, parts), ...);
  }

private:
  // Floats pass through any accumulator of 32 bits unchanged.
  template <class T>
  static constexpr bool holds_bits_of =
      AnyOf<detail::remove_complex_t<T>, float> && sizeof(lane) == 4;

  template <class T> static constexpr void check_kind() {
    TW_REQUIRE(
        is_floating_point() == detail::is_floating_point_v<T> || holds_bits_of<T>,
        "accfloat goes with vectors of float and bfloat16, and the other tags with integers");
    TW_REQUIRE(is_complex() == detail::is_complex_v<T>,
               "a complex accumulator goes with complex vectors, and a real one with real vectors");
  }
};

template <NativeAccumType L>
accum(L) -> accum<detail::tag_of<L>, sizeof(L) / sizeof(detail::tag_of<L>)>;

template <unsigned Bits, unsigned N>
using int_accum = accum<std::conditional_t<Bits <= 32, acc32, acc64>, N>;
template <unsigned Bits, unsigned N> using cint_accum = accum<cacc64, N>;
template <unsigned Bits, unsigned N> using fp_accum = accum<accfloat, N>;
template <unsigned Bits, unsigned N> using cfp_accum = accum<caccfloat, N>;

} // namespace aie

TW_END_INLINE
