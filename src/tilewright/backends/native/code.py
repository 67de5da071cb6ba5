"""The code generator's one representation: functions of operations on words and vectors.

It starts in SSA form with abstract operations. Selection turns those into the machine's, and
allocation turns each `Value` into the name of a register.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tilewright.diagnostics import Location
from tilewright.frozen import frozen
from tilewright.isa import Symbol
from tilewright.isa.convention import GENERAL_BANK, WIDE_BANKS
from tilewright.isa.patterns import Rule
from tilewright.llvmir import Variable

WORD_BITS = 32
WORD_BYTES = 4
WORD_MASK = 0xFFFFFFFF


def signed(number: int, bits: int = WORD_BITS) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@dataclass(eq=False, slots=True)
class Value:
    """What one leaf of a bank holds: a word, an address, or a part of a wide register.

    A word fits `bits` bits read as unsigned, and `signed_bits` read as signed. `exact` says in
    which of these readings, "unsigned" and "signed", the sum that gave it cannot overflow.
    """

    bank: str = GENERAL_BANK
    op: Op | None = field(default=None, repr=False)
    bits: int = WORD_BITS
    signed_bits: int = WORD_BITS
    exact: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Slot:
    """Room on the stack. `offset` counts from the stack pointer inside the function."""

    size: int
    align: int = WORD_BYTES
    kind: str = "variable"  # Or "spill", or "incoming" and "outgoing" for arguments.
    offset: int = 0


class Local(NamedTuple):
    """An address on the stack."""

    slot: Slot
    offset: int = 0


@frozen(slots=True)
class Undefined:
    """A leaf whose content does not matter."""

    bank: str


# A number is held as signed, and a `str` names a register.
Operand = Value | int | Symbol | Local | str | Undefined
Register = Value | str


class Root(NamedTuple):
    """The object that an address lies in. A parameter that is not `restrict` is `shared`."""

    object: Slot | Value | str
    shared: bool = False


class Wrap(NamedTuple):
    """After `every` steps, or wraps of the level within, a pointer moves by `jump` too."""

    every: int
    jump: int


@dataclass(slots=True)
class Memory:
    """What an operation reads or writes, for telling accesses apart. See `aliases`."""

    size: int
    writes: bool
    volatile: bool = False
    scopes: frozenset[int] = frozenset()
    noalias: frozenset[int] = frozenset()
    # The bytes on either side that it may reach too, since it ignores the low bits of its address.
    slack: int = 0
    is_constant: bool = False
    # A loop in whose other iterations nothing reaches the same bytes.
    own_iteration: Block | None = None
    root: Root | None = None
    # The address is `base + offset`, and in a loop it grows by `step` on each iteration.
    base: object = None
    offset: int = 0
    step: int | None = None
    wraps: tuple[Wrap, ...] = ()


@dataclass(eq=False, slots=True)
class Op:
    """`places` gives the register or stack address of each argument of a call or a return.

    An op of the vector units has a `rule`, and the code `vector`, `load` or `store`. `at` is the
    index of an access's address among the arguments. A `walk` adds its second argument to a
    pointer, and counts its own runs to follow its `wraps`.
    """

    code: str
    results: list[Register]
    args: list[Operand]
    location: Location | None = None
    memory: Memory | None = None
    effect: bool = False
    places: tuple[str | int, ...] = ()
    rule: Rule | None = None
    at: int | None = None
    wraps: tuple[Wrap, ...] = ()
    reads_modes: bool = False  # The user's rounding or saturation.

    @property
    def is_pure(self) -> bool:
        """Whether it may be dropped if nothing uses its results."""
        return not (self.effect or (self.memory and (self.memory.writes or self.memory.volatile)))


class Timetable(NamedTuple):
    """A loop's modulo schedule: the cycle of each op within an iteration, and the form it takes."""

    interval: int
    issues: Mapping[Op, tuple[int, str]]


@dataclass(eq=False, slots=True)
class Block:
    """The last op leaves for `targets`: `jump`, `branch`, `return`, `stop`, `enter` or `repeat`."""

    ops: list[Op] = field(default_factory=list)
    targets: list[Block] = field(default_factory=list, repr=False)
    phis: dict[Value, dict[Block, Operand]] = field(default_factory=dict)
    # The `restrict` scopes that begin anew each time that it runs.
    scopes: frozenset[int] = frozenset()
    holds_unrolled_loop: bool = False
    # Of a loop's only block.
    least_iterations: int = 1
    timetable: Timetable | None = None

    @property
    def has_vectors(self) -> bool:
        return any(op.rule for op in self.ops)


@dataclass(eq=False)
class Function:
    name: str
    blocks: list[Block] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    # Each pointer parameter, and whether it is `restrict`.
    pointers: dict[Value, bool] = field(default_factory=dict)

    # The constants that it reads from memory.
    tables: list[Variable] = field(default_factory=list)

    def ops(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.ops

    def reserve(self, size: int, align: int = WORD_BYTES, kind: str = "variable") -> Local:
        self.slots.append(Slot(size, align, kind))
        return Local(self.slots[-1])

    def replace(self, changes: Mapping[Value, Operand]) -> None:
        """Rewrites every use of the values in `changes`."""

        def new(operand: Operand) -> Operand:
            return changes.get(operand, operand) if isinstance(operand, Value) else operand

        for block in self.blocks:
            for op in block.ops:
                op.args = [new(operand) for operand in op.args]
            for sources in block.phis.values():
                sources.update({before: new(operand) for before, operand in sources.items()})


def is_wide(operand: Operand) -> bool:
    return isinstance(operand, Value | Undefined) and operand.bank in WIDE_BANKS


def maker(operand: Operand, code: str) -> Op | None:
    """The op that computes an operand, if it has this code."""
    if isinstance(operand, Value) and operand.op is not None and operand.op.code == code:
        return operand.op
    return None
