import json
from pathlib import Path

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects import aie
from aie.extras.context import mlir_mod_ctx
from aie.ir import InsertionPoint
from aie.iron import CompileTime, ExternalFunction, In, Out
from aie.iron.device import NPU1Col1
from aie.iron.placers import SequentialPlacer
from aie.utils.trace import TraceConfig, extract_tile, frames, get_cycles_summary, parse
from aie.utils.trace.events import CoreEvent, PacketType, PortEvent, WireBundle
from aie.utils.trace.parse import parse_trace
from tests.support.front import added_by, array, one_core
from tilewright.formats.trace_frames import FrameWriter
from tilewright.testing.pytest_plugin import npu  # noqa: F401

MARKED = """
#include <aie_api/aie.hpp>
extern "C" void marked(const int *in, int *out) {
  event0();
  for (int i = 0; i < 16; i++) out[i] = in[i] + 1;
  event1();
}
"""


@iron.jit
def traced(x: In, y: Out, *, trace_config: CompileTime[TraceConfig]):
    def work(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    kernel = ExternalFunction("marked", source_string=MARKED, arg_types=[array(16)] * 2)
    program = one_core(work, kernel, trace=1)
    program.enable_trace(trace_config.trace_size, None, trace_config.reuse_output_buffer)
    return program.resolve_program()


@pytest.mark.parametrize("reuse", [False, True])
def test_each_kernel_call_shows_in_the_decoded_trace(tmp_path, npu, reuse):  # noqa: F811
    config = TraceConfig(4096, str(tmp_path / "trace.txt"), reuse)
    assert added_by(traced, trace_config=config) == 1
    config.trace_to_json(config.physical_mlir_path, str(tmp_path / "trace.json"))
    ((name, *calls),) = get_cycles_summary(str(tmp_path / "trace.json"))
    assert name.startswith("core_trace")
    assert len(calls) == 4 and min(calls) > 0
    assert {e["ph"] for e in json.loads((tmp_path / "trace.json").read_text())} == set("MBE")


@pytest.mark.parametrize(("device", "shift"), [("npu1", 1), ("npu2", 0)])
def test_packets_name_the_column_of_the_chip(tmp_path, monkeypatch, device, shift):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", device)
    config = TraceConfig(4096, str(tmp_path / "trace.txt"))
    added_by(traced, trace_config=config)
    lowered = Path(config.physical_mlir_path).read_text()
    (place,) = parse.parse_mlir_trace_events(lowered, shift)[0][PacketType.CORE]
    column, row, *_ = extract_tile(config.read_trace()[0])
    assert f"{row},{column}" == place


def test_the_events_of_a_design_are_listed_by_unit():
    text = """module { aie.device(npu2) { aie.runtime_sequence() { aiex.npu.write32
      {address = 0x340e4 : ui32, column = 3 : i32, row = 2 : i32, value = 0x2221 : ui32} } } }"""
    codes, modes, known = parse.parse_mlir_trace_events(text, 1)
    assert codes == [{"2,4": [0, 0, 0, 0, 0x21, 0x22, 0, 0]}, {}, {}, {}]
    assert modes == [{"2,4": 0}, {}, {}, {}]
    names = [parse.lookup_event_name_by_type(PacketType.CORE, n, known) for n in (0x21, 255)]
    assert names == ["INSTR_EVENT_0", "Unknown"]


def test_an_empty_capture_is_no_valid_trace(capsys):
    assert parse.check_for_valid_trace("full.txt", ["00220001", "f0000000"])
    assert not parse.check_for_valid_trace("empty.txt", ["00000000"] * 8)
    assert "'empty.txt' holds no trace" in capsys.readouterr().err


def test_a_trace_can_be_given_as_register_settings():
    with mlir_mod_ctx() as ctx:

        @aie.device(aie.AIEDevice.npu2)
        def _():
            settings = aie.trace_config(aie.tile(0, 2), "counting")
            with InsertionPoint(settings.body.blocks.append()):
                aie.trace_reg("Performance_Counter2_Event_Value", 1000)
                aie.end()

    assert ctx.module.operation.verify()
    assert 'register = "Performance_Counter2_Event_Value" value = 1000' in str(ctx.module)


def test_the_oldest_form_spells_out_its_events_for_the_oldest_parser():
    worker, rt = iron.Worker(lambda: None, [], trace=1), iron.Runtime()
    with rt.sequence(array(16)):
        rt.enable_trace(1024, coretile_events=[CoreEvent.INSTR_EVENT_1, "LOCK_STALL"])
        rt.start(worker)
    module = iron.Program(NPU1Col1(), rt).resolve_program(SequentialPlacer())
    walked = module.operation.walk()
    writes = [(op.address, op.value) for op in walked if op.name == "aiex.npu.write32"]
    assert writes == [
        (0x2340E0, CoreEvent.LOCK_STALL << 8 | CoreEvent.INSTR_EVENT_1),
        (0x2340E4, 0),
    ]


def test_frames_of_each_length_decode():
    stream = bytes.fromhex("f000000000000105 35 8a01 c0d2 e3 d90a fe dc000000 ff a4")
    assert frames.convert_to_commands([{"2,0": stream}], zero=False)[0]["2,0"] == [
        {"type": "Start", "timer_value": 0x105},
        {"type": "Single0", "event": 3, "cycles": 5},
        {"type": "Single1", "event": 2, "cycles": 0x201},
        {"type": "Multiple0", "event0": 0, "event2": 2, "event3": 3, "cycles": 2},
        {"type": "Repeat0", "repeats": 3},
        {"type": "Repeat1", "repeats": 0x10A},
        {"type": "Event_Sync"},
    ]


def test_a_port_given_by_number_is_the_same_port():
    event = PortEvent(CoreEvent.PORT_RUNNING_1, 2, False)
    assert (event.port, event.channel, event.master) == (WireBundle.DMA, 1, False)


def test_a_trace_file_reads_however_it_was_saved(tmp_path):
    config = TraceConfig(16, str(tmp_path / "t.txt"))
    (tmp_path / "t.txt").write_bytes(b"\xef\xbb\xbf0000000a\r\nffffffff\r\n")
    assert np.array_equal(config.read_trace(), [10, 0xFFFFFFFF, 0, 0])
    (tmp_path / "t.txt").write_text("0a\nxyz")
    with pytest.raises(ValueError, match=r"t\.txt:2"):
        config.read_trace()


def test_every_call_gets_the_same_trace(tmp_path):
    config, traces = TraceConfig(8192, str(tmp_path / "trace.txt")), []
    for _ in range(3):
        assert added_by(traced, trace_config=config) == 1
        config.trace_to_json(config.physical_mlir_path, str(tmp_path / "trace.json"))
        traces.append(get_cycles_summary(str(tmp_path / "trace.json")))
    assert traces[0] == traces[1] == traces[2] and len(traces[0][0]) == 5


@pytest.mark.parametrize("gap", [(1 << 18) - 1, 1 << 18, 5 * (1 << 18) + 77])
def test_a_gap_longer_than_a_frame_can_count_is_decoded_whole(gap):
    writer = FrameWriter()
    writer.start(0)
    writer.events(0b01, 3, 1)
    writer.events(0b10, gap, 1)
    design = """aie.device(npu2) { aie.runtime_sequence() { aiex.npu.write32
      {address = 0x340e0 : ui32, column = 0 : i32, row = 2 : i32, value = 0x2221 : ui32} } }"""
    events = parse_trace(writer.packets(0x80020001), design)
    first, second = (event["ts"] for event in events if event["ph"] == "B")
    assert second - first == gap + 1
