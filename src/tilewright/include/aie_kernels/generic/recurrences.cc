// One head of a state space model, over a block of ROWS rows of which the first `valid` count.
//
// The state is a matrix of HEIGHT by WIDTH floats that stays in the core. Every BLOCKS-th block
// takes it from `head`, after the numbers that stand there, and each block copies it to `final`.
#include "../floats.h"

using namespace library;

alignas(64) static float state[HEIGHT * WIDTH];

static void copy_floats(float *to, const float *from) {
  for (int i = 0; i < HEIGHT * WIDTH; i += float_lanes)
    aie::store_v(to + i, aie::load_unaligned_v<float_lanes>(from + i));
}

// Calls `step(row, its results)`. The rows after the valid ones give zeros.
template <int Results, class Step>
__aie_inline void scan(const float *start, float *final, bfloat16 *out, int valid, int block,
                       Step step) {
  rounding nearest(aie::rounding_mode::conv_even);
  traced timer;
  if (block % BLOCKS == 0) copy_floats(state, start);
  for (int row = 0; row < ROWS; row++, out += Results)
    if (row < valid)
      step(row, out);
    else
      for (int i = 0; i < Results; i += float_lanes)
        aie::store_v(out + i, aie::zeros<bfloat16, float_lanes>());
  copy_floats(final, state);
}

static __aie_inline floats load(const float *from) { return aie::load_v<float_lanes>(from); }
static __aie_inline void store_rounded(bfloat16 *to, floats x) {
  aie::store_v(to, float_sums(x).to_vector<bfloat16>());
}

#ifdef SELECTIVE_SCAN
// Mamba2. A block is x, then B and C of each row, then dt. A head starts with dt's bias, A and D.
extern "C" void selective_scan(bfloat16 *in, float *head, float *final, bfloat16 *out, int32 valid,
                               int32 block) {
  scan<HEIGHT>(head + 3, final, out, valid, block, [=](int row, bfloat16 *y) __aie_inline {
    const bfloat16 *x = in + row * HEIGHT, *b = in + ROWS * HEIGHT + row * 2 * WIDTH;
    floats time = softplus(aie::add(all_widened(in[ROWS * (HEIGHT + 2 * WIDTH) + row]), head[0]));
    floats decay = power_of_e(shared_product(time, all(head[1])));
    alignas(64) static float read_out[HEIGHT];
    for (int i = 0; i < HEIGHT; i++) {
      floats input = product(time, all_widened(x[i])), sum = all(0);
#pragma clang loop unroll(disable)
      for (int j = 0; j < WIDTH; j += float_lanes) {
        float *own = state + i * WIDTH + j;
        floats next = fused(decay, load(own), product(input, widened(b + j)));
        aie::store_v(own, next);
        sum = fused(next, widened(b + WIDTH + j), sum);
      }
      read_out[i] = aie::reduce_add(sum);
    }
    for (int i = 0; i < HEIGHT; i += float_lanes)
      store_rounded(y + i, fused(all(head[2]), widened(x + i), load(read_out + i)));
  });
}
#else
// The factor that gives a key or a query a length of 1.
static __aie_inline floats normaliser(const bfloat16 *x) {
  auto squares = aie::zeros<accfloat, float_lanes>();
  for (int i = 0; i < HEIGHT; i += float_lanes)
    squares = aie::mac_square(squares, aie::load_v<float_lanes>(x + i));
  return shared_inverse_root(aie::add(all(aie::reduce_add(squares.to_vector<float>())), 1e-6f));
}

// A key or a query times sixteen columns of the state.
static __attribute__((noinline)) v16float recall(const bfloat16 *x, int column) {
  floats sum = all(0);
#pragma clang loop unroll(disable)
  for (int i = 0; i < HEIGHT; i++)
    sum = fused(all_widened(x[i]), load(state + i * WIDTH + column), sum);
  return sum;
}

// Gated DeltaNet. A block is q, k, v, a and b. A head starts with the bias of a, and A.
extern "C" void gated_delta_rule(bfloat16 *in, float *head, float *final, bfloat16 *out,
                                 int32 valid, int32 block) {
  scan<WIDTH>(head + 2, final, out, valid, block, [=](int row, bfloat16 *y) __aie_inline {
    const bfloat16 *q = in + row * HEIGHT, *k = q + ROWS * HEIGHT;
    const bfloat16 *v = in + 2 * ROWS * HEIGHT + row * WIDTH;
    const bfloat16 *gates = in + ROWS * (2 * HEIGHT + WIDTH) + row;
    floats time = softplus(aie::add(all_widened(gates[0]), head[0]));
    floats decay = power_of_e(shared_product(time, all(head[1])));
    floats odds = power_of_e(aie::min(negated(all_widened(gates[ROWS])), all(60)));
    floats of_k = normaliser(k), rate = shared_product(inverse(aie::add(odds, 1.f)), of_k);
    floats of_q = shared_product(normaliser(q), shared_inverse_root(all(HEIGHT)));
    for (int j = 0; j < WIDTH; j += float_lanes) {
      floats recalled = recall(k, j);
      floats change = shared_product(
          rate, fused(negated(shared_product(decay, of_k)), recalled, widened(v + j)));
#pragma clang loop unroll(disable)
      for (int i = 0; i < HEIGHT; i++) {
        float *own = state + i * WIDTH + j;
        aie::store_v(own, fused(decay, load(own), product(all_widened(k[i]), change)));
      }
      floats sum = recall(q, j);
      store_rounded(y + j, shared_product(sum, of_q));
    }
  });
}
#endif
