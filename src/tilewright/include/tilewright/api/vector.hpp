// aie::vector.
#pragma once

TW_BEGIN_INLINE

namespace aie {
namespace detail {

// What a vector keeps in each lane: bfloat16 and complex numbers as their bits, and 4-bit integers
// two to a byte.
template <class T>
using stored_t = std::conditional_t<one_of<T, bfloat16> || is_complex_v<T>, unsigned_t<T>,
                                    std::conditional_t<is_nibble<T>, uint8, T>>;

// The element of Peano's vector type for each of the API's, and the way back.
template <class T> struct native_element : std::type_identity<T> {};
template <class Native> struct api_element : std::type_identity<Native> {};
#define TW_NATIVE_ELEMENT(T, Native)                                                               \
  template <> struct native_element<T> : std::type_identity<Native> {};                            \
  template <> struct api_element<Native> : std::type_identity<T> {};
TW_NATIVE_ELEMENT(int4, v2int4)
TW_NATIVE_ELEMENT(uint4, v2uint4)
TW_NATIVE_ELEMENT(cint16, lane_of<v1cint16>)
TW_NATIVE_ELEMENT(cint32, lane_of<v1cint32>)
TW_NATIVE_ELEMENT(cbfloat16, lane_of<v1cbfloat16>)
TW_NATIVE_ELEMENT(cfloat, lane_of<v1cfloat>)

template <class L> struct native_vector_traits {
  using value_type = typename api_element<lane_of<L>>::type;
  static constexpr unsigned size = 8 * sizeof(L) / type_bits_v<value_type>;
};

// The integer of twice or half the width.
template <class T, unsigned Times, unsigned Over> struct rescaled {
  static constexpr unsigned bits = std::clamp(type_bits_v<T> * Times / Over, 4u, 32u);
  using type = integer_t<bits, is_signed_v<T>>;
};
template <class Part, unsigned Times, unsigned Over> struct rescaled<complex<Part>, Times, Over> {
  using type = complex<typename rescaled<Part, Times, Over>::type>;
};

// The ALU packs bytes and half-words. Words go by way of an accumulator.
template <class Lane, class L> auto widened_to(L x, bool is_signed) {
  if constexpr (std::is_same_v<lane_of<L>, Lane>)
    return x;
  else if constexpr (sizeof(x[0]) == 2)
    return upshifted<int32>(x, 0, is_signed);
  else
    return widened_to<Lane>(unpacked(x, is_signed), is_signed);
}
template <class Lane, class L> auto narrowed_to(L x, bool is_signed) {
  if constexpr (std::is_same_v<lane_of<L>, Lane>)
    return x;
  else if constexpr (sizeof(x[0]) == 4)
    return narrowed_to<Lane>(shift_rounded<int16>(x, 0, is_signed), is_signed);
  else
    return narrowed_to<Lane>(packed(x, is_signed), is_signed);
}

} // namespace detail

template <class T, unsigned Elems> class vector {
  TW_REQUIRE(ElemBaseType<T>, "the elements of an aie::vector are integers of 4 to 32 bits, "
                              "bfloat16, float or complex numbers");
  TW_REQUIRE((__AIE_ARCH__ == 20 || !AnyOf<T, cfloat, cbfloat16>),
             "npu2's core has no vectors of cfloat or cbfloat16; keep real and imaginary parts in "
             "vectors of their own");
  static constexpr unsigned byte_count = Elems * detail::type_bits_v<T> / 8;
  TW_REQUIRE(byte_count >= 16 && (byte_count & (byte_count - 1)) == 0,
             "an aie::vector has 128 bits, or 256, 512 or a higher power of two");
  static constexpr unsigned stored_lanes = byte_count / sizeof(T);

public:
  using value_type = T;
  using native_lane = typename detail::native_element<T>::type;
  using native_type = detail::lanes<native_lane, byte_count / sizeof(native_lane)>;
  using storage_t = native_type;
  using stored_type = detail::lanes<detail::stored_t<T>, stored_lanes>;
  typedef stored_type aligned_type __attribute__((aligned(TW_ALIGNMENT(byte_count))));

  aligned_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned type_bits() { return detail::type_bits_v<T>; }
  static constexpr unsigned bits() { return 8 * byte_count; }
  static constexpr unsigned bytes() { return byte_count; }
  static constexpr bool is_signed() { return detail::is_signed_v<T>; }
  static constexpr bool is_complex() { return detail::is_complex_v<T>; }
  static constexpr bool is_real() { return !is_complex(); }
  static constexpr bool is_floating_point() { return detail::is_floating_point_v<T>; }
  static constexpr bool is_integral() { return !is_floating_point(); }

  vector() : data(detail::undefined<stored_type>()) {}
  template <detail::Lanes L>
    requires(sizeof(L) == byte_count)
  vector(L native) : data((stored_type)native) {}
  template <detail::Number... Values> explicit vector(T first, Values... rest) : vector() {
    unsigned index = 0;
    set(first, index);
    (set(T(rest), ++index), ...);
  }

  native_type to_native() const { return (native_type)data; }
  operator native_type() const { return to_native(); }

  // As builtins take it. A complex element is two lanes: its real part, then its imaginary part.
  auto lanes() const { return detail::reinterpret<detail::lane_for<T>>(stored_type(data)); }

  // A lane for each element, of the element's own type where the compiler has vectors of that.
  auto elements() const {
    if constexpr (detail::is_nibble<T>)
      return detail::reinterpret<detail::integer_t<8, is_signed()>>(
          detail::unpacked(lanes(), is_signed()));
    else if constexpr (is_complex())
      return stored_type(data);
    else
      return detail::reinterpret<T>(stored_type(data));
  }
  template <class L> static vector from_elements(L x) {
    if constexpr (detail::is_nibble<T>) {
      auto all = detail::as_unsigned(x);
      detail::occupy<detail::unit::converter>();
      return (TW_SHUFFLE(stored_lanes, all, all, 2 * I) & 15) |
             TW_SHUFFLE(stored_lanes, all, all, 2 * I + 1) << 4;
    } else {
      return x;
    }
  }

  T get(unsigned index) const {
    if constexpr (detail::is_nibble<T>)
      return T(data[index % Elems / 2] >> index % 2 * 4);
    else
      return __builtin_bit_cast(T, detail::stored_t<T>(data[index % Elems]));
  }

  void set(T value, unsigned index) {
    if constexpr (detail::is_nibble<T>) {
      unsigned at = index % Elems / 2, shift = index % 2 * 4;
      data[at] = (data[at] & ~(15 << shift)) | (int(value) & 15) << shift;
    } else {
      data[index % Elems] = __builtin_bit_cast(detail::stored_t<T>, value);
    }
  }

  T operator[](unsigned index) const { return get(index); }
  decltype(auto) operator[](unsigned index) {
    if constexpr (detail::is_nibble<T>)
      return elem_ref(index);
    else
      return (((T *)&data)[index % Elems]);
  }
  vector_elem_ref<T, Elems> elem_ref(unsigned index) { return {*this, index}; }
  T elem_ref(unsigned index) const { return get(index); }
  T elem_const_ref(unsigned index) const { return get(index); }

  vector &push(T value) {
    auto old = elements();
    *this = from_elements(detail::from_alu(TW_SHUFFLE(Elems, old, old, I ? I - 1 : 0)));
    set(value, 0);
    return *this;
  }

  template <class To> auto cast_to() const {
    return vector<To, bits() / detail::type_bits_v<To>>(stored_type(data));
  }

  template <unsigned Count> constexpr vector<T, Count> extract(unsigned index) const {
    TW_REQUIRE(Count <= Elems, "extract() cannot give more elements than the vector has");
    return detail::part_of<typename vector<T, Count>::stored_type>(stored_type(data), index);
  }

  template <unsigned Count> constexpr vector &insert(unsigned index, const vector<T, Count> &part) {
    TW_REQUIRE(Count <= Elems, "insert() cannot take more elements than the vector has");
    return *this = detail::with_part(stored_type(data), index, part.lanes());
  }
  template <unsigned Count = 0, detail::Lanes L> constexpr vector &insert(unsigned index, L part) {
    return insert(index, vector<T, 8 * sizeof(L) / type_bits()>(part));
  }

  template <unsigned Count> constexpr vector<T, Count> grow(unsigned index = 0) const {
    return vector<T, Count>().insert(index, *this);
  }
  template <unsigned Count> vector<T, Count> grow_replicate() const {
    stored_type own = data;
    return TW_SHUFFLE(Count / Elems * stored_lanes, own, own, I % stored_lanes);
  }
  template <unsigned Count> vector<T, Count> grow_extract(unsigned index) const {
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
  vector &upd_all(const auto &...parts) {
    unsigned index = 0;
    (insert(index++, parts), ...);
    return *this;
  }

  template <class To = typename detail::rescaled<T, 2, 1>::type>
  constexpr vector<To, Elems> unpack_sign(bool as_signed) const {
    TW_REQUIRE((UnpackableFrom<To, T>), "unpack() makes wider integers of narrower ones");
    return detail::widened_to<detail::lane_for<To>>(lanes(), as_signed);
  }
  template <class To = typename detail::rescaled<T, 2, 1>::type>
  constexpr vector<To, Elems> unpack() const {
    return unpack_sign<To>(is_signed());
  }
  template <class To = typename detail::rescaled<T, 1, 2>::type>
  constexpr vector<To, Elems> pack_sign(bool as_signed) const {
    TW_REQUIRE((PackableFrom<To, T>), "pack() makes narrower integers of wider ones");
    return detail::narrowed_to<detail::lane_for<To>>(lanes(), as_signed);
  }
  template <class To = typename detail::rescaled<T, 1, 2>::type>
  constexpr vector<To, Elems> pack() const {
    return pack_sign<To>(is_signed());
  }

  template <aie_dm_resource = aie_dm_resource::none> void load(const T *from) {
    data = *(const aligned_type *)from;
  }
  template <aie_dm_resource = aie_dm_resource::none> void store(T *to) const {
    *(aligned_type *)to = data;
  }

  // The core takes the caller's word for the alignment, and makes a plain access if it can.
  template <aie_dm_resource = aie_dm_resource::none>
  void load_unaligned(const T *from, unsigned aligned_elems = 1) {
    if (aligned_elems >= vector_ldst_align_elems_v<T, Elems>) return load(as_promised(from));
    data = *(const unaligned_type *)from;
  }
  template <aie_dm_resource = aie_dm_resource::none>
  void store_unaligned(T *to, unsigned aligned_elems = 1) const {
    if (aligned_elems >= vector_ldst_align_elems_v<T, Elems>) return store(as_promised(to));
    *(unaligned_type *)to = data;
  }

private:
  // A plain access ignores the low bits of its address.
  template <class P> static P *as_promised(P *pointer) {
#ifdef TW_NATIVE
    return pointer;
#else
    return __builtin_align_down(pointer, alignof(aligned_type));
#endif
  }

  typedef stored_type unaligned_type __attribute__((aligned(1)));
};

template <NativeVectorType L>
vector(L) -> vector<typename detail::native_vector_traits<L>::value_type,
                    detail::native_vector_traits<L>::size>;

template <class T, unsigned Elems> class vector_elem_ref {
public:
  using vector_type = vector<T, Elems>;
  using value_type = T;

  vector_type &parent;
  unsigned offset;

  T get() const { return parent.get(offset); }
  operator T() const { return get(); }
  vector_elem_ref &operator=(T value) { return parent.set(value, offset), *this; }
  vector_elem_ref &operator=(const vector_elem_ref &other) { return *this = other.get(); }
};

template <class T, unsigned N = native_vector_length_v<T>> auto zeros() {
  if constexpr (AccumElemBaseType<T>)
    return accum<T, N>(typename accum<T, N>::stored_type());
  else
    return vector<T, N>(typename vector<T, N>::stored_type());
}
template <ElemBaseType T> T zero() { return T(0); }

template <class E, unsigned N = native_vector_length_v<detail::bare_t<E>>> auto broadcast(E given) {
  using V = vector<detail::bare_t<E>, N>;
  typename V::value_type value = given;
  if constexpr (detail::is_nibble<decltype(value)>)
    return V(detail::splat<N / 2>(uint8((int(value) & 15) * 17)));
  else
    return V(detail::made<detail::unit::broadcast>(
        detail::splat<N>(__builtin_bit_cast(detail::stored_t<decltype(value)>, value))));
}

template <ElemBaseType T, unsigned N = native_vector_length_v<T>, unsigned Count>
constexpr vector<T, N> broadcast(const T (&values)[Count]) {
  TW_REQUIRE(Count * detail::type_bits_v<T> <= 64 && (Count & (Count - 1)) == 0,
             "broadcast() repeats a power of two of elements, of at most 64 bits in all");
  vector<T, N> result;
  detail::repeat<Count>([&]<int I>() { result.set(values[I], I); });
  auto x = result.elements();
  return result.from_elements(detail::from_alu(TW_SHUFFLE(N, x, x, I % Count)));
}

// Repeats part `index`, of Count elements.
template <unsigned Count, ElemBaseType T, unsigned N = native_vector_length_v<T>, unsigned Given>
vector<T, N> broadcast_vector(const vector<T, Given> &v, unsigned index) {
  auto part = detail::part_of<detail::lanes<detail::lane_of<decltype(v.elements())>, Count>>(
      v.elements(), index);
  return vector<T, N>::from_elements(detail::from_alu(TW_SHUFFLE(N, part, part, I % Count)));
}

} // namespace aie

TW_END_INLINE
