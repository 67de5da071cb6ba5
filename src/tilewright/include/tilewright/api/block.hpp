// Block floating point: 8-bit mantissas, of which each 8 or 16 share an exponent.
#pragma once

TW_BEGIN_INLINE

namespace aie {

#if __AIE_ARCH__ == 20
template <class T, unsigned Elems> class block_vector {
  TW_REQUIRE(!Elems, "npu1's core has no block floating point; use bfloat16");
};
#else
template <class T, unsigned Elems> class block_vector {
  TW_REQUIRE(BlockType<T> && (Elems == 64 || Elems == 128 || Elems == 256),
             "a block_vector has 64, 128 or 256 elements of bfp16ebs8 or bfp16ebs16");
  static constexpr unsigned B = T::block_size;

public:
  using value_type = T;
  using native_type = detail::blocks_of<Elems, B>;
  using in_memory = detail::blocks_in_memory<Elems, B>;

  native_type data;

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned block_size() { return B; }
  static constexpr unsigned blocks() { return Elems / B; }
  static constexpr unsigned mantissa_bits() { return 8; }
  static constexpr unsigned exponent_bits() { return 8; }
  static constexpr unsigned bytes() { return Elems + blocks(); }
  static constexpr unsigned bits() { return 8 * bytes(); }
  static constexpr unsigned memory_bytes() { return bytes(); }
  static constexpr unsigned memory_bits() { return bits(); }

  block_vector() : data(detail::undefined_blocks<native_type>()) {}
  block_vector(const native_type &native) : data(native) {}
  native_type to_native() const { return data; }
  operator native_type() const { return data; }

  // The core has no conversion from blocks but a product with the identity matrix.
  detail::lanes<float, Elems> values() const {
    using namespace detail;
    if constexpr (Elems > 64) {
      return join(extract<Elems / 2>(0).values(), extract<Elems / 2>(1).values());
    } else {
      lanes<int8, 2> entries = {0, 64};
      detail::blocks<64> identity = {TW_SHUFFLE(64, entries, entries, I % 9 == 0),
                                     splat<8>(int8(127))};
      return multiply<shape{kind::transposed, 8, 8, 8, 1}, float>(detail::blocks<64>(data),
                                                                  identity, sign_bits);
    }
  }
  static block_vector from_values(detail::lanes<float, Elems> x) {
    block_vector result;
    detail::repeat<Elems / 64>([&]<int I>() {
      result.insert(I, block_vector<T, 64>(detail::to_blocks<B>(detail::slice<64 * I, 64>(x))));
    });
    return result;
  }

  template <unsigned Count> block_vector<T, Count> extract(unsigned index) const {
    using detail::lanes, detail::part_of;
    return detail::blocks_of<Count, B>{{part_of<lanes<int8, Count>>(data.mantissa, index),
                                        part_of<lanes<int8, Count / 8>>(data.exponent, index)}};
  }
  template <unsigned Count>
  block_vector &insert(unsigned index, const block_vector<T, Count> &part) {
    data.mantissa = detail::with_part(data.mantissa, index, part.data.mantissa);
    data.exponent = detail::with_part(data.exponent, index, part.data.exponent);
    return *this;
  }
  template <unsigned Count> block_vector<T, Count> grow(unsigned index = 0) const {
    return block_vector<T, Count>().insert(index, *this);
  }
};

template <unsigned N, unsigned Size>
block_vector(detail::blocks_of<N, Size>)
    -> block_vector<std::conditional_t<Size == 8, bfp16ebs8, bfp16ebs16>, N>;
#endif

template <class T, unsigned N> using bfp_vector = block_vector<T, N>;

} // namespace aie

TW_END_INLINE
