"""Vector kernels as machine code for both cores: their numbers by NumPy, and their cycles."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.core import kernel_of, run_clean
from tests.support.native import Compiled, kernel
from tilewright.backends.native.link.objects import compile_assembly, loop_remarks
from tilewright.isa import ARCHITECTURES

pytestmark = pytest.mark.parametrize("arch", ARCHITECTURES)
API = "#include <aie_api/aie.hpp>\n"


def random(dtype, count, seed=0):
    chance = np.random.default_rng(seed)
    if dtype == bfloat16:
        return chance.integers(-16, 16, count).astype(dtype)
    return chance.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)


def between_events(code):
    first, last = code.core.event_cycles
    return last - first


@pytest.mark.parametrize(("dtype", "lanes", "most"), [(np.int16, 32, 78), (np.int32, 16, 339)])
def test_scaling_1024_elements_is_as_quick_as_published(arch, dtype, lanes, most):
    name = dtype.__name__
    code = Compiled(
        f"""{API}extern "C" void scale({name} *__restrict a, {name} *__restrict c, int by, int n) {{
  event0();
#pragma clang loop min_iteration_count(16)
  for (int i = 0; i < n / {lanes}; i++, a += {lanes}, c += {lanes})
    aie::store_v(c, aie::mul(aie::load_v<{lanes}>(a), {name}(by)).to_vector<{name}>(0));
  event1();
}}""",
        arch=arch,
    )
    a, c = random(dtype, 1024), np.zeros(1024, dtype)
    code("scale", a, c, -12345, 1024)
    np.testing.assert_array_equal(c, a * dtype(-12345))
    assert between_events(code) <= most


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_promise_counts_the_iteration_that_is_peeled_off(arch, count):
    code = Compiled(
        f"""{API}extern "C" void run(int *__restrict a, int *__restrict c, int n) {{
  auto first = aie::load_v<16>(c);
#pragma clang loop min_iteration_count(1)
  for (int i = 0; i < n; i++, first = aie::zeros<int, 16>())
    aie::store_v(c + 16 * i, aie::add(aie::load_v<16>(a + 16 * i), first));
}}""",
        arch=arch,
    )
    a, c = random(np.int32, 128), random(np.int32, 128, 1)
    expected = np.concatenate([a[:16] + c[:16], a[16 : 16 * count], c[16 * count :]])
    code("run", a, c, count)
    np.testing.assert_array_equal(c, expected)


def tiled(matrix, rows, columns):
    height, width = matrix.shape
    return matrix.reshape(height // rows, rows, width // columns, columns).swapaxes(1, 2).copy()


def test_a_product_of_64_cubed_keeps_the_multiplier_busy(arch):
    columns, most = {"aie2": (4, 4096 * 1.2), "aie2p": (8, 2535)}[arch]
    code = Compiled(
        f"""{API}using M = aie::mmul<4, 4, {columns}, int16, int16>;
constexpr int ACROSS = 64 / {columns};
extern "C" void product(int16 *__restrict a, int16 *__restrict b, int16 *__restrict c) {{
  for (int row = 0; row < 16; row += 2)
    for (int column = 0; column < ACROSS; column += 2) {{
      auto at = [&](int n) {{ return c + ((row + n / 2) * ACROSS + column + n % 2) * M::size_C; }};
      auto start = [&](int n) {{ return M(aie::load_v<M::size_C>(at(n))); }};
      M sums[4] = {{start(0), start(1), start(2), start(3)}};
      for (int k = 0; k < 16; k++) {{
#pragma unroll
        for (int n = 0; n < 4; n++)
          sums[n].mac(aie::load_v<16>(a + ((row + n / 2) * 16 + k) * 16),
                      aie::load_v<M::size_B>(b + (k * ACROSS + column + n % 2) * M::size_B));
      }}
#pragma unroll
      for (int n = 0; n < 4; n++) aie::store_v(at(n), sums[n].to_vector<int16>());
    }}
}}""",
        arch=arch,
    )
    a, b, c = (random(np.int16, (64, 64), seed) for seed in range(3))
    sums = tiled(c, 4, columns)
    code("product", tiled(a, 4, 4), tiled(b, 4, columns), sums)
    np.testing.assert_array_equal(sums, tiled(c + a @ b, 4, columns))
    assert code.cycles <= most


def test_more_sums_than_accumulators_are_done_in_parts(arch):
    rows = {"aie2": 4, "aie2p": 8}[arch]
    code = Compiled(
        f"""{API}using M = aie::mmul<{rows}, 8, 8, int8, int8>;
extern "C" void product(int8 *__restrict a, int8 *__restrict b, int32 *__restrict c) {{
  auto each = [](auto use) __aie_inline {{ aie::unroll_times<12>(use); }};
#pragma nounroll
  for (int row = 0; row < 4; row++, a += 4 * M::size_A, c += 12 * M::size_C) {{
    M sums[12];
    each([&](int n) __aie_inline {{ sums[n] = aie::load_v<M::size_C>(c + n * M::size_C); }});
    aie::unroll_times<4>([&](int k) __aie_inline {{
      auto left = aie::load_v<M::size_A>(a + k * M::size_A);
      each([&](int n) __aie_inline {{
        sums[n].mac(left, aie::load_v<64>(b + ((row * 4 + k) * 12 + n) * 64));
      }});
    }});
    each([&](int n) __aie_inline {{
      aie::store_v(c + n * M::size_C, sums[n].to_vector<int32>());
    }});
  }}
}}""",
        arch=arch,
    )
    a, b = random(np.int8, (4, 4, rows, 8)), random(np.int8, (4, 4, 12, 8, 8))
    c = random(np.int32, (4, 12, rows, 8))
    expected = c + np.einsum("zkit,zkntj->znij", a, b, dtype=np.int32)
    code("product", a, b, c)
    np.testing.assert_array_equal(c, expected)
    assert code.core.stack_used <= 64 and code.cycles <= 450


def test_a_bf16_product_has_the_same_bits_on_the_host(arch):
    text = f"""{API}extern "C" void product(bfloat16 *a, bfloat16 *b, float *c) {{
  aie::mmul<4, 8, 8, bfloat16, bfloat16> sums(aie::load_v<32>(c));
  for (int k = 0; k < 4; k++) sums.mac(aie::load_v<32>(a + 32 * k), aie::load_v<64>(b + 64 * k));
  aie::store_v(c, sums.to_vector<float>());
}}"""
    chance = np.random.default_rng(0)
    a, b = (chance.normal(size=n) * 2.0 ** chance.integers(-9, 9, n) for n in (128, 256))
    a[::9], b[0] = 1e-39, 1e36
    a, b, start = a.astype(bfloat16), b.astype(bfloat16), chance.normal(size=32).astype("f4")
    ours, hosts = start.copy(), start.copy()
    Compiled(text, arch=arch)("product", a, b, ours)
    run_clean(kernel_of(text, arch), "product", a, b, hosts)
    assert ours.tobytes() == hosts.tobytes() != start.tobytes()


FOLDS = {
    "s += a[i] * b[i]": lambda a, b: np.int32(7 + a.astype("i8") @ b << 32 >> 32),
    "s = s > a[i] ? s : a[i]": lambda a, b: a.max(initial=7),
    "s += *b++": lambda a, b: 7 + b.sum(),
}


@pytest.mark.parametrize("step", FOLDS)
def test_a_plain_reduction_is_vectorised(arch, step):
    body = f"int s = 7; for (int i = 0; i < n; i++) {step}; return s;"
    code = Compiled(f"int run(short *a, short *b, int n) {{ {body} }}", "kernel.c", arch=arch)
    a, b = (random(np.int16, 4096, seed) for seed in range(2))
    for count in (0, 5, 32, 100, 4096):
        assert code("run", a, b, count) == int(FOLDS[step](a[:count], b[:count])) % 2**32
    assert code.cycles <= 4096 / 4


@pytest.mark.parametrize(("depth", "step"), [(1, ".2d"), (3, ".3d")])
def test_a_nest_becomes_one_loop_whose_pointers_wrap(arch, depth, step):
    text = f"""{API}extern "C" void swap(int32 *__restrict a, int32 *__restrict b) {{
#pragma nounroll
  for (int k = 0; k < {depth}; k++)
#pragma nounroll
    for (int j = 0; j < 5; j++)
#pragma nounroll
      for (int i = 0; i < 40; i++)
        aie::store_v(b + ((i * 5 + j) * {depth} + k) * 8,
                     aie::load_v<8>(a + ((k * 5 + j) * 40 + i) * 8));
}}"""
    code, a = Compiled(text, arch=arch), random(np.int32, (depth, 5, 40, 8))
    b = np.zeros((40, 5, depth, 8), np.int32)
    code("swap", a, b)
    np.testing.assert_array_equal(b, a.transpose(2, 1, 0, 3))
    assert step in compile_assembly(kernel(text, arch=arch))
    assert code.cycles <= 2 * depth * 200 + 40


@pytest.mark.parametrize("size", [8, 16])
def test_blocks_of_floats_go_through_the_fifos(arch, size):
    if arch == "aie2":
        pytest.skip("only AIE2P has block floating point")
    code = Compiled(
        f"""{API}using T = bfp16ebs{size};
extern "C" void copy(T *from, T *to) {{
  aie::block_vector_input_buffer_stream<T, 64> in(from);
  aie::block_vector_output_buffer_stream<T, 64> out(to);
  for (int i = 0; i < 17; i++) out.push(in.pop());
}}""",
        arch=arch,
    )
    length = 17 * (64 + 64 // size)
    source, target = random(np.int8, 1280), np.ones(1280, np.int8)
    code("copy", source, target)
    np.testing.assert_array_equal(target, [*source[:length], *[1] * (1280 - length)])
    assert code.cycles <= 17 * 32


def test_a_last_call_is_a_jump(arch):
    text = "void other(int *); void run(int *a) { other(a + 16); }"
    assert "j #other" in compile_assembly(kernel(text, "kernel.c", arch))


@pytest.mark.parametrize("offset", [0, 1, 16, 48])
def test_a_plain_loop_on_arrays_that_overlap_or_are_unaligned_keeps_its_meaning(arch, offset):
    code = Compiled(
        """__attribute__((noinline)) void add(short *a, short *c) {
  for (int i = 0; i < 128; i++) c[i] = a[i] + 1;
}
void run(short *a, int offset) { add(a, a + offset); }""",
        "kernel.c",
        arch=arch,
    )
    a = random(np.int16, 256)
    expected = a.copy()
    for i in range(128):
        expected[i + offset : i + offset + 1] = expected[i : i + 1] + 1
    code("run", a, offset)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize("lanes", [16, 32])
def test_a_bf16_axpy_takes_a_quarter_of_a_cycle_an_element(arch, lanes):
    code = Compiled(
        f"""{API}extern "C" void axpy(bfloat16 *__restrict x, bfloat16 *__restrict y, int n) {{
  for (int i = 0; i < n; i += {lanes}) {{
    aie::accum<accfloat, {lanes}> sum(aie::load_v<{lanes}>(y + i));
    sum = aie::mac(sum, aie::load_v<{lanes}>(x + i), bfloat16(3));
    aie::store_v(y + i, sum.to_vector<bfloat16>());
  }}
}}""",
        arch=arch,
    )
    x, y = random(bfloat16, 4096), random(bfloat16, 4096, seed=1)
    expected = 3 * x + y
    code("axpy", x, y, 4096)
    np.testing.assert_array_equal(y, expected)
    assert code.cycles <= 4096 / 4


def test_more_live_vectors_than_registers_survive_a_call(arch):
    names = [f"v{n}" for n in range(20)]
    loads = "".join(f"auto {name} = aie::load_v<16>(a + {16 * n});" for n, name in enumerate(names))
    stores = "".join(f"aie::store_v(a + {16 * n}, {name});" for n, name in enumerate(names[::-1]))
    code = Compiled(
        f"""{API}using V = aie::vector<int32, 16>;
__attribute__((noinline)) V less(V x, V y) {{ return aie::sub(x, y); }}
extern "C" void run(int32 *a) {{ {loads} v0 = less(v1, v2); {stores} }}""",
        arch=arch,
    )
    a = random(np.int32, (20, 16))
    expected = np.concatenate([a[1:2] - a[2:3], a[1:]])[::-1]
    code("run", a)
    np.testing.assert_array_equal(a, expected)


def test_vectors_are_passed_in_registers_that_the_result_leaves(arch):
    text = 'extern "C" v16int32 f(v16int32 a, v16int32 b) { return a - b; }'
    assert "vsub.32 x0, x2, x4" in compile_assembly(kernel(text, arch=arch))


def test_remarks_name_the_bound_and_the_mend(arch):
    loop = "for (int i = 0; i < n; i += 32) aie::store_v(b + i, aie::abs(aie::load_v<32>(a + i)));"
    text = f"""{API}void slow(int16 *a, int16 *b, int n) {{ {loop} }}
void fast(int16 *__restrict a, int16 *__restrict b, int n) {{ {loop} }}
void divide(float *a, int n) {{ for (int i = 0; i < n; i++) a[i] /= 3; }}"""
    slow, fast, divide = (each.text for each in loop_remarks(kernel(text, arch=arch)))
    assert "declare the parameters `__restrict`" in slow
    assert f"initiation interval {2 if arch == 'aie2' else 1}, bound by" in fast
    assert "AIE_LOOP_MIN_ITERATION_COUNT" in fast
    assert "not pipelined: it calls a function" in divide
