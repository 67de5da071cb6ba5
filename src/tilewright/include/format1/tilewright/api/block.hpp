// Block floating point: 8-bit mantissas, of which each 8 or 16 share an exponent.
#pragma once

TW_BEGIN_INLINE

// A pointer to either type counts bytes. In memory a block is its exponent, then its mantissas.
struct bfp16ebs8 {
  static constexpr unsigned block_size = 8;
};
struct bfp16ebs16 {
  static constexpr unsigned block_size = 16;
};

namespace aie {

// An element is mantissa * 2^(exponent - 133).
template <class T, unsigned Elems> class block_vector {
  static_assert(__AIE_ARCH__ > 20 || !sizeof(T), "block floating point needs an AIE2P core");
  static constexpr unsigned B = T::block_size;

public:
  using value_type = T;
  using native_type = block_vector;

  typename vector<int8, Elems>::unaligned_type mantissas = {};
  typename vector<uint8, Elems / B>::unaligned_type exponents = {};

  static constexpr unsigned size() { return Elems; }
  static constexpr unsigned block_size() { return B; }
  static constexpr unsigned blocks() { return Elems / B; }
  static constexpr unsigned mantissa_bits() { return 8; }
  static constexpr unsigned exponent_bits() { return 8; }
  static constexpr unsigned bytes() { return Elems + blocks(); }
  static constexpr unsigned bits() { return 8 * bytes(); }
  static constexpr unsigned memory_bytes() { return bytes(); }
  static constexpr unsigned memory_bits() { return bits(); }

  block_vector to_native() const { return *this; }

  detail::lanes<float, Elems> values() const {
    auto own = detail::convert<uint32>(detail::lanes<uint8, blocks()>(exponents));
    auto scales = detail::reinterpret<float>(TW_SHUFFLE(Elems, own, own, I / B) << 23);
    return detail::convert<float>(detail::lanes<int8, Elems>(mantissas)) * 0x1p-6f * scales;
  }

  // A block takes its largest exponent, or the next if rounding would overflow a mantissa.
  static block_vector from_values(detail::lanes<float, Elems> x) {
    detail::occupy<detail::unit::converter, Elems / 64>();
    auto bits = detail::reinterpret<int32>(x);
    auto own = bits >> 23 & 255, shared = largest_in_block(own);
    auto magnitudes = own != 0 ? (bits & 0x7FFFFF) | 0x800000 : own;
    auto numbers = bits < 0 ? -magnitudes : magnitudes;
    shared -= largest_in_block(rounded(numbers, shared - own)) > 127;
    block_vector result;
    result.mantissas = detail::convert<int8>(rounded(numbers, shared - own));
    result.exponents = detail::convert<uint8>(TW_SHUFFLE(blocks(), shared, shared, I * B));
    return result;
  }

  template <unsigned Count> block_vector<T, Count> extract(unsigned index) const {
    block_vector<T, Count> part;
    part.mantissas = vector<int8, Elems>(mantissas).template extract<Count>(index).data;
    part.exponents = vector<uint8, blocks()>(exponents).template extract<Count / B>(index).data;
    return part;
  }
  template <unsigned Count>
  block_vector &insert(unsigned index, const block_vector<T, Count> &part) {
    mantissas = vector<int8, Elems>(mantissas).insert(index, part.mantissas).data;
    exponents = vector<uint8, blocks()>(exponents).insert(index, part.exponents).data;
    return *this;
  }
  template <unsigned Count> block_vector<T, Count> grow(unsigned index = 0) const {
    return block_vector<T, Count>().insert(index, *this);
  }

  static block_vector read(const uint8 *from) {
    block_vector result;
#pragma clang loop unroll(full)
    for (unsigned block = 0; block < blocks(); block++, from += B + 1) {
      result.exponents[block] = *from;
      ((chunk *)&result.mantissas)[block] = *(const chunk *)(from + 1);
    }
    return result;
  }

  void write(uint8 *to) const {
#pragma clang loop unroll(full)
    for (unsigned block = 0; block < blocks(); block++, to += B + 1) {
      *to = exponents[block];
      *(chunk *)(to + 1) = ((const chunk *)&mantissas)[block];
    }
  }

private:
  using chunk = typename vector<int8, B>::unaligned_type;
  using words = detail::lanes<int32, Elems>;

  template <unsigned Distance = 1> static words largest_in_block(words x) {
    if constexpr (Distance == B)
      return x;
    else
      return largest_in_block<2 * Distance>(
          __builtin_elementwise_max(x, TW_SHUFFLE(Elems, x, x, I ^ Distance)));
  }

  // 24-bit significands, aligned to an exponent that is `above` theirs, as 8-bit mantissas.
  static words rounded(words numbers, words above) {
    auto shifts = __builtin_elementwise_min(above + 17, detail::splat<Elems>(30));
    auto dropped = (detail::splat<Elems>(1) << shifts) - 1, kept = numbers >> shifts;
    return kept +
           (((numbers & dropped) + detail::rounding_bias(words(numbers < 0), kept, dropped)) >>
            shifts);
  }
};

template <class T, unsigned N> using bfp_vector = block_vector<T, N>;

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
class block_vector_input_buffer_stream {
public:
  using vector_type = block_vector<T, N>;

  block_vector_input_buffer_stream(const T *first) : at((const uint8 *)first) {}
  void seek(int vectors) { at += vectors * int(vector_type::memory_bytes()); }
  vector_type pop() { return pop_seek(0); }
  vector_type pop_seek(int vectors) {
    vector_type result = vector_type::read(at);
    seek(1 + vectors);
    return result;
  }
  auto &operator>>(vector_type &v) { return v = pop(), *this; }

private:
  const uint8 *at;
};

template <class T, unsigned N, aie_dm_resource = aie_dm_resource::none>
class block_vector_output_buffer_stream {
public:
  using vector_type = block_vector<T, N>;

  block_vector_output_buffer_stream(T *first) : at((uint8 *)first) {}
  void seek(int vectors) { at += vectors * int(vector_type::memory_bytes()); }
  void push(const vector_type &v) { push_seek(v, 0); }
  void push_seek(const vector_type &v, int vectors) {
    v.write(at);
    seek(1 + vectors);
  }
  auto &operator<<(const vector_type &v) { return push(v), *this; }
  void flush() {}

private:
  uint8 *at;
};

namespace detail {

template <class V> struct transposed;

// A mantissa has no more bits than a bfloat16, so this is exact.
template <class V> vector<bfloat16, V::size()> as_bfloat16(const V &v) {
  if constexpr (Vector<V>)
    return v;
  else
    return convert<uint16>(reinterpret<uint32>(v.values()) >> 16);
}

template <unsigned N> vector<bfloat16, N> through_bfp16(const vector<bfloat16, N> &v) {
  return as_bfloat16(block_vector<bfp16ebs8, N>::from_values(v.values()));
}

} // namespace detail

template <class T, unsigned N> auto op_transpose(const block_vector<T, N> &v) {
  return detail::transposed<block_vector<T, N>>{v};
}

} // namespace aie

TW_END_INLINE
