// What the convolutions share.
//
// Channels come in groups of 8. A line is [group][x][8], and a block of weights is [8 in][8 out].
// The unit of work is a patch: 4 pixels of one group.
#pragma once
#include "../common.h"

namespace library {

#ifdef INT8_ACT
using activation = int8;
#define BY_ACTIVATION(name) name##_i8
#else
using activation = uint8;
#define BY_ACTIVATION(name) name##_ui8
#endif

constexpr int patch_pixels = 4;
template <class T> using patch = aie::vector<T, 8 * patch_pixels>;
using sums = aie::accum<acc32, 8 * patch_pixels>;

// A run is four of the multiplier's own products in a row, which share each block of weights. Runs
// need no test and no shift, but only lines of whole runs in aligned buffers have them.
constexpr int part_pixels = __AIE_ARCH__ == 20 ? 4 : 8, run_pixels = 4 * part_pixels;
template <class Part> struct run {
  Part of[4];

  template <class Out> __aie_inline auto to_vector(int shift) const {
    auto narrowed = [&](int k) __aie_inline { return of[k].template to_vector<Out>(shift); };
    return run<decltype(narrowed(0))>{narrowed(0), narrowed(1), narrowed(2), narrowed(3)};
  }
};
template <class Make> __aie_inline auto run_of(Make make) {
  return run<decltype(make(0))>{make(0), make(1), make(2), make(3)};
}
using part_sums = aie::accum<acc32, 8 * part_pixels>;
struct run_at {
  int x;
};
inline bool has_runs(int width, const auto *...buffers) {
  return width % run_pixels == 0 && (uintptr_t(buffers) | ...) % (8 * part_pixels) == 0;
}

// Where a line lies in its image. The line above the top one and below the bottom one is zero.
enum row_position { top, middle, bottom };

// Times a kernel, during which results saturate and round in the given way.
struct quantising {
  explicit quantising(aie::rounding_mode mode) : round(mode) {}
  rounding round;
  saturating saturate;
  traced timer;
};

template <class T> struct line {
  T *data;
  int width;

  T *at(int group, int x) const { return data + (group * width + x) * 8; }
  line from_group(int group) const { return {at(group, 0), width}; }

  bool is_whole(int x, int stride) const {
    return stride == 1 && x >= 0 && x + patch_pixels <= width;
  }
  __aie_inline patch<T> load_whole(int group, int x) const {
    return aie::load_unaligned_v<patch<T>::size()>(at(group, x));
  }

  // Pixels outside the line are zero.
  __aie_inline patch<T> load(int group, int x, int stride = 1) const {
    if (is_whole(x, stride)) return load_whole(group, x);
    patch<T> result = aie::zeros<T, patch<T>::size()>();
    for (int i = 0; i < patch_pixels; i++, x += stride)
      if (x >= 0 && x < width) memcpy((T *)&result + 8 * i, at(group, x), 8 * sizeof(T));
    return result;
  }

  __aie_inline auto load(int group, run_at first) const {
    return run_of([&](int k) __aie_inline {
      return aie::load_v<8 * part_pixels>(at(group, first.x + k * part_pixels));
    });
  }

  __aie_inline void store(int group, int x, patch<T> value) const {
    T *to = at(group, x);
    if (x + patch_pixels > width)
      memcpy(to, &value, 8 * sizeof(T) * (width - x));
    else if (uintptr_t(to) % 32)
      aie::store_unaligned_v(to, value);
    else // There an unaligned store would also rewrite the next 32 bytes, perhaps another's.
      for (unsigned part = 0; part < sizeof value / 32; part++)
        aie::store_v(to + part * (32 / sizeof(T)), value.template extract<32 / sizeof(T)>(part));
  }

  // Stores `make(group, x)` at each patch of the first `channels` channels.
  template <class Make> __aie_inline void fill(int channels, Make make) const {
    for (int group = 0; group < channels / 8; group++)
      for (int x = 0; x < width; x += patch_pixels) store(group, x, make(group, x));
  }
  // The same, by runs if this line and the buffers that `make` reads have them.
  template <class Make>
  __aie_inline void fill_by_runs(int channels, Make make, const auto *...read) const {
    if (!has_runs(width, data, read...)) return fill(channels, make);
    for (int group = 0; group < channels / 8; group++)
      for (int x = 0; x < width; x += run_pixels) {
        auto made = make(group, run_at{x});
        aie::unroll_times<4>(
            [&](auto k) __aie_inline { aie::store_v(at(group, x + k * part_pixels), made.of[k]); });
      }
  }
};
template <class T> line(T *, int) -> line<T>;

// With 16-bit pixels, only four terms at a time sum in 32 bits.
template <class T>
__aie_inline sums dot_wide_channels(line<T> in, int x, int channels, const int8 *weights,
                                    sums start) {
  aie::mmul<patch_pixels, 4, 8, T, int8> product(start);
  for (int group = 0; group < channels / 8; group++) {
    patch<T> pixels = in.load(group, x);
    product.mac(aie::filter_even(pixels, 4), aie::load_unaligned_v<32>(weights + group * 64));
    product.mac(aie::filter_odd(pixels, 4), aie::load_unaligned_v<32>(weights + group * 64 + 32));
  }
  return product.to_accum();
}

template <class T>
__aie_inline sums dot_byte_channels(line<T> in, int x, int channels, const int8 *weights,
                                    sums start, int step, int stride) {
  aie::mmul<patch_pixels, 8, 8, T, int8> product(start);
  auto block = [=](int group) { return aie::load_unaligned_v<64>(weights + group * step * 64); };
  if (in.is_whole(x, stride) && channels >= 16) {
#pragma clang loop min_iteration_count(2)
    for (int group = 0; group < channels / 8; group++)
      product.mac(in.load_whole(group, x), block(group));
  } else {
    for (int group = 0; group < channels / 8; group++)
      product.mac(in.load(group, x, stride), block(group));
  }
  return product.to_accum();
}

// Adds the products of `channels` channels at x. Each group's weights are `step` blocks further.
template <class T>
__aie_inline sums dot_channels(line<T> in, int x, int channels, const int8 *weights,
                               sums start = aie::zeros<acc32, 32>(), int step = 1, int stride = 1) {
  if constexpr (sizeof(T) == 2)
    return dot_wide_channels(in, x, channels, weights, start);
  else
    return dot_byte_channels(in, x, channels, weights, start, step, stride);
}

inline __aie_inline run<part_sums> no_sums() {
  return run_of([](int) __aie_inline { return aie::zeros<acc32, part_sums::size()>(); });
}

template <class T>
__aie_inline run<part_sums> dot_channels(line<T> in, run_at first, int channels,
                                         const int8 *weights, run<part_sums> total = no_sums()) {
  for (int group = 0; group < channels / 8; group++) {
    auto block = aie::load_v<64>(weights + group * 64);
    auto pixels = in.load(group, first);
    total = run_of([&](int k) __aie_inline {
      aie::mmul<part_pixels, 8, 8, T, int8> product(total.of[k]);
      product.mac(pixels.of[k], block);
      return product.to_accum();
    });
  }
  return total;
}

template <class In, class Out>
void pointwise(In *in, int8 *weights, Out *out, int width, int in_channels, int out_channels,
               int shift) {
  auto make = [=](int group, auto x) __aie_inline {
    return dot_channels(line(in, width), x, in_channels, weights + group * in_channels * 8)
        .template to_vector<Out>(shift);
  };
  line(out, width).fill_by_runs(out_channels, make, in, weights);
}

// Adds the skip connection to results that are int8 already, and requantises again.
template <class Out, class Skip, unsigned N>
__aie_inline auto add_skip(aie::vector<int8, N> main, aie::vector<Skip, N> skip, int shift) {
  return aie::add(aie::accum<acc32, N>(skip), main).template to_vector<Out>(shift);
}
template <class Out, class Main, class Skip>
__aie_inline auto add_skip(run<Main> main, run<Skip> skip, int shift) {
  return run_of([&](int k) __aie_inline { return add_skip<Out>(main.of[k], skip.of[k], shift); });
}

// The products of a line whose channels lie half in one buffer and half in another.
inline __aie_inline auto dot_halves(uint8 *first, uint8 *second, int width, auto x, int channels,
                                    const int8 *weights) {
  auto half = dot_channels(line(first, width), x, channels / 2, weights);
  return dot_channels(line(second, width), x, channels / 2, weights + channels / 2 * 8, half);
}

// Calls `add(row, tap, x of its first pixel)` for each of a 3 by 3 window's taps in the image.
template <class T, class Add>
__aie_inline void each_tap(T *above, T *centre, T *below, int width, int position, int x, Add add) {
#pragma clang loop unroll(disable)
  for (int tap = position == top ? 3 : 0; tap < (position == bottom ? 6 : 9); tap++)
    add(line(tap < 3 ? above : tap < 6 ? centre : below, width), tap, x + tap % 3 - 1);
}

template <int Stride, class T>
void window(T *above, T *centre, T *below, int8 *weights, uint8 *out, int width, int in_channels,
            int out_channels, int position, int shift, int channel_offset) {
  line(out, width / Stride).fill(out_channels, [=](int group, int x) {
    const int8 *own = weights + (group + channel_offset / 8) * in_channels * 9 * 8;
    sums total = aie::zeros<acc32, 32>();
    each_tap(above, centre, below, width, position, x * Stride,
             [&](line<T> row, int tap, int first) {
               total = dot_channels(row, first, in_channels, own + tap * 64, total, 9, Stride);
             });
    return total.to_vector<uint8>(shift);
  });
}

} // namespace library
