// aie::mask: a bit for each element of a vector.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <unsigned Elems> class mask {
  static constexpr unsigned width = Elems < 8 ? 8 : Elems;

public:
  using bits_type = detail::flag_bits<Elems>;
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

  // The bits of a vector, which is at least as long.
  template <class T, unsigned N> static mask from_vector(const vector<T, N> &v) {
    return from_bits(detail::part_of<bits_type>(v.lanes(), 0));
  }
  template <class T> auto to_vector() const {
    using V = vector<T, std::max(Elems, 128u) / detail::type_bits_v<T>>;
    return V(detail::with_part(typename V::stored_type(), 0, bits));
  }
  template <unsigned Count> constexpr mask<Count> grow(unsigned index = 0) const {
    return mask<Count>().insert(index, *this);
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
