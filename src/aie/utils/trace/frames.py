"""From the words of a capture to the frames of each trace unit, in the forms that scripts use.

Words are strings of eight hexadecimal digits. A `PerUnit` has, for each `PacketType`, a
dictionary by "row,column".
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from aie.utils.trace.events import PacketType
from aie.utils.trace.packets import parse_pkt_hdr_in_stream
from tilewright.formats.trace_frames import PACKET_WORDS

PerUnit = list[dict[str, Any]]
Frame = dict[str, Any]
_Format = tuple[str, str, dict[str, int]]

_ZERO, _FILLER, _UNWRITTEN = "00000000", "fefefefe", "a5a5a5a5"
# Each frame's leading bits, then its fields with their widths. A frame without a name is dropped.
_IN_EVERY_MODE: tuple[_Format, ...] = (
    ("Repeat0", "1110", {"repeats": 4}),
    ("Repeat1", "110110", {"repeats": 10}),
    ("", "110111", {"": 26}),
    ("Event_Sync", "11111111", {}),
)
_EVENT_TIME = (
    ("Single0", "0", {"event": 3, "cycles": 4}),
    ("Single1", "100", {"event": 3, "cycles": 10}),
    ("Single2", "101", {"event": 3, "cycles": 18}),
    ("Multiple0", "1100", {"slots": 8, "cycles": 4}),
    ("Multiple1", "110100", {"slots": 8, "cycles": 10}),
    ("Multiple2", "110101", {"slots": 8, "cycles": 18}),
    ("Start", "11110.00", {"timer_value": 56}),
    *_IN_EVERY_MODE,
)
_EVENT_PC = (
    ("EventPC", "110001", {"slots": 8, "": 4, "pc": 14}),
    ("Start", "11110.01", {"timer_value": 56}),
    *_IN_EVERY_MODE,
)


def split_trace_segments(trace_pkts: Sequence[str], min_gap: int = 8) -> list[list[str]]:
    """Several DMA channels can share a buffer, each after a gap of zeros."""
    words = [word for word in trace_pkts if word]
    marks = "".join("0" if word == _ZERO else "x" for word in words)
    runs = re.finditer(f"(?:^0{{1,{min_gap - 1}}})?x(?:0{{0,{min_gap - 1}}}x)*", marks)
    return [words[slice(*run.span())] for run in runs]


def trim_trace_pkts(trace_pkts: Sequence[str]) -> Sequence[str]:
    """Drops what follows the last packet, which ends in filler."""
    triples = enumerate(zip(trace_pkts, trace_pkts[1:], trace_pkts[2:], strict=False))
    ends = (n + 1 for n, (a, b, c) in triples if (a.lower(), b, c) == (_FILLER, _ZERO, _ZERO))
    return trace_pkts[: next(ends, None)]


def trace_pkts_de_interleave(word_stream: Sequence[str]) -> PerUnit:
    """The words of each unit. A packet with a damaged header joins the packet before it."""
    units: PerUnit = [{} for _ in PacketType]
    words = [word for word in word_stream if word]
    current: list[str] = []
    for start in range(0, len(words), PACKET_WORDS):
        header = parse_pkt_hdr_in_stream(int(words[start], 16))
        if header["valid"]:
            current = units[header["type"]].setdefault(f"{header['row']},{header['col']}", [])
        current += words[start + 1 : start + PACKET_WORDS]
    return units


def convert_to_byte_stream(toks_list: PerUnit) -> PerUnit:
    def as_bytes(words: list[str]) -> list[int]:
        return list(bytes.fromhex("".join(w.zfill(8) for w in words if w not in ("", _UNWRITTEN))))

    return [{place: as_bytes(words) for place, words in units.items()} for units in toks_list]


def _frames(stream: Sequence[int], formats: Sequence[_Format], zero: bool) -> Iterator[Frame]:
    by_first_byte = [
        next((row for row in formats if re.match(row[1], f"{byte:08b}")), ("", "." * 8, {}))
        for byte in range(256)
    ]
    data, position = bytes(stream), 0
    while position < len(data):
        name, lead, widths = by_first_byte[data[position]]
        left = sum(widths.values())
        start, position = position, position + (len(lead) + left) // 8
        if not name or position > len(data):
            continue
        bits = int.from_bytes(data[start:position], "big")
        frame: Frame = {"type": name}
        for field, width in widths.items():
            left -= width
            value = 0 if zero and field == "timer_value" else bits >> left & (1 << width) - 1
            if field == "slots":
                frame |= {f"event{slot}": slot for slot in range(width) if value >> slot & 1}
            elif field:
                frame[field] = value
        yield frame


def convert_to_commands(byte_stream_list: PerUnit, zero: bool = True) -> PerUnit:
    """The frames of traces in the event-time mode. With `zero`, each starts at time 0."""
    return [
        {place: list(_frames(stream, _EVENT_TIME, zero)) for place, stream in units.items()}
        for units in byte_stream_list
    ]


def decode_event_pc_stream(byte_stream: Sequence[int], zero: bool = True) -> list[Frame]:
    """The frames of one trace in the event-PC mode."""
    return list(_frames(byte_stream, _EVENT_PC, zero))
