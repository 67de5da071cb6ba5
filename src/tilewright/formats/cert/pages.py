"""Assembled control code: each uC's pages as the bytes that its firmware fetches."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.diagnostics import InputError, Location
from tilewright.formats.binary import WORD_MASK
from tilewright.formats.cert.code import Descriptor, Instruction, Job
from tilewright.target import control_code as facts
from tilewright.target.control_code import HEADER_BYTES, INSTRUCTIONS, PAGE_BYTES, Operand

FILLER = 0xA5
ADDRESS_BYTES = 12  # The words of a shim descriptor that can hold its address.
LONGEST_COPY = 0x7FFF
HIGHEST_ADDRESS = (1 << 61) - 1
_MARK = 0xFFFF
_HEADER = struct.Struct("<HH4xHH4x")  # the mark, the page's number and length, the next's length
_DESCRIPTOR = struct.Struct("<HHiQ")  # words, flags, the table's distance, the address
_HAS_NEXT, _IS_EXTERNAL, _IS_RELATIVE = 1, 2, 4
_NAMES = {form.opcode: name for name, form in INSTRUCTIONS.items()}
_REGISTER_FILES = {Operand.REGISTER: facts.REGISTERS, Operand.LOCAL_BARRIER: facts.LOCAL_BARRIERS}


class Patch(NamedTuple):
    """XRT adds the address that `symbol` names to the shim descriptor at `pointer`."""

    controller: int
    page: int
    pointer: int
    symbol: str


class DecodedPage(NamedTuple):
    """Its jobs hold pointers and page numbers in place of labels. `body` follows the header."""

    number: int
    jobs: list[Job]
    body: bytes
    data_start: int
    is_last: bool


@dataclass
class PagedCode:
    """By uC, the pages and the buffers behind them. `lines` is by uC and offset, and optional."""

    target: facts.Target
    images: dict[int, bytes] = field(default_factory=dict)
    pads: dict[int, bytes] = field(default_factory=dict)
    patches: list[Patch] = field(default_factory=list)
    lines: dict[tuple[int, int], Location | None] = field(default_factory=dict)

    def page_count(self, controller: int) -> int:
        return len(self.images[controller]) // PAGE_BYTES

    def page(self, controller: int, number: int) -> DecodedPage:
        return _Decoder(self, controller, number).page()

    def pages_from(self, controller: int, first: int) -> Iterator[DecodedPage]:
        """A uC's own code from page 0, or else a section."""
        yield (page := self.page(controller, first))
        while not page.is_last:
            yield (page := self.page(controller, page.number + 1))


def header(number: int, length: int, next_length: int) -> bytes:
    return _HEADER.pack(_MARK, number, length, next_length)


def encode(name: str, operands: tuple[int, ...] = (), job_size: int | None = None) -> bytes:
    form = INSTRUCTIONS[name]
    fields = [_stored(kind, value) for kind, value in zip(form.operands, operands, strict=True)]
    return struct.pack(form.layout, form.opcode, *fields, *([job_size] if job_size else []))


def _stored(kind: Operand, value: int) -> int:
    if kind is Operand.ARGUMENT and value != facts.OWN_ADDRESS:
        return 2 * value
    return value + (kind is Operand.REMOTE_BARRIER)


def _meant(kind: Operand, value: int) -> int:
    if kind is Operand.ARGUMENT and value != facts.OWN_ADDRESS:
        return value // 2
    return value - (kind is Operand.REMOTE_BARRIER)


def encode_descriptor(descriptor: Descriptor, pointer: int) -> bytes:
    """It stands at `pointer`, and has a pointer for its table."""
    table, address, length, has_next, is_external = descriptor
    flags = _IS_RELATIVE | has_next * _HAS_NEXT | is_external * _IS_EXTERNAL
    return _DESCRIPTOR.pack(length, flags, table - pointer, address)


def descriptor_at(body: bytes | bytearray, pointer: int) -> Descriptor | None:
    """None unless a descriptor with a table inside the page stands there."""
    if pointer % facts.DATA_ALIGNMENT or pointer + _DESCRIPTOR.size > len(body):
        return None
    length, flags, distance, address = _DESCRIPTOR.unpack_from(body, pointer)
    table = pointer + distance
    if not flags & _IS_RELATIVE or table % 4 or not 0 <= table < len(body):
        return None
    return Descriptor(table, address, length, bool(flags & _HAS_NEXT), bool(flags & _IS_EXTERNAL))


def shim_address(target: facts.Target, body: bytes | bytearray, pointer: int) -> int:
    """The address in the shim descriptor at `pointer`."""
    words: tuple[int, ...] = struct.unpack_from("<3I", body, pointer)
    return (words[target.high_word] & target.high_mask) << 32 | words[1]


def add_to_shim_address(target: facts.Target, body: bytearray, pointer: int, amount: int) -> None:
    total = shim_address(target, body, pointer) + amount
    words = list(struct.unpack_from("<3I", body, pointer))
    words[1] = total & WORD_MASK
    words[target.high_word] &= ~target.high_mask
    words[target.high_word] |= total >> 32 & target.high_mask
    struct.pack_into("<3I", body, pointer, *words)


class _Decoder:
    def __init__(self, code: PagedCode, controller: int, number: int) -> None:
        self.code, self.controller, self.number = code, controller, number
        self.start = number * PAGE_BYTES + HEADER_BYTES
        if number >= code.page_count(controller):
            raise self._error("the code names it, but ends before it")
        image = code.images[controller]
        mark, _, length, self.next_length = _HEADER.unpack_from(image, number * PAGE_BYTES)
        if mark != _MARK or not HEADER_BYTES < length <= PAGE_BYTES or length % 4:
            raise self._error("its header is damaged")
        self.body, self.at = image[self.start : self.start + length - HEADER_BYTES], 0

    def _error(self, reason: str) -> InputError:
        return InputError(f"page {self.number} of uC {self.controller} cannot be read: {reason}")

    def page(self) -> DecodedPage:
        jobs = []
        while (start := self._next()).name != "eof":
            if start.name not in facts.JOB_STARTS:
                raise self._error(f"{INSTRUCTIONS[start.name].mnemonic} stands outside any job")
            jobs.append(self._job(start))
        data_start = min(self.at + -self.at % facts.DATA_ALIGNMENT, len(self.body))
        return DecodedPage(self.number, jobs, self.body, data_start, not self.next_length)

    def _job(self, start: Instruction) -> Job:
        (number, size), steps = start.operands, []
        end = self.at - INSTRUCTIONS[start.name].size + size
        while (step := self._next()).name not in ("end_job", "eof", *facts.JOB_STARTS):
            steps.append(step)
        if step.name != "end_job" or self.at != end:
            raise self._error(f"job {number} does not end where its size says")
        return Job(number, steps, start.location, start.name)

    def _next(self) -> Instruction:
        while self.at < len(self.body) and self.body[self.at] == FILLER:
            self.at += 1
        at = self.at
        if at < len(self.body) and self.body[at] not in _NAMES:
            raise self._error(f"the opcode {self.body[at]:#04x} at {at:#x} is not known")
        name = _NAMES[self.body[at]] if at < len(self.body) else "eof"
        form = INSTRUCTIONS[name]
        self.at += form.size
        if self.at > len(self.body):
            raise self._error("it ends before its EOF")
        _, *fields = struct.unpack_from(form.layout, self.body, at)
        for position, kind in enumerate(form.operands):
            fields[position] = _meant(kind, fields[position])
            if not 0 <= fields[position] < _REGISTER_FILES.get(kind, 1 << 32):
                raise self._error(f"operand {position + 1} at {at:#x} is out of range")
        location = self.code.lines.get((self.controller, self.start + at))
        return Instruction(name, tuple(fields), location)
