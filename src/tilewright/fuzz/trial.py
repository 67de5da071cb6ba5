"""Runs cases on the host and as machine code, and judges the outcome."""

from __future__ import annotations

import random
import re
import traceback
from typing import NamedTuple

from tilewright.backends.native.link.linker import ProgramTooLargeError
from tilewright.diagnostics import DesignError, TilewrightError
from tilewright.formats.core_elf import ObjectFile
from tilewright.fuzz.cases import MEMORY_BYTES, Case
from tilewright.fuzz.compilers import COMPILERS, Compiler, entry_of
from tilewright.fuzz.host import ROUNDING, run_on_host
from tilewright.isa import Code, lint, stack_depth
from tilewright.isa.convention import POINTER_BANK
from tilewright.isa.cores import core_target
from tilewright.sim.emulator import Core

_DIRTY_STACK = 2048
_MEMORY = 0x51000
_MOST_CYCLES = 20_000_000


class Verdict(NamedTuple):
    """`kind` is empty for a case that passes. The counts are of its instructions, without nops."""

    kind: str = ""
    message: str = ""
    instructions: int = 0
    seen_in_real_binaries: int = 0
    fits: bool = True  # If not, it could not be tried.

    @property
    def signature(self) -> str:
        """What stays the same while a case is cut down."""
        cause = re.sub(r"'.*'|\w*\d\w*", "", self.message.partition("\n")[0])
        return self.kind + (f": {cause}" if self.kind == "compiler-error" else "")


class _Failure(Exception):
    """A kind and a message."""


def _run_round(core: Core, entry: str, memory: bytes, rng: random.Random) -> bytes:
    """Whatever the code may not rely on is filled with noise."""
    target = core.target
    roles, convention, stack = target.registers, target.convention, target.memory.own.start
    registers = {
        name: rng.getrandbits(target.isa.bits(name))
        for names in convention.banks.values()
        for name in names
    }
    registers |= {
        convention.arguments[POINTER_BANK][0]: _MEMORY,
        roles.stack: stack,
        roles.rounding: ROUNDING,
        roles.carry: rng.getrandbits(1),
    }
    core.write(stack, rng.randbytes(_DIRTY_STACK))
    core.write(_MEMORY, memory)
    try:
        core.call(entry, _MOST_CYCLES, **registers)
    except DesignError as error:
        raise _Failure(error.diagnostic.kind, str(error)) from None
    if core.warnings:
        raise _Failure(core.warnings[0].kind, str(core.warnings[0]))
    kept = (*convention.preserved, roles.stack)
    if lost := [name for name in kept if core.register(name) != registers[name]]:
        raise _Failure("convention", f"the call does not preserve {', '.join(lost)}")
    return core.read(_MEMORY, MEMORY_BYTES)


def _examine(
    case: Case, executable: ObjectFile, entry: str, rounds: list[tuple[bytes, bytes]]
) -> Verdict:
    code, core = Code.from_elf(executable), Core(executable, errata=True)
    if findings := lint(code):
        raise _Failure("lint", "{} at {:#x}: {}".format(*findings[0][:3]))
    depth, rng = stack_depth(code), random.Random(case.seed)
    for number, (memory, expected) in enumerate(rounds):
        if difference := case.difference(expected, _run_round(core, entry, memory, rng)):
            raise _Failure("mismatch", f"in round {number + 1}, {difference}")
        if core.stack_used > depth.bytes and not depth.problem:
            raise _Failure(
                "stack-depth", f"{core.stack_used} bytes of stack are used, not {depth.bytes}"
            )
    work = [each for bundle in code.bundles.values() for each in bundle.work]
    return Verdict("", "", len(work), sum(each.form.seen for each in work))


def _compiler_error(error: Exception) -> Verdict:
    if isinstance(error, TilewrightError):
        return Verdict("compiler-error", str(error))
    place = "".join(traceback.format_tb(error.__traceback__)[-2:])
    return Verdict("compiler-error", f"{type(error).__name__}: {error}\n{place.rstrip()}")


def _verdict(
    compiler: Compiler, number: int, case: Case, rounds: list[tuple[bytes, bytes]]
) -> Verdict:
    try:
        executable = compiler.executable(number)
    except ProgramTooLargeError:
        return Verdict(fits=False)
    except Exception as error:  # Any crash of the compiler is a finding.
        return _compiler_error(error)
    try:
        return _examine(case, executable, entry_of(number), rounds)
    except _Failure as failure:
        return Verdict(*failure.args)


def try_cases(cases: list[Case], backend: str, arch: str) -> list[Verdict]:
    """Up to `host.MOST_CASES` cases, which are compiled together."""
    target = core_target(arch)
    languages = [
        [n for n, case in enumerate(cases) if case.uses_api == api] for api in (False, True)
    ]
    if all(languages):
        found = [try_cases([cases[n] for n in numbers], backend, arch) for numbers in languages]
        return [found[case.uses_api].pop(0) for case in cases]
    memories, stage = [case.memories() for case in cases], "host-error"
    try:
        pairs = map(zip, memories, run_on_host(target, cases, memories))
        stage = "compiler-error"
        compiler = COMPILERS[backend](target, cases)
    except DesignError as error:
        if len(cases) == 1:
            return [Verdict(stage, str(error))]
        return [verdict for case in cases for verdict in try_cases([case], backend, arch)]
    return [
        _verdict(compiler, number, case, list(rounds))
        for number, (case, rounds) in enumerate(zip(cases, pairs, strict=True))
    ]
