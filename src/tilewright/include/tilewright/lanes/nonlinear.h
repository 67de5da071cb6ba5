/* AIE2P's non-linear units. No public source gives their bits, so these match the errors that have
 * been measured on chips; docs/fidelity.md has the figures. */

/* A straight line between powers of two: x + 127, as a fixed-point number, is the result's bits.
 * AMD's vector_exp example passes on chips, which such a line does only if 127.9 overflows. */
LANES_GENERIC VECTOR(uint16_t) lanes_exp2(VECTOR(float) x) {
  VECTOR(float) within = x > -127.f ? (x < 127.5f ? x : (VECTOR(float))128) : (VECTOR(float)) - 127;
  VECTOR(int32_t) bits = CONVERT(__builtin_elementwise_floor(within * 128.f), int32_t) + 127 * 128;
  LANES_WATCH((VECTOR(float))(bits << 16), LANES_TAINT(x));
  return CONVERT(x != x       ? (VECTOR(int32_t))0x7FC0
                 : bits < 128 ? (VECTOR(int32_t))0
                              : bits,
                 uint16_t);
}

/* The argument itself up to 1/2, then a straight piece for each quarter, and 1 from 3 on. A piece
 * runs between true values, but the first starts at 1/2, and the one from 1 starts too high. */
LANES_TABLE float LANES_TANH_PIECES[10][2] = {
    {.5f, .63515f},     {.63515f, .76159f}, {.77734f, .84828f}, {.84828f, .90515f},
    {.90515f, .94138f}, {.94138f, .96403f}, {.96403f, .97803f}, {.97803f, .98661f},
    {.98661f, .99186f}, {.99186f, .99505f},
};

LANES_GENERIC VECTOR(uint16_t) lanes_tanh(VECTOR(float) x) {
  VECTOR(float) size = __builtin_elementwise_abs(lanes_flush(x)), y = size;
#pragma clang loop unroll(full)
  for (int piece = 0; piece < 10; piece++) {
    float from = .5f + piece / 4.f, low = LANES_TANH_PIECES[piece][0];
    y = size >= from ? low + (size - from) * (4 * (LANES_TANH_PIECES[piece][1] - low)) : y;
  }
  /* Where it is too high it is cut short, or rounding would pass the worst error of a chip. */
  y = size < .75f ? (VECTOR(float))((VECTOR(uint32_t))y & 0xFFFF0000) : y;
  y = size >= 3.f ? (VECTOR(float))1 : y;
  return lanes_to_bf16(__builtin_elementwise_copysign(y, x), LANES_NEAREST_EVEN);
}

/* The scalar unit's three functions are within about a rounding of the true value. */
LANES_GENERIC VECTOR(float) lanes_inverse(VECTOR(float) x) {
  LANES_WATCH(1.f / lanes_flush(x), LANES_TAINT(x));
  return lanes_flush(1.f / lanes_flush(x));
}
LANES_GENERIC VECTOR(float) lanes_sqrt(VECTOR(float) x) {
  LANES_WATCH(__builtin_elementwise_sqrt(lanes_flush(x)), LANES_TAINT(x));
  return __builtin_elementwise_sqrt(lanes_flush(x));
}
LANES_GENERIC VECTOR(float) lanes_inverse_sqrt(VECTOR(float) x) {
  LANES_WATCH(1.f / __builtin_elementwise_sqrt(lanes_flush(x)), LANES_TAINT(x));
  return CONVERT(1. / __builtin_elementwise_sqrt(CONVERT(lanes_flush(x), double)), float);
}
