"""The lines of a core's C++, the homes of its values, and the loops that compute a tile."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from tilewright.triton import lanes, scalars
from tilewright.triton.axes import VIEWS, Kernel, Tiling
from tilewright.triton.lanes import LANES
from tilewright.triton.layout import LINE, WORD
from tilewright.triton.ttir import BYTES, Op, Value, literal

FEWEST_LANES = 4  # A tile with fewer elements is left to the scalar unit.
_CONSTANTS = ("arith.constant", "ub.poison")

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
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return max(WORD, self.count * BYTES[self.element])

    @property
    def end(self) -> int:
        """Whole lines and whole vectors are written."""
        return self.start + max(LINE, max(self.count, LANES) * BYTES[self.element])

    def __str__(self) -> str:
        return f"scratch + {self.start}"

    def _at(self, index: Index) -> str:
        return f"(({self.element} *)({self}))[{_flat([i for i, _ in index], self.shape)}]"

    def read(self, index: Index) -> str:
        return scalars.unpacked(self.element, self._at(index))

    def write(self, index: Index, text: str) -> str:
        return f"{self._at(index)} = {scalars.packed(self.element, text)};"

    def address(self, index: Index) -> str:
        """An index of one position counts through the whole tile."""
        return f"&{self._at(index)}" if index[1:] else f"({self.element} *)({self}) + {index[0][0]}"


@dataclass(frozen=True)
class _Walk:
    """How a loop goes through a tile in vectors: along each row, or if those are short, as one."""

    along: tuple[str, str]
    is_flat: bool
    count: int
    terms: _Terms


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


def _with_terms(text: str, terms: _Terms) -> str:
    return f"({{ {' '.join(line for _, line in terms.values())} {text}; }})" if terms else text


class Writer:
    def __init__(self, kernel: Kernel, tiling: Tiling, narrow_products: bool) -> None:
        self.kernel, self.tiling, self._narrow_products = kernel, tiling, narrow_products
        self.scratch_bytes, self.fullest_at = LINE, kernel.function
        self._op = kernel.function
        self._lines: list[str] = []
        self._slots: dict[Value, Slot] = {}
        self._taken: list[Slot] = []
        self._names: dict[Value, str] = {}
        self._term_numbers = itertools.count()
        self._fused: set[Op] = set()
        self.libraries: set[str] = set()  # The parts of the runtime that it calls.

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
            if other.start < slot.end:
                slot = Slot(other.end, element, slot.shape)
        self._taken.append(slot)
        if slot.end > self.scratch_bytes:
            self.scratch_bytes, self.fullest_at = slot.end, self._op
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
        return _with_terms(self._term(value, index, terms), terms)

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

    def _apply(self, op: Op, index: Index, operands: list[str]) -> str:
        if op.name in _CONSTANTS:
            return scalars.number(op.result.element, 0 if op.name == "ub.poison" else literal(op))
        if op.name == "tt.make_range":
            return f"i32({op.number('start')} + {index[0][1]})"
        if op.name == "tt.get_program_id":
            return f"program{op.number('axis')}"
        if op.name == "tt.get_num_programs":
            return f"programs{op.number('axis')}"
        return scalars.expression(op, operands, self._narrow_products)

    def _loops(self, value: Value, shape: Sequence[int], step: int = 1) -> tuple[str, Index]:
        steps = [*[1] * (len(shape) - 1), step]
        head = "".join(f"LOOP(x{n}, {size}, {steps[n]}) " for n, size in enumerate(shape))
        return head, [
            (f"x{n}", f"(at{axis.number} + x{n})" if self.tiling[axis] < axis.size else f"x{n}")
            for n, axis in enumerate(self.kernel.of(value))
        ]

    def _fill(self, slot: Slot, like: Value, text: Callable[[Index], str] | None = None) -> Slot:
        """Sets each element, by default to that of `like`."""
        source = self._slots.get(like)
        if not text and source and source.element == slot.element:
            self._emit(f"copy({slot}, {source}, {slot.size});")
        elif text or not self._fill_in_lanes(slot, like):
            head, index = self._loops(like, slot.shape)
            self._emit(head + slot.write(index, (text or partial(self._element, like))(index)))
        return slot

    def _inputs(self, value: Value) -> list[Value]:
        """What the loop that computes a value reads."""
        operands = value.op.operands if value.op else []
        found = (self._inputs(v) if v.op in self._fused else [v] for v in operands)
        return list(dict.fromkeys(itertools.chain.from_iterable(found)))

    def _fill_in_lanes(self, slot: Slot, value: Value) -> bool:
        """Floats are worth it even if what cannot be read in vectors must first be copied."""
        if slot.count < FEWEST_LANES or not lanes.fits(value):
            return False
        head, index = self._loops(value, slot.shape, LANES)
        if is_flat := slot.shape[-1] < LANES:
            head, index = f"LOOP(x0, {slot.count}, {LANES}) ", [("x0", "x0")]

        def read(source: Value) -> str | None:
            walk = _Walk(index[-1], is_flat, slot.count, {})
            text = self._lanes(source, index, walk)
            return text and _with_terms(text, walk.terms)

        is_computed = value not in self._slots and value.op and lanes.formula(value.op)
        inputs = self._inputs(value) if is_computed else []
        on_floats = any(scalars.is_float(each.element) for each in inputs)
        awkward = [each for each in inputs if on_floats and not read(each)]
        copies = {each: self._fill(self._room_for(each), each) for each in awkward}
        self._slots.update(copies)
        if text := read(value):
            self.libraries.add("lanes")
            self._emit(head + lanes.stored(slot.element, slot.address(index), text))
        for each in copies:
            self._taken.remove(self._slots.pop(each))
        return text is not None

    def _lanes(self, value: Value, index: Index, walk: _Walk) -> str | None:
        """The vector that starts at an element, if it can be had."""
        op = value.op
        if not value.shape or walk.along not in index or (op and op.name in _CONSTANTS):
            return f"splat({self._element(value, index)})"
        if slot := self._slots.get(value):
            text = lanes.loaded(slot.element, slot.address(index))
            text = text if walk.count >= LANES else f"first_lanes({text}, {walk.count})"
            return text if index[-1] == walk.along else None
        assert op is not None
        if op.name in VIEWS:
            return self._viewed_lanes(op, index, walk)
        if op.name == "tt.make_range":
            return None if walk.is_flat else f"(lane_numbers() + {self._apply(op, index, [])})"
        if (key := (value, tuple(index))) not in walk.terms:
            if not lanes.formula(op):
                return None
            operands = [each for v in op.operands if (each := self._lanes(v, index, walk))]
            if len(operands) < len(op.operands):
                return None
            name = f"t{next(self._term_numbers)}"
            formula = lanes.expression(op, operands, self._narrow_products)
            walk.terms[key] = name, f"Lanes {name} = {formula};"
        return walk.terms[key][0]

    def _viewed_lanes(self, op: Op, index: Index, walk: _Walk) -> str | None:
        (source,) = op.operands
        if not walk.is_flat:
            is_plain = op.name != "tt.reshape"
            return self._lanes(source, _source_index(op, index), walk) if is_plain else None
        keeps_order = op.name != "tt.trans" and math.prod(source.shape) == math.prod(
            op.result.shape
        )
        return self._lanes(source, index, walk) if keeps_order or not source.shape else None
