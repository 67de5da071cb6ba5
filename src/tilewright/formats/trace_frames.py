"""The frames in which a trace unit in event-time mode writes down which of its 8 events fired.

A frame names the events of one cycle and counts the quiet cycles before it. Frames fill words from
the top byte, and none is split between two words.
"""

from __future__ import annotations

PACKET_WORDS = 8  # a header, then frames
WRAP_CYCLES = 1 << 18  # the quiet cycles after which their count runs over

_FILLER, _COUNTER_WRAPPED, _START = 0xFE, 0xFF, 0xF0
_MOST_REPEATS = (1 << 10) - 1

# From the shortest form up: bits of the gap, bytes, and the leading bits that mark the form.
_SINGLE = ((4, 1, 0x00), (10, 2, 0x8000), (18, 3, 0xA00000))
_MULTIPLE = ((4, 2, 0xC000), (10, 3, 0xD00000), (18, 4, 0xD4000000))


class FrameWriter:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self._bytes)

    def start(self, timer: int) -> None:
        self._put(_START << 24 | timer >> 32 & 0xFFFFFF, 4)
        self._put(timer & 0xFFFFFFFF, 4)

    def events(self, slots: int, gap: int, cycles: int) -> None:
        """After `gap` quiet cycles, the slots in a bit mask fire for `cycles` cycles on end."""
        wraps, gap = divmod(gap, WRAP_CYCLES)
        for _ in range(wraps):
            self._put(_COUNTER_WRAPPED, 1)
        self._frame(slots, gap)
        cycles -= 1
        if cycles and gap:  # A repeat would repeat the gap too.
            self._frame(slots, 0)
            cycles -= 1
        while cycles:
            count = min(cycles, _MOST_REPEATS)
            self._put(*((0xE0 | count, 1) if count < 16 else (0xD800 | count, 2)))
            cycles -= count

    def _frame(self, slots: int, gap: int) -> None:
        single = slots.bit_count() == 1
        bits, size, mark = next(f for f in (_SINGLE if single else _MULTIPLE) if gap < 1 << f[0])
        self._put(mark | (slots.bit_length() - 1 if single else slots) << bits | gap, size)

    def _put(self, frame: int, size: int) -> None:
        if size > (room := 4 - len(self._bytes) % 4):
            self._bytes += bytes([_FILLER]) * room
        self._bytes += frame.to_bytes(size, "big")

    def packets(self, header: int) -> list[int]:
        """The words of all the packets, the last one filled up."""
        size = 4 * (PACKET_WORDS - 1)
        data = self._bytes + bytes([_FILLER]) * (-len(self._bytes) % size)
        words = []
        for at in range(0, len(data), 4):
            if at % size == 0:
                words.append(header)
            words.append(int.from_bytes(data[at : at + 4], "big"))
        return words
