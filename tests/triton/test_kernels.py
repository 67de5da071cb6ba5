"""Kernels from Python source to results, through Triton itself."""

import inspect

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tilewright.triton as npu
from tilewright import ir
from tilewright.diagnostics import DesignError, InputError
from tilewright.ir.builder import descendants
from tilewright.ir.dialects import aie

tl = pytest.importorskip("triton.language", reason="needs the triton extra")
triton = pytest.importorskip("triton")
kernels = pytest.importorskip("tests.triton.kernels")

pytestmark = pytest.mark.usefixtures("active")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("device", "name", "dtype"), [("npu1", "axpy", np.int8), ("npu2", "gelu", bfloat16)]
)
def test_a_ragged_end_is_computed_and_nothing_beyond(monkeypatch, device, name, dtype):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    assert kernels.wrong_elements(name, dtype, 2001) == 0
    assert f"aie.device({device})" in str(npu.last_design())
    (sequence,) = descendants(ir.parse_module(npu.last_design().mlir), aie.RuntimeSequenceOp)
    assert ir.location_of(sequence).file == kernels.__file__


def test_softmax_walks_rows_of_odd_length():
    x = normal(13, 781).astype(bfloat16)
    out = np.zeros(x.shape, np.float32)
    kernels.softmax[(3,)](x, out, *x.shape, 1024)
    weights = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True), rtol=2e-6)


@pytest.mark.parametrize("centre", [True, False], ids=["layer", "rms"])
def test_norms_sum_over_a_loop(centre):
    x, (gains, biases) = normal(5, 700) + 2, normal(2, 700)
    out, scales = np.zeros_like(x), np.zeros(5, np.float32)
    kernels.norm[(5,)](x, gains, biases, out, scales, 700, 1e-5, centre, 256)
    centred = x - centre * x.mean(1, np.float64, keepdims=True)
    expected = 1 / np.sqrt((centred**2).mean(1) + 1e-5)
    np.testing.assert_allclose(scales, expected, rtol=1e-6)
    np.testing.assert_allclose(out, centred * expected[:, None] * gains + biases, atol=1e-5)


@pytest.mark.parametrize(("dtype", "total"), [(bfloat16, np.float32), (np.int8, np.int32)])
def test_matmul_tiles_blocks_that_no_core_could_hold(dtype, total):
    a, b = (np.round(normal(*shape) * 20).astype(dtype) for shape in ((150, 300), (300, 141)))
    c = np.zeros((150, 141), total)
    kernels.matmul[(4,)](a, b, c, 150, 141, 300, 128, 128)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@triton.jit
def shuffle(xs, places, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)
    cells = xs + at[:, None] * SIDE + at[None, :]
    x = tl.load(cells)
    before, now = x, x + 1
    for _ in range(3):
        before, now = now, before + now
    if tl.program_id(1) == 1:
        tl.store(cells, tl.trans(before))
        tl.store(places + at, tl.argmax(x, 1))


def test_a_torch_tensor_is_transposed_in_place_by_one_program_of_a_grid():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    x = torch.randperm(128 * 128, generator=torch.manual_seed(0)).int().reshape(128, 128)
    before, places = x.clone(), torch.zeros(128, dtype=torch.int32)
    shuffle[(1, 2)](x, places, 128)
    assert torch.equal(x, (3 * before + 2).T)
    assert torch.equal(places.long(), before.argmax(1))


@triton.jit
def count(out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + 2 * at, (at - 9) // 4 + (at - 9) % 5)


def test_a_kernel_without_loads_runs_again_on_a_strided_view(capfd):
    at = np.arange(32) - 9
    for _ in range(2):
        out = np.full(64, 77, np.int16)
        count[(2,)](out[1::2], 16)
        np.testing.assert_array_equal(out[1::2], np.trunc(at / 4) + np.fmod(at, 5))
        assert (out[::2] == 77).all()
    assert capfd.readouterr().err == ""


@triton.jit
def misfit(xs, out, CASE: tl.constexpr):
    at = tl.arange(0, 8)
    x = tl.load(xs + at)
    if CASE == "address":
        tl.store(out + at, tl.load(xs + tl.sum(x) - 8 + at))  # address
    elif CASE == "old values":
        tl.store(xs + at, tl.atomic_add(out + at // 2, x))  # old values
    elif CASE == "element 8 of 'out'":
        tl.store(out + at + 1, x)  # element 8 of 'out'
    elif CASE == "element -1 of 'out'":
        tl.store(out + at - 1, x, x > 0)  # element -1 of 'out'
    elif CASE == "element 9 of 'xs'":
        tl.store(out + at, tl.load(xs + 9 * x))  # element 9 of 'xs'
    elif CASE == "f64":
        tl.store(out + at, x.to(tl.float64) / 3)  # f64
    elif CASE == "has stored":
        tl.store(out + at, x)
        tl.store(xs + at, tl.load(out + 7 - at))  # has stored
    else:
        tl.store(out, tl.sum(tl.cumsum(tl.load(xs + tl.arange(0, 65536) % 8))))  # are tiled


@pytest.mark.parametrize(
    "case",
    [line.split("# ")[1] for line in inspect.getsource(misfit.fn).splitlines() if "#" in line],
)
def test_what_cannot_be_lowered_is_refused_at_its_line(case):
    out = np.zeros(8, np.int32)
    with pytest.raises(DesignError) as caught:
        misfit[(1,)](np.ones(8, np.int32), out, case)
    assert case in caught.value.diagnostic.message
    assert caught.value.diagnostic.location.source_line().endswith(f"# {case}")
    assert not out.any()


def test_a_read_only_array_is_not_stored_to():
    out = np.zeros(64, np.int16)
    out.flags.writeable = False
    with pytest.raises(InputError, match="'out', which is read-only"):
        count[(2,)](out, 16)


@pytest.mark.parametrize(("name", "dtype"), [("axpy", np.int8), ("sigmoid", bfloat16)])
def test_kernels_also_run_as_machine_code(monkeypatch, name, dtype):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    monkeypatch.setenv("TILEWRIGHT_BACKEND", "native")
    assert kernels.wrong_elements(name, dtype, 2001) == 0


@triton.jit
def embedded_norm(words, tokens, gains, biases, out, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    row, column = tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)
    x = tl.load(words + tl.load(tokens + row) * WIDTH + column)
    x -= tl.sum(x, 1)[:, None] / WIDTH
    x *= tl.rsqrt(tl.sum(x * x, 1)[:, None] / WIDTH + 1e-5)
    tl.store(out + row * WIDTH + column, x * tl.load(gains + column) + tl.load(biases + column))


@pytest.mark.parametrize("device", ["npu1", "npu2"])
def test_a_layer_norm_fits_in_program_memory(monkeypatch, device):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    monkeypatch.setenv("TILEWRIGHT_BACKEND", "native")
    words, (gains, biases), tokens = normal(20, 32), normal(2, 32), np.arange(8) * 7 % 20
    out, x = np.zeros((8, 32), np.float32), words[tokens].astype(np.float64)
    embedded_norm[(1,)](words, tokens, gains, biases, out, 8, 32)
    scaled = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(out, scaled * gains + biases, atol=2e-6)


@pytest.mark.parametrize(
    ("device", "dtype", "total"), [("npu1", bfloat16, np.float32), ("npu2", np.int8, np.int32)]
)
def test_the_multiplier_also_runs_as_machine_code(monkeypatch, device, dtype, total):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    monkeypatch.setenv("TILEWRIGHT_BACKEND", "native")
    a, b = (np.round(normal(*shape) * 20).astype(dtype) for shape in ((15, 40), (40, 14)))
    c = np.zeros((15, 14), total)
    kernels.matmul[(1,)](a, b, c, 15, 14, 40, 16, 32)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))
    assert "multiply_arranged" in npu.last_design().source
