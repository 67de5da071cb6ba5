"""Turns an expression on vectors into loops.

Cheap terms share a loop, and stay in registers. A function of floats is a chain of steps that is
fast only if many vectors go through each step together, so it takes *strips*: runs of vectors in
memory. `runtime/strips.h` has those functions.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

LANES = 32
NEGATED, NARROWED = "{0} ^ kSign", "narrow_bf16({0})"
_VECTOR_BYTES = 4 * LANES
FEWEST_VECTORS = 8  # The functions read and write so many, even of a shorter strip.
_WORK_STRIPS = 4
_NEED_NO_WORK = {"add", "subtract"}
_NEED_NO_WORK |= {"multiply_bf16", "multiply_in_bf16", "multiply_by_bf16", "scale_bf16"}


@dataclass(frozen=True, eq=False)
class Term:
    """The vector that starts at element `at`."""

    text: str  # C++ with a field for each operand, or the name of a function on strips.
    operands: tuple[Term, ...] = ()
    is_call: bool = False
    is_uniform: bool = False  # All lanes of all vectors are the same.
    is_bf16: bool = False  # A bfloat16 would hold each lane.
    address: str = ""  # Where it lies or is stored, if the vectors after it follow there.

    @property
    def is_in_place(self) -> bool:
        return bool(self.address) and not self.is_bf16

    @staticmethod
    def of(text: str, *operands: Term) -> Term:
        return Term(text, operands, is_uniform=all(each.is_uniform for each in operands))

    @staticmethod
    def call(name: str, *operands: Term) -> Term:
        return Term(name, operands, is_call=True)


def _unsigned(term: Term) -> Term:
    return _unsigned(term.operands[0]) if term.text == NEGATED else term


def _about_as_large(term: Term) -> list[Term]:
    """The term, and those that it only negates or rounds."""
    return [term, *(_about_as_large(term.operands[0]) if term.text in (NEGATED, NARROWED) else ())]


def _needed(roots: Iterable[Term], known: Collection[Term] = ()) -> list[Term]:
    """Each term after its operands, down to the known ones."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for operand in term.operands if term not in known else ():
                visit(operand)
            found[term] = None

    for root in roots:
        visit(root)
    return [*found]


class Loops:
    """Makes some stores, `length` vectors at a time. `positions` declares indices from `at`."""

    def __init__(self, stores: Sequence[Term], length: int, positions: str) -> None:
        self._stores, self._positions = stores, positions
        self._length = max(length, FEWEST_VECTORS)
        calls = [term for term in _needed(stores) if term.is_call]
        # The terms that become a `Strip`, in order, each with its number.
        self._strips = {
            term: n
            for n, term in enumerate(dict.fromkeys(t for c in calls for t in (*c.operands, c)))
        }
        self._homes: dict[Term, int] = {}  # In vectors, from the start of the room.
        self._work = self._place()
        needs_work = any(call.text not in _NEED_NO_WORK for call in calls)
        self.room_bytes = (self._work + needs_work * _WORK_STRIPS * self._length) * _VECTOR_BYTES

    def _computed_before(self, number: int) -> set[Term]:
        """What a loop reads from a strip. A mere load or a uniform term is as quickly had again."""
        earlier = itertools.islice(self._strips, number)
        return {term for term in earlier if term.operands and not term.is_uniform}

    def _place(self) -> int:
        """Gives each strip a home that is free from its making to its last use."""
        last_use = {}
        for term, number in self._strips.items():
            read = term.operands if term.is_call else _needed([term], self._computed_before(number))
            last_use.update(dict.fromkeys(read, number))
        end = len(self._strips)
        last_use.update(dict.fromkeys(_needed(self._stores, self._computed_before(end)), end))
        for term, number in self._strips.items():
            if not term.is_in_place and not term.is_uniform:
                taken = {home for other, home in self._homes.items() if last_use[other] >= number}
                self._homes[term] = next(
                    n for n in itertools.count(0, self._length) if n not in taken
                )
        free = itertools.count(max(self._homes.values(), default=-self._length) + self._length)
        self._homes.update((term, next(free)) for term in self._strips if term.is_uniform)
        return next(free)

    def _home(self, term: Term) -> str:
        return f"room + {self._homes[term] * _VECTOR_BYTES}"

    def _statements(self, roots: Sequence[Term], known: Collection[Term] = ()) -> str:
        """They leave the last root in `last`, unless the roots are stores."""
        names: dict[Term, str] = {}
        lines, stores = [], []
        for term in _needed(roots, known):
            if term in known:
                text = f"load<int>({self._home(term)} + v * {_VECTOR_BYTES})"
            else:
                text = (
                    term.text.format(*map(names.get, term.operands)) if term.operands else term.text
                )
            if term in self._stores:
                stores.append(f"{text};")
            else:
                names[term] = "last" if term is roots[-1] else f"y{len(names)}"
                lines.append(f"const Lanes {names[term]} = {text};")
        return " ".join([*lines, *stores])

    def _loop(self, body: str) -> str:
        return f"LOOP(v, n, 1) {{ const int at = start + v * {LANES}; {self._positions}{body} }}"

    def _define(self, term: Term, number: int) -> str:
        head = f"Strip s{number} ="
        if term.is_in_place:
            return f"{head} {{(i8 *)({term.address})}};"
        home = self._home(term)
        if term.is_call:
            operands = [f"s{self._strips[each]}" for each in term.operands]
            work = [f"room + {self._work * _VECTOR_BYTES}"] * (term.text not in _NEED_NO_WORK)
            return f"{head} {term.text}({', '.join([home, 'n', *operands, *work])});"
        body = self._statements([term], self._computed_before(number))
        if term.is_uniform:
            return f"{head} uniform({home}, ({{ {body} last; }}));"
        loop = self._loop(f"{body} store<int>({home} + v * {_VECTOR_BYTES}, last);")
        for earlier, other in itertools.islice(self._strips.items(), number):
            if _unsigned(earlier) in _about_as_large(term):
                return f"{loop} {head} as_large_as(s{other}, {home});"
        if term.address:
            return f"{head} widened({home}, n, {term.address});"
        return f"{loop} {head} {{{home}}};"

    def _ending(self, stores: str) -> str:
        """A call is shorter than a loop that only copies."""
        store, *others = self._stores
        if store.address and store.operands[0].is_call and not others:
            source = self._home(store.operands[0])
            return f"copy((i8 *)({store.address}), {source}, n * {_VECTOR_BYTES});"
        return self._loop(stores)

    def text(self, count: str, room: str) -> str:
        """For `count` elements, a power of two. The lambda says that the room is apart from the
        tiles, which lets the iterations of its loops overlap."""
        stores = self._statements(self._stores, self._computed_before(len(self._strips)))
        if not self._strips:
            return f"LOOP(at, {count}, {LANES}) {{ {self._positions}{stores} }}"
        return " ".join(
            [
                "[=](i8 *__restrict scratch, i8 *__restrict room) __attribute__((noinline)) {",
                f"const int n = smaller({self._length}, ({count} + {LANES - 1}) / {LANES});",
                f"LOOP(start, {count}, {self._length * LANES}) {{ const int at = start;",
                *itertools.starmap(self._define, self._strips.items()),
                f"{self._ending(stores)} }} }}(scratch, {room});",
            ]
        )
