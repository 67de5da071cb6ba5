"""Control code before it is assembled: jobs that name their data and sections by label."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilewright.diagnostics import Location
from tilewright.target.control_code import INSTRUCTIONS, Operand, Target

ADDRESS_IN_REGISTER, VALUE_IN_REGISTER = 1, 2  # The flags of write32_d.


class Instruction(NamedTuple):
    """`name` is a key of `INSTRUCTIONS`, and the operands are in the assembler's order.

    `pad` names a buffer behind the pages, whose place the assembler adds to a patched table.
    """

    name: str
    operands: tuple[Any, ...] = ()
    location: Location | None = None
    pad: str | None = None

    def named(self, kind: Operand) -> list[Any]:
        pairs = zip(INSTRUCTIONS[self.name].operands, self.operands, strict=True)
        return [operand for own, operand in pairs if own is kind]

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
    location: Location | None = None
    start: str = "start_job"

    def operands_of(self, name: str) -> list[Any]:
        """The first operand of each instruction of this name."""
        return [each.operands[0] for each in self.instructions if each.name == name]


class Descriptor(NamedTuple):
    """Copies `length` words of `table` to `address`, which lies in the array unless external."""

    table: Any
    address: int
    length: int
    has_next: bool
    is_external: bool = False


Page = Sequence[Job]


@dataclass
class ControlCode:
    """`pages` holds each microcontroller's pages, in the order in which they run.

    The assembler needs each section to have one of them as its home, and cuts a page that is too
    full. `followers` are the tables that hold the later entries of a patched one.
    """

    target: Target
    columns: int | None = None
    pages: dict[int, list[Page]] = field(default_factory=dict)
    sections: dict[str, list[Page]] = field(default_factory=dict)
    homes: dict[str, int] = field(default_factory=dict)
    chains: dict[str, Sequence[Descriptor]] = field(default_factory=dict)
    tables: dict[str, Sequence[int]] = field(default_factory=dict)
    followers: dict[str, Sequence[str]] = field(default_factory=dict)
    pads: dict[int, dict[str, bytes]] = field(default_factory=dict)

    def sections_of(self, controller: int) -> list[str]:
        return [name for name, home in self.homes.items() if home == controller]

    def data_of(self, instructions: Iterable[Instruction]) -> list[str]:
        """The chains and tables that they use, in the order of first use."""
        found: list[str] = []
        for instruction in instructions:
            tables = instruction.named(Operand.TABLE)
            if chain := instruction.chain:
                found.append(chain)
                tables = [descriptor.table for descriptor in self.chains[chain]]
            for table in tables:
                found += [table, *self.followers.get(table, ())]
        return list(dict.fromkeys(found))

    def instructions(self) -> Iterator[Instruction]:
        for pages in (*self.pages.values(), *self.sections.values()):
            yield from instructions_in(pages)


def instructions_in(pages: Iterable[Page]) -> Iterator[Instruction]:
    return (each for page in pages for job in page for each in job.instructions)
