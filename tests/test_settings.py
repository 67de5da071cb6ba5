"""Settings come from the environment, and a thread can have its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from aie.iron import In, ObjectFifo, Out, Program, Runtime, Worker
from tilewright.environment import exported
from tilewright.formats.xclbin import Xclbin
from tilewright.settings import Settings, current_settings


def test_settings_reach_a_child_process_whole():
    settings = Settings(device="npu1", backend="native", checks=False, seed=3, watchdog=0.5)
    with exported(settings.environment()):
        assert current_settings() == settings


def test_each_change_of_the_environment_is_seen(monkeypatch):
    for seed in (1, 2):
        monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
        assert current_settings().seed == seed
    monkeypatch.delenv("TILEWRIGHT_SEED")
    assert current_settings().seed == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device": "npu9"}, "device is 'npu9', not one of npu1, npu2"),
        ({"seed": -1}, "seed is '-1', which is not a number from 0 up"),
        ({"colour": 1}, "there is no setting 'colour'"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(tilewright.InputError, match=message), tilewright.configured(**changes):
        pass


def triple(source, sink):
    x, y = source.acquire(1), sink.acquire(1)
    for i in iron.controlflow.range_(16):
        y[i] = x[i] * 3
    source.release(1)
    sink.release(1)


def move(a, b, source, sink):
    source.fill(a)
    sink.drain(b, wait=True)


@iron.jit
def design(a: In, b: Out):
    piece, whole = (np.ndarray[(n,), np.dtype[np.int32]] for n in (16, 64))
    inbox, outbox = ObjectFifo(piece, name="in"), ObjectFifo(piece, name="out")
    runtime = Runtime(move, [whole, whole, inbox.prod(), outbox.cons()])
    worker = Worker(triple, [inbox.cons(), outbox.prod()])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


def test_two_threads_compile_and_run_for_two_devices_with_two_back_ends():
    together = threading.Barrier(2, timeout=120)

    def work(device, backend):
        with tilewright.configured(device=device, backend=backend):
            iron.set_current_device(iron.device.from_name(device, n_cols=None))
            for start in range(3):
                given, result = (
                    np.arange(start, start + 64, dtype=np.int32),
                    iron.zeros(64, dtype=np.int32),
                )
                together.wait()
                handle, _ = design(iron.tensor(given), result)
                assert np.array_equal(result.numpy(), 3 * given)
        with open(handle.source.xclbin_path, "rb") as file:
            (built,) = Xclbin.from_bytes(file.read()).extras.debug_map.designs
        return built.device, bool(built.cores[0].code)  # Only machine code has a table of lines.

    with ThreadPoolExecutor(2) as pool:
        made = list(pool.map(work, ("npu1", "npu2"), ("native", "host")))
    assert made == [("npu1", True), ("npu2", False)]
