// The types of Peano's intrinsics that C lacks. machine.h has the rest.
#pragma once

// The compiler chooses the registers.
#define __aie_register(...)
#define __aie_register_keep(...)
#define __aie_copy(value) (value)
#define property(...)

namespace tilewright {

template <class Part> struct complex {
  Part real, imag;

  complex() = default;
  constexpr complex(Part real, Part imag = Part(0)) : real(real), imag(imag) {}

  friend constexpr complex operator-(complex z) { return complex(-z.real, -z.imag); }
  friend constexpr complex operator+(complex a, complex b) {
    return complex(a.real + b.real, a.imag + b.imag);
  }
  friend constexpr complex operator-(complex a, complex b) { return a + -b; }
  friend constexpr complex operator*(complex a, complex b) {
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real);
  }
  friend constexpr bool operator==(complex a, complex b) {
    return a.real == b.real && a.imag == b.imag;
  }
};

// A tag names the least width that a kernel needs of an accumulator. A core has 32 and 64 bits, and
// 64 for each part of a complex integer.
template <unsigned LeastBits, class Lane, unsigned Parts> struct accumulator_tag {
  static constexpr unsigned min_bits = LeastBits, parts = Parts;
  using lane = Lane;
  Lane unused[Parts];
};

template <unsigned N, unsigned Size> struct blocks_of : blocks<N> {};
template <unsigned N, unsigned Size> struct blocks_in_memory {
  uint8 bytes[N + N / Size];
};

} // namespace tilewright

using uint1_t = bool;
using cint8 = tilewright::complex<int8>;
using cint16 = tilewright::complex<int16>;
using cint32 = tilewright::complex<int32>;
using cfloat = tilewright::complex<float>;
using cint16_t = cint16;
using cint32_t = cint32;
using cint32_w64 = cint32;
using cfloat_t = cfloat;
#if __AIE_ARCH__ == 20
using cbfloat16 = tilewright::complex<bfloat16>;
#endif

// Which of the four terms of a complex product are negated. Peano has no code that takes them.
constexpr int OP_TERM_NEG_COMPLEX = 0x0A, OP_TERM_NEG_COMPLEX_CONJUGATE_X = 0xA0,
              OP_TERM_NEG_COMPLEX_CONJUGATE_Y = 0x50, OP_TERM_NEG_COMPLEX_CONJUGATE_X_Y = 0xFA;

#define TW_TAG(name, ...)                                                                          \
  struct name : tilewright::accumulator_tag<__VA_ARGS__> {};
#define TW_TAGS(bits, Lane) TW_TAG(acc##bits, bits, Lane, 1) TW_TAG(cacc##bits, bits, int64_t, 2)
TW_TAGS(16, int32)
TW_TAGS(24, int32)
TW_TAGS(32, int32)
TW_TAGS(40, int64_t)
TW_TAGS(48, int64_t)
TW_TAGS(56, int64_t)
TW_TAGS(64, int64_t)
TW_TAG(accfloat, 32, float, 1)

// Overloads tell these apart by element types that nothing else has.
#define TW_COMPLEX_VECTORS(name, element, bytes)                                                   \
  TW_VECTOR(v1##name, element, bytes) TW_VECTORS_OF(name, element, bytes)
TW_COMPLEX_VECTORS(cint16, signed _BitInt(32), 4)
TW_COMPLEX_VECTORS(cint32, signed _BitInt(64), 8)
TW_COMPLEX_VECTORS(cfloat, _Float16, 8)
TW_COMPLEX_VECTORS(cacc64, unsigned _BitInt(64), 16)
TW_VECTOR(v4int4, v2int4, 2)
TW_VECTOR(v8int4, v2int4, 4)
TW_VECTOR(v16int4, v2int4, 8)
TW_VECTOR(v4uint4, v2uint4, 2)
TW_VECTOR(v8uint4, v2uint4, 4)
TW_VECTOR(v16uint4, v2uint4, 8)
using mask64 = v2uint32;
using sparsity_t = unsigned _BitInt(128);

#if __AIE_ARCH__ == 21
// A pointer to either type counts bytes. In memory a block is its exponent, then its mantissas.
struct bfp16ebs8 {
  static constexpr unsigned block_size = 8;
};
struct bfp16ebs16 {
  static constexpr unsigned block_size = 16;
};
#endif

// How a pointer moves through two or three dimensions: each step is taken `num` times.
struct dims_2d_t {
  unsigned num1;
  int inc1, inc2;
  addr_t count1;

  dims_2d_t() = default;
  constexpr dims_2d_t(unsigned num1, int inc1, int inc2, addr_t count1 = 0)
      : num1(num1), inc1(inc1), inc2(inc2), count1(count1) {}
};

struct dims_3d_t {
  unsigned num1;
  int inc1;
  unsigned num2;
  int inc2, inc3;
  addr_t count1, count2;

  dims_3d_t() = default;
  constexpr dims_3d_t(unsigned num1, int inc1, unsigned num2, int inc2, int inc3, addr_t count1 = 0,
                      addr_t count2 = 0)
      : num1(num1), inc1(inc1), num2(num2), inc2(inc2), inc3(inc3), count1(count1), count2(count2) {
  }
};

// The chip's queue of bytes between a pointer and a register. Here a pointer is always at the next
// byte, so there is nothing to keep.
struct sparse_fifo_t {};
struct fifo_state_t {
  sparse_fifo_t fifo;
  int pos;
};

enum class aie_stream_resource_in { none, a, b };
enum class aie_stream_resource_out { none, a, b };
enum class aie_dm_resource { none, a, b, c, d, ab, ac, ad, bc, bd, cd, stack };
template <class T> struct aie_dm_resource_remove : std::type_identity<T> {};
template <class T> using aie_dm_resource_remove_t = T;
template <class T, aie_dm_resource> struct aie_dm_resource_set : std::type_identity<T> {};
template <class T, aie_dm_resource> using aie_dm_resource_set_t = T;
template <class T>
struct aie_dm_resource_get : std::integral_constant<aie_dm_resource, aie_dm_resource::none> {};
template <class T> constexpr aie_dm_resource aie_dm_resource_get_v = aie_dm_resource::none;
template <class A, class B> constexpr bool aie_dm_resource_is_same_v = true;
