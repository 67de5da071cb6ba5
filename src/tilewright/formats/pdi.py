"""PDIs: the boot-image wrapper in which a CDO reaches the NPU's firmware."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from tilewright.formats.binary import Reader, checksum, pack_words, padded
from tilewright.formats.cdo import Command, read_cdo, write_cdo

_BUS_WIDTH_MARK = pack_words([0xDD, 0x11223344, 0x55667788, 0x99AABBCC])
_TABLE_WORDS, _IMAGE_WORDS, _PARTITION_WORDS = 32, 16, 32
_TABLE_AT = len(_BUS_WIDTH_MARK) // 4
_IMAGE_AT = _TABLE_AT + _TABLE_WORDS
_PARTITION_AT = _IMAGE_AT + _IMAGE_WORDS
_DATA_AT = _PARTITION_AT + _PARTITION_WORDS

_VERSION = 0x40000
_ID_CODE = 0x14CA8093
_PARTIAL = int.from_bytes(b"PPDI", "big")
_IMAGE_ID = 0x1C000000
_CDO_PARTITION = 0x02000006


def is_pdi(data: bytes) -> bool:
    return data.startswith(_BUS_WIDTH_MARK)


def write_pdi(commands: Iterable[Command]) -> bytes:
    cdo = write_cdo(commands, wide=False)
    content = padded(cdo, 16)
    sizes = _PARTITION_WORDS << 16 | _IMAGE_WORDS << 8 | _TABLE_WORDS
    table = [_VERSION, 1, _IMAGE_AT, 1, _PARTITION_AT, 0, _ID_CODE, 0, 0, 0, _PARTIAL, sizes]
    table += [_IMAGE_WORDS + _PARTITION_WORDS, 0, 0, 0, 0, 1]
    name = struct.unpack("<4I", b"aie_image".ljust(16, b"\0"))
    image = [_PARTITION_AT, 1, 0, 0, *name, _IMAGE_ID]
    partition = [len(content) // 4, len(cdo) // 4, len(content) // 4, 0, 0, 0]
    partition += [0xFFFFFFFF, 0xFFFFFFFF, _DATA_AT, _CDO_PARTITION, 1]
    headers = ((table, _TABLE_WORDS), (image, _IMAGE_WORDS), (partition, _PARTITION_WORDS))
    return _BUS_WIDTH_MARK + b"".join(_sealed(*header) for header in headers) + content


def _sealed(words: list[int], size: int) -> bytes:
    return pack_words([*words, *[0] * (size - 1 - len(words)), checksum(words)])


def read_pdi(data: bytes) -> list[Command]:
    """The commands of all the partitions, in order."""
    reader = Reader(data, "a PDI")
    if not is_pdi(data):
        raise reader.error("it does not start with a PDI's mark")
    table = _header(reader, _TABLE_AT, _TABLE_WORDS, "the image header table")
    commands: list[Command] = []
    at = table[4]
    for number in range(table[3]):
        header = _header(reader, at, _PARTITION_WORDS, f"the header of partition {number}")
        commands += read_cdo(reader.slice(4 * header[8], 4 * header[1], f"partition {number}"))
        if header[3] <= at:
            break
        at = header[3]
    return commands


def _header(reader: Reader, at: int, size: int, part: str) -> tuple[int, ...]:
    words = reader.words(4 * at, size, part)
    if words[-1] != checksum(words[:-1]):
        raise reader.error(f"the checksum of {part} is wrong")
    return words
