// C += A * B, for A of DIM_M by DIM_K and B of DIM_K by DIM_N.
//
// The scalar kernels take plain matrices. The vector kernels take matrices of r by s, s by t and
// r by t tiles, with rows before columns both among the tiles and within each. -DB_COL_MAJ and
// -DC_COL_MAJ mean that the transpose of that matrix is stored. -D<in>_<out>_ONLY builds one pair
// of types.
#include "matrix.h"

namespace library {

#ifdef B_COL_MAJ
constexpr bool b_is_transposed = true;
#else
constexpr bool b_is_transposed = false;
#endif
#ifdef C_COL_MAJ
constexpr bool c_is_transposed = true;
#else
constexpr bool c_is_transposed = false;
#endif

#if defined(__x86_64__) && !defined(TW_NATIVE)
constexpr bool is_for_host = true;
#else
constexpr bool is_for_host = false;
#endif

struct tile_shape {
  int r, s, t;
};

template <class In> constexpr tile_shape shape_for() {
  if (__AIE_ARCH__ == 20)
    return sizeof(In) == 1          ? tile_shape{4, 8, 8}
           : std::is_integral_v<In> ? tile_shape{4, 4, 4}
                                    : tile_shape{4, 8, 4};
#ifdef AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16
  constexpr tile_shape floating = {8, 8, 8};
#else
  constexpr tile_shape floating = {4, 8, 8};
#endif
  return sizeof(In) == 1          ? tile_shape{8, 8, 8}
         : std::is_integral_v<In> ? tile_shape{4, 4, 8}
                                  : floating;
}

// A matrix of Rows by Columns tiles, each of Height by Width elements.
template <class T, int Rows, int Columns, int Height, int Width, bool Transposed> struct tiled {
  using tile = aie::vector<std::remove_const_t<T>, Height * Width>;

  T *at(int row, int column) const {
    return first + (Transposed ? column * Rows + row : row * Columns + column) * Height * Width;
  }
  __attribute__((always_inline)) tile load(int row, int column) const {
    tile stored = aie::load_v<Height * Width>(at(row, column));
    if constexpr (Transposed)
      return aie::transpose(stored, Width, Height);
    return stored;
  }
  __attribute__((always_inline)) void store(int row, int column, tile value) const {
    if constexpr (Transposed)
      value = aie::transpose(value, Height, Width);
    aie::store_v(at(row, column), value);
  }

  T *first;
};

template <class In, class Out>
void matmul_tiles(const In *__restrict a_data, const In *__restrict b_data,
                  Out *__restrict c_data) {
  constexpr tile_shape shape = shape_for<In>();
  constexpr int r = shape.r, s = shape.s, t = shape.t;
  constexpr int rows = DIM_M / r, depth = DIM_K / s, columns = DIM_N / t;
  // So many tiles of C are summed together, and share the tiles of A and B that are loaded.
  // Where a host must widen bfloat16, unrolling has it do so once for each row of A's tiles.
  constexpr bool is_unrolled = is_for_host && !std::is_integral_v<In> && r < 8 && depth <= 8 &&
                               rows % (64 / (r * t)) == 0;
  constexpr int high = is_unrolled                                      ? 64 / (r * t)
                       : std::is_integral_v<In> && r < 8 && rows % 2 == 0 ? 2
                                                                          : 1,
                wide = is_unrolled || columns % 2 ? 1 : 2;
  tiled<const In, rows, depth, r, s, false> a{a_data};
  tiled<const In, depth, columns, s, t, b_is_transposed> b{b_data};
  tiled<Out, rows, columns, r, t, c_is_transposed> c{c_data};
  traced timer;
#pragma clang loop unroll(disable)
  for (int row = 0; row < rows; row += high) {
#pragma clang loop unroll(disable)
    for (int column = 0; column < columns; column += wide) {
      aie::mmul<r, s, t, In, In> sums[high][wide];
      auto each_sum = [&](auto use) __aie_inline {
        aie::unroll_times_2d<high, wide>(
            [&](int i, int j) __aie_inline { use(sums[i][j], row + i, column + j); });
      };
      each_sum([&](auto &sum, int i, int j) __aie_inline { sum = c.load(i, j); });
#pragma unroll(is_unrolled ? depth : 1)
      for (int k = 0; k < depth; k++)
        each_sum([&](auto &sum, int i, int j)
                     __aie_inline { sum.mac(a.load(i, k), b.load(k, j)); });
      each_sum([&](auto &sum, int i, int j)
                   __aie_inline { c.store(i, j, sum.template to_vector<Out>()); });
    }
  }
}

template <class In, class Out> void matmul_vector(const In *a, const In *b, Out *c) {
  constexpr tile_shape shape = shape_for<In>();
  if constexpr (DIM_M % shape.r || DIM_K % shape.s || DIM_N % shape.t) {
    abort(); // The size is not a whole number of tiles, so only the scalar kernel can be used.
  } else if constexpr (shape.r == 8 && !std::is_integral_v<In>) {
    // Rounding down would bias every conversion to block floating point the same way.
    rounding nearest(aie::rounding_mode::conv_even);
    matmul_tiles(a, b, c);
  } else {
    matmul_tiles(a, b, c);
  }
}

template <class In, class Out> void matmul_scalar(const In *a, const In *b, Out *c) {
  traced timer;
  for (int row = 0; row < DIM_M; row++) {
    for (int column = 0; column < DIM_N; column++) {
      Out &sum = c[c_is_transposed ? column * DIM_M + row : row * DIM_N + column];
      sum = sum + (b_is_transposed ? dot(a + row * DIM_K, b + column * DIM_K, 1)
                                   : dot(a + row * DIM_K, b + column, DIM_N));
    }
  }
}

} // namespace library

#define MATMUL(in, In, out, Out)                                                                   \
  extern "C" void matmul_##in##_##out(In *a, In *b, Out *c) { library::matmul_vector(a, b, c); }   \
  extern "C" void matmul_scalar_##in##_##out(In *a, In *b, Out *c) {                               \
    library::matmul_scalar(a, b, c);                                                               \
  }
#define ONLY(in, In, out, Out) MATMUL(in, In, out, Out) ZERO_KERNELS(out, Out)

#if defined(i8_i8_ONLY)
ONLY(i8, int8, i8, int8)
#elif defined(i8_i16_ONLY)
ONLY(i8, int8, i16, int16)
#elif defined(i8_i32_ONLY)
ONLY(i8, int8, i32, int32)
#elif defined(i16_i16_ONLY)
ONLY(i16, int16, i16, int16)
#elif defined(i16_i32_ONLY)
ONLY(i16, int16, i32, int32)
#elif defined(bf16_bf16_ONLY)
ONLY(bf16, bfloat16, bf16, bfloat16)
#elif defined(bf16_f32_ONLY)
ONLY(bf16, bfloat16, f32, float)
#else
ONLY(i8, int8, i8, int8)
ONLY(i16, int16, i16, int16)
ONLY(i16, int16, i32, int32)
ONLY(bf16, bfloat16, bf16, bfloat16)
ONLY(bf16, bfloat16, f32, float)
#endif
