"""The lines of a core's C++, the homes of its values, and the loops that compute a tile."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from functools import partial

from tilewright.frozen import frozen
from tilewright.triton import lanes, scalars, strips
from tilewright.triton.axes import VIEWS, Kernel
from tilewright.triton.layout import LINE, WORD, Layout
from tilewright.triton.precision import rough_quotients
from tilewright.triton.strips import LANES, Term
from tilewright.triton.ttir import BYTES, Op, Value, literal

FEWEST_LANES = 4  # A tile with fewer elements is left to the scalar unit.
_CONSTANTS = ("arith.constant", "ub.poison")

# For each dimension, the position in the tile and the position in the whole block.
Index = Sequence[tuple[str, str]]
_WHOLE = (("at", "at"),)
# The variable and the declaration of each element that a formula has needed so far.
_Terms = dict[tuple[Value, tuple[tuple[str, str], ...]], tuple[str, str]]


@frozen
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


@frozen
class _Walk:
    """How a loop goes through a tile in vectors: along each row, or if those are short, as one."""

    index: Index
    shape: tuple[int, ...]
    terms: dict[tuple[Value, tuple[tuple[str, str], ...]], Term | None] = field(
        default_factory=dict
    )

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_flat(self) -> bool:
        return self.shape[-1] < LANES

    def positions(self) -> str:
        """Declares the index, from `at`, which counts through the whole tile."""
        if self.is_flat:
            return ""
        return "".join(
            f"const int x{n} = unsigned(at) / {math.prod(self.shape[n + 1 :])} % {size}; "
            for n, size in enumerate(self.shape)
        )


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


def _is_constant(value: Value) -> bool:
    return value.op is not None and value.op.name in _CONSTANTS


def _holds_bf16(value: Value) -> bool:
    is_widened = value.op is not None and value.op.name == "arith.extf"
    return (value.op.operands[0] if value.op and is_widened else value).element == "bf16"


def _with_terms(text: str, terms: _Terms) -> str:
    return f"({{ {' '.join(line for _, line in terms.values())} {text}; }})" if terms else text


class Writer:
    def __init__(self, kernel: Kernel, layout: Layout, narrow_products: bool) -> None:
        self.kernel, self.layout, self.tiling = kernel, layout, layout.tiling
        self._narrow_products = narrow_products
        self.scratch_bytes, self.fullest_at = LINE, kernel.function
        self._op = kernel.function
        self._lines: list[str] = []
        self._slots: dict[Value, Slot] = {}
        self._taken: list[Slot] = []
        self._names: dict[Value, str] = {}
        self._term_numbers = itertools.count()
        self._rough = rough_quotients(kernel.body)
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

    def _loops(self, value: Value, shape: Sequence[int | str]) -> tuple[str, Index]:
        head = "".join(f"LOOP(x{n}, {size}, 1) " for n, size in enumerate(shape))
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
        index = _WHOLE if slot.shape[-1] < LANES else self._loops(value, slot.shape)[1]

        def read(source: Value) -> Term | None:
            return self._lanes(source, index, _Walk(index, slot.shape))

        is_computed = value not in self._slots and value.op and lanes.formula(value.op)
        inputs = self._inputs(value) if is_computed else []
        on_floats = any(scalars.is_float(each.element) for each in inputs)
        awkward = [each for each in inputs if on_floats and not read(each)]
        copies = {each: self._fill(self._room_for(each), each) for each in awkward}
        self._slots.update(copies)
        if found := read(value):
            store = lanes.stored(slot.element, slot.address(_WHOLE), found)
            self._emit_vectors([store], slot.count, _Walk(index, slot.shape).positions())
        for each in copies:
            self._taken.remove(self._slots.pop(each))
        return found is not None

    def _emit_vectors(
        self, stores: Sequence[Term], most: int, positions: str = "", count: str = ""
    ) -> None:
        """The loops that make these stores for `most` elements, or for `count` of those."""
        loops = strips.Loops(stores, min(self.layout.strip, -(-most // LANES)), positions)
        self.libraries |= {"lanes", "strips"} if loops.room_bytes else {"lanes"}
        room = self._allocate("i8", (loops.room_bytes,)) if loops.room_bytes else None
        self._emit(loops.text(count or str(most), str(room)))
        if room:
            self._taken.remove(room)

    def _splat(self, value: Value, index: Index = ()) -> Term:
        is_uniform = all(place == "0" for place, _ in index) or _is_constant(value)
        text = f"splat({self._element(value, index)})"
        return Term(text, is_uniform=is_uniform, is_bf16=_holds_bf16(value))

    def _lanes(self, value: Value, index: Index, walk: _Walk) -> Term | None:
        """The vector that starts at an element, if it can be had."""
        if (key := (value, tuple(index))) not in walk.terms:
            walk.terms[key] = self._new_lanes(value, index, walk)
        return walk.terms[key]

    def _new_lanes(self, value: Value, index: Index, walk: _Walk) -> Term | None:
        op = value.op
        varies = walk.is_flat or walk.index[-1] in index
        if not value.shape or not varies or _is_constant(value):
            return self._splat(value, index)
        if slot := self._slots.get(value):
            return self._loaded(slot, index, walk) if index[-1] == walk.index[-1] else None
        assert op is not None
        if op.name in VIEWS:
            return self._viewed_lanes(op, index, walk)
        if op.name == "tt.make_range":
            if walk.is_flat:
                return Term(f"splat({op.number('start')}) + {index[0][1]}")
            return Term(f"lane_numbers() + {self._apply(op, index, [])}")
        if not lanes.formula(op):
            return None
        operands = [each for v in op.operands if (each := self._lanes(v, index, walk))]
        if len(operands) < len(op.operands):
            return None
        return lanes.term(op, operands, self._narrow_products, walk.count, op in self._rough)

    def _loaded(self, slot: Slot, index: Index, walk: _Walk) -> Term:
        is_in_step = walk.is_flat or ([*index] == [*walk.index] and slot.shape == walk.shape)
        address = slot.address(_WHOLE if is_in_step else index)
        found = lanes.loaded(slot.element, address)
        if walk.count < LANES:
            return replace(found, text=f"first_lanes({found.text}, {walk.count})")
        is_strip = is_in_step and slot.element in ("f32", "bf16") and walk.count >= lanes.LONG
        return replace(found, address=address) if is_strip else found

    def _lane_index(self, value: Value) -> Index:
        """In a flat walk each lane has positions of its own, so these are vectors."""
        shape, index = self.kernel.tile(value, self.tiling), []
        for n, axis in enumerate(self.kernel.of(value)):
            shift = math.prod(shape[n + 1 :]).bit_length() - 1
            place = f"((lane_numbers() + at) >> {shift} & {shape[n] - 1})"
            index.append((place, f"(at{axis.number} + {place})" if shape[n] < axis.size else place))
        return index

    def _viewed_lanes(self, op: Op, index: Index, walk: _Walk) -> Term | None:
        (source,) = op.operands
        if walk.is_flat and op.name == "instance":
            return self._lanes(source, self._lane_index(op.result), walk)
        if not walk.is_flat or op in self.kernel.formulas:
            is_plain = op.name != "tt.reshape"
            return self._lanes(source, _source_index(op, index), walk) if is_plain else None
        keeps_order = op.name != "tt.trans" and math.prod(source.shape) == math.prod(
            op.result.shape
        )
        return self._lanes(source, index, walk) if keeps_order or not source.shape else None
