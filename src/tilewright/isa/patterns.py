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


class Rule(NamedTuple):
    """How an operation on vectors is done. For a load or a store, `form` lacks the addressing mode.

    A key is the operation, then any widths of lanes, their number, and `s` or `u` for the sign:
    `upshift.16.32.32.s`. A conversion names its narrow side first.
    """

    form: str
    fixed: tuple[str, ...] = ()  # Registers that follow the arguments.
    implied: str = ""  # The register in which the form expects the last argument.
    modes: tuple[tuple[str, int], ...] = ()  # What mode registers must hold.
    setting: int = 0  # Bits of the configuration word.
    fused: str = ""  # The access that also converts in this way,
    half: str = ""  # and the key of the same conversion for half as many lanes.

    @property
    def accesses(self) -> Modes:
        """Its forms, if it is a load or a store. Not all of these have one for the stack."""
        return modes_of(self.form)


class Patterns(NamedTuple):
    """A form's operands are an op's results and then its arguments."""

    # The forms of each operation: the first if its number fits, else the last.
    operations: Mapping[str, tuple[str, ...]]
    rules: Mapping[str, Rule]
    # By operation, and by "u8", "s8", "u16", "s16", "word", or a rule's form that is irregular.
    accesses: Mapping[tuple[str, str], Modes]
    # Forms that do the same in another slot, the preferred one first.
    equivalents: Mapping[str, tuple[str, ...]]

    register_moves: tuple[str, ...]  # Each is given the source for all that it reads.
    number_moves: tuple[str, ...]  # For a number that fits the first.
    wide_moves: tuple[str, ...]  # For several leaves at once, the widest first.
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
    set_mode: str = ""  # To a number.
    # By op and bytes, the forms that take a FIFO of block floating point from empty to empty again.
    # There is a row for each FIFO, and a form's last three operands are its registers.
    fifos: Mapping[tuple[str, int], tuple[tuple[str, ...], ...]] = {}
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
    "walk.2": ("padda.2d/2d",),
    "walk.3": ("padda.3d/3d",),
    "acquire": ("acq/imm", "acq/reg"),
    "release": ("rel/imm", "rel/reg"),
    "set_control": ("movx/reg",),
}

#: Three slots can move a pointer.
POINTER_STEPS = {
    f"padda{mode}": tuple(f"padd{slot}{mode}" for slot in "bsa")
    for mode in ("/post", "/postm", ".2d/2d", ".3d/3d")
}

#: Likewise for vectors.
SHARED_RULES: Mapping[str, Rule] = {
    **{
        f"{name}.{n}": Rule(f"v{name}.{n}")
        for name in ("add", "sub", "sel", "eqz")
        for n in (8, 16, 32)
    },
    **{f"{name}.bf16": Rule(f"v{name}.bf16") for name in ("lt", "ge", "min_ge", "max_lt")},
    **{f"broadcast.{n}": Rule(f"vbcst.{n}") for n in (8, 16, 32, 64)},
    **{f"broadcast_lane.{n}": Rule(f"vextbcst.{n}/reg") for n in (8, 16, 32, 64)},
    **{
        f"look_up.{n}.{half}": Rule(f"vldb.4x{n}.{half}")
        for n in (16, 32, 64)
        for half in ("lo", "hi")
    },
    "and": Rule("vband"),
    "or": Rule("vbor"),
    "not": Rule("vbneg_ltz.s32"),
    "shift": Rule("vshift"),
    "move": Rule("vmov/x"),
    "move.half": Rule("vmov/w"),
    "floor_bf16": Rule("vfloor.s32.bf16/w"),
}
#: What a user knows slots and units as.
UNIT_NAMES = {
    "vec": "the multiplier",
    "mv": "the vector adder and permuter",
    "st": "the store unit",
    "lda": "load unit A",
    "ldb": "load unit B",
    "lda and ldb": "the two load units",
    "alu": "the scalar unit",
    "partword": "stores of less than a word",
    "merging": "stores of less than a word",
}
ADDRESSING = ("off", "idx", "post", "postm")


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
