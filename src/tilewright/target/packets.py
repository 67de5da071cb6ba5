"""The header words of packets on the streams."""

from __future__ import annotations

from tilewright.target.registers import Register

STREAM_HEADER = Register("Stream_Header", "", 0, "id:0-4 type:12-14 row:16-20 column:21-27")
CONTROL_HEADER = Register(
    "Control_Header", "", 0, "address:0-19 beats:20-21 operation:22-23 stream_id:24-30"
)


def with_parity(header: int) -> int:
    """Sets the top bit so that the number of ones is odd."""
    return header | (header.bit_count() % 2 == 0) << 31
