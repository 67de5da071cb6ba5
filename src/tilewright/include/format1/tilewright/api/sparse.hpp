// Sparse vectors: the second factor of a matrix product, stored without its zeros.
#pragma once

TW_BEGIN_INLINE

namespace aie {

// The core keeps half of the elements and a mask. This keeps them all.
template <class T, unsigned Elems> class sparse_vector {
public:
  using value_type = T;

  vector<T, Elems> dense;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned type_bits() { return detail::type_bits_v<T>; }
  static constexpr unsigned sparsity_ratio() { return 2; }
  static constexpr unsigned bits() { return Elems * type_bits(); }
  static constexpr unsigned bytes() { return bits() / 8; }
  static constexpr unsigned mask_bits() { return bytes(); }
  static constexpr unsigned memory_bits() { return bits() / sparsity_ratio() + mask_bits(); }
  static constexpr unsigned memory_bytes() { return memory_bits() / 8; }
  static constexpr bool is_signed() { return detail::is_signed_v<T>; }
  static constexpr bool is_complex() { return false; }
  static constexpr bool is_floating_point() { return detail::is_floating_point_v<T>; }
  static constexpr bool is_integral() { return !is_floating_point(); }

  template <unsigned Count> sparse_vector<T, Count> extract(unsigned index) const {
    return {dense.template extract<Count>(index)};
  }
  template <unsigned Count>
  sparse_vector &insert(unsigned index, const sparse_vector<T, Count> &part) {
    return dense.insert(index, part.dense), *this;
  }
};

// In memory, each 64 bytes are a mask of 64 bits and then the bytes that it marks, padded to words.
template <class T, unsigned Elems, aie_dm_resource = aie_dm_resource::none>
class sparse_vector_input_buffer_stream {
public:
  using vector_type = sparse_vector<T, Elems>;

  sparse_vector_input_buffer_stream(const T *first) : at((const uint8 *)first) {}

  vector_type pop() {
    vector<uint8, vector_type::bytes()> bytes;
    detail::repeat<vector_type::bytes() / 64>([&]<int Block>() { bytes.insert(Block, block()); });
    return {bytes.template cast_to<T>()};
  }
  auto &operator>>(vector_type &v) { return v = pop(), *this; }

private:
  vector<uint8, 64> block() {
    const uint32 *marks = (const uint32 *)at;
    vector<uint8, 64> bytes;
    unsigned used = 8;
    for (unsigned i = 0; i < 64; i++) {
      uint32 from_here = marks[i / 32] >> i % 32;
      if (sizeof(T) == 1 && i % 4 == 0 && __builtin_popcount(from_here & 15) > 2)
        tw_abort("reads a sparse vector that marks more than two of four neighbouring bytes");
      if (from_here & 1)
        bytes.set(at[used++], i);
    }
    at += (used + 3) & ~3u;
    return bytes;
  }

  const uint8 *at;
};

} // namespace aie

TW_END_INLINE
