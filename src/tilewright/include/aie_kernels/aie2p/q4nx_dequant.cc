// Turns ROWS by DEPTH weights of four bits into bfp16, as minimum + scale * weight, rounding down.
//
// The input is the scales and then the minima, each [depth / GROUP][row] in bfloat16, and then the
// weights as [row / 16][depth][16]. The output is [depth / SLICE][row / 8][SLICE / 8][8][8 deep].
#include "../common.h"

extern "C" void q4nx_dequant_bfp(uint8 *__restrict in, uint8 *__restrict out) {
  using sums = aie::accum<accfloat, 64>;
  constexpr int groups = ROWS * DEPTH / GROUP;
  library::rounding down(aie::rounding_mode::floor);
  library::traced timer;
  aie::block_vector_output_buffer_stream<bfp16ebs8, 64> blocks(reinterpret_cast<bfp16ebs8 *>(out));
  for (unsigned slice = 0; slice < DEPTH; slice += SLICE)
    for (unsigned row = 0; row < ROWS; row += 8)
      for (unsigned k = slice; k < slice + SLICE; k += 8) {
        auto *packed = reinterpret_cast<uint4 *>(in + 4 * groups + (row / 16 * DEPTH + k) * 8);
        auto both = aie::load_v<128>(packed).unpack();
        uint32 is_odd = -(row / 8 % 2);
        auto weights = aie::select(aie::filter_even(both, 8), aie::filter_odd(both, 8),
                                   aie::mask<64>::from_uint32(is_odd, is_odd));
        auto *scales = reinterpret_cast<bfloat16 *>(in) + k / GROUP * ROWS + row;
        auto spread = [](bfloat16 *eight) { return aie::load_v<8>(eight).grow_replicate<64>(); };
        sums values = aie::mac(sums(spread(scales + groups)), spread(scales),
                               aie::to_float<bfloat16>(weights.unpack()));
        blocks.push(
            sums(aie::transpose(values.to_vector<bfloat16>(), 8, 8)).to_vector<bfp16ebs8>());
      }
}
