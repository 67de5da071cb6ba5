"""Designs and hosts that were written for the releases of 2025."""

import argparse

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import GlobalBuffer, In, Kernel, LocalBuffer, ObjectFifo, Out
from aie.iron.controlflow import range_
from aie.iron.device import NPU2, NPU1Col1, Tile
from aie.utils.test import init_xrt_load_kernel
from tests.support.compiler import ADD_ONE, build
from tests.support.front import array, one_core
from tilewright import DesignError


def test_a_local_buffer_keeps_its_contents_from_one_round_to_the_next():
    def work(source, sink, step):
        total = LocalBuffer(initial_value=np.array([100], np.int32))
        x, y = source.acquire(1), sink.acquire(1)
        total[0] += step[0]
        for i in range_(16):
            y[i] = x[i] + total[0]
        source.release(1)
        sink.release(1)

    @iron.jit
    def design(x: In, y: Out):
        step = GlobalBuffer(array(1), np.array([3], np.int32), placement=(tile := Tile(0, 2)))
        return one_core(work, step, placement=tile).resolve_program()

    design(iron.arange(64, dtype=np.int32), y := iron.zeros(64, dtype=np.int32))
    assert y.numpy().tolist() == [n + 103 + 3 * (n // 16) for n in range(64)]


def test_a_local_buffer_needs_a_worker():
    with pytest.raises(DesignError, match="only be made in a worker's function"):
        LocalBuffer(array(4))


def test_keywords_go_by_their_older_names_but_not_by_both():
    walk = [(2, 1), (2, 2)]
    fifo = ObjectFifo(array(4), default_depth=5, default_dims_from_stream_per_cons=walk)
    assert (fifo.depth, fifo.default_depth, fifo.dims_from_stream_per_cons) == (5, 5, walk)
    assert Kernel("scale", bin_name="scale.o").object_file_name == "scale.o"
    with pytest.raises(TypeError, match="depth"):
        ObjectFifo(array(4), depth=1, default_depth=5)


def test_the_detected_device_is_not_the_chosen_one(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu2")
    with iron.config.set_current_device(NPU1Col1()):
        assert isinstance(iron.detect_npu_device(), NPU2)


def test_a_kernel_is_loaded_by_a_part_of_its_name(tmp_path):
    (path := tmp_path / "a.xclbin").write_bytes(build(ADD_ONE).xclbin())
    _, kernel = init_xrt_load_kernel(argparse.Namespace(xclbin=path, kernel="MLIR"))
    assert kernel.group_id(1) != kernel.group_id(3)
    with pytest.raises(DesignError, match=r"no kernel 'other', only \['MLIR_AIE'\]"):
        init_xrt_load_kernel(argparse.Namespace(xclbin=path, kernel="other"))
