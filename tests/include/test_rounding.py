"""Narrowing under every rounding and saturation mode, against exact rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.core import Bench, kernel_of, random_array

HALF = Fraction(1, 2)


def nearest(on_tie):
    return lambda x: on_tie(x) if x % 1 == HALF else math.floor(x + HALF)


def away(x):
    return math.ceil(x) if x > 0 else math.floor(x)


ROUNDINGS = {
    0: math.floor,
    1: math.ceil,
    2: math.trunc,
    3: away,
    8: nearest(math.floor),
    9: nearest(math.ceil),
    10: nearest(math.trunc),
    11: nearest(away),
    12: nearest(lambda x: math.floor(x) + math.floor(x) % 2),
    13: nearest(lambda x: math.floor(x) + 1 - math.floor(x) % 2),
}
NARROWINGS = [
    (32, "int8"),
    (32, "uint8"),
    (32, "int16"),
    (64, "int16"),
    (64, "uint32"),
    (64, "int32"),
]

SOURCE = """
#include <aie_api/aie.hpp>
#define SET_MODES aie::set_rounding(aie::rounding_mode(rounding)), set_satmode(saturation)
#define MODES int rounding, int saturation
#define NARROW(bits, T) \\
  extern "C" void narrow_##bits##_##T(aie::accum<acc##bits, 32> *in, T *out, \\
      MODES, int shift) { \\
    SET_MODES; \\
    aie::store_v(out, in->to_vector<T>(shift)); \\
  }
extern "C" void to_bfloat16(float *in, bfloat16 *vector, bfloat16 *scalar, int rounding) {
  if (rounding >= 0) set_rnd(rounding);
  aie::store_v(vector, aie::accum<accfloat, 64>(aie::load_v<64>(in)).to_vector<bfloat16>());
  for (int i = 0; i < 64; i++) scalar[i] = in[i];
}
extern "C" void widen(int16 *in, aie::accum<acc32, 32> *out, MODES, int shift) {
  SET_MODES;
  out->from_vector(aie::load_v<32>(in), shift);
}
extern "C" void to_blocks(float *in, bfp16ebs8 *blocks, float *back, int rounding) {
  set_rnd(rounding);
  aie::block_vector_output_buffer_stream<bfp16ebs8, 64>(blocks)
      << aie::accum<accfloat, 64>(aie::load_v<64>(in)).to_vector<bfp16ebs8>();
  aie::accum<accfloat, 64> read(aie::block_vector_input_buffer_stream<bfp16ebs8, 64>(blocks).pop());
  aie::store_v(back, read.to_vector<float>());
}
""" + "".join(f"NARROW({bits}, {name})\n" for bits, name in NARROWINGS)


@pytest.fixture(scope="module")
def kernel():
    return kernel_of(SOURCE)


def fit(value, dtype, saturation):
    limits = np.iinfo(dtype)
    if saturation:
        least = -limits.max if saturation == 3 and limits.min else limits.min
        return min(max(value, least), limits.max)
    return (value - limits.min) % (1 << limits.bits) + limits.min


@pytest.mark.parametrize(("bits", "result"), NARROWINGS)
def test_an_accumulator_narrows_exactly_in_every_mode(kernel, bits, result):
    random = np.random.default_rng(bits)
    shifts = (-2, 0, 1, 7, bits - 9, 31, 33)
    for rounding, saturation, shift in itertools.product(ROUNDINGS, (0, 1, 3), shifts):
        sums = random_array(random, f"int{bits}", 32)
        sums[8:] >>= random.integers(0, bits, 24).astype(sums.dtype)
        if 0 < shift < bits - 3:
            sums[24:] = (2 * np.arange(-4, 4) + 1) << (shift - 1)
        out = np.zeros(32, result)
        Bench().call(kernel, [(f"narrow_{bits}_{result}", sums, out, rounding, saturation, shift)])
        exact = [ROUNDINGS[rounding](int(x) / Fraction(2) ** shift) for x in sums]
        assert out.tolist() == [fit(x, result, saturation) for x in exact], (
            rounding,
            saturation,
            shift,
        )


@pytest.mark.parametrize("saturation", [0, 1])
def test_a_shift_into_an_accumulator_wraps_or_saturates(kernel, saturation):
    values, out = random_array(np.random.default_rng(1), "int16", 32), np.zeros(32, "int32")
    Bench().call(kernel, [("widen", values, out, 0, saturation, 18)])
    assert out.tolist() == [fit(int(x) << 18, "int32", saturation) for x in values]


def rounded_to_bfloat16(value, rounding):
    unit = Fraction(2) ** (math.frexp(value)[1] - 8)
    return float(ROUNDINGS[rounding](Fraction(float(value)) / unit) * unit)


def converted(kernel, values, rounding):
    vector, scalar = np.zeros(64, bfloat16), np.zeros(64, bfloat16)
    Bench().call(kernel, [("to_bfloat16", values, vector, scalar, rounding)])
    return vector.astype("f8").tolist(), scalar.astype("f8").tolist()


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_vectors_and_scalars_round_to_bfloat16_by_the_register(kernel, rounding):
    values = random_array(np.random.default_rng(rounding), "float32", 64)
    ties = values.view("u4")[:24]
    ties[:] = ties & 0xFFFF0000 | 0x8000 * (np.arange(24, dtype="u4") % 3 > 0)
    expected = [rounded_to_bfloat16(x, rounding) for x in values]
    assert converted(kernel, values, rounding) == (expected, expected)


def test_rounding_starts_as_floor_whatever_ran_before(kernel):
    values = random_array(np.random.default_rng(2), "float32", 64)
    assert converted(kernel, values, 12)[0] == values.astype(bfloat16).astype("f8").tolist()
    assert converted(kernel, values, -1)[0] == [rounded_to_bfloat16(x, 0) for x in values]


def test_infinities_and_nans_survive_rounding(kernel):
    values = np.resize(np.array([0x7F800000, 0xFF800000, 0x7F800001, 0xFFFFFFFF], "u4"), 64).view(
        "f4"
    )
    for rounding in (0, 1, 12):
        for result in converted(kernel, values, rounding):
            assert str(result[:4]) == "[inf, -inf, nan, nan]"


@pytest.mark.parametrize("rounding", [0, 12])
def test_a_block_shares_its_largest_exponent(kernel, rounding):
    values = random_array(np.random.default_rng(3), "float32", 64)
    values[:8] = [1.999, 1, -1, 0.5, 0, 1e-9, -1e-9, -1.999]
    stored, back = np.zeros((8, 9), "u1"), np.zeros(64, "f4")
    Bench().call(kernel, [("to_blocks", values, stored, back, rounding)])
    for block, memory, read in zip(values.reshape(8, 8), stored, back.reshape(8, 8), strict=True):
        for power in itertools.count(math.frexp(abs(block).max())[1] - 7):
            mantissas = [
                ROUNDINGS[rounding](Fraction(float(x)) / Fraction(2) ** power) for x in block
            ]
            if max(mantissas) <= 127:
                break
        assert (memory[0], memory[1:].view("i1").tolist()) == (power + 133, mantissas)
        assert read.tolist() == [m * 2.0**power for m in mantissas]
