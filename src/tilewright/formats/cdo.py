"""CDOs: the list of register writes that configures the array."""

from __future__ import annotations

from collections.abc import Iterable

from tilewright.formats.binary import WORD_MASK, Reader, checksum, pack_words
from tilewright.formats.transaction import MaskPoll
from tilewright.target import BlockWrite, MaskWrite, Write

Command = Write | MaskWrite | BlockWrite | MaskPoll

_IDENTS = (0x004F4443, 0x584C4E58)
_VERSION = 0x200
_HEADER_WORDS = 5
_LONG = 255  # in the length byte: the real length follows in a word of its own

_END, _POLL, _MASK_WRITE, _WRITE, _DELAY, _DMA_WRITE = range(0x100, 0x106)
_POLL64, _MASK_WRITE64, _WRITE64 = range(0x106, 0x109)
_NOP, _MARKER = 0x111, 0x119
_PAYLOADS = {_WRITE: 2, _MASK_WRITE: 3, _POLL: 3, _DMA_WRITE: 2}
_WIDE = {_WRITE64: _WRITE, _MASK_WRITE64: _MASK_WRITE, _POLL64: _POLL}
_POLL_MILLISECONDS = 1


def is_cdo(data: bytes) -> bool:
    return data[:4] == b"\x04\0\0\0" and int.from_bytes(data[4:8], "little") in _IDENTS


def write_cdo(commands: Iterable[Command], *, wide: bool = True) -> bytes:
    """A CDO file has `wide` addresses of 64 bits. The CDO inside a PDI has the short forms."""
    body = [_NOP]
    narrow_to_wide = {short: long for long, short in _WIDE.items()}

    def append(opcode: int, *payload: int) -> None:
        if wide:
            opcode, payload = narrow_to_wide[opcode], (0, *payload)
        body.extend((len(payload) << 16 | opcode, *(word & WORD_MASK for word in payload)))

    for command in commands:
        match command:
            case Write():
                append(_WRITE, command.address, command.value)
            case MaskWrite():
                append(_MASK_WRITE, command.address, command.mask, command.value)
            case MaskPoll():
                append(_POLL, command.address, command.mask, command.value, _POLL_MILLISECONDS)
            case BlockWrite():
                _append_block(body, command)
    header = [_HEADER_WORDS - 1, _IDENTS[0], _VERSION, len(body)]
    return pack_words([*header, checksum(header), *body])


def _append_block(body: list[int], block: BlockWrite) -> None:
    length = 2 + len(block.words)
    head = [length << 16 | _DMA_WRITE] if length < _LONG else [_LONG << 16 | _DMA_WRITE, length]
    # The loader moves the data by DMA, which wants it on a 16-byte boundary of the file.
    if gap := -(_HEADER_WORDS + len(body) + len(head) + 2) % 4:
        body += [gap - 1 << 16 | _NOP] + [0] * (gap - 1)
    body += (*head, 0, block.address, *(word & WORD_MASK for word in block.words))


def read_cdo(data: bytes) -> list[Command]:
    reader = Reader(data, "a CDO")
    header = reader.words(0, _HEADER_WORDS, "the header")
    if not is_cdo(data):
        raise reader.error("it does not start with a CDO's mark")
    if header[4] != checksum(header[:4]):
        raise reader.error("the header's checksum is wrong")
    words = reader.words(4 * _HEADER_WORDS, header[3], "the list of commands")
    commands: list[Command] = []
    at = 0
    while at < len(words) and (opcode := words[at] & 0xFFFF) != _END:
        length, start = words[at] >> 16 & 0xFF, at + 1
        if length == _LONG and start < len(words):
            length, start = words[start], start + 1
        if start + length > len(words):
            raise reader.error(f"the command at word {at} runs past the end")
        if opcode not in (_NOP, _MARKER, _DELAY):
            commands.append(_command(reader, opcode, words[start : start + length]))
        at = start + length
    return commands


def _command(reader: Reader, opcode: int, payload: tuple[int, ...]) -> Command:
    if opcode in _WIDE:  # The upper half of an address only says where the array lies.
        opcode, payload = _WIDE[opcode], payload[1:]
    if opcode not in _PAYLOADS:
        raise reader.error(f"it has the command {opcode:#x}, which does not configure an array")
    if len(payload) < _PAYLOADS[opcode]:
        raise reader.error(f"a command {opcode:#x} is too short")
    if opcode == _WRITE:
        return Write(payload[0], payload[1])
    if opcode == _DMA_WRITE:
        return BlockWrite(payload[1], payload[2:])
    return (MaskWrite if opcode == _MASK_WRITE else MaskPoll)(payload[0], payload[2], payload[1])
