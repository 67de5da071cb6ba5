"""From TTIR to results, without Triton."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tilewright.triton as npu
from tilewright.diagnostics import DesignError, InputError
from tilewright.target.device import device_named
from tilewright.target.kinds import TileKind
from tilewright.triton import ttir
from tilewright.triton.descriptors import descriptor_dims
from tilewright.triton.launch import launch


def squares(width, op="arith.mulf"):
    """out[at] = x[at] * x[at] where at < n. Only the store is masked."""
    block, ints, pointers = (f"tensor<{width}x{kind}>" for kind in ("f32", "i32", "!tt.ptr<f32>"))
    return f"""
#loc = loc("caf\\C3\\A9.py":7:3)
"tt.func"() <{{sym_name = "squares", sym_visibility = "public"}}> ({{
^bb0(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %n: i32):
  %width = "arith.constant"() <{{value = {width} : i32}}> : () -> i32
  %id = "tt.get_program_id"() <{{axis = 0 : i32}}> : () -> i32
  %start = "arith.muli"(%id, %width) : (i32, i32) -> i32
  %starts = "tt.splat"(%start) : (i32) -> {ints}
  %range = "tt.make_range"() <{{end = {width} : i32, start = 0 : i32}}> : () -> {ints}
  %at = "arith.addi"(%starts, %range) : ({ints}, {ints}) -> {ints}
  %ns = "tt.splat"(%n) : (i32) -> {ints}
  %live = "arith.cmpi"(%at, %ns) <{{predicate = 2 : i64}}> : ({ints}, {ints}) -> tensor<{width}xi1>
  %xs = "tt.splat"(%x) : (!tt.ptr<f32>) -> {pointers}
  %from = "tt.addptr"(%xs, %at) : ({pointers}, {ints}) -> {pointers}
  %0 = "tt.load"(%from) : ({pointers}) -> {block} loc(#loc)
  %1 = "{op}"(%0, %0) : ({block}, {block}) -> {block} loc(#loc1)
  %outs = "tt.splat"(%out) : (!tt.ptr<f32>) -> {pointers}
  %to = "tt.addptr"(%outs, %at) : ({pointers}, {ints}) -> {pointers}
  "tt.store"(%to, %1, %live) : ({pointers}, {block}, tensor<{width}xi1>) -> ()
  "tt.return"() : () -> ()
}}) : () -> ()
#loc1 = loc(callsite(#loc2 at #loc3))
#loc2 = loc("library.py":1:1)
#loc3 = loc("kernel.py":8:5)
"""


def normal(length):
    return np.random.default_rng(0).normal(size=length).astype(np.float32)


def test_large_blocks_are_tiled_spread_and_moved_by_one_transfer_a_channel(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    x = normal(2**17)
    expected = x * x
    launch(squares(2**16), (2, 1, 1), {"x": x, "out": x, "n": x.size})
    np.testing.assert_array_equal(x, expected)
    design = npu.last_design()
    assert design.schedule.columns == 4
    assert design.mlir.count("dma_start_task") == 12  # Orders, loads and stores.
    assert not design.inputs.staged and not design.outputs.staged


def test_a_load_past_the_storage_is_an_error():
    x, out = normal(20), np.ones(32, np.float32)
    with pytest.raises(DesignError, match=r"café.py:7:3: error: this loads element 20 of 'x'"):
        launch(squares(16), (2, 1, 1), {"x": x, "out": out, "n": 27})
    assert (out == 1).all()


def test_a_view_reaches_the_storage_behind_it_and_only_that_is_copied():
    x, out = normal(5000), np.ones(32, np.float32)
    launch(squares(16), (2, 1, 1), {"x": x[3:5], "out": out, "n": 27})
    np.testing.assert_array_equal(out, [*(x[3:30] ** 2), *[1] * 5])
    assert npu.last_design().inputs.regions == {0: (0, 12, 140)}


def test_a_new_length_needs_no_new_core_program():
    sources = set()
    for length in (16, 45, 200):
        x, out = normal(208), np.zeros(208, np.float32)
        launch(squares(16), (-(-length // 16), 1, 1), {"x": x, "out": out, "n": length})
        np.testing.assert_array_equal(out, np.where(np.arange(208) < length, x * x, 0))
        sources.add(npu.last_design().source)
    assert len(sources) == 1


def test_emulation_rounds_the_factors_to_bf16(monkeypatch):
    monkeypatch.setenv("AMD_TRITON_NPU_BF16_EMULATION", "1")
    x, out = normal(16), np.zeros(16, np.float32)
    launch(squares(16), (1, 1, 1), {"x": x, "out": out, "n": 16})
    np.testing.assert_array_equal(out, x.astype(bfloat16).astype(np.float32) ** 2)


def test_an_unknown_op_is_refused_at_the_line_of_its_caller():
    with pytest.raises(DesignError, match=r"kernel.py:8:5: error: 'tt.cat' is not supported"):
        launch(squares(16, "tt.cat"), (1, 1, 1), {"x": normal(16), "out": normal(16), "n": 16})


def test_a_reversed_view_is_refused():
    with pytest.raises(InputError, match="'x' has a negative stride"):
        launch(squares(16), (1, 1, 1), {"x": normal(16)[::-1], "out": normal(16), "n": 16})


def test_ttir_in_custom_form_is_refused():
    with pytest.raises(InputError, match="not TTIR in generic form"):
        ttir.parse("module {\n}")


def test_a_descriptor_walks_the_same_words_within_the_limits():
    def walk(dims):
        return sum(np.ix_(*(np.arange(size) * stride for size, stride in dims))).ravel()

    limits, random = device_named("npu2").limits(TileKind.SHIM), np.random.default_rng(0)
    found = 0
    for _ in range(500):
        rank = random.integers(1, 5)
        sizes = random.choice([2, 3, 70, 1500], rank, p=[0.4, 0.3, 0.15, 0.15]).tolist()
        dims = tuple(zip(sizes, random.choice([0, 1, 5, 4096, 2**21], rank).tolist(), strict=True))
        if np.prod(sizes) < 10**6 and (fitted := descriptor_dims(dims, limits)):
            found += 1
            np.testing.assert_array_equal(walk(fitted), walk(dims))
            assert len(fitted) == 4 and fitted[0][0] <= limits.max_iterations
            assert all(stride <= limits.max_step for _, stride in fitted)
    assert found > 50
