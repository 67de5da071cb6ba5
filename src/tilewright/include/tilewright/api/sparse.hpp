// Sparse vectors: the second factor of a matrix product, without half of its elements.
#pragma once

TW_BEGIN_INLINE

namespace aie {

template <class T, unsigned Elems> class sparse_vector {
  static constexpr unsigned byte_count = Elems * detail::type_bits_v<T> / 8;
  TW_REQUIRE(sizeof(T) <= 2 && (byte_count == 128 || byte_count == 256),
             "a sparse_vector stands for 1024 or 2048 bits, in elements of up to 16");

public:
  using value_type = T;
  using native_type = detail::sparse_of<T, detail::lane_for<T>, byte_count>;
  using in_memory = detail::compressed<native_type>;

  native_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned type_bits() { return detail::type_bits_v<T>; }
  static constexpr unsigned sparsity_ratio() { return 2; }
  static constexpr unsigned bits() { return 8 * byte_count; }
  static constexpr unsigned bytes() { return byte_count; }
  static constexpr unsigned mask_bits() { return byte_count; }
  static constexpr unsigned memory_bits() { return bits() / sparsity_ratio() + mask_bits(); }
  static constexpr unsigned memory_bytes() { return memory_bits() / 8; }
  static constexpr bool is_signed() { return detail::is_signed_v<T>; }
  static constexpr bool is_complex() { return false; }
  static constexpr bool is_floating_point() { return detail::is_floating_point_v<T>; }
  static constexpr bool is_integral() { return !is_floating_point(); }

  sparse_vector() = default;
  sparse_vector(const native_type &native) : data(native) {}
  operator native_type() const { return data; }

  template <unsigned Count> sparse_vector<T, Count> extract(unsigned index) const {
    return detail::sparse_part<typename sparse_vector<T, Count>::native_type>(data, index);
  }
  template <unsigned Count>
  sparse_vector &insert(unsigned index, const sparse_vector<T, Count> &part) {
    return *this = detail::with_sparse_part(data, index, part.data);
  }
  vector<T, Elems / 2> extract_data() const {
    return __builtin_bit_cast(detail::lanes<uint8, byte_count / 2>, data.data);
  }
};

} // namespace aie

TW_END_INLINE
