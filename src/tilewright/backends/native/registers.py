"""A core's registers as rows of leaves, and how an op's operands fill those of a form.

A `Value` is one leaf: the smallest register of its bank. An op lists leaves, and an operand of a
form takes as many of them as one of its registers is made of.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tilewright.backends.native.code import Operand, Undefined, Value
from tilewright.isa import CoreTarget
from tilewright.isa import model as isa_model
from tilewright.isa.model import Form, RegisterClass


class Shape(NamedTuple):
    """The registers of a class that start in one bank.

    `layout` has each leaf's bank and its distance from the first leaf. `names` has the registers by
    the position of that one. `is_free` means that any single leaf of the bank will do.
    """

    layout: tuple[tuple[str, int], ...]
    names: dict[int, str]
    is_free: bool


class Bound(NamedTuple):
    """An operand of a form, and what fills it. A number or a special register has no `shape`."""

    operand: isa_model.Operand
    words: Sequence[Operand]
    shape: Shape | None

    @property
    def is_constrained(self) -> bool:
        return self.shape is not None and not self.shape.is_free


class RegisterFile:
    def __init__(self, core: CoreTarget) -> None:
        self._isa, self.banks = core.isa, core.convention.banks
        self.bank_of = {name: bank for bank, names in self.banks.items() for name in names}
        self.position = {name: n for names in self.banks.values() for n, name in enumerate(names)}
        self.shapes = cache(self._shapes)
        self.constrains = cache(self._constrains)

    def _shapes(self, registers: RegisterClass) -> dict[str, Shape]:
        """By bank, in the order of the class."""
        names: dict[str, dict[int, str]] = {}
        for name in registers.codes:
            first, *others = self._isa.leaves(name)
            if all(leaf in self.bank_of for leaf in (first, *others)):
                names.setdefault(self.bank_of[first], {})[self.position[first]] = name
        shapes = {}
        for bank, starts in names.items():
            leaves = self._isa.leaves(starts[start := min(starts)])
            layout = tuple((self.bank_of[leaf], self.position[leaf] - start) for leaf in leaves)
            shapes[bank] = Shape(layout, starts, len(starts) == len(self.banks[bank]))
        return shapes

    def _constrains(self, code: str) -> bool:
        """Whether an op's operands can be other than any one leaf each."""
        operands = self._isa.forms[code].operands if code in self._isa.forms else ()
        classes = (each.registers for each in operands if each.registers)
        return any(not shape.is_free for each in classes for shape in self.shapes(each).values())

    def bank(self, word: Operand) -> str | None:
        if isinstance(word, Value | Undefined):
            return word.bank
        return self.bank_of.get(word) if isinstance(word, str) else None

    def shape(self, operand: isa_model.Operand, first: Operand) -> Shape | None:
        """A word of another bank, or a number, would be moved to the class's first bank."""
        if operand.registers is None or (isinstance(first, str) and first not in self.bank_of):
            return None
        shapes = self.shapes(operand.registers)
        return shapes.get(self.bank(first) or "") or next(iter(shapes.values()), None)

    def bind(
        self, form: Form, results: Sequence[Operand], args: Sequence[Operand]
    ) -> Iterator[Bound]:
        """An operand that is both read and written is filled from the arguments."""
        rests = [args, results]
        for operand in form.operands:
            is_result = operand.registers is not None and operand.read is None
            shape = self.shape(operand, rests[is_result][0])
            count = len(shape.layout) if shape else 1
            yield Bound(operand, rests[is_result][:count], shape)
            rests[is_result] = rests[is_result][count:]

    def name(self, bound: Bound) -> Operand:
        """The register that the leaves make up. Before allocation, any of the right bank."""
        if bound.shape is None:
            return bound.words[0]
        for word, (bank, distance) in zip(bound.words, bound.shape.layout, strict=False):
            if self.bank(word) != bank:
                return ""
            if isinstance(word, str):
                return bound.shape.names.get(self.position[word] - distance, "")
        return next(iter(bound.shape.names.values()))


@cache
def register_file(core: CoreTarget) -> RegisterFile:
    return RegisterFile(core)
