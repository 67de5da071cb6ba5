// Peano's intrinsics for addresses, and for loads and stores that are more than a move.
#pragma once

#ifdef TW_NATIVE
#define TW_LOOK_UP(bits, half)                                                                     \
  extern "C" tilewright::lanes<uint64_t, 4> tw_look_up_##bits##_##half(                            \
      tilewright::lanes<int32, 8> addresses) noexcept __attribute__((pure));
#define TW_LOOK_UPS(bits) TW_LOOK_UP(bits, lo) TW_LOOK_UP(bits, hi)
TW_LOOK_UPS(16);
TW_LOOK_UPS(32);
TW_LOOK_UPS(64);

// 64 elements of block floating point, by way of a FIFO.
#define TW_BLOCK_MOVES(bytes)                                                                      \
  extern "C" v64int8 tw_load_mantissas_##bytes(const void *) noexcept __attribute__((pure));       \
  extern "C" uint64_t tw_load_exponents_##bytes(const void *) noexcept __attribute__((pure));      \
  extern "C" void tw_store_blocks_##bytes(void *, v64int8, uint64_t) noexcept
TW_BLOCK_MOVES(68);
TW_BLOCK_MOVES(72);
#endif

TW_BEGIN_INLINE

template <class T> T *byte_incr(T *pointer, int bytes) { return (T *)((char *)pointer + bytes); }

// Steps by `inner` until `count` reaches `size`, then once by `outer`.
template <class T> T *add_2d_byte(T *pointer, int outer, int size, addr_t &count, int inner) {
  bool wraps = count >= size;
  count = wraps ? 0 : count + 1;
  return byte_incr(pointer, wraps ? outer : inner);
}
template <class T>
T *add_3d_byte(T *pointer, int outer, int size1, addr_t &count1, int step1, int size2,
               addr_t &count2, int step2) {
  if (count1 < size1) return count1++, byte_incr(pointer, step1);
  count1 = 0;
  return add_2d_byte(pointer, outer, size2, count2, step2);
}
template <class T> T *add_2d_ptr(T *pointer, int outer, int size, addr_t &count, int inner) {
  return add_2d_byte(pointer, outer * sizeof(T), size, count, inner * sizeof(T));
}
template <class T>
T *add_3d_ptr(T *pointer, int outer, int size1, addr_t &count1, int step1, int size2,
              addr_t &count2, int step2) {
  return add_3d_byte(pointer, outer * sizeof(T), size1, count1, step1 * sizeof(T), size2, count2,
                     step2 * sizeof(T));
}

#define TW_BY_DIMENSIONS(unit)                                                                     \
  template <class T> T *add_2d_##unit(T *pointer, dims_2d_t &d) {                                  \
    return add_2d_##unit(pointer, d.inc2, d.num1, d.count1, d.inc1);                               \
  }                                                                                                \
  template <class T> T *add_3d_##unit(T *pointer, dims_3d_t &d) {                                  \
    return add_3d_##unit(pointer, d.inc3, d.num1, d.count1, d.inc1, d.num2, d.count2, d.inc2);     \
  }
TW_BY_DIMENSIONS(byte)
TW_BY_DIMENSIONS(ptr)

// From the size and the stride of each dimension, the innermost first.
constexpr dims_2d_t dims_2d_from_steps(unsigned size1, int step1, int step2) {
  return {size1 - 1, step1, step2 - int(size1 - 1) * step1};
}
constexpr dims_3d_t dims_3d_from_steps(unsigned size1, int step1, unsigned size2, int step2,
                                       int step3) {
  int rewind = int(size1 - 1) * step1;
  return {size1 - 1, step1, size2 - 1, step2 - rewind, step3 - int(size2 - 1) * step2 - rewind};
}

// Steps within the `length` elements from `start`, round and round.
template <class T> T *cyclic_add(T *pointer, int step, const void *start, int length) {
  int at = (pointer - (const T *)start + step) % length;
  return (T *)start + (at < 0 ? at + length : at);
}

namespace tilewright {

// Eight entries of `Size` bytes, each at the low end of a 64-bit lane. An offset is twice an
// entry's own, and of each four look-ups two go to either copy of the table.
template <unsigned Size>
lanes<uint64_t, 8> look_up(const void *ab, const void *cd, lanes<int32, 8> offsets) {
#ifdef TW_NATIVE
  auto first = splat<8>(int32(uintptr_t(ab))), second = splat<8>(int32(uintptr_t(cd)));
  auto at = offsets + TW_SHUFFLE(8, first, second, I + (I & 2) * 4);
  if constexpr (Size == 2) return join(tw_look_up_16_lo(at), tw_look_up_16_hi(at));
  if constexpr (Size == 4) return join(tw_look_up_32_lo(at), tw_look_up_32_hi(at));
  if constexpr (Size == 8) return join(tw_look_up_64_lo(at), tw_look_up_64_hi(at));
#endif
  lanes<uint64_t, 8> found;
  offsets = from_alu(offsets); // The core adds the tables' addresses to them.
#pragma clang loop unroll(full)
  for (unsigned i = 0; i < 8; i++) {
    const char *table = (const char *)(i & 2 ? cd : ab);
    uint32 base = uintptr_t(table),
           address = lanes_table_address(base + offsets[i], i, Size, table_run);
    found[i] = *(const uint64_t *)(table + int32((address & ~7u) - base)) >> 8 * (address % 8);
  }
  return made<unit::look_up, 2>(found);
}

template <class L> L read_next(const L *from, unsigned &bytes) {
  typedef L unaligned __attribute__((aligned(1)));
  return bytes = sizeof(L), *(const unaligned *)from;
}
template <class L> unsigned write_next(L *to, L value) {
  typedef L unaligned __attribute__((aligned(1)));
  return *(unaligned *)to = value, sizeof(L);
}

#ifdef TW_NATIVE
template <unsigned N, unsigned Size>
blocks_of<N, Size> read_next(const blocks_in_memory<N, Size> *from, unsigned &bytes) {
  blocks_of<N, Size> result;
  repeat<N / 64>([&]<int K>() {
    const uint8 *at = from->bytes + K * (64 + 64 / Size);
    auto mantissas = Size == 8 ? tw_load_mantissas_72(at) : tw_load_mantissas_68(at);
    auto exponents = Size == 8 ? tw_load_exponents_72(at) : tw_load_exponents_68(at);
    ((typename blocks<64>::mantissas *)&result.mantissa)[K] = mantissas;
    ((uint64_t *)&result.exponent)[K] = exponents;
  });
  return bytes = sizeof(*from), result;
}
template <unsigned N, unsigned Size>
unsigned write_next(blocks_in_memory<N, Size> *to, blocks_of<N, Size> value) {
  repeat<N / 64>([&]<int K>() {
    (Size == 8 ? tw_store_blocks_72 : tw_store_blocks_68)(
        to->bytes + K * (64 + 64 / Size), slice<64 * K, 64>(value.mantissa),
        __builtin_bit_cast(uint64_t, slice<8 * K, 8>(value.exponent)));
  });
  return sizeof(*to);
}
#else
// Each 64 elements move as one vector of their odd length, by which the estimate of cycles knows a
// FIFO's work. A block is its exponent and then its mantissas.
template <unsigned Size> struct packed_blocks {
  static constexpr int bytes = 64 + 64 / Size;
  typedef int8 type __attribute__((ext_vector_type(bytes), aligned(1)));
};
template <unsigned N, unsigned Size>
blocks_of<N, Size> read_next(const blocks_in_memory<N, Size> *from, unsigned &bytes) {
  using packed = packed_blocks<Size>;
  blocks_of<N, Size> tw_result;
  repeat<N / 64>([&]<int K>() {
    typename packed::type all = *(const typename packed::type *)(from->bytes + K * packed::bytes);
    ((blocks<64>::mantissas *)&tw_result.mantissa)[K] =
        (lanes<int8, 64>)TW_SHUFFLE(64, all, all, I + I / Size + 1);
    ((blocks<64>::exponents *)&tw_result.exponent)[K] =
        (lanes<int8, 8>)TW_SHUFFLE(8, all, all, I * 8 / Size * (Size + 1));
  });
  return bytes = sizeof(*from), tw_result;
}
template <unsigned N, unsigned Size>
unsigned write_next(blocks_in_memory<N, Size> *to, blocks_of<N, Size> tw_value) {
  using packed = packed_blocks<Size>;
  typedef int8 whole __attribute__((ext_vector_type(64)));
  repeat<N / 64>([&]<int K>() {
    constexpr int step = Size + 1;
    whole mantissas = (whole)slice<64 * K, 64>(tw_value.mantissa);
    whole exponents = (whole)resized<64>(slice<8 * K, 8>(tw_value.exponent));
    *(typename packed::type *)(to->bytes + K * packed::bytes) =
        TW_SHUFFLE(packed::bytes, mantissas, exponents,
                   I % step ? I - I / step - 1 : 64 + I / step * Size / 8);
  });
  return sizeof(*to);
}
#endif

// The types of Peano's sparse vectors, which differ by the sign too.
template <class T, class Lane, unsigned Bytes> struct sparse_of : sparse<Lane, Bytes> {};
template <class Sparse> struct compressed {
  int word;
};

template <class T, class Lane, unsigned Bytes>
auto read_next(const compressed<sparse_of<T, Lane, Bytes>> *from, unsigned &bytes) {
  sparse_of<T, Lane, Bytes> tw_result;
  bytes = 0;
  for (unsigned part = 0; part < Bytes / 64; part++) {
    unsigned read = lanes_read_sparse(tw_result.data + 32 * part, tw_result.mask + 8 * part,
                                      (const uint8 *)from + bytes, sizeof(Lane));
    if (!read)
      tw_abort("reads a sparse vector that marks more than two of four neighbouring elements");
    bytes += read;
  }
  return tw_result;
}

template <class Part, class Whole> Part sparse_part(const Whole &tw_whole, unsigned index) {
  Part tw_part;
  __builtin_memcpy(tw_part.data, tw_whole.data + index * sizeof(tw_part.data),
                   sizeof(tw_part.data));
  __builtin_memcpy(tw_part.mask, tw_whole.mask + index * sizeof(tw_part.mask),
                   sizeof(tw_part.mask));
  return tw_part;
}
template <class Whole, class Part>
Whole with_sparse_part(Whole tw_whole, unsigned index, const Part &tw_part) {
  __builtin_memcpy(tw_whole.data + index * sizeof(tw_part.data), tw_part.data,
                   sizeof(tw_part.data));
  __builtin_memcpy(tw_whole.mask + index * sizeof(tw_part.mask), tw_part.mask,
                   sizeof(tw_part.mask));
  return tw_whole;
}

// `Pointer` may be restricted, so it is deduced whole.
template <class Pointer> auto pop(Pointer &from) {
  unsigned bytes;
  auto value = read_next(from, bytes);
  return from = byte_incr(from, bytes), value;
}

} // namespace tilewright

#if __AIE_ARCH__ == 20
template <class Pointer> void sparse_reset(Pointer &) {}
template <class Pointer> void sparse_fill(Pointer &) {}
template <class Pointer> auto sparse_pop(Pointer &from) { return tilewright::pop(from); }
template <class Pointer> auto sparse_peek(Pointer from) { return tilewright::pop(from); }
#else
template <class Pointer> void fifo_ld_reset(Pointer &, fifo_state_t &) {}
template <class Pointer> void fifo_ld_fill(Pointer &, fifo_state_t &) {}
template <class Pointer> auto fifo_ld_pop(Pointer &from, fifo_state_t &) {
  return tilewright::pop(from);
}
template <class Pointer> auto fifo_ld_popx(Pointer &from, fifo_state_t &) {
  return tilewright::pop(from);
}

template <class Pointer, class Value> void fifo_st_push(Pointer &to, Value value, fifo_state_t &) {
  unsigned bytes;
  to = byte_incr(to, tilewright::write_next(to, decltype(tilewright::read_next(to, bytes))(value)));
}
template <class Pointer, class Value>
void fifo_st_reset(Pointer &to, Value value, fifo_state_t &state) {
  fifo_st_push(to, value, state);
}
template <class Pointer> void fifo_st_flush(Pointer &, fifo_state_t &) {}

// These also move the pointer on, as the intrinsic for addresses does.
#define TW_FIFO_MOVES(suffix, move)                                                                \
  template <class Pointer, class... Steps>                                                         \
  auto fifo_ld_pop_##suffix(Pointer &from, fifo_state_t &, Steps &&...steps) {                     \
    auto value = tilewright::pop(from);                                                            \
    return from = move(from, steps...), value;                                                     \
  }                                                                                                \
  template <class Pointer, class... Steps>                                                         \
  void fifo_st_flush_##suffix(Pointer &to, fifo_state_t &, Steps &&...steps) {                     \
    to = move(to, steps...);                                                                       \
  }
TW_FIFO_MOVES(1d_byte, byte_incr)
TW_FIFO_MOVES(2d_byte, add_2d_byte)
TW_FIFO_MOVES(3d_byte, add_3d_byte)
#endif

TW_END_INLINE

#ifndef TW_NATIVE
// AMD's own API marks the pointers whose low bits it expects the core to ignore, with a function
// that does nothing. Here such an access would be `misaligned`, so this better match drops them.
namespace aie::detail {
template <typename T, unsigned Elems> struct vector_ldst_align;
namespace utils {
template <unsigned Elems, typename T>
  requires true
__attribute__((always_inline)) inline T *floor_ptr(T *pointer) {
  return __builtin_align_down(pointer, vector_ldst_align<T, Elems>::value);
}
} // namespace utils
} // namespace aie::detail
#endif
