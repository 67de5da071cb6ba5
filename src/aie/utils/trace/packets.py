"""Stream headers, and the control packets that ask a tile how its trace went."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.formats.control_packets import ControlPacket, Operation

_CORE_STATUS, _TRACE_STATUS = 0x32004, 0x340D8
_OVERRUN = 3
_RESERVED_BITS = 0x70080FE0


def parity(x: int) -> int:
    return int(x).bit_count() & 1


def pack4bytes(b3: int, b2: int, b1: int, b0: int) -> int:
    return int.from_bytes(bytes(byte & 0xFF for byte in (b3, b2, b1, b0)), "big")


def extract_tile(data: int) -> tuple[int, int, int, int]:
    """The column, row, packet type and packet id in a stream header."""
    word = int(data)
    return word >> 21 & 0x7F, word >> 16 & 0x1F, word >> 12 & 0x3, word & 0x1F


def parse_pkt_hdr_in_stream(word: int) -> dict[str, int]:
    """A header is valid if its parity is odd and its reserved bits are clear."""
    fields = dict(zip(("col", "row", "type", "id"), extract_tile(word), strict=True))
    return {"valid": bool(parity(word)) and not int(word) & _RESERVED_BITS, **fields}


def create_ctrl_pkt(operation: int, beats: int, addr: int, ctrl_pkt_read_id: int = 28) -> int:
    """The header of a control packet that moves `beats` + 1 words."""
    return ControlPacket(addr, (), operation, beats + 1, ctrl_pkt_read_id).words()[1]


def status_requests() -> NDArray[np.uint32]:
    reads = [create_ctrl_pkt(Operation.READ, 0, offset) for offset in (_CORE_STATUS, _TRACE_STATUS)]
    return np.array(reads + [0] * 6, np.uint32)


def overflowed_tiles(answers: Any) -> Iterator[tuple[int, int]]:
    for header, status in zip(answers[::2], answers[1::2], strict=False):
        if status >> 8 == _OVERRUN:
            yield extract_tile(header)[:2]
