// Products of bfloat16 or int8 tiles on the core's multiplier.
#include <aie_api/aie.hpp>
#include <aie_api/utils.hpp>
#include <aie_kernels/aie_kernel_utils.h>

#include "products.h"

#define AT_LEAST(count) AIE_LOOP_NO_UNROLL AIE_LOOP_MIN_ITERATION_COUNT(count)

namespace {

constexpr int kSide = 8, kBlock = kSide * kSide;

// The shape of one `mmul` is kHigh by kSide by kWide.
constexpr int kHigh = __AIE_ARCH__ == 20 ? 4 : 8;
template <class T> constexpr int kWide = __AIE_ARCH__ == 20 && sizeof(T) == 2 ? 4 : 8;

// AIE2P multiplies bfloat16 only lane by lane, and its `mmul` spends its time on shuffles. So there
// both factors are row-major, and each element of A multiplies a row of B.
template <class T> constexpr bool kByRows = __AIE_ARCH__ == 21 && sizeof(T) == 2;

template <class T, bool Flipped>
INLINE void each_block(const T *__restrict from, int rows, int columns, auto use) {
  constexpr int kSpan = 16 / sizeof(T);
  const int height = Flipped ? columns : rows, width = Flipped ? rows : columns;
  AT_LEAST(1) for (int left = 0; left < width; left += kSpan) {
    AT_LEAST(2) for (int top = 0; top < height; top += kSide) {
      aie::vector<T, kSide * kSpan> strip = aie::zeros<T, kSide * kSpan>();
      aie::unroll_times<kSide>([&](int row) __aie_inline {
        strip.insert(row, aie::load_v<kSpan>(from + (top + row) * width + left));
      });
      auto found = [&](const aie::vector<T, kBlock> &block, int column) __aie_inline {
        Flipped ? use(aie::transpose(block, kSide, kSide), column, top) : use(block, top, column);
      };
      if constexpr (kSpan == kSide)
        found(strip, left);
      else
        found(aie::filter_even(strip, kSide), left),
            found(aie::filter_odd(strip, kSide), left + kSide);
    }
  }
}

template <class T, bool Flipped>
INLINE void to_rows(T *__restrict to, const T *__restrict from, int rows, int columns) {
  if constexpr (Flipped) {
    each_block<T, true>(from, rows, columns, [&](auto block, int top, int left) __aie_inline {
      aie::unroll_times<kSide>([&](int row) __aie_inline {
        aie::store_v(to + (top + row) * columns + left, block.template extract<kSide>(row));
      });
    });
  } else {
    AT_LEAST(8)
    for (int at = 0; at < rows * columns; at += 32)
      aie::store_v(to + at, aie::load_v<32>(from + at));
  }
}

template <int Width>
INLINE void multiply_rows(float *__restrict c, const bfloat16 *__restrict a,
                          const bfloat16 *__restrict b, int m, int k, int n) {
  constexpr int kRows = 4; // As many as the cycles that a sum takes.
  AT_LEAST(4) for (int top = 0; top < m; top += kRows) {
    AT_LEAST(1) for (int left = 0; left < n; left += Width) {
      aie::accum<accfloat, Width> sums[kRows];
      aie::unroll_times<kRows>([&](int i)
                                   __aie_inline { sums[i] = aie::zeros<accfloat, Width>(); });
      AT_LEAST(16) for (int step = 0; step < k; ++step) {
        const auto row = aie::load_v<Width>(b + step * n + left);
        aie::unroll_times<kRows>(
            [&](int i) __aie_inline { sums[i] = aie::mac(sums[i], a[(top + i) * k + step], row); });
      }
      aie::unroll_times<kRows>([&](int i) __aie_inline {
        float *const at = c + (top + i) * n + left;
        aie::store_v(at, aie::add(sums[i], aie::load_v<Width>(at)).template to_vector<float>());
      });
    }
  }
}

// Two by two `mmul`s share their loads. A's blocks lie row after row, and B's column after column.
template <class In, class Out>
INLINE void multiply_blocks(Out *__restrict c, const In *__restrict a, const In *__restrict b,
                            int m, int k, int n) {
  constexpr int kSpan = 2 * kWide<In>;
  using Multiplier = aie::mmul<kHigh, kSide, kWide<In>, In, In>;
  auto start = [&](int line) __aie_inline { return (line & -kSide) * k + line % kSide * kSide; };
  AT_LEAST(1) for (int top = 0; top < m; top += 2 * kHigh) {
    AT_LEAST(1) for (int left = 0; left < n; left += kSpan) {
      Multiplier sums[2][2];
      aie::unroll_times_2d<2, 2>(
          [&](int i, int j) __aie_inline { sums[i][j] = aie::zeros<Out, Multiplier::size_C>(); });
      AT_LEAST(2) for (int at = 0; at < k * kSide; at += kBlock) {
        aie::unroll_times_2d<2, 2>([&](int i, int j) __aie_inline {
          sums[i][j].mac(aie::load_v<Multiplier::size_A>(a + start(top + i * kHigh) + at),
                         aie::load_v<Multiplier::size_B>(b + start(left + j * kWide<In>) + at));
        });
      }
      aie::unroll_times<2>([&](int i) __aie_inline {
        const auto west = sums[i][0].template to_vector<Out>(),
                   east = sums[i][1].template to_vector<Out>();
        aie::unroll_times<kHigh>([&](int row) __aie_inline {
          Out *const at = c + (top + i * kHigh + row) * n + left;
          const auto line = aie::concat(west.template extract<kWide<In>>(row),
                                        east.template extract<kWide<In>>(row));
          aie::store_v(at, aie::add(aie::load_v<kSpan>(at), line));
        });
      });
    }
  }
}

} // namespace

template <class T, bool Flipped>
void arrange_left(i8 *__restrict to, const i8 *__restrict from, int m, int k) {
  if constexpr (kByRows<T>) {
    to_rows<T, Flipped>((T *)to, (const T *)from, m, k);
  } else {
    each_block<T, Flipped>((const T *)from, m, k, [&](auto block, int top, int left) __aie_inline {
      aie::store_v((T *)to + top * k + left * kSide, block);
    });
  }
}

template <class T, bool Flipped>
void arrange_right(i8 *__restrict to, const i8 *__restrict from, int k, int n) {
  if constexpr (kByRows<T>) {
    to_rows<T, Flipped>((T *)to, (const T *)from, k, n);
  } else {
    each_block<T, Flipped>((const T *)from, k, n, [&](auto block, int top, int left) __aie_inline {
      if constexpr (kWide<T> < kSide)
        block = aie::concat(aie::filter_even(block, kWide<T>), aie::filter_odd(block, kWide<T>));
      aie::store_v((T *)to + left * k + top * kSide, block);
    });
  }
}

template <class T>
void multiply_arranged(i8 *__restrict c, const i8 *__restrict a, const i8 *__restrict b, int m,
                       int k, int n) {
  using In = std::conditional_t<sizeof(T) == 2, bfloat16, int8>;
  using Out = std::conditional_t<sizeof(T) == 2, float, int32>;
  if constexpr (!kByRows<T>)
    multiply_blocks((Out *)c, (const In *)a, (const In *)b, m, k, n);
  else if (n < 32)
    multiply_rows<16>((Out *)c, (const In *)a, (const In *)b, m, k, n);
  else
    multiply_rows<32>((Out *)c, (const In *)a, (const In *)b, m, k, n);
}

#define INSTANTIATE(T)                                                                             \
  template void arrange_left<T, false>(i8 *, const i8 *, int, int);                                \
  template void arrange_left<T, true>(i8 *, const i8 *, int, int);                                 \
  template void arrange_right<T, false>(i8 *, const i8 *, int, int);                               \
  template void arrange_right<T, true>(i8 *, const i8 *, int, int);                                \
  template void multiply_arranged<T>(i8 *, const i8 *, const i8 *, int, int, int);
INSTANTIATE(short)
INSTANTIATE(signed char)

void cut_piece(i8 *__restrict to, const i8 *__restrict from, int count, int piece) {
  auto cut = [&]<int Piece>() __aie_inline {
    AT_LEAST(8) for (int at = 0; at < count; at += 32) {
      aie::accum<accfloat, 32> rest(aie::load_v<32>((const float *)from + at));
      for (int n = 0; n < Piece; ++n) rest = aie::sub(rest, rest.to_vector<bfloat16>());
      aie::store_v((bfloat16 *)to + at, rest.to_vector<bfloat16>());
    }
  };
  piece == 0 ? cut.operator()<0>() : piece == 1 ? cut.operator()<1>() : cut.operator()<2>();
}

bool are_moderate(const i8 *floats, int count) {
  auto largest = aie::zeros<int32, 16>();
  AT_LEAST(16)
  for (int at = 0; at < count; at += 16)
    largest =
        aie::max(largest, aie::bit_and(0x7fffffff, aie::load_v<16>((const int32 *)floats + at)));
  return aie::lt(largest, __builtin_bit_cast(int32, 0x1p32f)).full();
}
