"""A hardware trace: the cycles of each kernel call, and a file that Perfetto opens."""

import tempfile
from pathlib import Path

import numpy as np

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils.trace import TraceConfig
from aie.utils.trace.events import CoreEvent
from aie.utils.trace.utils import get_cycles_summary

TILE, CALLS = 256, 4
SOURCE = """
extern "C" void triple(const int *x, int *y, int count) {
  event0();  // The trace unit records these two marks.
  for (int i = 0; i < count; i++) y[i] = 3 * x[i];
  event1();
}
"""


def work(source, sink, triple):
    triple(source.acquire(1), sink.acquire(1), TILE)
    source.release(1)
    sink.release(1)


@iron.jit
def traced(x: In, y: Out, *, trace_config: CompileTime[TraceConfig]):
    tile, whole = (np.ndarray[(n,), np.dtype[np.int32]] for n in (TILE, CALLS * TILE))
    triple = ExternalFunction("triple", source_string=SOURCE, arg_types=[tile, tile, np.int32])
    inputs, outputs = ObjectFifo(tile, name="inputs"), ObjectFifo(tile, name="outputs")
    worker = Worker(work, [inputs.cons(), outputs.prod(), triple])

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    runtime = Runtime(sequence, [whole, whole, inputs.prod(), outputs.cons()])
    program = Program(iron.get_current_device(), runtime, [worker])
    events = [CoreEvent.INSTR_EVENT_0, CoreEvent.INSTR_EVENT_1, CoreEvent.LOCK_STALL]
    program.enable_trace(trace_config.trace_size, workers=[worker], coretile_events=events)
    return program.resolve_program()


if __name__ == "__main__":
    x = np.arange(CALLS * TILE, dtype=np.int32)
    y = np.zeros_like(x)
    with tempfile.TemporaryDirectory() as folder:  # Name a folder of your own to keep the files.
        trace, timeline = TraceConfig(8192, f"{folder}/trace.txt"), Path(folder, "trace.json")
        traced(x, y, trace_config=trace)
        trace.trace_to_json(trace.physical_mlir_path, str(timeline))
        unit, *cycles = get_cycles_summary(str(timeline))[0]
    assert len(cycles) == CALLS and min(cycles) >= TILE // 16, (unit, cycles)
    np.testing.assert_array_equal(y, 3 * x)
    print("PASS!")
