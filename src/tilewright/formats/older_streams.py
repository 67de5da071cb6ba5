"""The forms that instruction files had before transaction streams of version 0.1 prevailed.

Each is turned into such a stream as it is read, so that nothing else knows of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tilewright.formats.binary import Reader, pack_words

_HEXADECIMAL = re.compile(rb"(?:\xef\xbb\xbf)?((?:\s*+(?:0[xX])?[0-9A-Fa-f]{8}\b)++)\s*+")
#: Its first word is its length in words. The rest names a symbol of the firmware.
_PROLOGUE, _PROLOGUE_WORDS = pack_words([0x11, 0x01000405, 0x01000100, 0x0B590100]), 17
_NPU1_HEADER = (0x06030100, 0x105)
_SHIM_DESCRIPTORS, _DESCRIPTOR_BYTES = 0x1D000, 32
_COLUMN_SHIFT, _ROW_SHIFT = 25, 20

Words = Sequence[int]


def from_text(data: bytes) -> bytes:
    """A file of hexadecimal words, one to a line, as those words. Any other stays as it is."""
    if not (match := _HEXADECIMAL.fullmatch(data)):
        return data
    return pack_words([int(word, 16) for word in match[1].split()])


def has_prologue(data: bytes | memoryview) -> bool:
    return data[: len(_PROLOGUE)] == _PROLOGUE


def is_unpadded(data: bytes) -> bool:
    """Version 1.0, which has the ops of 0.1 without their padding."""
    return len(data) >= 16 and data[:2] == b"\x01\x00" and data[2] in (3, 4)


def upgraded(data: bytes) -> bytes:
    reader = Reader(data, "a transaction stream")
    if has_prologue(data):
        words = reader.words(0, len(data) // 4, "the stream")
        header, ops = _NPU1_HEADER, list(_after_prologue(reader, words))
    elif is_unpadded(data):
        first, second, count, size = reader.words(0, 4, "the header")
        words = reader.words(0, size // 4, "the stream that the header announces")
        header, ops = (first ^ 0x0101, second), list(_unpadded(reader, words, count))
    else:
        return data
    body = [word for op in ops for word in op]
    return pack_words([*header, len(ops), 4 * (4 + len(body)), *body])


def _write(address: int, value: int) -> Words:
    return 0, 0, address, 0, value, 24


def _block_write(address: int, words: Words) -> Words:
    return 1, 0, address, 4 * (4 + len(words)), *words


def _patch(address: int, argument: int, low: int, high: int = 0) -> Words:
    return 0x81, 48, 0, 0, 0, 0, address, 0, argument, 0, low, high


def _unpadded(reader: Reader, words: Words, count: int) -> Iterator[Words]:
    at = 4
    for number in range(count):
        first, second, third = (*words[at : at + 3], 0, 0, 0)[:3]
        opcode = first & 0xFF
        lengths = {0: 3, 1: max(third // 4, 3), 3: 4, 4: 4, 0x80: 4, 0x81: 6}
        if opcode not in lengths:
            raise reader.error(f"op {number} has the unknown opcode {opcode}")
        op = words[at : (at := at + lengths[opcode])]
        if at > len(words):
            raise reader.error(f"op {number} of {count} does not fit in its {4 * len(words)} bytes")
        match opcode:
            case 0:
                yield _write(second, third)
            case 1:
                yield _block_write(second, op[3:])
            case 3 | 4:
                yield opcode, 0, second, 0, third, op[3], 28
            case 0x80:
                yield op
            case _:
                yield _patch(*op[2:])


def _after_prologue(reader: Reader, words: Words) -> Iterator[Words]:
    """Each op has its opcode, column and row in the first word's high bytes. A zero ends them."""
    at = _PROLOGUE_WORDS
    while at < len(words) and words[at]:
        low, row, column, opcode = words[at].to_bytes(4, "little")
        if (length := {2: 3, 3: 2, 6: 10}.get(opcode)) is None:
            raise reader.error(f"word {at} has the unknown opcode {opcode}")
        op = words[at : (at := at + length)]
        if at > len(words):
            raise reader.error("its last op is cut short")
        if opcode == 2:
            yield _write(column << _COLUMN_SHIFT | row << _ROW_SHIFT | op[1], op[2])
        elif opcode == 3:
            yield 0x80, 16, op[0] & 0xFFFFFF, op[1]
        else:  # A shim's descriptor, which has a number of columns in the place of the row.
            for each in range(column, column + max(row, 1)):
                start = each << _COLUMN_SHIFT | _SHIM_DESCRIPTORS + _DESCRIPTOR_BYTES * (low & 15)
                yield _block_write(start, op[2:])
                yield _patch(start + 4, low >> 4, op[3])
