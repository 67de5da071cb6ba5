"""Words what an emulated core reports, at its address and, where that is known, the user's line."""

from __future__ import annotations

import ctypes
import dataclasses
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tilewright import hostcode
from tilewright.diagnostics import Diagnostic, Location, Note, Severity
from tilewright.formats.debug_map import SiteInfo
from tilewright.hostcode.faults import Kind
from tilewright.isa.step_codes import Fault
from tilewright.sim.engine.protocol import SITE_IS_ADDRESS

if TYPE_CHECKING:
    from tilewright.sim.emulator.state import Machine

_FAULT = struct.Struct("<IIII16x4q")
_MOST_CALLS_SHOWN = 4


class Report(NamedTuple):
    """A copy of a `tw_fault`."""

    kind: int
    fatal: bool
    site: int
    other_site: int
    values: tuple[int, ...]

    @staticmethod
    def read(address: int) -> Report:
        kind, fatal, site, other, *values = _FAULT.unpack(ctypes.string_at(address, _FAULT.size))
        return Report(kind, bool(fatal), site, other, tuple(values))


class Context(NamedTuple):
    """How to speak of a core: `line` takes a site, and the others an address.

    `own_line` is that of the very address, where `line` falls back on the callers'.
    """

    core: str = "the core"
    line: Callable[[int], Location | None] = lambda _: None
    own_line: Callable[[int], Location | None] = lambda _: None
    function: Callable[[int], str] = lambda _: ""
    buffer: Callable[[int], str | None] = lambda _: None
    site: Callable[[int], SiteInfo] = lambda _: SiteInfo("")


def bundle_text(machine: Machine, address: int, only_lacking: bool = False) -> str:
    from tilewright.isa import DecodeError
    from tilewright.isa.steps import steps_of

    try:
        work = machine.target.isa.decode(machine.program.code + bytes(16), address).work
    except DecodeError:
        return ""
    lacking = [
        each
        for each in work
        if [step.kind for step in steps_of(machine.target, each)[:1]] == ["refuse"]
    ]
    return " ; ".join(map(str, lacking if only_lacking else work)) or "nop"


def _bad_jump(machine: Machine, target: int) -> tuple[str, str, str | None]:
    code = machine.program.code
    if target % 2 == 0 and target < len(code) and not bundle_text(machine, target):
        shown = code[target : target + 16].hex(" ")
        name = machine.target.name.upper()
        return (
            "unmodelled",
            f"reaches bytes at {target:#x} that are no {name} bundle: {shown}",
            None,
        )
    where = (
        "inside a bundle" if target < len(code) else f"past the {len(code)} bytes of its program"
    )
    advice = "a function that overruns a local array can destroy its return address"
    return "abort", f"goes to address {target:#x}, {where}", advice


def _deepest(machine: Machine) -> int:
    """The stack that any path needs, which may be more than this run has come to."""
    from tilewright.isa import Code, stack_depth

    return stack_depth(Code(machine.target, {0: machine.program.code + bytes(16)})).bytes


def _lost_store(report: Report, machine: Machine) -> tuple[str, str, str | None]:
    gap, needed, ends_loop = report.values[:3]
    advice = f"keep such stores {needed} cycles apart; in C++, store whole words or update Peano"
    fate = "and Phoenix silicon loses such a store"
    if not machine.target.errata.loses_part_stores:
        fate = "and what this core's silicon then does is not known"
    elif machine.status.errata:
        advice += "; it is lost here too"
    if not machine.status.errata:
        advice += "; with the errata off it is kept here"
    where = " in the last bundle of a loop" * ends_loop
    return (
        "loop-end-store" if ends_loop else "store-spacing",
        f"stores part of a word{where}, {gap} cycle{'s' * (gap > 1)} before the next, {fate}",
        advice,
    )


def _wording(report: Report, machine: Machine) -> tuple[str, str, str | None]:
    """The kind of finding, what the core does, and the help."""
    address, value = report.site - SITE_IS_ADDRESS, report.values[0]
    match report.kind:
        case Fault.NO_MEMORY:
            verb, size = "writes" if report.fatal else "reads", report.values[3] & 0xFF
            doing = f"{verb} {size} bytes at address {report.values[2]:#x}, where it has no memory"
            return "out-of-bounds", doing, "check how the pointer is made"
        case Fault.LOST_STORE:
            return _lost_store(report, machine)
        case Fault.JUMP:
            return _bad_jump(machine, value)
        case Fault.STACK:
            used, room = (
                at - machine.status.stack_base for at in (value, machine.status.stack_limit)
            )
            advice = f"set the worker's stack_size to at least {max(used, _deepest(machine))}"
            return "stack-overflow", f"needs {used} bytes of stack, and has room for {room}", advice
        case Fault.FIFO:
            doing = (
                "pops more bytes than its load FIFO holds"
                if value < 0
                else "overfills its store FIFO"
            )
            advice = "an instruction moves one line of memory, so add fills or flushes between them"
            return "fifo", doing, advice
        case Fault.SPARSE:
            doing = "loads a sparse vector that marks more than two of four neighbouring elements"
            return "fifo", doing, None
        case Fault.ERROR_EVENT:
            return "abort", "aborts: a failed assertion, a trap or a division by zero", None
        case Fault.INSTRUCTION:
            what = f"'{bundle_text(machine, address, only_lacking=True)}'"
        case Fault.ROUNDING:
            what = f"rounding mode {value}"
        case _:
            what = f"mode {value & 0xFFFFFFFF:#x}"
    return "unmodelled", f"uses {what}, which the emulator does not model", None


def _about_a_buffer(report: Report, context: Context) -> Diagnostic:
    """In the words of host code, except that any address may be misaligned here."""
    fault = hostcode.Fault(Kind(report.kind), *report[1:4], None, "", report.values)
    found = hostcode.explain(fault, context.core, context.line, context.buffer)
    assert isinstance(found, Diagnostic)
    if report.kind != Kind.MISALIGNED:
        return found
    start, _, offset, packed = report.values
    size, verb, address = packed & 0xFF, "writes" if packed >> 48 else "reads", start + offset
    inside = f" in '{name}'" if (name := context.buffer(address)) else ""
    doing = f"{verb} {size} bytes at address {address:#x}{inside}"
    return dataclasses.replace(
        found,
        message=f"{context.core} {doing}, which is not a multiple of {size}",
        notes=(Note(f"the device would {verb[:-1]} at {address - address % size:#x} instead"),),
        help=found.help if size > 4 else "check how the pointer is made",
    )


def explain(report: Report, machine: Machine, context: Context) -> Diagnostic:
    notes = whereabouts(machine, report.site - SITE_IS_ADDRESS, context)
    if report.kind < min(Fault):
        found = _about_a_buffer(report, context)
        return dataclasses.replace(found, notes=(*notes, *found.notes))
    kind, doing, advice = _wording(report, machine)
    if (
        report.kind == Fault.ERROR_EVENT
        and (site := context.site(report.site)).kind == "not-python"
    ):
        kind, (doing, _, advice) = site.kind, site.name.partition("\n")
    if report.kind == Fault.STACK and (victim := context.buffer(machine.status.stack_limit)):
        notes.append(Note(f"on the device the stack grows into '{victim}'"))
    message, location = f"{context.core} {doing}", context.line(report.site)
    severity: Severity = "error" if report.fatal else "warning"
    return Diagnostic(message, location, tuple(notes), advice, kind, severity)


def whereabouts(machine: Machine, address: int, context: Context) -> list[Note]:
    """The bundle at an address, and the calls that led there."""

    def place(at: int) -> str:
        name = context.function(at)
        return f"program address {at:#x}" + (f" in '{name}'" if name else "")

    text = bundle_text(machine, address)
    notes = [Note(f"at {place(address)}" + (f": {text}" if text else ""))]
    last = context.line(SITE_IS_ADDRESS | address)
    calls = [(call, context.own_line(call)) for call in machine.calls]
    # Where lines are known, the calls without one are those of the start-up code and the runtime.
    if context.own_line(address) or any(line for _, line in calls):
        calls = [(call, line) for call, line in calls if line]
    for call, line in calls[:_MOST_CALLS_SHOWN]:
        notes.append(Note(f"called from {place(call)}", None if line == last else line))
        last = line
    return notes
