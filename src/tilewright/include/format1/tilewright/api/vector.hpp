// aie::vector and aie::mask, and the types that describe the architecture.
#pragma once

TW_BEGIN_INLINE

enum class aie_dm_resource { none, a, b, c, d, ab, ac, ad, bc, bd, cd, stack };
template <class T> using aie_dm_resource_remove_t = T;

namespace aie {

struct arch {
  enum ArchVersion : unsigned { AIE = 10, AIE_ML = 20, XDNA_2 = 21, XDNA2 = 21, AIE_MLv2 = 22 };
  enum ArchGeneration : unsigned { Gen1 = 1, Gen2 = 2 };
  static constexpr ArchVersion version = ArchVersion(__AIE_ARCH__);
  static constexpr ArchGeneration generation = Gen2;

  static constexpr bool is(auto... choices) {
    return ((unsigned(choices) == version || unsigned(choices) == generation) || ...);
  }
};

inline constexpr unsigned vector_decl_align = AIE_VECTOR_LDST_ALIGN;
template <class T>
inline constexpr unsigned native_vector_length_v = detail::register_bits / detail::type_bits_v<T>;
template <class Tag>
  requires requires { typename Tag::lane; }
inline constexpr unsigned native_vector_length_v<Tag> = native_vector_length_v<typename Tag::lane>;

template <class T, unsigned Elems = native_vector_length_v<T>> class vector;
template <class Tag, unsigned Elems> class accum;
template <unsigned Elems> class mask;

namespace detail {

template <class T> constexpr bool is_vector_v = false;
template <class T, unsigned N> constexpr bool is_vector_v<vector<T, N>> = true;
template <class T> constexpr bool is_accum_v = false;
template <class Tag, unsigned N> constexpr bool is_accum_v<accum<Tag, N>> = true;
template <class T> constexpr bool is_mask_v = false;
template <unsigned N> constexpr bool is_mask_v<mask<N>> = true;

// What a vector keeps in each lane: bfloat16 and complex numbers as their bits, and 4-bit integers
// two to a byte.
template <class T>
using stored_t = std::conditional_t<std::is_same_v<T, bfloat16> || Complex<T>, unsigned_t<T>,
                                    std::conditional_t<is_nibble<T>, uint8, T>>;
// What arithmetic on such elements is done in.
template <class T>
using computed_t =
    std::conditional_t<std::is_same_v<T, bfloat16>, float,
                       std::conditional_t<is_nibble<T>, integer_t<8, is_signed_v<T>>, T>>;
template <class T>
using native_lane_t =
    std::conditional_t<is_nibble<T>, std::conditional_t<std::is_same_v<T, int4>, v2int4, v2uint4>,
                       std::conditional_t<Complex<T>, stored_t<T>, T>>;

template <class L>
concept HostVector = requires(L x) { __builtin_vectorelements(x); };

} // namespace detail

template <class T>
concept Vector = detail::is_vector_v<std::remove_cvref_t<T>>;
template <class T>
concept Accum = detail::is_accum_v<std::remove_cvref_t<T>>;
template <class T>
concept Mask = detail::is_mask_v<std::remove_cvref_t<T>>;
template <class T>
concept Elem = std::is_arithmetic_v<T> || std::is_enum_v<T> ||
               detail::one_of<T, bfloat16, int4, uint4> || detail::Complex<T>;
template <class T>
concept ElemBaseType = Elem<T>;
template <class T>
concept VectorOrOp = Vector<T>;
template <class T>
concept AccumOrOp = Accum<T>;
template <class T>
concept ElemOrOp = Elem<T>;
template <class T>
concept AccumElemBaseType = requires { typename T::lane; };
template <class T>
concept RealVector = Vector<T> && !detail::Complex<typename T::value_type>;
template <class T>
concept RealElem = Elem<T> && !detail::Complex<T>;
template <class T> constexpr bool is_vector_v = Vector<T>;
template <class T> constexpr bool is_accum_v = Accum<T>;

template <class T, unsigned Elems> class vector {
  static_assert(detail::one_of<T, int4, uint4, int8, uint8, int16, uint16, int32, uint32, bfloat16,
                               float, cint16, cint32, cfloat>,
                "aie::vector is modelled for integers of 4 to 32 bits, bfloat16, float, cint16, "
                "cint32 and cfloat only");
  static_assert((Elems & (Elems - 1)) == 0, "the length of a vector is a power of two");
  static constexpr unsigned stored_lanes = detail::is_nibble<T> ? Elems / 2 : Elems;
  static constexpr unsigned byte_count = stored_lanes * sizeof(T);

public:
  using value_type = T;
  using native_type = detail::lanes<detail::native_lane_t<T>, stored_lanes>;
  using storage_t = native_type;
  using stored_type = detail::lanes<detail::stored_t<T>, stored_lanes>;
  typedef stored_type aligned_type __attribute__((aligned(TW_ALIGNMENT(byte_count))));
  typedef stored_type unaligned_type __attribute__((aligned(1)));

  aligned_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned type_bits() { return detail::type_bits_v<T>; }
  static constexpr unsigned bits() { return 8 * byte_count; }
  static constexpr unsigned bytes() { return byte_count; }
  static constexpr bool is_signed() { return detail::is_signed_v<T>; }
  static constexpr bool is_complex() { return detail::Complex<T>; }
  static constexpr bool is_real() { return !is_complex(); }
  static constexpr bool is_floating_point() { return detail::is_floating_point_v<T>; }
  static constexpr bool is_integral() { return !is_floating_point(); }

  constexpr vector() : data{} {}
  template <detail::HostVector L>
    requires(sizeof(L) == byte_count)
  vector(L native) : data((stored_type)native) {}
  template <Elem... Values> explicit vector(T first, Values... rest) : data{} {
    unsigned index = 0;
    set(first, index);
    (set(T(rest), ++index), ...);
  }

  native_type to_native() const { return (native_type)data; }
  operator native_type() const { return to_native(); }

  // The elements as numbers that the host can compute with, and the way back. A complex element
  // gives two: its real part, then its imaginary part.
  auto values() const {
    if constexpr (std::is_same_v<T, bfloat16>) {
      return detail::widen_bfloat16(stored_type(data));
    } else if constexpr (detail::is_nibble<T>) {
      using Bytes = detail::lanes<detail::computed_t<T>, stored_lanes>;
      Bytes low = Bytes(data << 4) >> 4, high = Bytes(data) >> 4;
      return TW_SHUFFLE(Elems, low, high, I / 2 + I % 2 * stored_lanes);
    } else if constexpr (is_complex()) {
      return detail::reinterpret<detail::part_t<T>>(stored_type(data));
    } else {
      return stored_type(data);
    }
  }

  template <class L> static vector from_values(L x) {
    if constexpr (std::is_same_v<T, bfloat16>) {
      return detail::narrow_to_bfloat16(detail::convert<float>(x));
    } else if constexpr (detail::is_nibble<T>) {
      auto all = detail::convert<uint8>(x);
      return (TW_SHUFFLE(stored_lanes, all, all, 2 * I) & 15) |
             TW_SHUFFLE(stored_lanes, all, all, 2 * I + 1) << 4;
    } else {
      return detail::convert<detail::part_t<T>>(x);
    }
  }

  T get(unsigned index) const {
    if constexpr (detail::is_nibble<T>)
      return T(values()[index % Elems]);
    else
      return __builtin_bit_cast(T, detail::stored_t<T>(data[index % Elems]));
  }

  void set(T value, unsigned index) {
    if constexpr (detail::is_nibble<T>) {
      auto all = values();
      all[index % Elems] = value;
      *this = from_values(all);
    } else {
      data[index % Elems] = __builtin_bit_cast(detail::stored_t<T>, value);
    }
  }

  T operator[](unsigned index) const { return get(index); }
  T &operator[](unsigned index)
    requires(!detail::is_nibble<T>)
  {
    return ((T *)&data)[index % Elems];
  }
  T &elem_ref(unsigned index) { return (*this)[index]; }
  T elem_const_ref(unsigned index) const { return get(index); }

  vector &push(T value) {
    stored_type old = data;
    data = TW_SHUFFLE(Elems, old, old, I ? I - 1 : 0);
    set(value, 0);
    return *this;
  }

  template <class To> auto cast_to() const {
    return vector<To, bits() / detail::type_bits_v<To>>(stored_type(data));
  }

  template <unsigned Count> vector<T, Count> extract(unsigned index) const {
    static_assert(Count <= Elems, "extract() cannot give more elements than the vector has");
    return ((const typename vector<T, Count>::unaligned_type *)&data)[index % (Elems / Count)];
  }

  template <unsigned Count> vector &insert(unsigned index, const vector<T, Count> &part) {
    static_assert(Count <= Elems, "insert() cannot take more elements than the vector has");
    ((typename vector<T, Count>::unaligned_type *)&data)[index % (Elems / Count)] = part.data;
    return *this;
  }

  template <unsigned Count = 0, detail::HostVector L> vector &insert(unsigned index, L part) {
    return insert(index, vector<T, 8 * sizeof(L) / type_bits()>(part));
  }

  template <unsigned Count> vector<T, Count> grow(unsigned index = 0) const {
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
      return std::make_tuple(extract<Count>(I)...);
    }(std::make_integer_sequence<unsigned, Elems / Count>());
  }

  vector &upd_all(const auto &...parts) {
    unsigned index = 0;
    (insert(index++, parts), ...);
    return *this;
  }

  template <class To = void> auto unpack_sign(bool as_signed) const {
    using Default = detail::integer_t<(type_bits() < 32 ? 2 * type_bits() : 32), is_signed()>;
    using Result = vector<std::conditional_t<std::is_void_v<To>, Default, To>, Elems>;
    detail::occupy<detail::unit::converter, Result::bits() / detail::register_bits>();
    return as_signed ? Result::from_values(cast_to<detail::signed_t<T>>().values())
                     : Result::from_values(cast_to<detail::unsigned_t<T>>().values());
  }
  template <class To = void> auto unpack() const { return unpack_sign<To>(is_signed()); }

  template <class To = void> auto pack_sign(bool as_signed) const {
    using Default = detail::integer_t<(type_bits() > 4 ? type_bits() / 2 : 4), is_signed()>;
    using Result = vector<std::conditional_t<std::is_void_v<To>, Default, To>, Elems>;
    using Wide = detail::integer_t<2 * type_bits(), true>;
    detail::occupy<detail::unit::converter, bits() / detail::register_bits>();
    auto wide = as_signed ? detail::convert<Wide>(cast_to<detail::signed_t<T>>().values())
                          : detail::convert<Wide>(cast_to<detail::unsigned_t<T>>().values());
    return Result::from_values(detail::saturate<Result::type_bits()>(wide, as_signed));
  }
  template <class To = void> auto pack() const { return pack_sign<To>(is_signed()); }

  template <aie_dm_resource = aie_dm_resource::none> void load(const T *from) {
    data = *(const aligned_type *)from;
  }
  template <aie_dm_resource = aie_dm_resource::none> void store(T *to) const {
    *(aligned_type *)to = data;
  }
  template <aie_dm_resource = aie_dm_resource::none>
  void load_unaligned(const T *from, unsigned = 1) {
    detail::occupy<detail::unit::alu, bits() / detail::register_bits>();
    data = *(const unaligned_type *)from;
  }
  template <aie_dm_resource = aie_dm_resource::none>
  void store_unaligned(T *to, unsigned = 1) const {
    detail::occupy<detail::unit::alu, 3 * bits() / detail::register_bits>();
    *(unaligned_type *)to = data;
  }
};

template <detail::HostVector L> vector(L) -> vector<detail::lane_of<L>, detail::lane_count<L>>;

template <unsigned Elems> class mask {
  static constexpr unsigned width = Elems < 8 ? 8 : Elems;
  typedef bool flags __attribute__((ext_vector_type(width)));

public:
  using bits_type = unsigned _BitInt(width);
  static constexpr bits_type all = bits_type(-1) >> (width - Elems);

  bits_type bits = 0;

  static constexpr unsigned size() { return Elems; }
  constexpr mask() = default;
  constexpr explicit mask(bool set) : bits(set ? all : bits_type(0)) {}
  template <std::integral... Words>
  constexpr explicit mask(unsigned first, Words... rest) : mask(from_uint32(first, rest...)) {}
  constexpr explicit mask(int word) : mask(bool(word)) {}

  static constexpr mask from_bits(bits_type value) {
    mask result;
    result.bits = value & all;
    return result;
  }
  static constexpr mask from_uint32(auto... words) { return joined<32>(uint32(words)...); }
  static constexpr mask from_uint64(auto... words) { return joined<64>(uint64_t(words)...); }
  template <unsigned Part>
  static constexpr mask from_masks(const mask<Part> &first, const auto &...rest) {
    return joined<Part>(first.bits, rest.bits...);
  }

  // From and to the lanes of a host comparison.
  template <class L> static mask from_lanes(L truth) {
    static_assert(detail::lane_count<L> == Elems, "complex numbers have no order");
    auto padded = TW_SHUFFLE(width, truth, truth, I % Elems);
    return from_bits(__builtin_bit_cast(bits_type, __builtin_convertvector(padded, flags)));
  }
  template <class L> L choose(L unset, L set) const {
    using Truth = detail::signed_t<detail::lane_of<L>>;
    auto truth =
        __builtin_convertvector(__builtin_bit_cast(flags, bits), detail::lanes<Truth, width>);
    return detail::slice<0, Elems>(truth) != 0 ? set : unset;
  }

  constexpr bool test(unsigned index) const { return bool(bits >> index % Elems & 1); }
  constexpr void set(unsigned index) { bits |= bits_type(1) << index % Elems; }
  constexpr void clear(unsigned index) { bits &= ~(bits_type(1) << index % Elems); }
  constexpr unsigned count() const { return __builtin_popcountg(bits); }
  constexpr unsigned clz() const { return __builtin_clzg(bits, int(width)) - (width - Elems); }
  constexpr bool empty() const { return bits == 0; }
  constexpr bool full() const { return bits == all; }
  constexpr uint32 to_uint32(unsigned word = 0) const { return uint32((*this >> 32 * word).bits); }
  constexpr uint64_t to_uint64(unsigned word = 0) const {
    return uint64_t((*this >> 64 * word).bits);
  }

  template <unsigned Count> constexpr mask<Count> extract(unsigned index) const {
    return mask<Count>::from_bits(typename mask<Count>::bits_type((*this >> Count * index).bits));
  }
  template <unsigned Count> constexpr mask<Count> get_submask(unsigned index) const {
    return extract<Count>(index);
  }
  template <unsigned Count> constexpr mask &insert(unsigned index, const mask<Count> &part) {
    mask hole = from_bits(mask<Count>::all) << Count * index;
    return *this = (*this & ~hole) | from_bits(part.bits) << Count * index;
  }

  constexpr bool operator==(const mask &) const = default;
  constexpr mask operator~() const { return from_bits(~bits); }
  constexpr mask operator&(const mask &other) const { return from_bits(bits & other.bits); }
  constexpr mask operator|(const mask &other) const { return from_bits(bits | other.bits); }
  constexpr mask operator^(const mask &other) const { return from_bits(bits ^ other.bits); }
  constexpr mask operator<<(unsigned n) const { return n < Elems ? from_bits(bits << n) : mask(); }
  constexpr mask operator>>(unsigned n) const { return n < Elems ? from_bits(bits >> n) : mask(); }
  constexpr mask &operator&=(const mask &other) { return *this = *this & other; }
  constexpr mask &operator|=(const mask &other) { return *this = *this | other; }
  constexpr mask &operator<<=(unsigned n) { return *this = *this << n; }
  constexpr mask &operator>>=(unsigned n) { return *this = *this >> n; }

private:
  template <unsigned Step> static constexpr mask joined(auto... parts) {
    mask result;
    unsigned index = 0;
    ((result |= from_bits(bits_type(parts)) << Step * index++), ...);
    return result;
  }
};

} // namespace aie

TW_END_INLINE

template <> class std::numeric_limits<bfloat16> : public std::numeric_limits<float> {
  static constexpr bfloat16 of(uint16 bits) { return __builtin_bit_cast(bfloat16, bits); }

public:
  static constexpr int digits = 8, digits10 = 2, max_digits10 = 4;
  static constexpr bfloat16 min() { return of(0x0080); }
  static constexpr bfloat16 max() { return of(0x7F7F); }
  static constexpr bfloat16 lowest() { return of(0xFF7F); }
  static constexpr bfloat16 epsilon() { return of(0x3C00); }
  static constexpr bfloat16 infinity() { return of(0x7F80); }
  static constexpr bfloat16 quiet_NaN() { return of(0x7FC0); }
};
