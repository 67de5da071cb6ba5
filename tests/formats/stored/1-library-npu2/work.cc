#include <aie_kernels/aie2/gelu.cc>
#include <aie_kernels/aie2/softmax.cc>

extern "C" void work(bfloat16 *in, bfloat16 *out) { softmax_bf16(in, out, 64); }
