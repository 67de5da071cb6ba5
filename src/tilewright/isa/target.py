"""`CoreTarget`: all that the tools know of one kind of core.

Each core is a package here, with its table `NAME.isa`, its `meanings` and its `patterns`. Those
three are loaded on first use, since a program that is in the cache runs without them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tilewright.isa.codec import InstructionSet
    from tilewright.isa.convention import Convention
    from tilewright.isa.patterns import Patterns
    from tilewright.isa.steps import Meaning


class Registers(NamedTuple):
    """The registers that have a role of their own."""

    stack: str
    link: str
    loop_start: str
    loop_end: str
    loop_count: str
    carry: str
    rounding: str
    saturation: str
    core_id: str
    stream_status: str
    send_status: str
    cascade_in: str  # The switches that enable the cascade.
    cascade_out: str

    @property
    def loop_bounds(self) -> tuple[str, str]:
        return self.loop_start, self.loop_end

    @property
    def loop(self) -> tuple[str, str, str]:
        return self.loop_start, self.loop_end, self.loop_count


class MemoryLayout(NamedTuple):
    """Addresses as the core sees them. `windows` has the start of each data memory."""

    program_bytes: int
    address_bits: int
    windows: range
    own: range
    tile_registers: int


class Relocations(NamedTuple):
    """What the table's relocations leave open."""

    address_word: int  # The number of the one for an address in data.
    help_if_too_narrow: str


class Errata(NamedTuple):
    """Faults of the silicon, and the precautions that AMD's compiler takes."""

    loses_part_stores: bool  # Chips have shown what becomes of part-word stores that overlap.
    longest_losing_gap: int  # So many cycles before the next, one is lost even in another word.
    cycles_before_halt: int  # After the last store.


class Emulation(NamedTuple):
    """The register layout and the rest of what the emulator's runtime is built from."""

    offsets: Mapping[str, int]  # Of the smallest registers. One that is absent is not modelled.
    kept_bits: Mapping[str, int]  # Where a register keeps fewer than the table gives it.
    reset_values: Mapping[str, int]
    pointers: tuple[str, ...]
    latch_bytes: Mapping[str, int]  # What an instruction of each slot may use.
    sources: tuple[Path, ...] = ()  # C with the steps that only this core has.
    complex_modes: Mapping[int, int] = {}  # The multiplier's, with the bits of x's parts.

    @property
    def register_bytes(self) -> int:
        """With room for a step that reads 16 lanes of 64 bits, wherever it starts."""
        return max(self.offsets.values()) + 128

    @property
    def stack_reach(self) -> int:
        """Accesses are checked for each pointer register, the stack, and table look-ups."""
        return len(self.pointers)

    @property
    def look_up_reach(self) -> int:
        return len(self.pointers) + 1


def register_offsets(special: Iterable[str], sizes: Mapping[str, int]) -> dict[str, int]:
    """Lays out the words that both cores have, their `special` ones, and then those of `sizes`."""
    words = [f"r{n}" for n in range(32)]
    words += [f"{part}{n}" for n in (0, 4, 1, 5, 2, 6, 3, 7) for part in ("m", "dn", "dj", "dc")]
    words += [*(f"p{n}" for n in range(8)), *special]
    offsets, end = {}, 0
    for name, size in {**dict.fromkeys(words, 4), **sizes}.items():
        offsets[name] = end + -end % size
        end = offsets[name] + size
    return offsets


@dataclass(frozen=True, eq=False, repr=False)
class CoreTarget:
    name: str
    registers: Registers
    convention: Convention
    memory: MemoryLayout
    relocations: Relocations
    errata: Errata
    emulation: Emulation
    error_event: int
    short_bundle_bit: int  # The lowest bit of every bundle but the longest.

    def __repr__(self) -> str:
        return f"<core {self.name}>"

    @cached_property
    def isa(self) -> InstructionSet:
        from tilewright.isa.codec import InstructionSet
        from tilewright.isa.table import Table

        path = Path(__file__).parent / self.name / f"{self.name}.isa"
        return InstructionSet(self.name, Table(path.read_text("utf-8")))

    @cached_property
    def meanings(self) -> Mapping[str, Meaning]:
        """What the emulator does for each meaning that the table names."""
        found: Mapping[str, Meaning] = import_module(f"{__package__}.{self.name}.meanings").MEANINGS
        return found

    @cached_property
    def patterns(self) -> Patterns:
        found: Patterns = import_module(f"{__package__}.{self.name}.patterns").PATTERNS
        return found
