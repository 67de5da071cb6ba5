"""The lines of a core's C++, the homes of its values, and the text that gives one element."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tilewright.triton import scalars
from tilewright.triton.axes import VIEWS, Kernel, Tiling
from tilewright.triton.ttir import BYTES, Op, Value, literal

WORD = 4
_ALIGNMENT = 64

# For each dimension, the position in the tile and the position in the whole block.
Index = Sequence[tuple[str, str]]
# The variable and the declaration of each element that a formula has needed so far.
_Terms = dict[tuple[Value, tuple[tuple[str, str], ...]], tuple[str, str]]


@dataclass(frozen=True)
class Slot:
    """Elements in the scratch buffer, in row-major order."""

    start: int
    element: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return max(WORD, math.prod(self.shape) * BYTES[self.element])

    def __str__(self) -> str:
        return f"scratch + {self.start}"

    def _at(self, index: Index) -> str:
        return f"(({self.element} *)({self}))[{_flat([i for i, _ in index], self.shape)}]"

    def read(self, index: Index) -> str:
        return scalars.unpacked(self.element, self._at(index))

    def write(self, index: Index, text: str) -> str:
        return f"{self._at(index)} = {scalars.packed(self.element, text)};"


def _flat(positions: Sequence[str], shape: Sequence[int]) -> str:
    return (
        " + ".join(f"({p}) * {math.prod(shape[n + 1 :])}" for n, p in enumerate(positions)) or "0"
    )


def _source_index(op: Op, index: Index) -> Index:
    """Where a view finds its element."""
    shape = op.operands[0].shape
    if op.name == "tt.expand_dims":
        return [i for n, i in enumerate(index) if n != op.number("axis")]
    if op.name == "tt.trans":
        return [index[op.numbers("order").index(n)] for n in range(len(shape))]
    if op.name == "tt.reshape":
        flat = _flat([whole for _, whole in index], op.result.shape)
        parts = (f"(({flat}) / {math.prod(shape[n + 1 :])} % {s})" for n, s in enumerate(shape))
        return [(part, part) for part in parts]
    return [("0", "0") if size == 1 else i for i, size in zip(index, shape, strict=False)]


def root(value: Value) -> Value:
    while value.op and value.op.name in VIEWS:
        value = value.op.operands[0]
    return value


class Writer:
    def __init__(self, kernel: Kernel, tiling: Tiling, narrow_products: bool) -> None:
        self.kernel, self.tiling, self._narrow_products = kernel, tiling, narrow_products
        self.scratch_bytes, self.fullest_at = _ALIGNMENT, kernel.function
        self._op = kernel.function
        self._lines: list[str] = []
        self._slots: dict[Value, Slot] = {}
        self._taken: list[Slot] = []
        self._names: dict[Value, str] = {}
        self._term_numbers = itertools.count()

    def _emit(self, text: str) -> None:
        if place := self._op.location:
            self._lines.append(f"#line {place.line} {json.dumps(place.file, ensure_ascii=False)}")
        self._lines.append(text)

    @contextmanager
    def _scope(self, head: str) -> Iterator[None]:
        """A C++ block, whose slots are free again after it."""
        taken = list(self._taken)
        self._emit(head + " {")
        yield
        self._lines.append("}")
        self._taken = taken

    def _allocate(self, element: str, shape: Sequence[int]) -> Slot:
        slot = Slot(0, element, tuple(shape))
        for other in sorted(self._taken, key=lambda taken: taken.start):
            if other.start < slot.start + slot.size:
                end = -(-(other.start + other.size) // _ALIGNMENT) * _ALIGNMENT
                slot = Slot(end, element, slot.shape)
        self._taken.append(slot)
        if slot.start + slot.size > self.scratch_bytes:
            self.scratch_bytes, self.fullest_at = slot.start + slot.size, self._op
        return slot

    def _room_for(self, value: Value, element: str | None = None) -> Slot:
        return self._allocate(element or value.element, self.kernel.tile(value, self.tiling))

    def _declare(self, value: Value, text: str = "0") -> None:
        """Gives the value a home: a slot for a block, and a variable for a scalar."""
        if value.shape:
            self._slots[value] = self._room_for(value)
        else:
            self._names[value] = f"v{len(self._lines)}"
            self._emit(f"{scalars.register_type(value.element)} {self._names[value]} = {text};")

    def _element(self, value: Value, index: Index = ()) -> str:
        """A formula names each of its terms, so that its text grows only with its ops."""
        terms: _Terms = {}
        text = self._term(value, index, terms)
        return f"({{ {' '.join(line for _, line in terms.values())} {text}; }})" if terms else text

    def _term(self, value: Value, index: Index, terms: _Terms) -> str:
        if not value.shape:
            return self._names[value]
        if value in self._slots:
            return self._slots[value].read(index)
        assert value.op is not None
        if value.op.name in VIEWS:
            return self._term(value.op.operands[0], _source_index(value.op, index), terms)
        if (key := (value, tuple(index))) not in terms:
            operands = [self._term(operand, index, terms) for operand in value.op.operands]
            name, text = f"t{next(self._term_numbers)}", self._apply(value.op, index, operands)
            terms[key] = name, f"{scalars.register_type(value.element)} {name} = {text};"
        return terms[key][0]

    def _compute(self, op: Op, index: Index) -> str:
        return self._apply(op, index, [self._element(value, index) for value in op.operands])

    def _apply(self, op: Op, index: Index, operands: list[str]) -> str:
        if op.name in ("arith.constant", "ub.poison"):
            return scalars.number(op.result.element, 0 if op.name == "ub.poison" else literal(op))
        if op.name == "tt.make_range":
            return f"i32({op.number('start')} + {index[0][1]})"
        if op.name == "tt.get_program_id":
            return f"program{op.number('axis')}"
        if op.name == "tt.get_num_programs":
            return f"programs{op.number('axis')}"
        return scalars.expression(op, operands, self._narrow_products)

    def _loops(self, value: Value, shape: Sequence[int]) -> tuple[str, Index]:
        head = "".join(f"for (int x{n} = 0; x{n} < {s}; ++x{n}) " for n, s in enumerate(shape))
        return head, [
            (f"x{n}", f"(at{axis.number} + x{n})" if self.tiling[axis] < axis.size else f"x{n}")
            for n, axis in enumerate(self.kernel.of(value))
        ]

    def _fill(self, slot: Slot, like: Value, text: Callable[[Index], str] | None = None) -> Slot:
        """Sets each element, by default to that of `like`."""
        source = self._slots.get(like)
        if not text and source and source.element == slot.element:
            self._emit(f"__builtin_memcpy({slot}, {source}, {slot.size});")
            return slot
        head, index = self._loops(like, slot.shape)
        self._emit(head + slot.write(index, text(index) if text else self._element(like, index)))
        return slot
