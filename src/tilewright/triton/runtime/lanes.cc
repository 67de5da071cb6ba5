// Single vectors of float32. The core must round to nearest, with ties to even.
#include <aie_api/aie.hpp>

#include "lanes.h"

namespace {

using Integers = aie::vector<int32, kLanes>;

template <class V> INLINE Lanes lanes_of(const V &v) { return (Lanes)v.to_native(); }
INLINE Lanes rounded(Lanes x, int shift) {
  return lanes_of(aie::accum<acc64, kLanes>(Integers(x)).to_vector<int32>(shift));
}

} // namespace

__attribute__((noinline)) void redo(i8 *results, unsigned wrong, const i8 *a, const i8 *b,
                                    const i8 *c, Function one) {
  ROLLED for (int at = 0; wrong; at += sizeof(float), wrong >>= 1) if (wrong & 1) *
      (f32 *)(results + at) =
      one(*(const f32 *)(a + at), *(const f32 *)(b + at), *(const f32 *)(c + at));
}
float add_one(float a, float b, float) { return a + b; }

// As for one element. The last bit of 0.5f is worth as much as that of a subnormal float16.
Lanes unpack_f16(Lanes x) {
  const Lanes size = x & 0x7fff,
              normal = size * (1 << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return (size < 0x400 ? flushed_sum(size + splat(0.5f), splat(-0.5f)) : normal) | (x & kSign);
}
Lanes pack_f16(Lanes x) {
  const Lanes size = magnitude(x), steps = flushed_sum(size, splat(0.5f)) - splat(0.5f);
  const Lanes normal = least(rounded(size - 0x38000000, 13), splat(0x7c00));
  const Lanes packed = size < 0x38800000 ? steps : size > kInfinity ? 0x7e00 : normal;
  return x < 0 ? packed - 0x8000 : packed;
}

Lanes add(Lanes a, Lanes b) {
  const unsigned wrong = tiny_terms(a, b);
  if (!wrong) return flushed_sum(a, b);
  InMemory<int> all[] = {{flushed_sum(a, b)}, {a}, {b}};
  redo((i8 *)all, wrong, (i8 *)(all + 1), (i8 *)(all + 2), (i8 *)all, add_one);
  return all->lanes;
}

Lanes to_float(Lanes integers) { return lanes_of(aie::to_float(Integers(integers))); }

// The shuffles for runs of 1, 2, 4 and 8 words follow each other, with the lower runs first.
Lanes short_runs(const i32 *from, int run, bool upper, int count) {
  static_assert(T256_2x2_hi == T32_16x2_lo + 7);
  const auto *const words = (const v16int32 *)from;
  const int mode =
      (run < 16 ? T32_16x2_lo + (run < 4 ? 2 * run - 2 : 2 + run / 2) : T512_1x2_lo) + upper;
  auto half = [&](int n) { return shuffle(words[n], words[n + 1], mode); };
  return first_lanes(__builtin_shufflevector(half(0), half(2), EACH_LANE(int)), count);
}
