"""Turns a captured trace into the events of a Perfetto timeline."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from aie._errors import misuse
from aie.dialects._target_model import TargetModel
from aie.ir import Module
from aie.utils.trace import frames
from aie.utils.trace.events import ENUM_NAMES, MODULES, PacketType, get_events_for_device
from aie.utils.trace.words import read_trace_words
from tilewright import files
from tilewright.entry import run_command
from tilewright.formats.trace_frames import WRAP_CYCLES
from tilewright.target import TileKind, register_at

Event = dict[str, Any]
_Key = tuple[int, int, int]  # The unit's packet type, row and column.
_LABELS = ("core", "mem", "shim", "memtile")
_EVENT_PC_MODE = 1
_WRAP = "Event_Sync"  # The count of quiet cycles has run over.


@dataclass
class _Unit:
    device: str
    codes: list[int] = field(default_factory=lambda: [0] * 8)
    mode: int = 0

    def names(self, kind: int) -> list[str]:
        known = get_events_for_device(self.device)
        return [lookup_event_name_by_type(kind, code, known) for code in self.codes]


def lookup_event_name_by_type(trace_type: int, code: int, events_module: Any) -> str:
    """`events_module` is what `get_events_for_device` gives."""
    known = getattr(events_module, ENUM_NAMES[trace_type])
    return next((event.name for event in known if event == code), "Unknown")


def check_for_valid_trace(filename: object, trace_pkts: Sequence[str]) -> bool:
    """Whether these hexadecimal words begin with a packet. If not, it says so."""
    is_valid = len(trace_pkts) > 1 and int(trace_pkts[0], 16) != 0
    if not is_valid:
        print(f"'{filename}' holds no trace: check that the design enables one", file=sys.stderr)
    return is_valid


def _configured_units(module: Module) -> dict[_Key, _Unit]:
    """What each trace unit was told to record, from the sequence's register writes."""
    units: dict[_Key, _Unit] = {}
    modes: dict[_Key, int] = {}
    for op in module.operation.walk():
        if op.name == "aie.device":
            device = TargetModel(op.device).tables
        if op.name != "aiex.npu.write32" or not all(
            isinstance(n, int) for n in (op.address, op.value)
        ):
            continue
        tile, offset = device.split_address(op.address)
        column, row = tile if op.column is None else (int(op.column), int(op.row or 0))
        kind = device.kind((column, row))
        register = register_at(TileKind.SHIM if kind is TileKind.SHIM_PL else kind, offset)
        if register is None or not register.name.startswith("Trace_"):
            continue
        key = MODULES.index(register.module), row, column
        values = {name: (op.value & f.mask) >> f.shift for name, f in register.fields.items()}
        modes[key] = values.get("Mode", modes.get(key, 0))
        if register.name.startswith("Trace_Event"):
            for slot, number in values.items():
                units.setdefault(key, _Unit(device.name)).codes[int(slot[-1])] = number
    for key, unit in units.items():
        unit.mode = modes[key]
    return dict(sorted(units.items(), key=lambda item: item[0][0]))


def parse_mlir_trace_events(
    mlir_module_str: str, colshift: int | None = None
) -> tuple[list[dict[str, list[int]]], list[dict[str, int]], Any]:
    """The units' event numbers and their modes, by packet type and "row,column", and the events."""
    module = Module.parse(mlir_module_str)
    codes: list[dict[str, list[int]]] = [{} for _ in PacketType]
    modes: list[dict[str, int]] = [{} for _ in PacketType]
    for (kind, row, column), unit in _configured_units(module).items():
        place = f"{row},{column + (colshift or 0)}"
        codes[kind][place], modes[kind][place] = unit.codes, unit.mode
    devices = (op.device.name for op in module.body if op.name == "aie.device")
    return codes, modes, get_events_for_device(next(devices, ""))


def _captured_streams(words: Iterable[int]) -> dict[_Key, list[int]]:
    streams: dict[_Key, list[int]] = {}
    for segment in frames.split_trace_segments([f"{int(word):08x}" for word in words]):
        packets = frames.trace_pkts_de_interleave(frames.trim_trace_pkts(segment))
        for kind, units in enumerate(frames.convert_to_byte_stream(packets)):
            for place, data in units.items():
                row, column = map(int, place.split(","))
                streams.setdefault((kind, row, column), []).extend(data)
    return dict(sorted(streams.items(), key=lambda item: item[0][0]))


def _with_repeats(decoded: Iterable[frames.Frame]) -> Iterator[tuple[frames.Frame, int]]:
    last = None
    for frame in decoded:
        if "cycles" in frame or "pc" in frame or frame["type"] == _WRAP:
            last = frame
        if last is not None and (last is frame or "repeats" in frame):
            yield last, frame.get("repeats", 1)


def _slots(frame: frames.Frame) -> list[int]:
    return [slot for name, slot in frame.items() if name.startswith("event")]


def _edges(stream: list[int]) -> Iterator[tuple[int, int, Event]]:
    """A frame says which events held in one cycle, after `cycles` in which none did."""
    time, high = 0, set[int]()
    for frame, count in _with_repeats(frames.convert_to_commands([{"": stream}])[0][""]):
        if frame["type"] == _WRAP:
            yield from ((slot, time + 1, {"ph": "E"}) for slot in sorted(high))
            time, high = time + count * WRAP_CYCLES, set()
            continue
        gap, slots = frame["cycles"], _slots(frame)
        for _ in range(count if gap else min(count, 1)):
            ended = high if gap else high.difference(slots)
            yield from ((slot, time + 1, {"ph": "E"}) for slot in sorted(ended))
            time, high = time + 1 + gap, high - ended
            yield from ((slot, time, {"ph": "B"}) for slot in slots if slot not in high)
            high.update(slots)
        time += 0 if gap else max(0, count - 1)


def _samples(stream: list[int]) -> Iterator[tuple[int, int, Event]]:
    """This mode records no times, so the samples are numbered instead."""
    repeated = _with_repeats(f for f in frames.decode_event_pc_stream(stream) if f["type"] != _WRAP)
    for index, frame in enumerate(frame for frame, count in repeated for _ in range(count)):
        for slot in _slots(frame):
            yield slot, index, {"ph": "i", "s": "t", "args": {"pc": frame["pc"]}}


def parse_trace(
    trace_buffer: Iterable[int], mlir_module_str: str, colshift: int | None = None
) -> list[Event]:
    """`mlir_module_str` is the design with its trace lowered, as in `input_with_addresses.mlir`.

    The driver may have run the design `colshift` columns further right; by default the leftmost
    traced columns are taken to be the same.
    """
    units = _configured_units(Module.parse(mlir_module_str))
    streams = _captured_streams(trace_buffer)
    if not streams:
        raise misuse("the trace is empty", help="check that the design enables tracing")
    if colshift is None:
        colshift = min(key[2] for key in streams) - min((key[2] for key in units), default=0)
    units = {(kind, row, column + colshift): unit for (kind, row, column), unit in units.items()}
    pids = {key: pid for pid, key in enumerate(units)}
    names = {key: unit.names(key[0]) for key, unit in units.items()}
    timeline: list[Event] = []
    for kind, row, column in units:
        head = {"ph": "M", "pid": pids[kind, row, column]}
        label = f"{_LABELS[kind]}_trace for tile{row},{column}"
        timeline.append({"name": "process_name", **head, "args": {"name": label}})
        for slot, name in enumerate(names[kind, row, column]):
            timeline.append({"name": "thread_name", **head, "tid": slot, "args": {"name": name}})
    for key, stream in streams.items():
        if key not in units or units[key].mode > _EVENT_PC_MODE:
            problem = "is in the execution mode" if key in units else "is not set up by this design"
            unit_name = f"the {PacketType(key[0]).name.lower()} trace of tile ({key[2]}, {key[1]})"
            raise misuse(f"{unit_name} cannot be decoded: it {problem}")
        for slot, time, details in (_samples if units[key].mode else _edges)(stream):
            event = {"name": names[key][slot], "ts": time, "ph": "", "pid": pids[key]}
            timeline.append(event | {"tid": slot, "args": {}} | details)
    return timeline


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True, help="the trace, one hexadecimal word a line")
    parser.add_argument("--mlir", required=True, help="the design's input_with_addresses.mlir")
    parser.add_argument("--output", required=True, help="the JSON file to write")
    parser.add_argument("--colshift", type=int, help="how many columns further right it ran")
    options = parser.parse_args(argv)
    words, mlir = read_trace_words(options.input), files.read_text(options.mlir)
    lines = map(json.dumps, parse_trace(words, mlir, options.colshift))
    files.write_whole(options.output, "[" + ",\n".join(lines) + "]\n")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, None))
