"""Performance counters, timers and the events of a core's units, in a kernel and in a trace."""

import numpy as np
import pytest

import tilewright
from tests.sim.test_trace import cycles_by_slot
from tests.support.arrays import MM2S, S2MM, Bench, ramp, south, zeros
from tilewright import DesignError
from tilewright.kernels.sources import gather
from tilewright.target import Bundle, Port, TileKind
from tilewright.target.events import TRACE_PACKET_TYPES, events
from tilewright.target.kinds import Arch
from tilewright.target.registers import register_named
from tilewright.xrt import launch

CORE = events(Arch.AIE2P, "core")
KERNEL = """
#include <aie_api/aie.hpp>
alignas(64) static int16 x[2048], y[2048];
extern "C" void measure(int *out) {
  uint64_t before = get_cycles();
  event0();
  for (int i = 0; i < 2048; i += 32)
    aie::store_v(y + i, aie::mul(aie::load_v<32>(x + i), int16(out[7])).to_vector<int16>());
  event1();
  out[4] = get_cycles() - before, out[5] = before;
  for (int n = 0; n < 4; n++) out[n] = read_tm(0x31520 + 4 * n);
  x[out[6] & 1] = y[out[6] & 2047];
}
"""
DESIGN = """\
aie.device(npu2_1col) {{
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  %go = aie.lock(%tile, 9) {{init = 0 : i32}}
  aie.objectfifo @out(%tile, {{%shim}}, 1 : i32) : !aie.objectfifo<memref<8xi32>>
  func.func private @measure(memref<8xi32>) attributes {{link_with = "kernel.o"}}
  aie.core(%tile) {{
    aie.use_lock(%go, AcquireGreaterEqual, 1)
    %view = aie.objectfifo.acquire @out(Produce, 1) : !aie.objectfifosubview<memref<8xi32>>
    %out = aie.objectfifo.subview.access %view[0]
      : !aie.objectfifosubview<memref<8xi32>> -> memref<8xi32>
    %c6 = arith.constant 6 : index
    %c7 = arith.constant 7 : index
    %three = arith.constant 3 : i32
    memref.store %three, %out[%c6] : memref<8xi32>
    memref.store %three, %out[%c7] : memref<8xi32>
    func.call @measure(%out) : (memref<8xi32>) -> ()
    aie.objectfifo.release @out(Produce, 1)
    aie.end
  }}
  aie.runtime_sequence(%y : memref<8xi32>) {{
    {writes}
    aiex.set_lock(%go, 1)
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1])
      {{metadata = @out, id = 1 : i64}} : memref<8xi32>
    aiex.npu.dma_wait {{symbol = @out}}
  }}
}}
"""


def write(name, **fields):
    register = register_named(TileKind.CORE, name, "core")
    place = f"address = {register.offset} : ui32, column = 0 : i32, row = 2 : i32"
    return f"aiex.npu.write32 {{{place}, value = {register.pack(**fields)} : ui32}}"


def counting(*pairs):
    for half in (0, 1):
        fields = {
            f"Cnt{n}_{edge}_Event": CORE[event]
            for n in (2 * half, 2 * half + 1)
            for edge, event in zip(("Start", "Stop"), pairs[n], strict=True)
        }
        yield write(f"Performance_Control{half}", **fields)


def measured(folder, backend, *pairs):
    (folder / "kernel.o").write_bytes(gather(text=KERNEL, arch="aie2p").to_bytes())
    writes = [write("Core_Processor_Bus", Enable=1), *counting(*pairs)]
    writes.append(write("Timer_Control", Reset=1))
    (path := folder / "design.mlir").write_text(DESIGN.format(writes="\n".join(writes)))
    with tilewright.configured(backend=backend):
        return launch.run_design(launch.read_design(path, None, None), {})[0]


@pytest.mark.parametrize("backend", ["host", "native"])
def test_a_kernel_counts_its_cycles_its_products_and_its_wait(tmp_path, backend):
    between, issues, stores, waited, timed, start, *_ = measured(
        tmp_path,
        backend,
        ("INSTR_EVENT_0", "INSTR_EVENT_1"),
        ("INSTR_VECTOR",) * 2,
        ("INSTR_STORE",) * 2,
        ("LOCK_STALL",) * 2,
    )
    assert issues == 2048 // 32 and 0 <= stores - 64 < 10  # Body and kernel store a few words too.
    assert 64 < between <= timed < between + 30
    # The sequence makes one write from the timer's reset to the lock, and two from the counter's.
    assert 103 <= start < 160 and waited == pytest.approx(2 * 103, abs=2)


def test_a_count_of_what_never_fires_is_refused(tmp_path):
    with pytest.raises(DesignError, match="depends on FP_INF"):
        measured(tmp_path, "host", *[("FP_INF",) * 2] * 4)


def test_a_counter_that_resets_itself_fires_in_the_trace_every_value_and_one_cycles():
    bench = Bench().through_memory(100)
    shim, tile, ours = bench.shim, bench.memory, events(bench.device.arch, "memory_tile")
    bench.config += tile.connect(Port(Bundle.TRACE, 0), south(1))
    bench.config += shim.connect(Port(Bundle.NORTH, 1), south(3))
    finished = ours["DMA_S2MM_SEL0_FINISHED_BD"]
    bench.ops += [
        tile.write("Performance_Counter0_Event_Value", Counter_Event_Value=1024),
        tile.write("Performance_Counter1_Event_Value", Counter_Event_Value=3),
        tile.write("Performance_Control2", Cnt0_Reset_Event=ours["PERF_CNT0_EVENT"]),
        tile.write(
            "Performance_Control0",
            Cnt0_Start_Event=ours["TRUE"],
            Cnt1_Start_Event=finished,
            Cnt1_Stop_Event=finished,
        ),
        tile.write("Trace_Control0", Trace_Start_Event=ours["TRUE"]),
        tile.write("Trace_Control1", ID=1, Packet_Type=TRACE_PACKET_TYPES["memory_tile"]),
        tile.write(
            "Trace_Event0",
            Trace_Event0=ours["PERF_CNT0_EVENT"],
            Trace_Event1=ours["PERF_CNT1_EVENT"],
            Trace_Event2=finished,
        ),
    ]
    bench.transfer(S2MM, 2, 256, channel=1, token=False)
    bench.transfer(MM2S, 0, 500).transfer(S2MM, 1, 500).wait()
    words = bench.run(ramp(500), zeros(500), zeros(256))[2].view(np.uint32)
    ticks, third, objects, *_ = cycles_by_slot(np.trim_zeros(words), 3, (0, 1))
    assert len(ticks) > 3 and set(np.diff(ticks)) == {1025}
    assert third == [objects[2] + 1]
