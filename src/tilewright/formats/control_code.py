"""CERT control code as dataclasses, and as the text that AMD's assembler takes."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilewright.diagnostics import InputError, Location
from tilewright.target.control_code import DATA_ALIGNMENT, INSTRUCTIONS

ADDRESS_IN_REGISTER, VALUE_IN_REGISTER = 1, 2  # The flags of write32_d.
_LABEL = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Instruction(NamedTuple):
    """`name` is a key of `INSTRUCTIONS`, and the operands are in the assembler's order."""

    name: str
    operands: tuple[Any, ...] = ()
    location: Location | None = None

    @property
    def chain(self) -> str | None:
        """The chain that it hands to the microcontroller's DMA, if any."""
        return self.operands[-1] if self.name.startswith("uc_dma_write_des") else None

    @property
    def patched_table(self) -> str | None:
        return self.operands[0] if self.name == "apply_offset_57" else None


class Job(NamedTuple):
    id: int
    instructions: Sequence[Instruction]


class Descriptor(NamedTuple):
    """Copies `length` words of `table` to `address`."""

    table: str
    address: int
    length: int
    has_next: bool


Page = Sequence[Job]


@dataclass
class ControlCode:
    """`pages` holds each microcontroller's pages, in the order in which they run."""

    columns: int
    pages: dict[int, list[Page]] = field(default_factory=dict)
    sections: dict[str, list[Page]] = field(default_factory=dict)
    chains: dict[str, Sequence[Descriptor]] = field(default_factory=dict)
    tables: dict[str, Sequence[int]] = field(default_factory=dict)
    reopened: dict[int, set[int]] = field(default_factory=dict)
    """The pages at which the source opens a group anew; the assembly does so too."""

    def assembly(self) -> tuple[str, Mapping[str, str]]:
        """The main text, and by file name the text of each section that it includes."""
        for name in (*self.sections, *self.chains, *self.tables):
            if not _LABEL.fullmatch(name):
                hint = "use only letters, digits and underscores"
                raise InputError(f"the name '{name}' cannot be a label in assembly", help=hint)
        lines = [f".partition {self.columns}column"]
        for number in sorted({0, *self.pages}):
            lines += [f".attach_to_group {number}", ""]
            for name in self._included(number):
                lines += [f"{name}:", f".include {name}.asm", f".endl {name}", ""]
            lines += self._block(self.pages.get(number, []), number, self.reopened.get(number, ()))
        files = {f"{name}.asm": "\n".join(self._block(p)) for name, p in self.sections.items()}
        return "\n".join(lines), files

    def _included(self, number: int) -> list[str]:
        """A label is known only in its own group, so each includes the sections that it names.

        Group 0 includes them all, so that none is left out of the program.
        """
        pending, found = [self.pages.get(number, [])], {}
        while pending:
            for instruction in instructions_in(pending.pop()):
                named = instruction.operands[1:] if instruction.name in _NAME_SECTIONS else ()
                for name in named:
                    if name in self.sections and name not in found:
                        found[name] = self.sections[name]
                        pending.append(self.sections[name])
        return [name for name in self.sections if name in found or number == 0]

    def _block(
        self, pages: Sequence[Page], group: int = 0, reopened: Container[int] = ()
    ) -> Iterator[str]:
        for position, page in enumerate(pages):
            if position in reopened:
                yield from (f".attach_to_group {group}", "")
            yield f".align {DATA_ALIGNMENT}"
            for job in page:
                yield f"START_JOB {job.id}"
                for name, operands, _ in job.instructions:
                    mnemonic, _, spelling = INSTRUCTIONS[name]
                    yield f"  {mnemonic:<23}{spelling.format(*operands)}".rstrip()
                yield from ("END_JOB", "")
            yield from (".eop", "")
        yield from ("EOF", "")
        yield from self._data(list(instructions_in(pages)))

    def _data(self, instructions: Sequence[Instruction]) -> Iterator[str]:
        chains = dict.fromkeys(filter(None, (each.chain for each in instructions)))
        for name in chains:
            yield from (f"  .align {DATA_ALIGNMENT}", f"{name}:")
            for table, address, length, more in self.chains[name]:
                yield f"  UC_DMA_BD       0, 0x{address:08x}, @{table}, {length}, 0, {int(more)}"
        pushed = [descriptor.table for name in chains for descriptor in self.chains[name]]
        patched = filter(None, (each.patched_table for each in instructions))
        for name in dict.fromkeys([*pushed, *patched]):
            yield from (f"  .align {DATA_ALIGNMENT}", f"{name}:")
            yield from (f"  .long           0x{word:08x}" for word in self.tables[name])
        yield ""


_NAME_SECTIONS = ("load_pdi", "preempt")


def instructions_in(pages: Sequence[Page]) -> Iterator[Instruction]:
    return (each for page in pages for job in page for each in job.instructions)
