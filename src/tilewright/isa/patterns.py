"""What a core tells the code generator: which of its forms does each operation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Fixed(NamedTuple):
    """A form with a register that it implies, or the only one that it is used with."""

    form: str
    register: str


class Modes(NamedTuple):
    """The forms of one kind of access, by where its address comes from."""

    offset: str  # A pointer plus a number,
    indexed: str  # or plus a register.
    post_increment: str  # A pointer that then moves by a number,
    post_modify: str  # or by a register.
    stack: str | None  # The stack pointer plus a number.


class Patterns(NamedTuple):
    """A form's operands are an op's results and then its arguments."""

    # The forms of each operation: the first if its number fits, else the last.
    operations: Mapping[str, tuple[str, ...]]
    # By operation, and by "u8", "s8", "u16", "s16", "word" or a wide bank.
    accesses: Mapping[tuple[str, str], Modes]
    # Forms that do the same in another slot, the preferred one first.
    equivalents: Mapping[str, tuple[str, ...]]

    register_moves: tuple[str, ...]  # Each is given the source for all that it reads.
    number_moves: tuple[str, ...]  # For a number that fits the first.
    literal: str
    spill: str
    reload: str
    grow_stack: str

    jump: str
    jump_if_zero: str
    jump_unless_zero: str
    call: str
    call_indirect: str
    return_: str
    halt: str
    set_loop_count: str  # To a register plus a number.

    select: Fixed  # The register holds the condition,
    divide_step: Fixed  # the dividend and then the quotient,
    get: Fixed  # the stream's status,
    put_with_flag: Fixed  # whether the word ends a packet,
    read_clock: Fixed  # both words of the count,
    cascade: Mapping[str, Fixed]  # or the switch that enables this operation.
    put: str
    put_last: str
    cascade_vector: str  # The register through which the cascade's data goes.
    events: tuple[str, ...] = ()  # By number, where that is no operand.


_NAMESAKES = """
    sub mul and or xor eq ne lt ge ltu geu eqz nez abs clz
    extend.s8 extend.s16 extend.u8 extend.u16"""
#: The operations whose forms have the same names in both tables.
SHARED_OPERATIONS: Mapping[str, tuple[str, ...]] = {
    **{name: (name,) for name in _NAMESAKES.split()},
    "add": ("add/ri", "add/rr"),
    "shift": ("lshl",),
    "signed_shift": ("ashl",),
    "padd": ("padda/post", "padda/postm"),
    "acquire": ("acq/imm", "acq/reg"),
    "release": ("rel/imm", "rel/reg"),
    "set_control": ("movx/reg",),
}


def modes_of(stem: str, reaches_stack: bool = True) -> Modes:
    stack = f"{stem}sp" if reaches_stack else None
    return Modes(f"{stem}off", f"{stem}idx", f"{stem}post", f"{stem}postm", stack)


def word_accesses() -> dict[tuple[str, str], Modes]:
    return {
        ("load", "word"): modes_of("lda/"),
        ("store", "word"): modes_of("st/"),
        **{("load", part): modes_of(f"lda.{part}/", False) for part in ("s8", "u8", "s16", "u16")},
        **{("store", f"u{bits}"): modes_of(f"st.s{bits}/", False) for bits in (8, 16)},
    }
