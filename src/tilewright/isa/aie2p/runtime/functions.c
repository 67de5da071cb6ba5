/* The non-linear units, and the scalar unit's conversions. A scalar takes lane 0. */

STEP(vexp2) { LANES_AT(uint16_t, AT(0), 0) = lanes_exp2(LANES_AT(float, AT(1), 0)); }
STEP(vtanh) { LANES_AT(uint16_t, AT(0), 0) = lanes_tanh(LANES_AT(float, AT(1), 0)); }

#define FLOAT(n) (*(float *)AT(n))

STEP(inv) { FLOAT(0) = lanes_inverse(FLOAT(1))[0]; }
STEP(sqrt) { FLOAT(0) = lanes_sqrt(FLOAT(1))[0]; }
STEP(invsqrt) { FLOAT(0) = lanes_inverse_sqrt(FLOAT(1))[0]; }
STEP(fixed_to_float) { FLOAT(0) = lanes_fixed_to_float(SIGNED(1), WORD(2))[0]; }
STEP(float_to_fixed) { WORD(0) = lanes_float_to_fixed(FLOAT(1), WORD(2))[0]; }
