"""Builds operations on words. It folds constants, and computes nothing twice in a block."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from tilewright.backends.native.code import (
    WORD_BITS,
    WORD_MASK,
    Local,
    Memory,
    Op,
    Operand,
    Value,
    Wrap,
    maker,
    signed,
)
from tilewright.diagnostics import Location
from tilewright.isa import Symbol
from tilewright.isa.convention import GENERAL_BANK, POINTER_BANK
from tilewright.isa.patterns import Rule

# A shift goes left by a positive amount and right by a negative one.
_FOLDS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift": lambda a, by: a << by % 64 if by >= 0 else (a & WORD_MASK) >> -by,
    "signed_shift": lambda a, by: a << by % 64 if by >= 0 else a >> -by,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "ge": operator.ge,
    "ltu": lambda a, b: a & WORD_MASK < b & WORD_MASK,
    "geu": lambda a, b: a & WORD_MASK >= b & WORD_MASK,
    "eqz": operator.not_,
    "nez": bool,
    "abs": abs,
    "clz": lambda a: WORD_BITS - (a & WORD_MASK).bit_length(),
}
OPPOSITES = {
    "eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "ltu": "geu", "geu": "ltu", "eqz": "nez",
    "nez": "eqz",
}  # fmt: skip
_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "eq", "ne")
# What leaves the other operand as it is, and what decides the result alone.
_NEUTRAL = {"add": 0, "mul": 1, "and": -1, "or": 0, "xor": 0, "shift": 0, "signed_shift": 0}
_ABSORBING = {"mul": 0, "and": 0, "or": -1}


def bits_of(word: Operand) -> int:
    if isinstance(word, int):
        return (word & WORD_MASK).bit_length()
    return word.bits if isinstance(word, Value) else WORD_BITS


def signed_bits_of(word: Operand) -> int:
    if isinstance(word, int):
        return max(word, ~word).bit_length() + 1
    return min(word.signed_bits, word.bits + 1) if isinstance(word, Value) else WORD_BITS


def _known_bits(code: str, args: Sequence[Operand]) -> tuple[int, int]:
    """In how many bits a result fits, read as unsigned and as signed."""
    plain, with_sign = [bits_of(a) for a in args], [signed_bits_of(a) for a in args]
    by = args[-1]
    if code in OPPOSITES:
        return 1, 2
    if code == "and":
        return min(plain), max(with_sign)
    if code in ("or", "xor", "select"):
        return max(plain[-2:]), max(with_sign[-2:])
    if code == "add":
        return max(plain) + 1, max(with_sign) + 1
    if code == "sub":
        return WORD_BITS, max(with_sign) + 1
    if code == "mul":
        return sum(plain), sum(with_sign)
    if code in ("shift", "signed_shift") and isinstance(by, int):
        keeps_sign = code == "signed_shift" or by >= 0
        is_plain = code == "shift" or plain[0] < WORD_BITS
        return (
            max(0, plain[0] + by) if is_plain else WORD_BITS,
            max(1, with_sign[0] + by) if keeps_sign else WORD_BITS,
        )
    if code.startswith("extend."):
        return (int(code[8:]), WORD_BITS) if code[7] == "u" else (WORD_BITS, int(code[8:]))
    return WORD_BITS, WORD_BITS


class Builder:
    """Appends to `ops`."""

    def __init__(self, ops: list[Op], location: Location | None = None) -> None:
        self.ops = ops
        self.location = location
        self._computed: dict[tuple[Operand, ...], Value] = {}
        self._applied: dict[tuple[Rule | Operand, ...], list[Value]] = {}

    def emit(
        self,
        code: str,
        args: Sequence[Operand] = (),
        banks: Sequence[str] = (),
        *,
        memory: Memory | None = None,
        effect: bool = False,
    ) -> list[Value]:
        op = Op(code, [], list(args), self.location, memory, effect)
        results = [Value(bank, op) for bank in banks]
        op.results += results
        self.ops.append(op)
        return results

    def apply(
        self, rule: Rule, args: Sequence[Operand], banks: Sequence[str], reads_modes: bool = False
    ) -> list[Value]:
        """An operation of the vector units."""
        key = (rule, banks[0], *args)
        if key not in self._applied:
            self._applied[key] = self.emit("vector", args, banks)
            self.ops[-1].rule, self.ops[-1].reads_modes = rule, reads_modes
        return self._applied[key]

    def forget_vectors(self) -> None:
        """For when a mode may have changed, or a call has taken the registers."""
        self._applied.clear()

    def access(
        self, rule: Rule, args: Sequence[Operand], banks: Sequence[str], memory: Memory
    ) -> list[Value]:
        """A load or a store of the vector units, whose last argument is the address."""
        results = self.emit("store" if memory.writes else "load", args, banks, memory=memory)
        self.ops[-1].rule, self.ops[-1].at = rule, len(args) - 1
        return results

    def _pure(self, code: str, *args: Operand, bank: str = GENERAL_BANK) -> Value:
        key = (code, *args)
        if key not in self._computed:
            (value,) = self.emit(code, args, [bank])
            value.bits, value.signed_bits = (min(n, WORD_BITS) for n in _known_bits(code, args))
            self._computed[key] = value
        return self._computed[key]

    def unary(self, code: str, a: Operand) -> Operand:
        if isinstance(a, int):
            return signed(_FOLDS[code](a))
        if code == "nez" and bits_of(a) <= 1:
            return a
        if code == "eqz" and isinstance(a, Value) and a.op and a.op.code in OPPOSITES:
            return self._pure(OPPOSITES[a.op.code], *a.op.args)
        return self._pure(code, a)

    def binary(self, code: str, a: Operand, b: Operand) -> Operand:
        if isinstance(a, int) and isinstance(b, int):
            return signed(_FOLDS[code](a, b))
        if isinstance(a, int) and code in _COMMUTATIVE:
            a, b = b, a
        if a == b and code in ("sub", "xor", "eq", "ne", "lt", "ge", "ltu", "geu"):
            return signed(_FOLDS[code](0, 0))
        if a == 0 and code in ("shift", "signed_shift"):
            return 0
        if isinstance(b, int) and (simpler := self._with_constant(code, a, signed(b))) is not None:
            return simpler
        return self._pure(code, a, signed(b) if isinstance(b, int) else b)

    def _with_constant(self, code: str, a: Operand, b: int) -> Operand | None:
        if b == _NEUTRAL.get(code):
            return a
        if b == _ABSORBING.get(code):
            return b
        if code == "sub":
            return self.binary("add", a, -b)
        if code == "add" and (inner := maker(a, "add")) and isinstance(inner.args[1], int):
            return self.binary("add", inner.args[0], inner.args[1] + b)
        if code == "mul" and b > 0 and b.bit_count() == 1:
            return self.binary("shift", a, b.bit_length() - 1)
        if code == "and" and ~b & (1 << bits_of(a)) - 1 == 0:
            return a
        if code == "and" and b in (0xFF, 0xFFFF):
            return self._pure(f"extend.u{b.bit_length()}", a)
        if code == "xor" and b == 1 and bits_of(a) <= 1:
            return self.unary("eqz", a)
        if b == 0 and code in ("eq", "ne"):
            return self.unary(f"{code}z", a)
        if b == 0 and code in ("ltu", "geu"):
            return int(code == "geu")
        if code == "signed_shift" and bits_of(a) < WORD_BITS:
            return self.binary("shift", a, b)
        if code == "shift" and -b >= bits_of(a):
            return 0
        return None

    def add(self, a: Operand, b: Operand) -> Operand:
        return self.binary("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Operand:
        return self.binary("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Operand:
        return self.binary("mul", a, b)

    def both(self, a: Operand, b: Operand) -> Operand:
        return self.binary("and", a, b)

    def either(self, a: Operand, b: Operand) -> Operand:
        return self.binary("or", a, b)

    def xor(self, a: Operand, b: Operand) -> Operand:
        return self.binary("xor", a, b)

    def left(self, a: Operand, by: Operand) -> Operand:
        return self.binary("shift", a, by)

    def right(self, a: Operand, by: Operand, sign: bool = False) -> Operand:
        return self.binary("signed_shift" if sign else "shift", a, self.sub(0, by))

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        if isinstance(condition, int) or a == b:
            return a if condition else b
        if test := maker(condition, "eqz"):
            return self.select(test.args[0], b, a)
        if test := maker(condition, "nez"):
            return self.select(test.args[0], a, b)
        if bits_of(condition) <= 1 and bits_of(a) <= 1 and b == 0:
            return self.both(condition, a)
        if bits_of(condition) <= 1 and bits_of(b) <= 1 and a == 1:
            return self.either(condition, b)
        return self._pure("select", condition, a, b)

    def extend(self, a: Operand, bits: int, sign: bool) -> Operand:
        """The word whose low bits are those of `a`."""
        if not sign:
            return self.both(a, signed((1 << bits) - 1))
        if isinstance(a, int):
            return signed(a, bits)
        if signed_bits_of(a) <= bits:
            return a
        if (shift := maker(a, "shift")) and shift.args[1] == bits - WORD_BITS:
            return self.binary("signed_shift", *shift.args)
        if bits in (8, 16):
            return self._pure(f"extend.s{bits}", a)
        if bits_of(a) == 1:
            return self.sub(0, a)
        return self.right(self.left(a, WORD_BITS - bits), WORD_BITS - bits, sign=True)

    def offset(self, pointer: Operand, by: Operand) -> Operand:
        """A pointer some bytes further on. A constant part is always added last."""
        if (inner := maker(pointer, "padd")) and isinstance(inner.args[1], int):
            return self.offset(inner.args[0], self.add(by, inner.args[1]))
        if (total := maker(by, "add")) and isinstance(total.args[1], int):
            return self.offset(
                self._pure("padd", pointer, total.args[0], bank=POINTER_BANK), total.args[1]
            )
        if not isinstance(by, int):
            return self._pure("padd", pointer, by, bank=POINTER_BANK)
        if isinstance(pointer, Symbol):
            return Symbol(pointer.name, signed(pointer.addend + by))
        if isinstance(pointer, Local):
            return Local(pointer.slot, signed(pointer.offset + by))
        if isinstance(pointer, int) or by == 0:
            return self.add(pointer, by)
        return self._pure("padd", pointer, by, bank=POINTER_BANK)

    def walk(self, pointer: Operand, step: int, wraps: Sequence[Wrap]) -> Value:
        (moved,) = self.emit("walk", [pointer, step], [POINTER_BANK])
        self.ops[-1].wraps = tuple(wraps)
        return moved

    def load(self, address: Operand, memory: Memory, bank: str = GENERAL_BANK) -> Value:
        """Loads 1, 2 or 4 bytes as an unsigned number."""
        (value,) = self.emit("load", [address], [bank], memory=memory)
        value.bits, self.ops[-1].at = 8 * memory.size, 0
        return value

    def store(self, address: Operand, word: Operand, memory: Memory) -> None:
        for bits in (8, 16):
            extension = maker(word, f"extend.u{bits}") or maker(word, f"extend.s{bits}")
            if extension and bits >= 8 * memory.size:
                word = extension.args[0]
        self.emit("store", [word, address], memory=memory)
        self.ops[-1].at = 1
