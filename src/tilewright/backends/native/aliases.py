"""Which accesses to memory may touch the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tilewright.backends.native import flow
from tilewright.backends.native.code import (
    WORD_BITS,
    Function,
    Local,
    Memory,
    Op,
    Operand,
    Root,
    Slot,
    Value,
    Wrap,
    signed,
)
from tilewright.isa import Symbol

_MOST_TERMS = 6
# Few loops have so many iterations under way.
_HORIZON = 12


class Linear(NamedTuple):
    """A word as a sum of multiples of others, and a number."""

    terms: dict[Operand, int]
    number: int = 0

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        terms = dict(self.terms)
        for term, times in other.terms.items():
            terms[term] = signed(terms.get(term, 0) + factor * times)
        kept = {term: times for term, times in terms.items() if times}
        return Linear(kept, signed(self.number + factor * other.number))


class Sums:
    """The linear form of each word of a function in SSA form."""

    def __init__(self, function: Function) -> None:
        self._known: dict[Operand, Linear] = {}
        for block in reversed(flow.postorder(function.blocks[:1], lambda b: b.targets)):
            self.learn(block.ops)

    def learn(self, ops: Sequence[Op]) -> None:
        for op in ops:
            if (found := self._of_op(op)) and len(found.terms) <= _MOST_TERMS:
                self._known[op.results[0]] = found

    def _of_op(self, op: Op) -> Linear | None:
        if op.code in ("add", "sub", "padd"):
            return self[op.args[0]].plus(self[op.args[1]], -1 if op.code == "sub" else 1)
        if op.code in ("mul", "shift") and isinstance(by := op.args[1], int):
            if op.code == "mul" or 0 <= by < WORD_BITS:
                return Linear({}).plus(self[op.args[0]], by if op.code == "mul" else 1 << by)
        return None

    def __getitem__(self, word: Operand) -> Linear:
        if isinstance(word, int):
            return Linear({}, word)
        if isinstance(word, Local):
            return Linear({Local(word.slot): 1}, word.offset)
        if isinstance(word, Symbol):
            return Linear({Symbol(word.name): 1}, word.addend)
        return self._known.get(word) or Linear({word: 1})


def address_of(op: Op) -> Operand:
    assert op.at is not None
    return op.args[op.at]


def on_stack(place: Local, size: int, writes: bool) -> Memory:
    base = frozenset({(Local(place.slot), 1)})
    return Memory(size, writes, root=Root(place.slot), base=base, offset=place.offset, step=0)


def describe_accesses(function: Function, sums: Sums) -> None:
    """Fills in the root, the base and the offset of every access."""
    phis = {phi: sources for block in function.blocks for phi, sources in block.phis.items()}
    roots: dict[object, Root | None] = {}

    def origins(word: Operand) -> Sequence[Operand]:
        if not isinstance(word, Value):
            return ()
        if word.op is None:
            return list(phis[word].values())
        args = word.op.args
        return {"padd": args[:1], "walk": args[:1], "select": args[1:]}.get(word.op.code, ())

    def root(word: Operand) -> Root | None:
        if isinstance(word, Local | Symbol):
            return Root(word[0])
        if isinstance(word, Value) and word in function.pointers:
            return Root(word, shared=not function.pointers[word])
        return None

    for op in function.ops():
        if op.memory is not None and op.at is not None:
            address = address_of(op)
            terms, op.memory.offset = sums[address]
            op.memory.base = base = frozenset(terms.items())
            if base not in roots:
                found = {root(w) for w in flow.postorder([address], origins) if not origins(w)}
                roots[base] = found.pop() if len(found) == 1 else None
            op.memory.root = roots[base]


def is_private(memory: Memory) -> bool:
    """Whether it lies where only the compiler's own code reaches."""
    place = memory.root and memory.root.object
    return isinstance(place, Slot) and place.kind != "variable"


def _are_apart(a: Memory, b: Memory) -> bool:
    if (a.slack and a.writes) or (b.slack and b.writes):
        return False  # It writes back what it found beside its own object.
    if a.is_constant or b.is_constant:
        return True
    if (a.scopes and a.scopes <= b.noalias) or (b.scopes and b.scopes <= a.noalias):
        return True
    if a.root is None or b.root is None:
        return is_private(a) or is_private(b)
    if a.root.object == b.root.object:
        return False
    one, other = (a.root, b.root) if a.root.shared else (b.root, a.root)
    return not (one.shared and (other.shared or isinstance(other.object, str)))


def _overlap(a: Memory, b: Memory, shift: int) -> bool:
    slack = a.slack + b.slack
    return -b.size - slack < b.offset + shift - a.offset < a.size + slack


def may_conflict(a: Memory, b: Memory) -> bool:
    """Whether their order may matter, whatever their offsets are."""
    return (a.volatile and b.volatile) or ((a.writes or b.writes) and not _are_apart(a, b))


def must_follow(a: Memory, b: Memory) -> bool:
    """Whether `b` must stay after `a` in the same run of a block."""
    if a.volatile and b.volatile:
        return True
    if not (a.writes or b.writes) or _are_apart(a, b):
        return False
    return a.base != b.base or _overlap(a, b, 0)


@lru_cache(1024)
def _shifts(step: int, wraps: tuple[Wrap, ...], iterations: int) -> set[int]:
    """All that a pointer may have moved by in so many iterations."""
    shifts, period = {iterations * step}, 1
    for every, jump in wraps:
        period *= every
        counts = {iterations // period, -(-iterations // period)}
        shifts = {shift + count * jump for shift in shifts for count in counts}
    return shifts


def iterations_apart(a: Memory, b: Memory) -> int | None:
    """The fewest iterations of a loop, from 1, after which `b` must follow `a`."""
    if a.volatile and b.volatile:
        return 1
    if not (a.writes or b.writes) or _are_apart(a, b):
        return None
    if a.own_iteration is not None and a.own_iteration is b.own_iteration:
        return None
    if a.base != b.base or a.step is None:
        return 1
    if a.wraps:
        distances = (
            (n, shift) for n in range(1, _HORIZON) for shift in _shifts(a.step, a.wraps, n)
        )
        return next((n for n, shift in distances if _overlap(a, b, shift)), _HORIZON)
    if a.step == 0:
        return 1 if _overlap(a, b, 0) else None
    gap = a.offset - b.offset - b.size if a.step > 0 else b.offset - a.offset - a.size
    iterations = max(1, (gap - a.slack - b.slack) // abs(a.step) + 1)
    return iterations if _overlap(a, b, iterations * a.step) else None
