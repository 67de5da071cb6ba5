"""Complex vectors, FFT stages and sparse factors on seeded random data, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.core import Bench, Case, assert_cases, kernel_of, random_array, run_clean
from tilewright.diagnostics import DesignError

API = "#include <aie_api/aie.hpp>\n"
NAMES = {"int16": "cint16", "int32": "cint32", "float32": "cfloat"}


def numbers(pairs):
    """As Python's integers or floats, which do not wrap."""
    return pairs.astype(object).reshape(-1, 2)


def times(x, y):
    real = x[..., 0] * y[..., 0] - x[..., 1] * y[..., 1]
    return np.stack([real, x[..., 0] * y[..., 1] + x[..., 1] * y[..., 0]], -1)


def wrapped(values, dtype):
    return (np.ravel(values) % (1 << 64)).astype("u8").astype(dtype)


def complex_cases(a, b, models, tolerance=0.0):
    """In each expression, x and y are the complex vectors whose parts are in a and b."""
    start = "".join(
        f"auto {name} = {source}.cast_to<{NAMES[parts.dtype.name]}>(); "
        for name, source, parts in (("x", "a", a), ("y", "b", b))
    )
    return [
        Case(f"[&] {{ {start}return {text}; }}()", (a, b), np.ravel(model), tolerance)
        for text, model in models.items()
    ]


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
def test_complex_integers_multiply_exactly_in_64_bits(arch):
    cases, random = [], np.random.default_rng(len(arch))
    for left, right in (("int16", "int16"), ("int32", "int16" if arch == "aie2" else "int32")):
        a, b = random_array(random, left, 32), random_array(random, right, 32)
        b[1] = np.iinfo(right).min
        x, y, name = numbers(a), numbers(b), NAMES[left]
        product, limits = times(x, y), np.iinfo(left)
        taps = x[(np.arange(8)[:, None] + np.arange(4) + 7) % 16]
        k = 4 if left == "int16" else 2
        matrix = times(x[:k].reshape(k, 1, 2), np.resize(y, (k, 8, 2))).sum(0)
        wide = {
            "aie::mul(x, y)": product,
            "aie::mul(x, aie::op_conj(y))": times(x, y * [1, -1]),
            "aie::negmul(aie::op_conj(y[0]), x)": -times(x, y[0] * [1, -1]),
            "aie::msc(aie::mul(x, y), x, aie::real(y))": product - x * y[:, :1],
            "aie::mac(aie::accum<cacc48, 16>(y, 3), x, int16(-5))": 8 * y - 5 * x,
            "aie::add(aie::mul(x, y), y).extract<4>(1)": (product + y)[4:8],
            "aie::sliding_mul<8, 4>(y.extract<8>(0), 2, x, 7)": times(taps, y[2:6]).sum(1),
            "aie::sliding_mul<8, 4>(b.extract<16>(0), 2, x, 7)": (
                taps * b[2:6, None].astype(object)
            ).sum(1),
            f"[&] {{ aie::mmul<1, {k}, 8, {name}, {NAMES[right]}> m;"
            f" m.mul(x.extract<{k}>(0), y.grow_replicate<{8 * k}>());"
            " return m.to_accum(); }()": matrix,
        }
        shifted = wrapped(product, "i8") >> 9
        narrow = {
            f"aie::mul(x, y).to_vector<{name}>(9)": shifted,
            "(aie::set_saturation(aie::saturation_mode::saturate), "
            f"aie::mul(x, y).to_vector<{name}>(9))": shifted.clip(limits.min, limits.max),
            f"aie::sub(aie::neg(x), {name}(1, 2))": -x - [1, 2],
            "aie::conj(aie::reverse(x))": (x * [1, -1])[::-1],
            "aie::imag(aie::shuffle_down_rotate(x, 3))": np.roll(x[:, 1], -3),
            "aie::reduce_add(x)": x.sum(0),
            "aie::select(x, x[2], aie::neq(x, x[5]))": np.where(x == x[5], x, x[2]),
        }
        cases += complex_cases(a, b, {text: wrapped(v, "i8") for text, v in wide.items()})
        for case in complex_cases(
            a, b, {k: wrapped(np.array(v, object), left) for k, v in narrow.items()}
        ):
            off = "aie::set_saturation(aie::saturation_mode::none)"
            cases.append(Case(f"({off}, {case.expression})", case.inputs, case.expected))
    a = random_array(random, "int16", 32)
    power = wrapped((numbers(a) ** 2).sum(1) >> 2, "i4")
    assert_cases(cases + complex_cases(a, a, {"aie::abs_square(x, 2)": power}), arch)


def test_complex_floats_follow_numpy():
    random = np.random.default_rng(3)
    a, b = (random.uniform(1, 2, 16).astype("f4") * np.float32([1, scale] * 8) for scale in (9, 5))
    x, y = a.view("c8"), b.view("c8")
    models = {
        "aie::mul(x, y).to_vector()": x * y,
        "aie::mac(aie::mul(x, 2.f), x, aie::op_conj(y))": 2 * x + x * y.conj(),
        "aie::div(aie::mul(x, y).to_vector(), y)": x,
        "aie::abs_square(x)": abs(x) ** 2,
        "aie::to_float(aie::to_fixed<cint32>(x, 20), 20)": x,
    }
    assert_cases(complex_cases(a, b, {k: v.view("f4") for k, v in models.items()}, 1e-5), "aie2")


def test_complex_numbers_are_not_put_in_order():
    with pytest.raises(DesignError, match="complex numbers have no order"):
        kernel_of(API + "void f(aie::vector<cint16, 8> *v) { v[0] = aie::max(v[0], v[1]); }")


def fft_kernel(radices, data, twiddle, shifts):
    """The stages go back and forth between the halves of one buffer. Gives the twiddles too."""
    n, done, tables, calls = int(np.prod(radices)), 1, [], []
    for stage, radix in enumerate(radices):
        rates = [2, 1, 3] if radix == 4 else range(1, radix)
        pointers = "".join(f"tw + {sum(map(len, tables)) + k * done}, " for k in range(radix - 1))
        tables += [np.exp(-2j * np.pi * r * np.arange(done) / (done * radix)) for r in rates]
        done *= radix
        source, target = (f"x + {n * ((stage + k) % 2)}" for k in range(2))
        calls.append(
            f"aie::fft_dit_r{radix}_stage<{n // done}>({source}, {pointers}{n}, {shifts}*inverse,"
            f" {target});"
        )
    nearest = "aie::set_rounding(aie::rounding_mode::conv_even);"
    head = f'extern "C" void f({data} *x, {twiddle} *tw, int *inverse)'
    return kernel_of(f"{API}{head} {{ {nearest} {''.join(calls)} }}", "aie2"), np.concatenate(
        tables
    )


@pytest.mark.parametrize(
    ("radices", "dtype", "error"),
    [((2, 4, 4, 2), "int16", 2e-3), ((3, 5, 4, 4), "int32", 2e-4), ((4, 3, 2, 2), "float32", 1e-6)],
)
def test_stages_make_up_a_fourier_transform(radices, dtype, error):
    is_float, n = dtype == "float32", int(np.prod(radices))
    kinds = ("cfloat", "") if is_float else ("cint16", "14, 14, ")
    kernel, twiddles = fft_kernel(radices, NAMES[dtype], *kinds)
    parts = twiddles.view("f8")
    table = parts.astype("f4") if is_float else np.rint(parts * 2**14).astype("i2")
    for inverse, transform in enumerate((np.fft.fft, lambda z: n * np.fft.ifft(z))):
        largest = 500 if dtype == "int16" else 10**6
        x = np.random.default_rng(inverse).integers(-largest, largest, 4 * n).astype(dtype)
        wanted = transform(x[: 2 * n].astype("f8").view("c16"))
        run_clean(kernel, "f", x, table, np.int32([inverse]))
        assert abs(x[: 2 * n].astype("f8").view("c16") - wanted).max() < error * abs(wanted).max()


def test_a_radix_2_stage_rounds_once():
    random = np.random.default_rng(5)
    x, table, out = (
        random_array(random, "int16", 64),
        random_array(random, "int16", 8),
        np.zeros(64, "i4"),
    )
    source = """extern "C" void f(cint16 *x, cint16 *tw, cint32 *out) {
      aie::fft_dit_r2_stage<4>(x, tw, 32, 15, 11, false, out); }"""
    run_clean(kernel_of(API + source), "f", x, table, out)
    first, second = numbers(x).reshape(4, 2, 4, 2).swapaxes(0, 1)
    turned = times(second, numbers(table)[:, None])
    assert out.tolist() == list(np.ravel([(first << 15) + turned, (first << 15) - turned]) >> 11)


def compressed(dense):
    stream = b""
    for block in dense.view("u1").reshape(-1, 64):
        stream += np.packbits(block != 0, bitorder="little").tobytes() + block[block != 0].tobytes()
        stream += bytes(-len(stream) % 4)
    return np.frombuffer(stream, "u1").copy()


SPARSE = """
#include <aie_api/aie.hpp>
extern "C" void f({0} *a, {0} *b, {1} *c) {{
  aie::sparse_vector_input_buffer_stream<{0}, K * N> stream(b);
  aie::sparse_vector<{0}, K * N> first, second;
  stream >> first >> second;
  aie::mmul<4, K, N, {0}> product;
  product.mul(aie::load_v<4 * K>(a), first);
  product.mac(aie::load_v<4 * K>(a + 4 * K), second);
  aie::store_v(c, product.to_vector<{1}>());
}}"""


@pytest.mark.parametrize(("dtype", "k", "n"), [("int8", 16, 8), ("int16", 8, 8), (bfloat16, 16, 4)])
def test_a_sparse_factor_is_read_column_by_column_without_its_zeros(dtype, k, n):
    random, name = np.random.default_rng(k + n), np.dtype(dtype).name
    a, b = (random.integers(-120, 120, shape) for shape in ((2, 4, k), (2, n, k)))
    b *= random.permuted(np.tile([0, 0, 1, 1], (b.size // 4, 1)), axis=1).reshape(b.shape)
    b[0, 1] = 0
    c = np.zeros((4, n), "f4" if dtype is bfloat16 else "i4")
    source = f"enum {{ K = {k}, N = {n} }};" + SPARSE.format(
        name, "float" if dtype is bfloat16 else "int"
    )
    run_clean(kernel_of(source, "aie2"), "f", a.astype(dtype), compressed(b.astype(dtype)), c)
    assert np.array_equal(c, (a @ b.swapaxes(1, 2)).sum(0))


def test_data_that_is_not_sparse_enough_stops_the_core():
    kernel = kernel_of("enum { K = 16, N = 8 };" + SPARSE.format("int8", "int"))
    arguments = np.ones(128, "i1"), compressed(np.ones(256, "i1")), np.zeros(32, "i4")
    (finding,) = Bench().call(kernel, [("f", *arguments)]).findings
    assert "more than two of four" in str(finding)
