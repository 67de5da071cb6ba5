"""Control packets: register reads and writes that travel through the stream switches."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from tilewright.formats.binary import WORD_MASK, Reader
from tilewright.frozen import frozen
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER, with_parity

MAX_WORDS = 4


class Operation(IntEnum):
    WRITE = 0
    READ = 1
    WRITE_WITH_RETURN = 2


@frozen(slots=True)
class ControlPacket:
    """`packet_id` steers it to a tile; `offset` is within that tile; replies carry `stream_id`."""

    offset: int
    data: tuple[int, ...] = ()
    operation: int = Operation.WRITE
    length: int = 0  # of a read
    stream_id: int = 0
    packet_id: int = 0
    packet_type: int = 0

    def words(self) -> list[int]:
        route = STREAM_HEADER.pack(id=self.packet_id, type=self.packet_type)
        header = CONTROL_HEADER.pack(
            address=self.offset,
            beats=(len(self.data) or self.length) - 1,
            operation=self.operation,
            stream_id=self.stream_id,
        )
        return [with_parity(route), with_parity(header), *(w & WORD_MASK for w in self.data)]


def encode_packets(packets: Iterable[ControlPacket]) -> list[int]:
    return [word for packet in packets for word in packet.words()]


def decode_packets(data: bytes) -> list[ControlPacket]:
    reader, packets, at = Reader(data, "control packets"), [], 0
    while at < len(data):
        first, second = reader.words(at, 2, "a packet's headers")
        if first.bit_count() % 2 == 0 or second.bit_count() % 2 == 0:
            raise reader.error(f"the packet at byte {at} has the wrong parity")
        route, header = STREAM_HEADER.unpack(first), CONTROL_HEADER.unpack(second)
        count, reads = header["beats"] + 1, header["operation"] == Operation.READ
        payload = () if reads else reader.words(at + 8, count, "a packet's data")
        packets.append(
            ControlPacket(
                header["address"],
                payload,
                header["operation"],
                count if reads else 0,
                header["stream_id"],
                route["id"],
                route["type"],
            )
        )
        at += 8 + 4 * len(payload)
    return packets
