// It includes nothing: the intrinsics are always there.
extern "C" void work(const short *in, short *out) {
  v32int16 a = *(const v32int16 *)in, b = *(const v32int16 *)(in + 32);
  *(v32int16 *)out = srs_to_v32int16(mul_elem_32(a, b), 3);
  *(v32int16 *)(out + 32) = shuffle(a, b, T16_2x32_lo);
}
