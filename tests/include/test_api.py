"""The AIE API and Peano's intrinsics on seeded random vectors, against NumPy."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.core import Case, assert_cases, evaluate, kernel_of, random_array, run_clean
from tilewright.diagnostics import DesignError

NEAREST = "(aie::set_rounding(aie::rounding_mode::conv_even), {})"
SATURATING = "(aie::scoped_mode(aie::saturation_mode::saturate), {})"
RUNTIME_LIBRARY = """
#include <lut_based_ops.h>
#include <lut_based_ops.cpp>
#include <vec_math.h>
"""


def vectors(seed, *kinds):
    random = np.random.default_rng(seed)
    return [random_array(random, dtype, count) for dtype, count in kinds]


def wide(x):
    return x.astype("i8" if x.dtype.kind in "iu" else "f4")


def cases_on(inputs, models, tolerance=0.0):
    return [
        Case(text, tuple(inputs), np.atleast_1d(model), tolerance) for text, model in models.items()
    ]


def bits(flags):
    return np.packbits(flags, bitorder="little")


def test_a_kernel_in_c_reaches_the_math_library():
    source = "#include <math.h>\nvoid f(float *p) { p[0] = erff(p[0]); p[1] = cbrt(p[1]); }"
    values = np.float32([0.5, 27])
    run_clean(kernel_of(source, name="kernel.c"), "f", values)
    assert np.allclose(values, [math.erf(0.5), 3])


def test_integer_arithmetic_wraps_and_compares_by_sign():
    cases = []
    for dtype, count in (("int8", 64), ("uint16", 32), ("int32", 16)):
        a, b = vectors(count, (dtype, count), (dtype, count))
        limits = np.iinfo(dtype)
        cases += cases_on((a, b), {
            "aie::add(a, b)": a + b,
            f"aie::sub({dtype}(7), a)": 7 - a,
            f"aie::neg(a.cast_to<{dtype.lstrip('u')}>())": -a,
            "aie::abs(a)": abs(a),
            "aie::saturating_add(a, b)": a + b,
            SATURATING.format("aie::saturating_add(a, b)"): (
                (wide(a) + b).clip(limits.min, limits.max).astype(dtype)
            ),
            "aie::maxdiff(a, b)": np.where(a > b, a - b, 0),
            f"aie::clamp(a, {dtype}(3), {dtype}(90))": a.clip(3, 90),
            "aie::bit_xor(aie::bit_and(a, b), aie::bit_not(aie::bit_or(a, b)))": a & b ^ ~(a | b),
            "aie::lt(a, b)": bits(a < b),
            f"~aie::ge(a, {dtype}(5)) | aie::eq(a, b)": bits((a < 5) | (a == b)),
            f"aie::select(a, {dtype}(9), aie::gt(a, b))": np.where(a > b, 9, a),
            "aie::le(a, b).count()": np.uint32((a <= b).sum()),
            "aie::reduce_add(a)": a.sum(dtype=dtype),
            "aie::reduce_min(aie::max(a, b))": np.maximum(a, b).min(),
            "aie::downshift(a, 3)": a >> 3,
            "aie::upshift(a, 2)": a << 2,
            "[&] { using namespace aie::operators; return (a += b) - b[0]; }()": a + b - b[0],
        })  # fmt: skip
    assert_cases(cases, "aie2")


def test_products_fill_an_accumulator_of_the_right_width():
    cases = []
    for left, right, total in (
        ("int8", "uint8", "i4"),
        ("int16", "int16", "i4"),
        ("int32", "int16", "i8"),
        ("uint32", "int32", "i8"),
    ):
        a, b = vectors(1, (left, 32), (right, 32))
        product = wide(a) * b
        chain = product + wide(a) * b[3] - wide(a[::-1]) * b
        cases += cases_on((a, b), {
            "aie::mul(a, b)": product.astype(total),
            "aie::negmul(a, b)": (-product).astype(total),
            "aie::msc(aie::mac(aie::mul(a, b), a, b[3]), aie::reverse(a), b)": chain.astype(total),
            "aie::accumulate<32>(b, 2, a, a)": (wide(a) * (int(b[2]) + int(b[3]))).astype(total),
        })  # fmt: skip
    a, b = vectors(1, ("int16", 32), ("uint16", 32))
    cases += cases_on((a, b), {"aie::negmul<acc64>(a, b)": -wide(a) * b})
    a, b = vectors(2, ("uint8", 32), ("int8", 32))
    cases += cases_on((a, b), {"aie::mul(aie::op_sign(a, true), b)": a.view("i1").astype("i4") * b})
    assert_cases(cases, "aie2p")


def test_floating_point_computes_in_float_and_rounds_once():
    a, b, c = vectors(3, (bfloat16, 32), (bfloat16, 32), ("float32", 32))
    x, y = wide(a), wide(b)
    exact = cases_on((a, b, c), {
        NEAREST.format("aie::add(a, b)"): (x + y).astype(bfloat16),
        NEAREST.format("aie::vector<bfloat16, 32>(aie::mul(a, b))"): (x * y).astype(bfloat16),
        "aie::mac(aie::accum<accfloat, 32>(c), a, b)": c + x * y,
        "aie::max(aie::neg(a), aie::abs(b))": np.maximum(-a, abs(b)),
        "aie::reduce_max(a)": a.max(),
        "aie::lt(c, 0.5f)": bits(c < 0.5),
        "aie::to_fixed<int32>(a, 4)": np.rint(x * 16).astype("i4"),
        "aie::to_fixed_floor<int32>(a, 4)": np.floor(x * 16).astype("i4"),
        "aie::to_fixed<int8>(c, 5)": np.rint(c * 32).clip(-128, 127).astype("i1"),
        "aie::to_float(aie::to_fixed<int32>(c, 6), 6)": np.rint(c * 64) / 64,
    })  # fmt: skip
    close = cases_on((a, b, c), {
        "aie::inv(c)": 1 / c,
        "aie::invsqrt(aie::abs(c))": abs(c) ** np.float32(-0.5),
        "aie::reduce_add(aie::abs(c))": abs(c).sum(),
    }, 1e-5)  # fmt: skip
    assert_cases(exact + close, "aie2p")


def over(expression, x, arch, result=bfloat16):
    """`expression` is of `v`, which is each 16 elements of `x` in turn."""
    name = "bfloat16" if result is bfloat16 else "float"
    text = f"""[&] {{ aie::vector<{name}, {x.size}> all;
      for (int i = 0; i < {x.size // 16}; i++) {{
        auto v = a.extract<16>(i);
        all.insert<16>(i, aie::vector<{name}, 16>({expression}));
      }}
      return all; }}()"""
    return wide(evaluate([Case(text, (x,), np.zeros(x.size, result))], arch, RUNTIME_LIBRARY)[0])


def test_the_non_linear_units_have_the_errors_measured_on_chips():
    x = np.linspace(-1, 0, 256, dtype="f4")
    assert 0.055 < abs(over("aie::exp2(v)", x, "aie2p") / np.exp2(x) - 1).max() < 0.065
    near_half = 0.5 + np.arange(-64, 64, dtype="f4") / 2048
    x = np.concatenate([np.arange(-128, 128, 2, dtype="f4") / 32, near_half])
    errors = abs(over("aie::tanh(v)", x, "aie2p") - np.tanh(x))
    assert abs(x[errors.argmax()]) == 0.5
    assert errors.max() == pytest.approx(0.0379, abs=1e-4)


def test_npu1_refines_estimates_of_reciprocals():
    x = np.geomspace(1e-6, 1e6, 256).astype("f4")
    assert 0 < abs(x * over("aie::inv(v)", x, "aie2", "f4") - 1).max() < 3e-7
    assert 1e-4 < abs(over("aie::invsqrt(v)", x, "aie2", "f4") * np.sqrt(x) - 1).max() < 7e-4


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
def test_the_runtime_library_looks_up_tables_in_the_cores_layout(arch):
    x = np.linspace(-6, 6, 256).astype(bfloat16)
    exponentials = over("aie::accum<accfloat, 16>(getExpBf16(v))", x, arch, "f4")
    assert np.allclose(exponentials, np.exp(wide(x)), 2**-6, 0)
    assert abs(over("getTanhBf16(v)", x, arch) - np.tanh(wide(x))).max() < 0.012
    lines = "aie::lut<4, float, bfloat16>"
    own = f"aie::linear_approx<bfloat16, {lines}>({{32, tanh_lut_ab, tanh_lut_cd}}, -2, 16)"
    assert np.array_equal(over(f"{own}.compute(v)", x, arch), over("getTanhBf16(v)", x, arch))


def test_the_exponentials_table_wraps():
    x = np.full(16, -200, bfloat16)
    found = over("aie::accum<accfloat, 16>(getExpBf16(v))", x, "aie2", "f4")
    assert np.allclose(found, np.exp(56.0), 2**-7)


def test_the_runtime_librarys_other_functions_are_near_their_true_values():
    (a,) = vectors(3, (bfloat16, 16))
    small = (a / abs(a).max() / 2).astype(bfloat16)
    cases = cases_on((a,), {
        "getFloorBf16(a)": np.floor(a),
        "getCeilBf16(a)": np.ceil(a),
        "getInvBf16(3)": np.array([1 / 3], bfloat16),
    })  # fmt: skip
    cases += cases_on((small,), {
        "getSqrtBf16(getAbs(a))": np.sqrt(abs(small)),
        "getErfBf16(a)": np.array([math.erf(v) for v in small], bfloat16),
        "getSigmoidBf16(a)": (1 / (1 + np.exp(-wide(small)))).astype(bfloat16),
    }, 2**-5)  # fmt: skip
    assert_cases(cases, "aie2", RUNTIME_LIBRARY)


def test_a_tensor_of_many_dimensions_gives_streams_of_its_inner_ones():
    source = """#include <aie_api/aie.hpp>
    extern "C" void f(int *in, int *out) {
      using dim = aie::tensor_dim;
      auto shape = aie::make_tensor_descriptor<int, 16>(
          dim(2, 1), dim(2, 2), dim(2, 4), dim(3, 8), dim(2, 24));
      auto outer = aie::make_tensor_buffer_stream(in, shape);
      for (int i = 0; i < 8; i++) {
        auto inner = outer.pop();
        for (int j = 0; j < 6; j++, out += 16) aie::store_v(out, inner.pop());
      } }"""
    data, out = np.arange(768, dtype="i4"), np.zeros(768, "i4")
    run_clean(kernel_of(source), "f", data, out)
    assert np.array_equal(out, data.reshape(2, 3, 2, 2, 2, 16).transpose(4, 3, 2, 1, 0, 5).ravel())


def test_elements_move_as_the_api_describes():
    cases = []
    for dtype, count in (("uint8", 128), (bfloat16, 32)):
        a, b = vectors(4, (dtype, count), (dtype, count))
        both = np.concatenate([a, b])
        cases += cases_on((a, b), {
            "aie::concat(a, b)": both,
            "a.insert(1, b.extract<16>(0))": np.concatenate([a[:16], b[:16], a[32:]]),
            "aie::reverse(a)": a[::-1],
            "aie::shuffle_down_fill(a, b, 5)": both[5 : 5 + count],
            "aie::shuffle_up_fill(a, b, 3)": np.concatenate([b[-3:], a[:-3]]),
            "aie::shuffle_up_rotate(a, 7)": np.roll(a, 7),
            "aie::shuffle_down_replicate(a, 2)": np.concatenate([a[2:], a[[-1, -1]]]),
            f"aie::transpose(a, 4, {count // 4})": a.reshape(4, -1).T,
            "aie::concat(aie::interleave_zip(a, b, 2))": both.reshape(2, -1, 2).transpose(1, 0, 2),
            "aie::concat(aie::interleave_unzip(a, b, 4))": both.reshape(-1, 2, 4).swapaxes(0, 1),
            "aie::filter_odd(a, 8)": a.reshape(-1, 2, 8)[:, 1],
            "a.push(b[1])": np.concatenate([b[1:2], a[:-1]]),
            "aie::load_unaligned_v<16>(a_in + 3)": a[3:19],
            "*(aie::begin_vector_circular<16, 32>(a_in) + 3)": a[16:32],
        })  # fmt: skip
    (a,) = vectors(5, ("int8", 64))
    nibbles = np.stack([a << 4 >> 4, a >> 4], axis=1).ravel()
    cases += cases_on((a,), {
        "a.unpack()": a.astype("i2"),
        "a.cast_to<int16>().pack()": a[::2],
        "a.cast_to<int4>().unpack()": nibbles,
        "a.cast_to<int4>().unpack().pack()": a,
    })  # fmt: skip
    assert_cases(cases, "aie2")


@pytest.mark.parametrize(
    ("arch", "shapes"),
    [
        (
            "aie2",
            [
                (4, 8, 8, "uint8", "int8", "i4"),
                (4, 4, 4, "int16", "int16", "i8"),
                (4, 2, 8, "int16", "int16", "i4"),
                (2, 8, 8, "int16", "int8", "i8"),
                (4, 2, 4, "int32", "int16", "i8"),
                (4, 8, 4, bfloat16, bfloat16, "f4"),
            ],
        ),
        (
            "aie2p",
            [
                (8, 8, 8, "int8", "int8", "i4"),
                (4, 4, 8, "int16", "int16", "i8"),
                (4, 4, 8, "uint16", "int16", "i8"),
                (4, 8, 8, "int8", "uint8", "i4"),
                (4, 8, 8, bfloat16, bfloat16, "f4"),
            ],
        ),
    ],
)
def test_mmul_is_a_matrix_product_at_the_cores_width(arch, shapes):
    cases = []
    for m, k, n, left, right, total in shapes:
        a, b = vectors(m * k * n, (left, m * k), (right, k * n))
        if total == "f4":
            a, b = np.rint(wide(a)).astype(left), np.rint(wide(b)).astype(right)
        else:
            a[:2], b[[0, n]] = np.iinfo(left).min, np.iinfo(right).min
        product = 2 * (wide(a).reshape(m, k) @ wide(b).reshape(k, n)).ravel()
        types = "decltype(a)::value_type, decltype(b)::value_type"
        start = f"aie::mmul<{m}, {k}, {n}, {types}> p; p.mul(a, b);"
        twice = f"[&] {{{{ {start} decltype(p) q(p.to_accum()); q.mac(a, b); return q.{{}}; }}}}()"
        models = {twice.format("to_accum()"): product.astype(total)}
        if total == "i8":
            models[twice.format("to_vector<int32>()")] = product.astype("i4")
            models[twice.format("to_vector<int32>(9)")] = (product >> 9).astype("i4")
        cases += cases_on((a, b), models)
    assert_cases(cases, arch)


def test_emulated_bfloat16_products_lose_what_blocks_lose():
    a, b = vectors(6, (bfloat16, 64), (bfloat16, 64))

    def in_blocks(rows):
        units = 2.0 ** (np.frexp(abs(rows).max(axis=1, keepdims=True))[1] - 7)
        return np.floor(rows / units) * units

    expected = in_blocks(wide(a).reshape(8, 8)) @ in_blocks(wide(b).reshape(8, 8).T).T
    text = "[&] { aie::mmul<8, 8, 8, bfloat16, bfloat16> p; p.mul(a, b); return p.to_accum(); }()"
    blocks = "aie::accum<accfloat, 64>({}).to_vector<bfp16ebs8>()"
    factors = f"{blocks.format('a')}, aie::op_transpose({blocks.format('aie::transpose(b, 8, 8)')})"
    by_hand = text.replace("bfloat16", "bfp16ebs8").replace("(a, b)", f"({factors})")
    cases = cases_on((a, b), dict.fromkeys((text, by_hand), expected.astype("f4")), 1e-5)
    assert_cases(cases, "aie2p", "#define AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16")


@pytest.mark.parametrize("arch", ["aie2", "aie2p"])
def test_a_float_accumulator_gives_its_bits_as_integers(arch):
    (a,) = vectors(9, ("float32", 16))
    text = "aie::accum<accfloat, 16>(a).to_vector<{}>()"
    models = {text.format(name): a.view(name) for name in ("int32", "uint32")}
    assert_cases(cases_on((a,), models), arch)


def test_blocks_can_be_made_of_their_mantissas_and_exponents():
    (a,) = vectors(8, ("int8", 64))
    made = "insert(insert(insert(undef_v64bfp16ebs8(), 0, 0x7F7F7F7F), 1, 0x80808080), a)"
    blocks = f"aie::block_vector<bfp16ebs8, 64>({made})"
    values = wide(a) * np.repeat([2.0**-6, 2.0**-5], 32)
    models = {f"aie::accum<accfloat, 64>({blocks})": values.astype("f4")}
    assert_cases(cases_on((a,), models), "aie2p")


def test_sliding_products_and_tables():
    taps, data = vectors(7, ("int8", 32), ("uint8", 64))
    sliding = [wide(taps[4:12]) @ data[(60 + lane + np.arange(8)) % 64] for lane in range(32)]
    cases = cases_on(
        (taps, data), {"aie::sliding_mul<32, 8>(a, 4, b, 60)": np.array(sliding, "i4")}
    )
    pixels, weights = wide(data).reshape(8, 8), wide(taps).reshape(4, 8)
    channels = np.array([(pixels[1 + x : 5 + x] * weights).sum(0) for x in range(4)], "i4")
    cases += cases_on((taps, data), {"aie::sliding_mul_ch<4, 8, 4>(a, 0, b, 1)": channels})
    entries, keys = vectors(8, ("int16", 32), ("int16", 16))
    table = np.repeat(entries.reshape(-1, 8), 2, axis=0).ravel()
    lut = "aie::lut<4, int16, int16>"
    looked_up = entries[((keys >> 10) + 16).clip(0, 31)]
    index = ((keys >> 11) + 8).astype("u2").clip(0, 15)
    line = wide(entries[2 * index]) * (keys & 2047) + (wide(entries[2 * index + 1]) << 3)
    cases += cases_on((table, keys), {
        f"aie::parallel_lookup<int16, {lut}>({lut}(32, a_in, a_in), 10, 16).fetch(b)": looked_up,
        f"aie::linear_approx<int16, {lut}>({lut}(16, a_in, a_in), 11, 8, 3).compute(b)": line,
    })  # fmt: skip
    assert_cases(cases, "aie2")


def test_intrinsics_take_native_types_and_the_apis_classes():
    a, b = vectors(9, ("int16", 32), ("int16", 32))
    both = np.concatenate([a, b])
    configured = -(wide(b) << 16) - wide(a.view("u2")) * b
    mixed = np.r_[41, 1:16, 32:48]
    cases = cases_on((a, b), {
        "max(a, b)": np.maximum(a, b),
        "sub(v32int16(a), broadcast_to_v32int16(3))": a - 3,
        "sel(a, b, lt(v32int16(a), v32int16(b)))": np.maximum(a, b),
        "shift_bytes(a, b, 6)": both[3:35],
        "shuffle(a, b, T16_16x4_lo)": both.reshape(16, 4).T[:2],
        "shuffle(a, b, T32_2x16_hi)": both.reshape(2, 16, 2).transpose(1, 0, 2)[8:],
        "shuffle(a, T8_4x16)": a.view("i1").reshape(4, 16).T,
        "insert(upd_elem(a, 0, ext_elem(b, 9)), 1, extract_v16int16(b, 0))": both[mixed],
        "upd_elem(concat(a, b), 40, ext_elem(concat(a, b), 33))": both[np.r_[:40, 33, 41:64]],
        "mac_elem_32(a, b, sups(a, 2))": (wide(a) * b + wide(a) * 4).astype("i4"),
        "lsrs(mul_elem_16_2(a, b), 4)": ((wide(a) * b).reshape(2, 16).sum(0) >> 4).astype("i4"),
        "msc_elem_32_conf(a, 0, b, 1, sups(b, 0), 0, 1, 0, 1)": configured.astype("i4"),
        "mul_4x4_4x4(a, b)": wide(a[:16]).reshape(4, 4) @ wide(b[:16]).reshape(4, 4),
    })  # fmt: skip
    assert_cases(cases, "aie2")


STREAMS = """
#include <aie_api/aie.hpp>
inline auto visit(int32 *data) {
  using aie::tensor_dim;
  auto shape = aie::make_tensor_descriptor<int32, 4>(
      tensor_dim(2, 1), tensor_dim(2, 0), tensor_dim(2, 4));
  auto stream = aie::make_tensor_buffer_stream(data, shape);
  aie::vector<int32, 32> seen;
  for (int i = 0; i < 8; i++) seen.insert(i, stream.pop());
  return seen;
}
inline auto skip_one(int32 *data) {
  aie::unaligned_vector_input_buffer_stream<int32, 8> stream(data + 1);
  auto first = stream.pop();
  return aie::concat(first, stream.pop());
}
"""


def test_streams_walk_over_memory():
    (a,) = vectors(10, ("int32", 32))
    models = {"visit(a_in)": a.reshape(8, 4)[[0, 4, 0, 4, 1, 5, 1, 5]], "skip_one(a_in)": a[1:17]}
    assert_cases(cases_on((a,), models), "aie2", STREAMS)


def test_iterators_spans_and_peeled_loops_visit_what_they_name():
    (a,) = vectors(11, ("int32", 64))
    peeled = """[&] { aie::vector<int32, 8> seen; aie::peeled_loop<4, aie::loop_options{2, 1}>(8,
      [&](auto i) { seen[i] = 8 * i + 4 * i.in_front() + 2 * i.in_loop() + i.last_iter(); });
      return seen; }()"""
    windows = """[&] { auto shape = aie::make_tensor_descriptor_from_native_bytes<int32, 16>(
      aie::sliding_window_dim_2d(1, 8, 4)); auto s = aie::make_tensor_buffer_stream(a_in, shape);
      s.pop(), s.pop(); return s.pop(); }()"""
    tiles = "aie::tiled_span_2d<int32, aie::extents<2, 4>>(a_in, 4, 16)"
    models = {
        "*(aie::begin_pattern<2>(a_in, 5, -1) + 3)": a[9],
        "*(aie::begin_random_circular<6>(a_in) - 2)": a[4],
        "aie::vector<int32, 8>(*++aie::begin_unaligned_vector<8>(a_in + 1))": a[9:17],
        "aie::mdspan<int32, 4, aie::dynamic_extent>(a_in, 16)(2, 3)": a[35],
        f"{tiles}.tiles(1, 2)": a[48],
        f"{tiles}.cbegin_vector_dim<0>(0, 1)[1]": a[40:48],
        peeled: np.int32([4, 12, 18, 26, 34, 42, 50, 57]),
        windows: a[5:21],
    }
    assert_cases(cases_on((a,), models), "aie2", "#include <aie_api/utils.hpp>")


V = "aie::load_v<32>(p)"


@pytest.mark.parametrize(
    ("arch", "element", "statement", "complaint"),
    [
        ("aie2", "int16", f"aie::add({V}, 1)", "cast it"),
        ("aie2p", "bfloat16", f"aie::mul({V}, 2.f)", "both bfloat16"),
        ("aie2", "uint16", f"aie::neg({V})", "cannot be negated"),
        ("aie2p", "int16", "aie::mmul<4, 4, 4, int16>()", "no mmul of 4x4x4(.|\n)*has 4x4x8 2x4x8"),
        ("aie2", "float", f"aie::tanh({V})", "npu1's core has no tanh(.|\n)*getTanhBf16"),
        ("aie2p", "float", f"aie::exp2<float>({V})", "bfloat16 from one of floats"),
        ("aie2p", "float", f"aie::sin({V})", "npu2's core has no sin"),
        ("aie2", "int16", f"aie::sliding_mul<16, 4, 2>({V}, 0, {V}, 0)", "steps of 1"),
        ("aie2", "int8", "aie::load_v<8>(p)", "128 bits"),
        ("aie2", "int8", f"aie::mul<acc64>({V}, {V})", "acc32"),
        ("aie2", "int32", "aie::unroll_times<2>([] {})", "aie_api/utils.hpp"),
    ],
)
def test_what_a_core_lacks_is_refused_at_the_users_line(arch, element, statement, complaint):
    source = f"#include <aie_api/aie.hpp>\nvoid f({element} *p) {{\n  {statement}; }}"
    with pytest.raises(
        DesignError, match=rf"^kernel.cc:3:\d+: error.not-portable(.|\n)*{complaint}"
    ):
        kernel_of(source, arch)


def test_the_api_is_unknown_until_it_is_included():
    with pytest.raises(DesignError, match=r"include <aie_api/aie\.hpp>"):
        kernel_of("void f(int *p) { aie::load_v<16>(p); }")
    kernel_of("namespace aie { int vector; }\nv16int32 f(v16int32 a) { return add(a, a); }")
