"""Figures from a decoded trace, where `event0()` and `event1()` mark a kernel's start and end."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from aie.utils.trace.frames import (
    convert_to_byte_stream,
    convert_to_commands,
    decode_event_pc_stream,
    split_trace_segments,
    trace_pkts_de_interleave,
    trim_trace_pkts,
)
from aie.utils.trace.packets import (
    create_ctrl_pkt,
    extract_tile,
    pack4bytes,
    parity,
    parse_pkt_hdr_in_stream,
)
from tilewright import files

__all__ = [
    "convert_to_byte_stream",
    "convert_to_commands",
    "create_ctrl_pkt",
    "decode_event_pc_stream",
    "extract_tile",
    "get_cycles",
    "get_cycles_summary",
    "get_vector_time",
    "pack4bytes",
    "parity",
    "parse_pkt_hdr_in_stream",
    "print_cycles_summary",
    "split_trace_segments",
    "trace_pkts_de_interleave",
    "trim_trace_pkts",
]

_Events = list[dict[str, Any]]


def _read(path: str) -> _Events:
    return list(json.loads(files.read_text(path)))


def _spans(events: _Events, opening: tuple[str, str], closing: tuple[str, str]) -> Iterator[range]:
    start = None
    for event in events:
        mark = event["name"], event["ph"]
        if start is None and mark == opening:
            start = event["ts"]
        elif start is not None and mark == closing:
            yield range(start, event["ts"])
            start = None


def _kernel_calls(events: _Events) -> list[range]:
    return list(_spans(events, ("INSTR_EVENT_0", "B"), ("INSTR_EVENT_1", "B")))


def get_cycles(trace_path: str) -> float:
    """The cycles of the first kernel call, or infinity if none was recorded whole."""
    return next(map(len, _kernel_calls(_read(trace_path))), math.inf)


def get_cycles_summary(trace_path: str) -> list[list[Any]]:
    """For each trace unit, its name and then the cycles of each kernel call."""
    events = _read(trace_path)
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    own = {pid: [event for event in events if event["pid"] == pid] for pid in names}
    return [[name, *map(len, _kernel_calls(own[pid]))] for pid, name in names.items()]


def print_cycles_summary(trace_path: str) -> None:
    """Tests match these lines, so their wording is fixed."""
    for name, *calls in get_cycles_summary(trace_path):
        print(f"{name}\nTotal number of full kernel invocations is {len(calls)}")
        if calls:
            figures = calls[0], min(calls), sum(calls) / len(calls), max(calls)
            print("First/Min/Avg/Max cycles is", "/ ".join(map(str, figures)))


def get_vector_time(trace: str) -> float:
    """The share of the last kernel call in which vector instructions ran."""
    events = _read(trace)
    call = next(reversed(_kernel_calls(events)), range(0))
    busy = _spans(events, ("INSTR_VECTOR", "B"), ("INSTR_VECTOR", "E"))
    inside = (span for span in busy if call.start <= span.start and span.stop <= call.stop)
    return sum(map(len, inside)) / max(1, len(call))
