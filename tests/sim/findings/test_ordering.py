"""What nothing puts in order: races, unawaited drains, and state that another context takes."""

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import (
    Buffer,
    CompileTime,
    In,
    ObjectFifo,
    Out,
    Program,
    Runtime,
    Worker,
    WorkerRuntimeBarrier,
)
from tests.support import compiler
from tests.support.arrays import MM2S, OWN_MEMORY, S2MM, Bench, ramp, south, zeros
from tests.support.pipelines import line_of, run_pipeline, words_of
from tilewright import DesignError, collect_findings, configured
from tilewright.formats.control_elf import ControlElf
from tilewright.formats.xclbin import Xclbin
from tilewright.target import BufferDescriptor, Write
from tilewright.xrt.launch import Design, run_design


def outcome(bench, *arrays):
    with collect_findings() as found:
        return bench.run(*arrays), found


def kinds(found):
    return [finding.kind for finding in found]


@pytest.mark.parametrize("waits", [False, True])
def test_a_drain_needs_a_wait(waits):
    bench = Bench().loop_back().transfer(MM2S, 0, 64).transfer(S2MM, 1, 64)
    _, found = outcome(bench.wait() if waits else bench, ramp(64), zeros(64))
    assert kinds(found) == ([] if waits else ["unawaited"])


def test_a_wait_for_a_later_drain_of_the_channel_counts():
    bench = Bench().loop_back().transfer(MM2S, 0, 16).transfer(S2MM, 1, 8, token=False)
    assert outcome(bench.transfer(S2MM, 2, 8).wait(), ramp(16), zeros(8), zeros(8))[1] == []


@pytest.mark.parametrize(("source", "expected"), [(3, []), (7, ["unawaited"])])
def test_a_wait_for_another_channel_counts_only_if_the_data_connect_them(source, expected):
    bench = Bench().loop_back()
    bench.config += bench.shim.connect(south(source), south(3))
    bench.transfer(S2MM, 1, 8, token=False).transfer(S2MM, 2, 40, channel=1)
    bench.transfer(MM2S, 0, 40 if source == 3 else 8)
    if source == 7:
        bench.transfer(MM2S, 0, 40, id=4, channel=1)
    _, found = outcome(bench.wait(channel=1), ramp(40), zeros(8), zeros(40))
    assert [kind for kind in kinds(found) if kind != "leftover"] == expected


@iron.jit
def scaled_twice(x: In, y: Out, z: Out, *, closes: CompileTime[bool]):
    def work(source, sink, gain, gate):
        gate.wait_for_value(1)
        factor = gain[0]
        if closes:
            gate.release_with_value(1)
        a, b = source.acquire(1), sink.acquire(1)
        b[0] = a[0] * factor
        source.release(1)
        sink.release(1)

    def sequence(x, y, z, source, sink):
        for factor, result in ((2, y), (5, z)):
            gain[0] = factor
            gate.set(1)
            group = iron.TaskGroup()
            source.fill(x, group=group)
            sink.drain(result, wait=True, group=group)
            group.finish()

    inbox, outbox = ObjectFifo(words_of(1), name="in"), ObjectFifo(words_of(1), name="out")
    gain, gate = Buffer(words_of(1), name="gain", use_write_rtp=True), WorkerRuntimeBarrier()
    worker = Worker(work, [inbox.cons(), outbox.prod(), gain, gate])
    runtime = Runtime(sequence, [*[words_of(1)] * 3, inbox.prod(), outbox.cons()])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


def scale_twice(closes):
    x, y, z = (iron.ones(1, dtype=np.int32) for _ in range(3))
    with collect_findings() as found:
        scaled_twice(x, y, z, closes=closes)
    return [y.numpy()[0], z.numpy()[0]], found


def test_a_parameter_read_behind_an_open_barrier_names_both_lines():
    assert scale_twice(closes=True) == ([2, 5], [])
    factors, (finding,) = scale_twice(closes=False)
    assert factors == [2, 2] and finding.kind == "race" and "'gain'" in finding.message
    assert line_of(finding) == "factor = gain[0]"
    assert line_of(finding.notes[-1]) == "gain[0] = factor"


def run_text(text, *inputs):
    built = compiler.build(text)
    code = ControlElf.from_bytes(built.instruction_elf())
    design = Design(Xclbin.from_bytes(built.xclbin()), code, "MLIR_AIE")
    with collect_findings() as found:
        return run_design(design, dict(enumerate(inputs))), found


def join(pairs):
    """Two channels fill the halves of two slots, under one pair of locks or under one each."""

    def ring(label, *parts):
        steps = [(slot, *part) for slot in (0, 1) for part in parts]
        return "".join(
            f"""^{label}{n}: aie.use_lock(%{take}, AcquireGreaterEqual, {count})
            aie.dma_bd(%slot{slot} : memref<8xi32>, {offset}, {4 * count})
            aie.use_lock(%{give}, Release, {count})
            aie.next_bd ^{label}{(n + 1) % len(steps)}
            """
            for n, (slot, take, give, offset, count) in enumerate(steps)
        )

    last = pairs - 1
    sent = [(f"full{k}", f"free{k}", 4 * k, 2 // pairs) for k in range(pairs)]
    locks = "".join(
        f"%free{k} = aie.lock(%mem) {{init = {4 // pairs} : i32}} %full{k} = aie.lock(%mem)\n"
        for k in range(pairs)
    )
    transfers = "".join(
        compiler.transfer(name, "%x : memref<8xi32>", 8) for name in ("low", "high")
    )
    return compiler.through(
        f"""{locks}
        %slot0 = aie.buffer(%mem) {{sym_name = "slot0"}} : memref<8xi32>
        %slot1 = aie.buffer(%mem) {{sym_name = "slot1"}} : memref<8xi32>
        aie.flow(%shim, DMA : 0, %mem, DMA : 0) aie.shim_dma_allocation @low(%shim, MM2S, 0)
        aie.flow(%shim, DMA : 1, %mem, DMA : 1) aie.shim_dma_allocation @high(%shim, MM2S, 1)
        aie.flow(%mem, DMA : 0, %shim, DMA : 0) aie.shim_dma_allocation @out(%shim, S2MM, 0)
        aie.memtile_dma(%mem) {{
          aie.dma_start(S2MM, 0, ^low0, ^second)
          {ring("low", ("free0", "full0", 0, 1))}
        ^second: aie.dma_start(S2MM, 1, ^high0, ^third)
          {ring("high", (f"free{last}", f"full{last}", 4, 1))}
        ^third: aie.dma_start(MM2S, 0, ^out0, ^end)
          {ring("out", *sent)}
        ^end: aie.end
        }}""",
        8,
        16,
        fill=transfers,
    )


def test_a_join_under_one_pair_of_locks_is_a_race():
    (_, joined), found = run_text(join(pairs=2), ramp(8))
    assert found == [] and list(joined[::4]) == [1, 1, 5, 5]
    text = join(pairs=1)
    _, (finding,) = run_text(text, ramp(8))
    assert finding.kind == "race" and "takes 'slot0' before S2MM channel 1" in finding.message
    lines = [text.splitlines()[each.location.line - 1] for each in (finding, *finding.notes)]
    assert "dma_start(MM2S, 0" in lines[0] and "dma_start(S2MM, 1" in lines[1]


@pytest.mark.parametrize(("filled", "expected"), [(8, []), (4, ["uninitialized"])])
def test_a_memory_tile_sends_only_what_was_written_and_the_rest_is_not_zero(filled, expected):
    bench = Bench().through_memory(8, into={"length": filled})
    bench.transfer(MM2S, 0, filled).transfer(S2MM, 1, 8).wait()
    (_, result), found = outcome(bench, ramp(8), zeros(8))
    assert kinds(found) == expected
    assert list(result) == [*ramp(filled), *[0xCDCDCDCD - (1 << 32)] * (8 - filled)]


@pytest.mark.parametrize(
    ("family", "columns", "is_kept"), [("npu2", 1, False), ("npu1", 1, True), ("npu1", 4, False)]
)
def test_tile_memory_lasts_until_another_context_needs_the_tiles(family, columns, is_kept):
    bench = Bench(f"{family}_1col").through_memory(1)
    del bench.config[-4:]
    send = BufferDescriptor(address=OWN_MEMORY, length=1)
    bench.ops += [Write(bench.device.address((0, 1), 0), 7), bench.memory.descriptor(0, send)]
    bench.ops.append(bench.memory.push_task(MM2S, 0, 0))
    bench.transfer(S2MM, 0, 1).wait()
    other = Bench(f"{family}_1col" if columns == 1 else family).loop_back()
    with configured(device=family):
        bench.run(zeros(1))
        del bench.ops[0]
        assert bench.run(zeros(1))[0] == [7]
        other.transfer(MM2S, 0, 1).transfer(S2MM, 1, 1).wait().run(ramp(1), zeros(1))
        (result,), found = outcome(bench, zeros(1))
    assert (result == [7]) == is_kept and kinds(found) == ["uninitialized"] * (not is_kept)
    assert all("another context has run" in finding.notes[-1].message for finding in found)


COUNTING = """static int calls;
extern "C" void add_one(int *in, int *out) {
  calls++;
  for (int i = 0; i < COUNT; i++) out[i] = in[i] + calls;
}"""


def test_a_static_is_lost_and_named_when_another_context_has_run():
    assert run_pipeline(kernel=COUNTING, objects=1) == (True, [])
    assert run_pipeline(kernel=COUNTING, objects=1) == (False, [])
    assert run_pipeline() == (True, [])
    starts_again, (finding,) = run_pipeline(kernel=COUNTING, objects=1)
    assert starts_again and finding.kind == "uninitialized" and "'calls'" in finding.message
    assert run_pipeline() == (True, [])


@pytest.mark.parametrize(("offset", "expected"), [(8, []), (10, ["misaligned"])])
def test_an_offset_within_a_word_is_rounded_down_with_a_warning(offset, expected):
    bench = Bench().loop_back().transfer(MM2S, 0, 2, offset=offset).transfer(S2MM, 1, 2).wait()
    (_, result), found = outcome(bench, ramp(8), zeros(2))
    assert list(result) == [3, 4] and kinds(found) == expected


def packets(length, **fields):
    bench = Bench()
    bench.config += bench.shim.packet_rule(south(3), 0, mask=31, value=0, arbiter=0, msel=0)
    bench.config.append(bench.shim.packet_master(south(2), 0, [0]))
    return bench.transfer(MM2S, 0, length, **fields).transfer(S2MM, 1, 4).wait()


def test_a_packet_route_needs_a_header_from_the_descriptor_or_the_data():
    data = np.arange(4, dtype=np.uint32)
    assert outcome(packets(4, packet_enable=1), data, zeros(4))[1] == []
    assert outcome(packets(5), np.insert(data, 0, 1 << 31), zeros(4))[1] == []
    with collect_findings() as found, pytest.raises(DesignError, match="has no packet header"):
        packets(4).run(data, zeros(4))
    assert kinds(found) == ["missing-header", "deadlock"]
