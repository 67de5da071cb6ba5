"""The simulated driver behaves as the real one does."""

import threading
from datetime import timedelta

import numpy as np
import pytest

from tests.support.arrays import (
    FROM_DEVICE,
    MM2S,
    OWN_MEMORY,
    S2MM,
    TO_DEVICE,
    Bench,
    buffer_of,
    contents,
    ramp,
    zeros,
)
from tilewright import DesignError, InputError, collect_findings
from tilewright.formats.control_elf import ControlElf, Sequence
from tilewright.formats.pdi import write_pdi
from tilewright.formats.transaction import (
    HOST_WINDOW,
    CreateScratchpad,
    LoadPdi,
    UpdateFunction,
    UpdateRegister,
)
from tilewright.formats.xclbin import Kernel, Xclbin
from tilewright.target import BufferDescriptor, Write
from tilewright.xrt import pyxrt


def copier(words=16, device="npu2_1col"):
    return Bench(device).loop_back().transfer(MM2S, 0, words).transfer(S2MM, 1, words).wait()


def open_context(bench):
    device = pyxrt.device(0)
    return pyxrt.hw_context(device, device.register_xclbin(pyxrt.xclbin(bench.xclbin())))


class Host:
    """Attributes die in the order in which they were made, so the kernel and context go last."""

    def __init__(self, bench):
        self.device = pyxrt.device(0)
        self.code = buffer_of(self.device, np.frombuffer(bench.instructions(), np.uint32))
        self.kernel = pyxrt.kernel(open_context(bench), "MLIR_AIE")

    def run(self, *buffers):
        with collect_findings() as found:
            state = self.kernel(3, self.code, self.code.size(), *buffers).wait()
        assert state == pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED
        return found


@pytest.mark.parametrize(("family", "limit"), [("npu1", 6), ("npu2", 32)])
def test_a_device_has_only_so_many_contexts(family, limit, monkeypatch):
    from tilewright.xrt import driver

    npu = driver.Npu(family)
    monkeypatch.setattr(driver, "open_npu", lambda index: npu)
    contexts = [open_context(copier()) for _ in range(limit)]
    with pytest.raises(RuntimeError, match=f"allows {limit}"):
        open_context(copier())
    contexts.pop()
    open_context(copier())


def test_the_device_sees_an_input_only_after_a_sync():
    host = Host(copier())
    a, b = (buffer_of(host.device, array) for array in (ramp(16), zeros(16)))
    np.frombuffer(a.map(), np.int32)[:] = 9
    (finding,) = host.run(a, b)
    assert (
        finding.kind == "stale-host-buffer" and "argument 0 after its last sync" in finding.message
    )
    assert finding.location.file == __file__
    assert np.array_equal(contents(b, np.int32), ramp(16))
    a.sync(TO_DEVICE)
    assert host.run(a, b) == [] and set(contents(b, np.int32)) == {9}


def test_a_large_buffer_gives_stale_data_too():
    host = Host(copier())
    a, b = (pyxrt.bo(host.device, 170 << 20, pyxrt.bo.host_only, 0) for _ in range(2))
    np.frombuffer(a.map(), np.int32)[:16] = 9
    assert [finding.kind for finding in host.run(a, b)] == ["stale-host-buffer"]
    b.sync(FROM_DEVICE, 64, 0)
    assert not b.read(64, 0).any()


def test_a_tensor_too_large_to_keep_twice_makes_a_missing_sync_an_error():
    import aie.iron as iron

    host = Host(copier())
    tensor = iron.zeros(170 << 18, dtype=np.int32)
    a, b = tensor.buffer_object(), buffer_of(host.device, zeros(16))
    tensor.numpy()[:16] = 9
    with pytest.raises(DesignError, match="stale-host-buffer"):
        host.run(a, b)
    a.sync(TO_DEVICE, 64, 0)
    assert host.run(a, b) == [] and set(contents(b, np.int32)) == {9}


@pytest.mark.parametrize("is_result", [False, True])
@pytest.mark.parametrize("syncs", [False, True])
def test_writes_through_a_mapping_count_only_once_flushed(syncs, is_result):
    """The buffer is either about to be written by a run, or an earlier run's result."""
    host = Host(copier())
    a, b, c = (buffer_of(host.device, array) for array in (ramp(16), zeros(16), zeros(16)))
    if is_result:
        host.run(a, b)
    np.frombuffer(b.map(), np.int32)[:] = 50
    if syncs:
        b.sync(TO_DEVICE)
    found = host.run(b, c) if is_result else host.run(a, b)
    assert [finding.kind for finding in found] == ([] if syncs else ["stale-host-buffer"])
    b.sync(FROM_DEVICE)


@pytest.mark.parametrize("writes", [False, True])
def test_a_tensor_is_watched_from_when_the_user_maps_it(writes, tmp_path):
    import aie.iron as iron
    from aie.utils import NPUKernel

    (tmp_path / "a.xclbin").write_bytes(copier().xclbin())
    (tmp_path / "a.bin").write_bytes(copier().instructions())
    kernel = NPUKernel(tmp_path / "a.xclbin", tmp_path / "a.bin")
    a, b = iron.tensor(ramp(16)), iron.zeros(16, dtype=np.int32)
    kernel(a, b)
    mapped = np.frombuffer(b.buffer_object().map(), np.int32)
    mapped[:] += 50 * writes
    with collect_findings() as found:
        kernel(a, b)
    assert [finding.kind for finding in found] == ["stale-host-buffer"] * writes
    assert np.array_equal(b.numpy(), ramp(16))


def test_a_wait_times_out_in_the_devices_time():
    words = 4_500_000  # 2.5 ms, at a word a cycle and 1.8 GHz
    host = Host(copier(words))
    buffers = [buffer_of(host.device, zeros(words)) for _ in range(2)]
    run = host.kernel(3, host.code, 0, *buffers)
    assert [run.wait(1).name[14:] for _ in range(3)] == ["TIMEOUT", "TIMEOUT", "COMPLETED"]
    run.start()
    assert run.wait2(timedelta(milliseconds=2)) == pyxrt.cv_status.timeout
    assert run.wait() == pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED


def test_the_host_sees_an_output_only_after_a_sync():
    host = Host(copier())
    a, b = (buffer_of(host.device, array) for array in (ramp(16), zeros(16)))
    host.run(a, b)
    with collect_findings() as found:
        assert not b.read(64, 0).any()
        b.sync(FROM_DEVICE, 32, 0)
        assert list(b.read(32, 0).view(np.int32)) == list(ramp(8))
    assert [finding.kind for finding in found] == ["stale-host-buffer"]
    assert not np.frombuffer(b.map(), np.int32)[8:].any()


@pytest.mark.parametrize("syncs", [False, True])
def test_a_mapped_output_that_is_never_synced_is_named_where_it_was_mapped(syncs):
    host = Host(copier())
    a, b = (buffer_of(host.device, array) for array in (ramp(16), zeros(16)))
    result = np.frombuffer(b.map(), np.int32)
    host.run(a, b)
    if syncs:
        b.sync(FROM_DEVICE)
    with collect_findings() as found:
        del b
    assert result.any() == syncs
    assert ["b.map()" in f.location.source_line() for f in found] == ([] if syncs else [True])


def test_one_runs_output_feeds_the_next_without_a_sync():
    host = Host(copier())
    a, b, c = (buffer_of(host.device, array) for array in (ramp(16), zeros(16), zeros(16)))
    assert host.run(a, b) + host.run(b, c) == []
    assert np.array_equal(contents(c, np.int32), ramp(16))


def test_parts_of_a_buffer_share_its_memory_and_have_their_own_bounds():
    host = Host(copier())
    whole = buffer_of(host.device, ramp(48))
    host.run(pyxrt.bo(whole, 64, 0), pyxrt.bo(whole, 64, 128))
    assert np.array_equal(contents(whole, np.int32)[32:], ramp(16))
    with pytest.raises(DesignError, match="out-of-bounds"):
        host.run(pyxrt.bo(whole, 64, 60), pyxrt.bo(whole, 60, 0))


def test_arguments_past_the_fifth_need_the_host_window_in_their_offset():
    bench = Bench().loop_back().transfer(MM2S, 0, 4).transfer(S2MM, 6, 4, offset=HOST_WINDOW).wait()
    assert list(bench.run(ramp(4), *[zeros(4)] * 6)[6]) == [1, 2, 3, 4]


def test_a_host_may_write_a_buffers_address_into_a_descriptor_itself():
    source = buffer_of(pyxrt.device(0), ramp(4))
    bench = Bench().loop_back()
    descriptor = BufferDescriptor(address=source.address() + HOST_WINDOW, length=4)
    bench.ops += [bench.shim.descriptor(3, descriptor), bench.shim.push_task(MM2S, 0, 3)]
    assert list(bench.transfer(S2MM, 0, 4).wait().run(zeros(4))[0]) == [1, 2, 3, 4]


@pytest.mark.parametrize(("first", "kinds"), [("kernel", ["lifetime"]), ("code", [])])
def test_a_context_must_outlive_its_instruction_buffer(first, kinds):
    host = Host(copier())
    host.run(buffer_of(host.device, ramp(16)), buffer_of(host.device, zeros(16)))
    with collect_findings() as found:
        delattr(host, first)
        del host
    assert [finding.kind for finding in found] == kinds


def test_a_failure_that_nobody_waits_for_is_printed(capsys):
    host = Host(copier().wait())
    run = host.kernel(3, host.code, 0, *(buffer_of(host.device, ramp(16)) for _ in range(2)))
    assert run.state() == pyxrt.ert_cmd_state.ERT_CMD_STATE_TIMEOUT
    del run
    assert capsys.readouterr().err.startswith("error[deadlock]")


def test_instructions_for_the_other_device_are_refused():
    with pytest.raises(DesignError, match=r"compiled for npu1.*TILEWRIGHT_DEVICE"):
        copier(device="npu1_1col").run(ramp(16), zeros(16))


def test_a_file_that_is_no_xclbin_is_named(tmp_path):
    (path := tmp_path / "x.xclbin").write_text("hello")
    with pytest.raises(InputError, match=r"x\.xclbin: this cannot be read as an xclbin"):
        pyxrt.xclbin(str(path))


def full_elf(bench, *pdis):
    code = Sequence(bench.instructions(), "main", "sequence")
    image = ControlElf((code,), dict(enumerate(map(write_pdi, pdis), 1)), 1)
    context = pyxrt.hw_context(pyxrt.device(0), pyxrt.elf(image.to_bytes()))
    return context, pyxrt.run(pyxrt.ext.kernel(context, "main:sequence"))


def test_loading_another_pdi_resets_the_array():
    reverse = Bench().through_memory(4, out={"d0_step": 2, "d0_wrap": 2})
    bench = Bench().through_memory(4)
    for pdi, words in ((1, 4), (2, 4)):
        bench.ops.append(LoadPdi(pdi))
        bench.transfer(MM2S, 0, words + 1).transfer(S2MM, 1, words, offset=16 * (pdi - 1)).wait()
    context, run = full_elf(bench, bench.config, reverse.config)
    run.set_arg(0, buffer_of(context, ramp(5)))
    run.set_arg(1, result := buffer_of(context, zeros(8)))
    run.start()
    run.wait2()
    assert list(contents(result, np.int32)) == [1, 2, 3, 4, 1, 3, 2, 4]


def test_the_scratchpad_moves_a_transfer_without_new_instructions():
    bench = Bench().loop_back()
    bench.ops += [LoadPdi(1), CreateScratchpad(4)]
    bench.transfer(MM2S, 0, 2)
    bench.ops.insert(-1, UpdateRegister(bench.shim.patch_address(0), 0, UpdateFunction.MUL, 4))
    context, run = full_elf(bench.transfer(S2MM, 1, 2).wait(), bench.config)
    run.set_arg(0, buffer_of(context, ramp(16)))
    run.set_arg(1, result := buffer_of(context, zeros(2)))
    runs, pad = pyxrt.runlist(context), run.get_ctrl_scratchpad_bo()
    runs.add(run)
    for offset in (3, 10):
        pad.write(np.uint32(offset), 0)
        pad.sync(TO_DEVICE)
        runs.execute()
        runs.wait()
        assert list(contents(result, np.int32)) == [offset + 1, offset + 2]


@pytest.mark.parametrize(("before", "kinds"), [([0], []), ([], ["uninitialized"])])
def test_an_update_of_memory_that_nothing_wrote_starts_from_zero_with_a_warning(before, kinds):
    bench = Bench().through_memory(1)
    del bench.config[-4:]
    word, send = bench.device.address((0, 1), 0), BufferDescriptor(address=OWN_MEMORY, length=1)
    bench.ops += [LoadPdi(1), CreateScratchpad(4), *(Write(word, value) for value in before)]
    bench.ops.append(UpdateRegister(word, 0, UpdateFunction.INCR, 8))
    bench.ops += [bench.memory.descriptor(0, send), bench.memory.push_task(MM2S, 0, 0)]
    context, run = full_elf(bench.transfer(S2MM, 0, 1).wait(), bench.config)
    run.set_arg(0, result := buffer_of(context, zeros(1)))
    with collect_findings() as found:
        run.start()
    assert [finding.kind for finding in found] == kinds and contents(result, np.int32) == [8]


def test_threads_may_share_a_context():
    host, right = Host(copier(5000)), []

    def work(factor):
        a, b = buffer_of(host.device, factor * ramp(5000)), buffer_of(host.device, zeros(5000))
        for _ in range(50):
            host.run(a, b)
        right.append(np.array_equal(contents(b, np.int32), factor * ramp(5000)))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 4


def test_what_a_failed_run_wrote_is_not_taken_for_the_hosts_writing():
    broken, host = Host(copier().wait()), Host(copier())
    a, b = (buffer_of(host.device, array) for array in (ramp(16), zeros(16)))
    with pytest.raises(DesignError, match="deadlock"):
        broken.run(a, b)
    assert host.run(a, b) == []


def test_what_xrt_refuses_is_refused(tmp_path):
    host = Host(copier())
    a, b = (buffer_of(host.device, ramp(16)) for _ in range(2))
    run = host.kernel(3, host.code, 0, a, b)
    for error, call in [
        (RuntimeError, lambda: pyxrt.bo(host.device, 64, pyxrt.bo.normal, 0)),
        (RuntimeError, lambda: pyxrt.bo(host.device, 64, pyxrt.bo.device_only, 0)),
        (TypeError, lambda: pyxrt.bo(host.device, 64)),
        (TypeError, lambda: a.sync(TO_DEVICE, 64)),
        (TypeError, lambda: pyxrt.xclbin(tmp_path)),
        (RuntimeError, lambda: pyxrt.xclbin(str(tmp_path / "absent"))),
        (RuntimeError, lambda: host.device.load_xclbin("any")),
        (RuntimeError, lambda: pyxrt.kernel(open_context(copier()), "MLIR_AIE:other")),
        (TypeError, lambda: run.set_arg(2, 2**31)),
        (RuntimeError, run.start),
    ]:
        with pytest.raises(error):
            call()
    with collect_findings() as found:
        run = call = None
    assert [(finding.kind, finding.severity) for finding in found] == [("lifetime", "error")]


def test_a_context_takes_an_xclbin_and_a_buffer_takes_keywords():
    image = pyxrt.xclbin(copier().xclbin())
    context = pyxrt.hw_context(pyxrt.device(0), image, {"priority": 1})
    assert context.get_xclbin_uuid() == image.get_uuid()
    assert [memory.get_tag() for memory in image.get_mems()] == ["HOST", "SRAM"]
    assert pyxrt.bo(hwctx=context, size=8, flags=pyxrt.bo.host_only, group=0).size() == 8


def test_an_argument_past_the_declared_ones_is_refused_but_a_call_drops_a_number():
    host = Host(copier())
    buffers = [buffer_of(host.device, ramp(16)) for _ in range(2)]
    assert host.run(*buffers, 0, 0, 0, 0) == []
    with pytest.raises(RuntimeError, match="has no argument 8: it declares 8"):
        pyxrt.run(host.kernel).set_arg(8, buffers[0])


def test_the_xclbin_says_whether_the_first_argument_is_an_opcode():
    bench, device = copier(), pyxrt.device(0)
    older = Kernel(write_pdi(bench.config), buffers=2, has_opcode=False)
    image = pyxrt.xclbin(Xclbin.for_device(bench.device, older).to_bytes())
    kernel = pyxrt.kernel(pyxrt.hw_context(device, image), "MLIR_AIE")
    code = buffer_of(device, np.frombuffer(bench.instructions(), np.uint32))
    source, result = buffer_of(device, ramp(16)), buffer_of(device, zeros(16))
    kernel(code, code.size(), source, result).wait()
    assert list(contents(result, np.int32)) == list(ramp(16))
    assert (image.get_kernels()[0].get_num_args(), kernel.group_id(0)) == (4, 1)
    del code
