import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import aie.iron as iron
from aie.utils import NPUKernel, cleanup_npu_runtime
from aie.utils.hostruntime.hostruntime import HostRuntimeError
from aie.utils.hostruntime.xrtruntime.hostruntime import CachedXRTRuntime
from tests.support.front import add, added_by, one_core
from tilewright import DesignError, collect_findings
from tilewright.xrt import pyxrt

NPU1_CONTEXTS = 6


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """More designs than an npu1 has contexts."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    cleanup_npu_runtime()
    xclbin, insts = add.specialize(amount=1).compile()
    copies = [shutil.copy(xclbin, tmp_path / f"{n}.xclbin") for n in range(NPU1_CONTEXTS + 2)]
    return [NPUKernel(copy, insts) for copy in copies]


@pytest.fixture
def runtime(kernels):
    made = CachedXRTRuntime()
    yield made
    made.cleanup()


def run(runtime, handle, **options):
    return added_by(lambda *tensors: runtime.run(handle, list(tensors), **options))


def test_the_oldest_context_goes_before_one_too_many_is_made(runtime, kernels):
    with collect_findings() as found:
        handles = [runtime.load(kernel, retry=False) for kernel in kernels]
        assert runtime.load(kernels[-1]).context is handles[-1].context
        with pytest.raises(HostRuntimeError, match="evicted"):
            run(runtime, handles[0], only_if_loaded=True)
        assert [run(runtime, handle) for handle in handles] == [1] * len(kernels)
        runtime.cleanup()
    assert found == []


def test_contexts_held_elsewhere_make_the_cache_yield(runtime, kernels):
    xclbin = pyxrt.xclbin(str(kernels[0].xclbin_path))
    runtime.xrt_device.register_xclbin(xclbin)
    others = [pyxrt.hw_context(runtime.xrt_device, xclbin.get_uuid()) for _ in range(5)]
    assert [run(runtime, runtime.load(kernel)) for kernel in kernels[:3]] == [1, 1, 1]
    others.clear()


def test_threads_share_a_runtime_that_keeps_evicting(runtime, kernels):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda kernel: run(runtime, runtime.load(kernel)), kernels * 3)
        assert set(results) == {1}


def test_a_runtime_takes_a_context_from_another_that_holds_them_all(runtime, kernels):
    handles = [runtime.load(kernel) for kernel in kernels[:NPU1_CONTEXTS]]
    second = CachedXRTRuntime()
    assert run(second, second.load(kernels[-1])) == 1
    assert run(runtime, handles[0]) == 1
    second.cleanup()


def test_a_rewritten_xclbin_is_loaded_again(runtime, kernels):
    assert run(runtime, runtime.load(kernels[0])) == 1
    shutil.copy(add.specialize(amount=2).compile()[0], kernels[0].xclbin_path)
    assert run(runtime, runtime.load(kernels[0])) == 2


def test_exit_destroys_attachments_before_their_context(kernels):
    script = (
        "import sys, aie.utils as u; k = u.NPUKernel(*sys.argv[1:]);"
        "kept = k(u.zeros(64, dtype='i4'), u.zeros(64, dtype='i4'))"
    )
    paths = kernels[0].xclbin_path, kernels[0].insts_path
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_run_after_a_deadlock_starts_afresh():
    def work(source, sink):
        with iron.controlflow.if_(source.acquire(1)[0] == 0):
            sink.acquire(1)[0] = 5
            sink.release(1)
        source.release(1)

    design = iron.jit(lambda: one_core(work, length=16, piece=16).resolve_program())
    kernel, y = NPUKernel(*design.compile()), iron.zeros(16, dtype=np.int32)
    with collect_findings(), pytest.raises(DesignError, match="deadlock"):
        kernel(iron.ones(16, dtype=np.int32), y)
    with collect_findings():
        kernel(iron.zeros(16, dtype=np.int32), y)
    assert y[0] == 5


def test_wrong_files_and_arguments_are_named(runtime, kernels):
    with pytest.raises(HostRuntimeError, match=r"xclbin 'nowhere' does not exist"):
        runtime.load(NPUKernel("nowhere", kernels[0].insts_path))
    with pytest.raises(HostRuntimeError, match="'other' not found in xclbin"):
        runtime.load(NPUKernel(kernels[0].xclbin_path, kernels[0].insts_path, 0, "other"))
    with pytest.raises(HostRuntimeError, match=r"(?s)is a ndarray.*iron\.tensor"):
        runtime.run(runtime.load(kernels[0]), [np.zeros(64)])
