"""The runtime's arithmetic, run in the emulator, against NumPy's."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

from tests.support.native import Compiled
from tilewright.diagnostics import DesignError

COUNT = 600
NAMES = {np.float32: "float", np.float64: "double"}
FLOATS = pytest.mark.parametrize("dtype", list(NAMES), ids=NAMES.get)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def mapping(name, result, operand, expression):
    return (
        f'extern "C" void {name}({result} *out, {operand} *as, {operand} *bs, int count) {{\n'
        f"  for (int i = 0; i < count; i++) {{\n"
        f"    auto a = as[i], b = bs[i]; out[i] = {expression}; }}\n"
        "}\n"
    )


def apply(code, name, dtype, a, b):
    out = np.zeros(len(a), dtype)
    code(name, out, a.copy(), b.copy(), len(a))
    return out


def awkward_floats(dtype, seed):
    """Any bits, neighbours that cancel, subnormals, and every pair of the special values."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    raw = np.frombuffer(rng.bytes(COUNT * info.bits // 8), dtype).reshape(2, -1)
    near = rng.normal(size=COUNT // 2).astype(dtype) * [[1], [-1]]
    near[1] *= 1 + rng.integers(-40, 40, COUNT // 2) * info.eps * 2.0 ** rng.integers(
        0, 20, COUNT // 2
    )
    tiny = rng.normal(size=(2, 100)) * [[info.tiny], [1]]
    special = [
        0,
        0.5,
        1,
        1.5,
        2.5,
        3,
        2**31,
        np.inf,
        np.nan,
        info.max,
        info.tiny,
        info.smallest_subnormal,
    ]
    special += [-value for value in special]
    pairs = np.array(np.meshgrid(special, special)).reshape(2, -1)
    return [np.ascontiguousarray(row) for row in np.hstack([raw, near, tiny, pairs], dtype=dtype)]


def assert_same(got, want):
    assert np.array_equal(got, want, equal_nan=True)
    known = ~np.isnan(want)
    assert np.array_equal(np.signbit(got[known]), np.signbit(want[known]))


EXACT = {
    "a + b": np.add,
    "a - b": np.subtract,
    "a * b": np.multiply,
    "a / b": np.divide,
    "std::fmod(a, b)": np.fmod,
    "std::sqrt(a)": lambda a, b: np.sqrt(a),
    "std::floor(a)": lambda a, b: np.floor(a),
    "std::ceil(a)": lambda a, b: np.ceil(a),
    "std::trunc(a)": lambda a, b: np.trunc(a),
    "std::rint(a)": lambda a, b: np.rint(a),
    "std::round(a)": lambda a, b: np.copysign(
        np.trunc(a) + np.sign(a) * (abs(a - np.trunc(a)) >= 0.5), a
    ),
    "std::ldexp(a, int(b) % 300)": lambda a, b: np.ldexp(a, np.fmod(saturated(b, np.int32), 300)),
    "std::copysign(a, b)": np.copysign,
    "(a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * !(a <= b)": lambda a, b: (
        (a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * ~(a <= b)
    ),
    "std::isinf(a) + 2 * std::isnan(a) + 4 * std::isnormal(a)": lambda a, b: (
        np.isinf(a) + 2 * np.isnan(a) + 4 * (np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny))
    ),
}


def saturated(values, dtype):
    info = np.iinfo(dtype)
    whole = (0 if v != v else int(min(max(float(v), info.min), info.max)) for v in values)
    return np.array(list(whole), dtype)


@FLOATS
def test_arithmetic_is_exact(dtype):
    name = NAMES[dtype]
    code = Compiled("".join(mapping(f"f{n}", name, name, text) for n, text in enumerate(EXACT)))
    a, b = awkward_floats(dtype, 1)
    for number, model in enumerate(EXACT.values()):
        assert_same(apply(code, f"f{number}", dtype, a, b), model(a, b).astype(dtype))


@FLOATS
def test_conversions_round_to_nearest_and_saturate(dtype):
    name, integers = NAMES[dtype], (np.int32, np.uint32, np.int64, np.uint64)
    other = np.float64 if dtype is np.float32 else np.float32
    source = mapping("resize", NAMES[other], name, "a")
    for each in integers:
        source += mapping(f"to_{each.__name__}", f"{each.__name__}_t", name, "a")
        source += mapping(f"from_{each.__name__}", name, f"{each.__name__}_t", "a")
    code, rng = Compiled(source), np.random.default_rng(2)
    scaled = rng.normal(size=COUNT) * 2.0 ** rng.integers(-160, 130, COUNT)
    a = np.hstack([awkward_floats(dtype, 2)[0], scaled], dtype=dtype)
    assert_same(apply(code, "resize", other, a, a), a.astype(other))
    for each in integers:
        assert np.array_equal(apply(code, f"to_{each.__name__}", each, a, a), saturated(a, each))
        whole = np.frombuffer(rng.bytes(8 * COUNT), each)
        whole = whole >> rng.integers(0, 8 * whole.itemsize, len(whole)).astype(each)
        assert_same(apply(code, f"from_{each.__name__}", dtype, whole, whole), whole.astype(dtype))


def ieee_remainder(a, b):
    return math.remainder(a, b) if math.isfinite(a) and b else math.nan


def logb(a, b):
    return np.where(np.isfinite(a) & (a != 0), np.frexp(a)[1] - 1, np.where(a, abs(a), -np.inf))


APART = {
    "({ int power; std::frexp(a, &power); })": lambda a, b: np.frexp(a)[0],
    "({ int power; std::frexp(a, &power); power; })": lambda a, b: np.frexp(a)[1],
    "std::modf(a, &b)": lambda a, b: np.modf(a)[0],
    "(std::modf(a, &b), b)": lambda a, b: np.modf(a)[1],
    "std::logb(a)": logb,
    "std::nextafter(a, b)": np.nextafter,
    "std::remainder(a, b)": np.vectorize(ieee_remainder),
    "__builtin_llround(a > -9 && a < 9 ? a : 0)": lambda a, b: np.where(
        abs(a) < 9, np.trunc(a + np.copysign(0.5, a).astype("f8")) + 0, 0
    ),
}


@FLOATS
def test_numbers_are_taken_apart_exactly(dtype):
    name, (a, b) = NAMES[dtype], awkward_floats(dtype, 6)
    code = Compiled("".join(mapping(f"f{n}", name, name, text) for n, text in enumerate(APART)))
    for n, expected in enumerate(APART.values()):
        assert_same(apply(code, f"f{n}", dtype, a, b), expected(a, b).astype(dtype))


@FLOATS
@pytest.mark.parametrize(
    ("function", "at_special"),
    [
        ("lgamma", [np.inf, np.inf, np.inf, np.inf, np.inf, np.nan, 0, 0]),
        ("tgamma", [np.inf, -np.inf, np.nan, np.inf, np.nan, np.nan, 1, 1]),
    ],
)
def test_gamma_functions_stay_within_their_stated_error(function, at_special, dtype):
    code = Compiled(mapping("f", NAMES[dtype], NAMES[dtype], f"std::{function}(a)"))
    special = np.array([0, -0.0, -3, np.inf, -np.inf, np.nan, 1, 2], dtype)
    assert_same(apply(code, "f", dtype, special, special), np.array(at_special, dtype))
    a = np.hstack([np.random.default_rng(7).uniform(-20, 30, 40), 1e-20, 5, 0.5], dtype=dtype)
    want = np.vectorize(math.lgamma if function == "lgamma" else math.gamma)(a.astype(np.float64))
    error = max(np.finfo(dtype).eps, 1e-12)
    np.testing.assert_allclose(
        apply(code, "f", dtype, a, a), want, error, 1e-13 * (function[0] == "l")
    )


def test_a_fused_multiply_add_rounds_once():
    code = Compiled(mapping("fused", "float", "float", "fmaf(a, a, b)"))
    a = np.float32([1 + 2**-12, 1 + 2**-12, 3, np.inf])
    b = np.float32([2**-60, -(2**-60), -9, 1])
    want = np.float32([1 + 2**-11 + 2**-23, 1 + 2**-11, 0, np.inf])
    assert_same(apply(code, "fused", np.float32, a, b), want)


def test_bfloat16_follows_the_rounding_register():
    source = mapping("add", "bfloat16", "bfloat16", "a + b")
    source += mapping("add_even", "bfloat16", "bfloat16", "(set_rnd(rnd_conv_even), a + b)")
    code = Compiled(source)
    a, b = np.random.default_rng(3).normal(size=(2, COUNT)).astype(ml_dtypes.bfloat16)
    exact = a.astype(np.float32) + b.astype(np.float32)
    nearest = exact.astype(ml_dtypes.bfloat16)
    assert np.array_equal(apply(code, "add_even", ml_dtypes.bfloat16, a, b), nearest)
    floor = np.where(nearest > exact, np.nextafter(nearest, nearest.dtype.type(-np.inf)), nearest)
    assert np.array_equal(apply(code, "add", ml_dtypes.bfloat16, a, b), floor)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_division_truncates(dtype):
    name, rng = f"{dtype.__name__}_t", np.random.default_rng(4)
    code = Compiled(mapping("quotient", name, name, "a / b") + mapping("rest", name, name, "a % b"))
    a, b = np.frombuffer(rng.bytes(16 * COUNT), dtype).reshape(2, -1)
    a, b = (x >> rng.integers(0, 8 * x.itemsize, len(x)).astype(dtype) for x in (a, b))
    b = np.where(b == 0, np.iinfo(dtype).max, b).astype(dtype)
    rest = np.fmod(a, b)
    assert np.array_equal(apply(code, "rest", dtype, a, b), rest)
    assert np.array_equal(apply(code, "quotient", dtype, a, b), (a - rest) // b)
    with pytest.raises(DesignError, match="abort"):
        apply(code, "quotient", dtype, a, np.zeros_like(b))


# Each function with the range that is sampled, as powers of two.
APPROXIMATE = {
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh", "tanh"], (-30, 8)),
    **dict.fromkeys(
        ["log", "log2", "log10", "log1p", "cbrt", "atan", "asinh", "acosh"], (-120, 120)
    ),
    **dict.fromkeys(["sin", "cos", "tan"], (-20, 20)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-20, 1)),
    **dict.fromkeys(["erf", "erfc"], (-8, 4)),
    **dict.fromkeys(["atan2", "hypot", "pow"], (-3, 2)),
}


def reference(name, *operands):
    if name.startswith("erf"):
        return np.vectorize(getattr(math, name))(operands[0].astype(np.float64))
    return getattr(np, {"pow": "power"}.get(name, name))(*(x.astype(np.float64) for x in operands))


@functools.cache
def library(name):
    def call(each):
        return f"std::{each}({'a, b' if each in ('atan2', 'hypot', 'pow') else 'a'})"

    return Compiled("".join(mapping(f"my_{each}", name, name, call(each)) for each in APPROXIMATE))


@FLOATS
@pytest.mark.parametrize("function", APPROXIMATE)
def test_math_functions_stay_within_their_stated_error(function, dtype):
    rng, (low, high) = np.random.default_rng(5), APPROXIMATE[function]
    samples = rng.choice([-1, 1], (2, 80)) * 2 ** rng.uniform([[low], [low]], high, (2, 80))
    special = [0, -0.0, 1, -1, 2, np.inf, -np.inf, np.nan]
    pairs = np.array(np.meshgrid(special, special)).reshape(2, -1)
    a, b = np.hstack([samples, rng.uniform(-3, 3, (2, 80)), pairs], dtype=dtype)
    operands = (a, b) if function in ("atan2", "hypot", "pow") else (a,)
    got, want = (
        apply(library(NAMES[dtype]), f"my_{function}", dtype, a, b),
        reference(function, *operands),
    )
    finite = np.isfinite(want.astype(dtype)) & (want != 0)
    assert_same(got[~finite], want[~finite].astype(dtype))
    errors = abs(got - want)[finite] / np.spacing(abs(want[finite]).astype(dtype))
    assert errors.max() <= (16 if function in ("erfc", "pow") else 4)
