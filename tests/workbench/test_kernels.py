import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
import tilewright
from aie.iron import ExternalFunction, In, Kernel, Out
from aie.iron.algorithms import transform, transform_parallel
from aie.utils.compile import compile_cxx_core_function
from tests.support.front import array
from tilewright import DesignError, run_kernel

SOURCE = """
extern "C" void axpy(int *a, int *b, int *c, int *y, int scale, int count) {
  static int calls;
  for (int i = 0; i < count; i++) y[i] += scale * a[i] + b[i] - c[i] + calls;
  calls++;
}
"""
VECTORS = """#include <aie_api/aie.hpp>
extern "C" void narrow(int16 *x, int8 *y, int saturates) {
  if (saturates) aie::set_saturation(aie::saturation_mode::saturate);
  aie::store_v(y, aie::mul(aie::load_v<32>(x), int16(2)).to_vector<int8>());
}
extern "C" void square(bfloat16 *x, float *y) {
  aie::mmul<4, 8, 4, bfloat16, bfloat16> product;
  product.mul(aie::load_v<32>(x), aie::load_v<32>(x));
  aie::store_v(y, product.to_vector<float>());
}
extern "C" void ratio(float *x, int8 *y) {
  x[2] = x[1] != 0 ? x[0] / x[1] : 0;
  x[3] = x[0] / x[1];
  y[0] = y[1] * y[1];
}
"""


def axpy():
    return ExternalFunction("axpy", source_string=SOURCE, arg_types=[array(8)] * 4 + [np.int32] * 2)


@pytest.mark.parametrize(("backend", "device"), [("host", "npu2"), ("native", "npu1")])
def test_a_kernel_runs_in_place_on_a_fresh_core(backend, device):
    for seed in range(2):
        a, b, c, y = np.random.default_rng(seed).integers(-99, 99, (4, 8), np.int32)
        wanted = y + 3 * a + b - c
        run = run_kernel(axpy(), a, b, c, y, 3, 8, backend=backend, device=device)
        np.testing.assert_array_equal(y, wanted)
        assert run.findings == [] and 8 <= run.cycles < 1000


def test_an_overrun_names_the_argument_and_changes_nothing():
    a, y = np.ones(8, np.int32), np.zeros(8, np.int32)
    with pytest.raises(DesignError, match="writes 4 bytes at offset 32 of 'argument_3'") as caught:
        run_kernel(axpy(), a, a, a, y, 3, 9)
    assert not y.any()
    assert caught.value.state.buffers["argument_0"].tolist() == [1] * 8


@pytest.mark.parametrize("wrong", [np.zeros(9, np.int32), np.zeros(8, np.float32), 3])
def test_a_wrong_argument_is_named(wrong):
    a = np.ones(8, np.int32)
    with pytest.raises(DesignError, match=r"argument 1 of 'axpy' takes int32 of shape \(8,\)"):
        run_kernel(axpy(), a, wrong, a, a, 3, 8)


def numerics(name, *arguments):
    types = [array(*a.shape, dtype=a.dtype.type) if np.ndim(a) else np.int32 for a in arguments]
    with tilewright.configured(numerics=True):
        kernel = ExternalFunction(name, "vectors.o", source_string=VECTORS, arg_types=types)
        found = run_kernel(kernel, *arguments).findings
    return [(each.location.line, each.message.split("' ")[1]) for each in found]


def test_numerics_tells_wrapping_from_saturation():
    x, y = np.full(32, 63, np.int16), np.zeros(32, np.int8)
    assert numerics("narrow", x, y, 0) == []
    x[5] = 100
    assert numerics("narrow", x, y, 0) == [(4, "narrows 200 to 8 bits, which wraps")]
    assert numerics("narrow", x, y, 1) == [(4, "narrows 200 to 8 bits, which saturates")]


def test_numerics_blames_no_operation_for_what_it_was_given():
    x, y = np.full(32, 1e30, bfloat16), np.zeros(16, np.float32)
    assert numerics("square", x, y) == [(8, "makes an infinity from finite operands")]
    assert numerics("square", np.full(32, np.inf, bfloat16), y) == []


def test_numerics_watches_scalar_code_only_where_it_runs():
    assert numerics("ratio", np.zeros(4, np.float32), np.full(4, 20, np.int8)) == [
        (13, "makes a NaN from finite operands"),
        (14, "narrows 400 to 8 bits, which wraps"),
    ]


def test_numerics_watches_a_workers_python():
    @iron.jit
    def design(x: In, y: Out):
        return transform(lambda value: value * value, array(64, dtype=np.float32))

    with tilewright.configured(numerics=True), tilewright.collect_findings() as found:
        design(np.full(64, 1e30, np.float32), np.zeros(64, np.float32))
    assert [each.kind for each in found] == ["numerics"]


def test_printf_carries_the_tile_only_if_several_cores_print(capsys):
    text = 'extern "C" void say(int *x, int *y, int) { printf("x is "); printf("%d\\n", *y = *x); }'

    def say():
        return ExternalFunction("say", source_string=text, arg_types=[array(1), array(1), np.int32])

    @iron.jit
    def design(x: In, y: Out):
        return transform_parallel(say(), array(8), tile_size=1)

    run_kernel(say(), np.int32([7]), np.int32([0]), 1)
    assert capsys.readouterr().out == "x is 7\n"
    design(np.arange(8, dtype=np.int32), np.zeros(8, np.int32))
    printed = (line.split(") ") for line in capsys.readouterr().out.splitlines())
    tiles, texts = zip(*printed, strict=True)
    assert len(set(tiles)) == 8 and sorted(texts) == [f"x is {n}" for n in range(8)]


def test_a_kernel_of_an_object_file_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "axpy.cc").write_text(SOURCE)
    compile_cxx_core_function("axpy.cc", "aie2p", "axpy.o", verbose=True)
    a, y = np.ones(8, np.int32), np.zeros(8, np.int32)
    run_kernel(Kernel("axpy", "axpy.o", axpy().arg_types()), a, a, a, y, 3, 8)
    assert y.tolist() == [3] * 8


def test_numerics_says_that_it_does_not_see_machine_code():
    a = np.ones(8, np.int32)
    with tilewright.configured(numerics=True):
        (finding,) = run_kernel(axpy(), a, a, a, a.copy(), 3, 8, backend="native").findings
    assert "does not look into machine code" in finding.message
