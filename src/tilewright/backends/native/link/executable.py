"""Makes a core's executable: start-up code, the functions that it reaches, and its stack depth."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tilewright import origins
from tilewright.backends.native.generate import ENTRY, STACK, start_up
from tilewright.backends.native.link.linker import link
from tilewright.backends.native.link.units import (
    Gatherer,
    Unit,
    checked,
    constructor_table,
    exports,
)
from tilewright.diagnostics import DesignError, Location
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ObjectFile
from tilewright.isa import Code, CoreTarget, StackDepth, assemble, stack_depth


@dataclass
class Inputs:
    """What a program is made of. `homes` has, for a kernel, the units to look in first."""

    units: list[Unit] = field(default_factory=list)
    objects: list[ObjectFile] = field(default_factory=list)
    libraries: list[list[ObjectFile]] = field(default_factory=list)
    homes: dict[str, list[Unit]] = field(default_factory=dict)

    def machine_code(self) -> list[ObjectFile]:
        return [*self.objects, *(member for library in self.libraries for member in library)]


@functools.cache
def _start_up(core: CoreTarget, calls: tuple[str, ...]) -> ObjectFile:
    text = start_up(calls, core).text
    return checked(assemble(f".globl {ENTRY}\n{text}", core, "the start-up code"))


class Program:
    """The objects for a core that runs the function `main`. `placed` are the names of buffers."""

    def __init__(
        self, core: CoreTarget, inputs: Inputs, main: str, placed: Sequence[str] = ()
    ) -> None:
        self.core, self.placed = core, placed
        given = [name for file in inputs.machine_code() for name in exports(file)]
        self._gatherer = gatherer = Gatherer(core, inputs.units, [*placed, *given], inputs.homes)
        main = gatherer.find(main) or main
        objects = [gatherer.adopt(file) for file in inputs.objects]
        self._libraries = [list(map(gatherer.adopt, library)) for library in inputs.libraries]
        gatherer.finish()
        used = dict.fromkeys(unit for unit, _ in gatherer.names)
        constructors = [
            gatherer.need(unit, name) for unit in used for name in unit.module.constructors()
        ]
        objects += [assemble(constructor_table(constructors), core)] if constructors else []
        sections = [s for file in (*objects, *gatherer.finish()) for s in file.sections if s.size]
        steps = {
            "__clear_statics": any(section.kind == "bss" for section in sections),
            "__construct_statics": any(
                s.name.startswith((".init_array", ".ctors")) for s in sections
            ),
        }
        calls = (*(gatherer.find(name) or name for name, needed in steps.items() if needed), main)
        self._objects = [_start_up(core, calls), *objects, *gatherer.finish()]

    def link(self, stack: int, data: range, symbols: Mapping[str, int]) -> ObjectFile:
        return link(
            self.core, self._objects, ENTRY, {**symbols, STACK: stack}, data, self._libraries
        )

    def lines(self, executable: ObjectFile) -> Iterator[tuple[range, Unit, str, Location]]:
        """The addresses of each line's code, with its unit and its function."""
        addresses = executable.addresses()
        for (unit, name), final in self._gatherer.names.items():
            for start, end, location in unit.piece(name).spans if final in addresses else ():
                yield range(addresses[final] + start, addresses[final] + end), unit, name, location

    def remarks(self) -> Iterator[tuple[Location, str]]:
        for unit, name in self._gatherer.names:
            yield from unit.piece(name).remarks

    def definition(self, final: str) -> Location | None:
        """Where a function of the program was written."""
        for (unit, name), other in self._gatherer.names.items():
            if other == final:
                places = (at for _, _, at in unit.piece(name).spans)
                return next((at._replace(file=origins.local(at.file)) for at in places), None)
        return None


@functools.lru_cache(64)
def _stack_depth(executable: bytes) -> StackDepth:
    return stack_depth(Code.from_elf(core_elf.read(executable, "the program")))


def measure_stack(program: Program) -> StackDepth:
    """Recursion is refused, since no stack can be shown to be large enough for it.

    The depth does not depend on where things lie, so cores with equal code share the answer.
    """
    memory = program.core.memory.own
    placed = dict.fromkeys(program.placed, memory.start)
    executable = program.link(memory.start, memory, placed)
    executable.symbols = [symbol for symbol in executable.symbols if symbol.name not in placed]
    for section in executable.sections:
        section.relocations = [each for each in section.relocations if each.symbol not in placed]
    depth = _stack_depth(core_elf.write(executable))
    if depth.recursive:
        raise DesignError(
            f"the stack of this core has no bound: {depth.problem}",
            kind="stack-overflow",
            help="write the recursion as a loop",
        )
    return depth


def stack_size_for(core: CoreTarget, depth: StackDepth) -> int:
    align = core.convention.stack_align
    return max(align, depth.bytes + -depth.bytes % align)
