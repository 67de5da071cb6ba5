"""Words what the checks in core code report."""

from __future__ import annotations

import ctypes
import enum
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from tilewright import origins
from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.frozen import frozen
from tilewright.target.windows import OWN_MEMORY

_FAULT = struct.Struct("<IIIIQQ4q")
_PLACE = struct.Struct("<QQIIQ")
_NO_SITE = 0xFFFFFFFF
_CONVERSION = re.compile(r"%([-+ #0-9.*]*)([hlzjtL]*)(.)", re.S)


class Kind(enum.IntEnum):
    """`enum tw_fault_kind`, and those that runtime/runtime.h adds."""

    WRITE_OUT_OF_BOUNDS = 1
    READ_OUT_OF_BOUNDS = 2
    WILD_ACCESS = 3
    MISALIGNED = 4
    NOT_HELD = 5
    UNINITIALIZED = 6
    BROKEN_PROMISE = 7
    ABORT = 8
    DIVISION_BY_ZERO = 9
    RUNAWAY_STACK = 10
    STACK_OVERFLOW = 11
    UNMODELLED = 12
    PRINT = 13
    STALE_PARAMETER = 64
    NOT_FINITE = 65
    NARROWING = 66


def _string(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace") if address else ""


def read_place(address: int | None) -> tuple[Location, str] | None:
    """The line and the function that a `tw_place` names."""
    if not address:
        return None
    file, function, line, column, source = _PLACE.unpack(ctypes.string_at(address, _PLACE.size))
    path = origins.quotable(_string(file), _string(source)) if source else _string(file)
    return (Location(path, line, column), _string(function)) if file else None


def _format(template: str, words: list[int]) -> str:
    """C's printf, on arguments that were collected as 64-bit words."""

    def convert(match: re.Match[str]) -> str:
        flags, length, kind = match.groups()
        if kind == "%" or len(words) <= flags.count("*"):
            return "%" if kind == "%" else match[0]
        flags = re.sub(r"\*", lambda _: str(words.pop(0)), flags)
        word = words.pop(0)
        if not re.fullmatch(r"[-+ #]*\d{0,3}(\.\d{0,3})?", flags):
            flags = ""
        if kind in "aAeEfFgG":
            number: float = struct.unpack("<d", struct.pack("<q", word))[0]
            return number.hex() if kind in "aA" else f"%{flags}{kind}" % number
        if kind in "sc":
            return f"%{flags}s" % (_string(word) if kind == "s" else chr(word & 0xFF))
        bits = {"hh": 8, "h": 16, "": 32, "l": 32}.get(length, 64)
        word &= (1 << bits) - 1
        if kind in "di" and word >> (bits - 1):
            word -= 1 << bits
        return f"{word:#x}" if kind == "p" else f"%{flags}{kind if kind in 'oxX' else 'd'}" % word

    return _CONVERSION.sub(convert, template)


@frozen
class Fault:
    """A copy of a `tw_fault`."""

    kind: Kind
    fatal: bool
    site: int
    other_site: int
    place: tuple[Location, str] | None
    text: str
    values: tuple[int, ...]

    @classmethod
    def read(cls, address: int) -> Fault:
        """Must be called while the core is still inside the `fault` service."""
        fields = _FAULT.unpack(ctypes.string_at(address, _FAULT.size))
        kind, fatal, site, other_site, place, text_address, *values = fields
        text = _string(text_address)
        if kind == Kind.PRINT:
            text = _format(text, list((ctypes.c_int64 * values[1]).from_address(values[0])))
        return cls(Kind(kind), bool(fatal), site, other_site, read_place(place), text, (*values,))


@dataclass
class _Wording:
    kind: str
    predicate: str
    help: str | None = None
    notes: tuple[Note, ...] = ()


BufferNamer = Callable[[int], str | None]
SiteLocator = Callable[[int], Location | None]


def _memory_wording(fault: Fault, site: SiteLocator, buffer: BufferNamer) -> _Wording:
    address, extent, offset, packed = fault.values
    size, alignment, writes = packed & 0xFFFFFFFF, packed >> 32 & 0xFFFF, packed >> 48
    name = buffer(address) if address else fault.text
    subject = f"'{name}'" if name else f"the buffer at {address:#x}" if address else "an array"
    verb = "writes" if writes else "reads"
    amount = f"{size} byte{'s' if size != 1 else ''}"
    access = f"{verb} {amount} at offset {offset} of {subject}"
    if fault.kind == Kind.WILD_ACCESS:
        pointer = "a null pointer" if 0 <= offset < 4096 else "a pointer to none of its memory"
        help_ = "pass the kernel every buffer that it takes, and check how the pointer is made"
        return _Wording("out-of-bounds", f"{verb} {amount} through {pointer}", help_)
    if fault.kind == Kind.MISALIGNED:
        floor = offset - (address + offset) % alignment
        return _Wording(
            "misaligned",
            f"{access}, and this vector access needs an address that is a multiple of {alignment}",
            "move by whole vectors, or use "
            f"aie::{'store' if writes else 'load'}_unaligned_v with no false promise of alignment",
            (Note(f"the device ignores the low address bits, and {verb} at offset {floor}"),),
        )
    if fault.kind == Kind.NOT_HELD:
        if fault.other_site == _NO_SITE:
            return _Wording("not-held", f"{access} before acquiring it", "acquire the object first")
        note = Note("it was released here, so another may be using it", site(fault.other_site))
        help_ = "release the object after its last use"
        return _Wording("not-held", f"{access}, which it no longer holds", help_, (note,))
    if fault.kind == Kind.UNINITIALIZED:
        help_ = "tile memory keeps what the last design left there; zero or fill it first"
        return _Wording("uninitialized", f"{access}, which nothing has written", help_)
    notes: tuple[Note, ...] = ()
    if address:
        victim = buffer(address + (offset if offset < 0 else max(offset, extent)))
        if victim and victim != name:
            notes = (Note(f"on the device this {'overwrites' if writes else 'reads'} '{victim}'"),)
    help_ = "make the sizes and element types of the code and of its buffers agree"
    return _Wording("out-of-bounds", f"{access}, which has {extent} bytes", help_, notes)


def _parameter_wording(fault: Fault, buffer: BufferNamer, writer: SiteLocator) -> _Wording:
    address, word, old, new = fault.values
    subject = f"'{name}'" if (name := buffer(address)) else f"the buffer at {address:#x}"
    return _Wording(
        "race",
        f"reads {old} from word {word} of {subject} before the sequence changes it, and goes on "
        "with the old value",
        "make the worker wait at a barrier before it reads, and close that barrier in every round",
        (Note(f"the sequence writes {new}", writer(address - address % 4 + 4 * word)),),
    )


def _numerics_wording(fault: Fault) -> _Wording:
    if fault.kind == Kind.NOT_FINITE:
        made = "a NaN" if fault.values[0] else "an infinity"
        advice = "scale the operands, or keep them within the operation's domain"
        return _Wording("numerics", f"makes {made} from finite operands", advice)
    value, bits, saturates = fault.values[:3]
    predicate = f"narrows {value} to {bits} bits, which {'saturates' if saturates else 'wraps'}"
    advice = "shift further or keep a wider type" + ("" if saturates else ", or saturate")
    return _Wording("numerics", predicate, advice)


def _wording(fault: Fault, site: SiteLocator, buffer: BufferNamer) -> _Wording:
    if fault.kind == Kind.BROKEN_PROMISE:
        count, least, most = fault.values[:3]
        promise = f"at least {least}" if count < least else f"at most {most}"
        return _Wording(
            "broken-promise",
            f"runs a loop {count} time{'s' if count != 1 else ''} that promises {promise}",
            "the device's compiler relies on the promise without checking it; correct the count",
        )
    if fault.kind == Kind.STACK_OVERFLOW:
        used, size = fault.values[:2]
        reach = OWN_MEMORY[size:used:4]
        victim = next(filter(None, map(buffer, reach)), None)
        return _Wording(
            "stack-overflow",
            f"has {used} bytes of local arrays on a stack of {size} bytes",
            f"set the worker's stack_size above {used}, with room for the rest of the frame",
            (Note(f"on the device the stack grows into '{victim}'"),) if victim else (),
        )
    if fault.kind == Kind.RUNAWAY_STACK:
        return _Wording(
            "stack-overflow",
            f"needs far more stack than a tile has memory; its stack is {fault.values[0]} bytes",
            "look for recursion without an end, or a huge local array",
        )
    if fault.kind == Kind.DIVISION_BY_ZERO:
        return _Wording("division-by-zero", "divides by zero")
    if fault.kind == Kind.ABORT and fault.text.startswith("not-python\n"):
        kind, predicate, advice = fault.text.split("\n", 2)
        return _Wording(kind, predicate, advice)
    if fault.kind == Kind.ABORT:
        return _Wording("abort", fault.text)
    if fault.kind == Kind.UNMODELLED:
        return _Wording("unmodelled", f"uses {fault.text}, which is not modelled")
    return _memory_wording(fault, site, buffer)


def explain(
    fault: Fault,
    core: str = "the core",
    site: SiteLocator = lambda _: None,
    buffer: BufferNamer = lambda _: None,
    writer: SiteLocator = lambda _: None,
) -> Diagnostic | str:
    """The finding, or the text that a kernel printed.

    `site` gives the line of a site of the core's body. For an address, `buffer` names what lies
    there, and `writer` gives the line of the sequence that wrote it.
    """
    if fault.kind == Kind.PRINT:
        return fault.text
    if fault.kind == Kind.STALE_PARAMETER:
        wording = _parameter_wording(fault, buffer, writer)
    elif fault.kind in (Kind.NOT_FINITE, Kind.NARROWING):
        wording = _numerics_wording(fault)
    else:
        wording = _wording(fault, site, buffer)
    location = site(fault.site) if fault.site != _NO_SITE else None
    subject, notes = core, wording.notes
    if fault.place:
        notes = (Note(f"called by {core}", location), *notes)
        location, function = fault.place
        subject = f"the kernel '{function}'"
    message = f"{subject} {wording.predicate}"
    severity = "error" if fault.fatal else "warning"
    return Diagnostic(message, location, notes, wording.help, wording.kind, severity)  # type: ignore[arg-type]
