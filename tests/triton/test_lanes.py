"""Triton's floats on the vector units, against NumPy."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tilewright.triton as npu

tl = pytest.importorskip("triton.language", reason="needs the triton extra")
triton = pytest.importorskip("triton")
libdevice = pytest.importorskip("triton.language.extra.libdevice")

pytestmark = pytest.mark.usefixtures("active")
WIDTH = 2**15


def operands(dtype):
    """All pairs of special numbers, then any bits, tiny numbers and ordinary ones."""
    random, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    bits = random.integers(0, 256**size, (2, WIDTH), f"u{size}")
    bits[:, WIDTH // 2 :] &= np.array(0x83 << 8 * size - 8 | 256 ** (size - 1) - 1, bits.dtype)
    x = bits.view(dtype)
    x[:, -WIDTH // 4 :] = random.normal(0, 3, (2, WIDTH // 4))
    special = np.array([0, 1, np.inf, np.nan, 2.0**-126, 2.0**-133, 2.0**-14, 2.0**127, 65504])
    with np.errstate(over="ignore"):
        x[:, :324] = np.reshape(np.meshgrid(*[[*special, *-special]] * 2), (2, -1))
    return x


@triton.jit
def arithmetic(xs, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x, y = tl.load(xs + at), tl.load(xs + WIDTH + at)
    tl.store(out + at, x + y)
    tl.store(out + WIDTH + at, x - y)
    tl.store(out + 2 * WIDTH + at, x * y)
    tl.store(out + 3 * WIDTH + at, x / y)
    tl.store(out + 4 * WIDTH + at, tl.maximum(x, y) * 0 + tl.minimum(x, y, tl.PropagateNan.ALL))
    tl.store(
        out + 5 * WIDTH + at, (x < y) | (x != y).to(tl.int32) << 1 | (x >= y).to(tl.int32) << 2
    )


@pytest.mark.parametrize("dtype", [np.float32, bfloat16, np.float16])
def test_arithmetic_gives_the_bits_of_ieee_754(dtype):
    given, out = operands(dtype), np.zeros((6, WIDTH), dtype)
    arithmetic[(1,)](given, out, WIDTH)
    with np.errstate(all="ignore"):
        x, y = given.astype(np.float32)
        results = [x + y, x - y, x * y, x / y, np.fmax(x, y) * 0 + np.minimum(x, y)]
        expected = np.array([*results, (x < y) + 2 * (x != y) + 4 * (x >= y)]).astype(dtype)
        got, expected = out.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[:4][~np.isnan(got[:4])].all()
    assert "divide(" in npu.last_design().source


@triton.jit
def bf16_products(xs, out, factor, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x, y = tl.load(xs + at), tl.load(xs + WIDTH + at)
    tl.store(out + at, (x * y).to(tl.float32) * factor)


@pytest.mark.parametrize("device", ["npu1", "npu2"])
def test_a_product_of_bfloat16_is_rounded_before_it_is_scaled(monkeypatch, device):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    given, out = operands(bfloat16), np.zeros(WIDTH, np.float32)
    for factor in np.float32([0.7, -3e-30, 0, np.inf]):
        bf16_products[(1,)](given, out, float(factor), WIDTH)
        with np.errstate(all="ignore"):
            expected = (given[0] * given[1]).astype(np.float32) * factor
        np.testing.assert_array_equal(out, expected)
        assert (np.signbit(out) == np.signbit(expected))[~np.isnan(out)].all()
    source = npu.last_design().source
    assert all(f"{name}(" in source for name in ("widened", "multiply_in_bf16", "scale_bf16"))


@triton.jit
def gated(xs, ys, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x = tl.load(xs + at)
    tl.store(out + at, x * tl.sigmoid(x.to(tl.float32)) * tl.load(ys + at))


def test_tiles_shrink_where_that_leaves_memory_for_longer_strips():
    x, y, out = np.ones((3, 4096), bfloat16)
    gated[(1,)](x, y, out, 4096)
    np.testing.assert_array_equal(out, bfloat16(1 / (1 + math.exp(-1))))
    assert "LOOP(start, 1024, 1024)" in npu.last_design().source


@triton.jit
def functions(xs, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x = tl.load(xs + at)
    tl.store(out + at, tl.exp(x))
    tl.store(out + WIDTH + at, tl.exp2(x))
    tl.store(out + 2 * WIDTH + at, tl.erf(x))
    tl.store(out + 3 * WIDTH + at, libdevice.tanh(x))
    tl.store(out + 4 * WIDTH + at, tl.log(x))
    tl.store(out + 5 * WIDTH + at, tl.log2(x))
    tl.store(out + 6 * WIDTH + at, tl.rsqrt(x))


def test_functions_are_within_two_units_in_the_last_place():
    x, out = operands(np.float32)[0], np.zeros((7, WIDTH), np.float32)
    x[WIDTH // 2 : WIDTH // 2 + 6000] = np.linspace(-155, 130, 6000)
    x[WIDTH // 2 + 6000 : WIDTH // 2 + 8001] = np.linspace(-10, 10, 2001)
    x[WIDTH // 2 + 8001 : WIDTH // 2 + 12097] = np.linspace(4, 4.031, 4096)
    functions[(1,)](x, out, WIDTH)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        references = (np.exp, np.exp2, np.vectorize(math.erf), np.tanh, np.log, np.log2)
        exact = np.array([*(f(wide) for f in references), 1 / np.sqrt(wide)])
        nearest = exact.astype(np.float32)
        is_finite = np.isfinite(nearest)
        errors = np.abs(out - exact) / np.spacing(np.abs(nearest))
    np.testing.assert_array_equal(out[~is_finite], nearest[~is_finite])
    assert errors[is_finite].max() <= 2
    assert (np.abs(out[2:4, ~np.isnan(x)]) <= 1).all()
    assert (np.abs(out[2, np.abs(x) >= 4]) == 1).all()
    assert (np.abs(out[3, np.abs(x) >= 9]) == 1).all()
    np.testing.assert_array_equal(out[:, x == 0][:2], 1)


@triton.jit
def rounded_once(xs, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x, y, z = tl.load(xs + at), tl.load(xs + WIDTH + at), tl.load(xs + 2 * WIDTH + at)
    tl.store(out + at, tl.sqrt(x))
    tl.store(out + WIDTH + at, tl.fma(x, y, z))
    tl.store(out + 2 * WIDTH + at, x.to(tl.bfloat16).to(tl.float32) * y)
    tl.store(out + 3 * WIDTH + at, x * y)
    tl.store(out + 4 * WIDTH + at, z / y)


def fused(x, y, z):
    """The product is exact in float64, and a sum that is rounded to odd may be rounded again."""
    product, z = x.astype(np.float64) * y, z.astype(np.float64)
    total = product + z
    error = (product - (total - (total - product))) + (z - (total - product))
    is_even = total.view(np.int64) % 2 == 0
    moves = is_even & np.isfinite(error) & (error != 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


@pytest.mark.parametrize("device", ["npu1", "npu2"])
def test_roots_products_and_quotients_are_rounded_once(monkeypatch, device):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    random, (x, y) = np.random.default_rng(1), operands(np.float32)
    x[-4096:-2048], y[-4096:-2048] = random.integers(-(2**13), 2**13, (2, 2048))  # These make ties.
    x[-100:] = 0
    with np.errstate(all="ignore"):
        sizes = random.choice(np.float32([-1, 1, 0, 2**-24, 2**-50, 2**24, 0.7]), WIDTH)
        z, out = np.where(np.arange(WIDTH) % 5, x * y * sizes, y[::-1]), np.zeros((5, WIDTH), "f4")
        rounded_once[(1,)](np.array([x, y, z]), out, WIDTH)
        short = x.astype(bfloat16).astype(np.float32)
        expected = np.array([np.sqrt(x), fused(x, y, z), short * y, x * y, z / y], np.float32)
    np.testing.assert_array_equal(out, expected)
    assert (np.signbit(out) == np.signbit(expected))[~np.isnan(out)].all()
    assert "multiply_by_bf16(" in npu.last_design().source


@triton.jit
def chain(xs, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    x = tl.load(xs + at)
    square = x * x
    tl.store(out + at, (square - x / (square + square * x)) * square * square)


@pytest.mark.parametrize("width", [16, 64, 512])
def test_a_chain_of_ops_is_exact_wherever_its_results_leave_the_normal_range(width):
    sizes = np.float32(2) ** np.arange(-140, 126, 7, dtype=np.float32)[:, None]
    x = np.random.default_rng(0).uniform(-2, 2, width).astype(np.float32) * sizes
    out = np.zeros_like(x)
    chain[(len(x),)](x, out, width)
    with np.errstate(all="ignore"):
        square = x * x
        np.testing.assert_array_equal(out, (square - x / (square + square * x)) * square * square)


@triton.jit
def quotients(xs, out, wide, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x, y = tl.load(xs + at), tl.load(xs + WIDTH + at)
    tl.store(out + at, x / tl.exp(y) * 3)
    tl.store(out + WIDTH + at, x / tl.exp(-y) - 1)
    tl.store(wide + at, tl.exp(y))
    tl.store(wide + WIDTH + at, tl.exp(-y))


def test_a_quotient_is_rough_only_if_nothing_but_a_bfloat16_shows_it():
    given, out, wide = (
        operands(np.float32),
        np.zeros((2, WIDTH), bfloat16),
        np.zeros((2, WIDTH), "f4"),
    )
    quotients[(1,)](given, out, wide, WIDTH)
    assert npu.last_design().source.count("divide_roughly(") == 1
    with np.errstate(all="ignore"):
        got, exact = out.astype(np.float32), given[0] / wide[0] * 3
        np.testing.assert_array_equal(
            got[1], (given[0] / wide[1] - 1).astype(bfloat16).astype("f4")
        )
        ends = [
            (exact * np.float32(1 + n * 2.0**-11)).astype(bfloat16).astype("f4") for n in (-1, 1)
        ]
    assert ((got[0] == ends[0]) | (got[0] == ends[1]) | np.isnan(exact) & np.isnan(got[0])).all()
    assert (np.signbit(got[0]) == np.signbit(exact))[~np.isnan(exact)].all()


@triton.jit
def products(xs, out, WIDTH: tl.constexpr):
    tl.store(out, tl.reduce(tl.load(xs + tl.arange(0, WIDTH)), 0, times))


@triton.jit
def times(a, b):
    return a * b


def test_a_reduction_may_multiply():
    x, out = np.random.default_rng(0).normal(1, 0.02, 8192).astype(np.float32), np.zeros(1, "f4")
    products[(1,)](x, out, len(x))
    np.testing.assert_allclose(out, x.prod(dtype=np.float64), rtol=1e-4)
    assert "multiply(" in npu.last_design().source


@triton.jit
def totals(xs, out, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    x = tl.load(xs + at)
    tl.store(out + at, tl.cumsum(x))
    tl.store(out + WIDTH + at, tl.cumprod(tl.load(xs + WIDTH + at)))
    tl.store(out + 2 * WIDTH, tl.sum(x))


@pytest.mark.parametrize("dtype", [bfloat16, np.float16])
def test_sums_and_scans_of_halves_round_only_their_results(dtype):
    x = np.random.default_rng(0).normal([[0], [1]], [[1], [0.02]], (2, 1024)).astype(dtype)
    out = np.zeros(2049, dtype)
    totals[(1,)](x, out, 1024)
    terms, factors = x.astype(np.float64)
    exact = np.concatenate([terms.cumsum(), factors.cumprod(), [terms.sum()]])
    half_unit = np.spacing(np.abs(exact).astype(dtype)).astype(np.float64) / 2
    assert (np.abs(out.astype(np.float64) - exact) <= half_unit + 1e-5).all()


@triton.jit
def folds(xs, out):
    cells = tl.arange(0, 4)[:, None, None] * 128 + tl.arange(0, 64)[:, None] * 2 + tl.arange(0, 2)
    x = tl.load(xs + cells)
    tl.store(out + tl.arange(0, 128), tl.sum(x, 0).reshape(128))
    tl.store(out + 128 + tl.arange(0, 8), tl.argmin(x, 1).reshape(8))
    tl.store(out + 136 + tl.arange(0, 256), tl.max(x, 2).reshape(256))


def test_each_axis_is_reduced_in_vectors():
    x = np.random.default_rng(0).integers(-99, 99, (4, 64, 2)).astype(np.float32)
    out = np.zeros(392, np.float32)
    folds[(1,)](x, out)
    expected = [x.sum(0).ravel(), x.argmin(1).ravel(), x.max(2).ravel()]
    np.testing.assert_array_equal(out, np.concatenate(expected))
    source = npu.last_design().source
    assert (source.count("sum_runs("), source.count("half_of(")) == (1, 6)


@triton.jit
def triangle(xs, places, out, ROWS: tl.constexpr):
    row, column = tl.arange(0, ROWS)[:, None], tl.arange(8, 16)
    x = tl.load(xs + tl.load(places + row) * 8 + column - 8)
    tl.store(out + row * 8 + column - 8, tl.where(column > row // 64, x, row * 100.0 + column))


@pytest.mark.parametrize("rows", [2, 1024])
def test_short_rows_have_their_indices_in_vectors_and_no_address_is_computed(rows):
    x, places = np.arange(rows * 8, dtype="f4").reshape(rows, 8), np.arange(rows)[::-1].copy()
    row, column, out = np.arange(rows)[:, None], np.arange(8, 16), np.zeros_like(x)
    triangle[(1,)](x, places, out, rows)
    np.testing.assert_array_equal(out, np.where(column > row // 64, x[::-1], row * 100 + column))
    assert "lane_numbers()" in npu.last_design().source
    assert "i64" not in npu.last_design().source


@triton.jit
def product(a, b, c, FLIPPED: tl.constexpr):
    m, k, n = tl.arange(0, 16), tl.arange(0, 64), tl.arange(0, 32)
    left = tl.load(a + (m[:, None] + 16 * k if FLIPPED else 64 * m[:, None] + k))
    right = tl.load(b + (k[:, None] + 64 * n if FLIPPED else 32 * k[:, None] + n))
    tl.store(c + 32 * m[:, None] + n, tl.dot(left, right))


@pytest.mark.parametrize("device", ["npu1", "npu2"])
@pytest.mark.parametrize("dtype", [bfloat16, np.int8, np.float32])
def test_the_multiplier_takes_factors_in_either_order(monkeypatch, device, dtype):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    random = np.random.default_rng(0)
    a, b = (random.normal(0, 20, shape).astype(dtype) for shape in ((16, 64), (64, 32)))
    x, y = a.astype(np.float64), b.astype(np.float64)
    for is_flipped in (False, True):
        c = np.zeros((16, 32), np.int32 if dtype is np.int8 else np.float32)
        product[(1,)](*(m.T.copy() if is_flipped else m for m in (a, b)), c, is_flipped)
        assert (np.abs(c - x @ y) <= 2.0**-22 * (np.abs(x) @ np.abs(y))).all()
        assert not npu.last_design().inputs.staged


def test_emulation_rounds_transposed_factors_to_bfloat16(monkeypatch):
    monkeypatch.setenv("AMD_TRITON_NPU_BF16_EMULATION", "1")
    random, c = np.random.default_rng(0), np.zeros((16, 32), np.float32)
    a, b = (random.integers(256, 512, shape).astype(np.float32) for shape in ((64, 16), (32, 64)))
    product[(1,)](a, b, c, True)
    x, y = (m.T.astype(bfloat16).astype(np.float64) for m in (a, b))
    np.testing.assert_array_equal(c, x @ y)


def test_an_infinite_factor_of_float32_gives_an_infinite_product():
    a, b = np.ones((16, 64), np.float32), np.full((64, 32), 3, np.float32)
    a[5, 7], c = np.inf, np.zeros((16, 32), np.float32)
    product[(1,)](a, b, c, False)
    np.testing.assert_array_equal(c, a.sum(1, keepdims=True) * b[0])
