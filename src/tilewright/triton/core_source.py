"""Writes the C++ that a core runs, and chooses the tiles with which its blocks fit in memory."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tilewright.triton import scalars
from tilewright.triton.axes import HINTS, VIEWS, Kernel, Tiling
from tilewright.triton.ttir import BYTES, Block, Op, Value, literal

WORD = 4
STORES = 2  # The channel of the stores. Loads take turns on channels 0 and 1.
SCRATCH_BYTES = 50 * 1024
_LARGEST_PACKET = 2048
_ALIGNMENT = 64

# For each dimension, the position in the tile and the position in the whole block.
Index = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Settings:
    grid: tuple[int, int, int]
    scalars: Mapping[Value, float]
    narrow_products: bool
    first_lock: int  # The number by which a core knows lock 0 of its own tile.


@dataclass(frozen=True)
class _Slot:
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
        return f"unpack({self._at(index)})" if self.element == "bf16" else self._at(index)

    def write(self, index: Index, text: str) -> str:
        return f"{self._at(index)} = {f'pack({text})' if self.element == 'bf16' else text};"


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


def _root(value: Value) -> Value:
    while value.op and value.op.name in VIEWS:
        value = value.op.operands[0]
    return value


class Program:
    """The function `run`, which does a range of pieces at each launch and never returns.

    A piece is one tile of one program.
    """

    def __init__(self, kernel: Kernel, tiling: Tiling, settings: Settings) -> None:
        self.kernel, self.tiling, self.settings = kernel, tiling, settings
        self.cuts = [a for a in kernel.axes if tiling[a] < a.size and not a.summed_by]
        self.channels = dict.fromkeys(kernel.accesses, STORES)
        loads = [op for op in kernel.accesses if op.name == "tt.load"]
        self.channels.update((op, n % STORES) for n, op in enumerate(loads))
        self.packets: dict[int, int] = {}
        self.scratch_bytes, self.fullest_at = _ALIGNMENT, kernel.function
        self._op = kernel.function
        self._lines: list[str] = []
        self._slots: dict[Value, _Slot] = {}
        self._taken: list[_Slot] = []
        self._names = {v: scalars.number(v.element, n) for v, n in settings.scalars.items()}
        self._block(kernel.body)

    def source(self) -> str:
        channels = sorted(self.packets)
        buffers = "".join(f"i8 *buffer{n}, " for n in channels)
        lines = [
            Path(__file__).with_name("core.h").read_text(encoding="utf-8"),
            f'extern "C" void run({buffers}i8 *scratch, int first, int count) {{',
        ]
        for n in channels:
            empty, full = (self.settings.first_lock + 2 * n + side for side in (0, 1))
            take, give = (empty, full) if n == STORES else (full, empty)
            lines.append(f"Channel<{self.packets[n]}, {take}, {give}> channel{n}{{buffer{n}}};")
        lines.append("for (;;) for (int piece = first; piece < first + count; ++piece) {")
        step = 1
        for axis in reversed(self.cuts):
            count = axis.size // self.tiling[axis]
            lines.append(f"int at{axis.number} = piece / {step} % {count} * {self.tiling[axis]};")
            step *= count
        for n, count in enumerate(self.settings.grid):
            lines.append(f"int program{n} = piece / {step} % {count};")
            step *= count
        return "\n".join([*lines, *self._lines, "}}\n"])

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

    def _allocate(self, element: str, shape: Sequence[int]) -> _Slot:
        slot = _Slot(0, element, tuple(shape))
        for other in sorted(self._taken, key=lambda taken: taken.start):
            if other.start < slot.start + slot.size:
                end = -(-(other.start + other.size) // _ALIGNMENT) * _ALIGNMENT
                slot = _Slot(end, element, slot.shape)
        self._taken.append(slot)
        if slot.start + slot.size > self.scratch_bytes:
            self.scratch_bytes, self.fullest_at = slot.start + slot.size, self._op
        return slot

    def _room_for(self, value: Value, element: str | None = None) -> _Slot:
        return self._allocate(element or value.element, self.kernel.tile(value, self.tiling))

    def _declare(self, value: Value, text: str = "0") -> None:
        """Gives the value a home: a slot for a block, and a variable for a scalar."""
        if value.shape:
            self._slots[value] = self._room_for(value)
        else:
            self._names[value] = f"v{len(self._lines)}"
            self._emit(f"{scalars.register_type(value.element)} {self._names[value]} = {text};")

    def _element(self, value: Value, index: Index = ()) -> str:
        if not value.shape:
            return self._names[value]
        if value in self._slots:
            return self._slots[value].read(index)
        assert value.op is not None
        return self._compute(value.op, index)

    def _compute(self, op: Op, index: Index) -> str:
        if op.name in VIEWS:
            return self._element(op.operands[0], _source_index(op, index))
        if op.name in ("arith.constant", "ub.poison"):
            return scalars.number(op.result.element, 0 if op.name == "ub.poison" else literal(op))
        if op.name == "tt.make_range":
            return f"i32({op.number('start')} + {index[0][1]})"
        if op.name == "tt.get_program_id":
            return f"program{op.number('axis')}"
        if op.name == "tt.get_num_programs":
            return str(self.settings.grid[op.number("axis")])
        operands = [self._element(value, index) for value in op.operands]
        return scalars.expression(op, operands, self.settings.narrow_products)

    def _loops(self, value: Value, shape: Sequence[int]) -> tuple[str, Index]:
        head = "".join(f"for (int x{n} = 0; x{n} < {s}; ++x{n}) " for n, s in enumerate(shape))
        return head, [
            (f"x{n}", f"(at{axis.number} + x{n})" if self.tiling[axis] < axis.size else f"x{n}")
            for n, axis in enumerate(self.kernel.of(value))
        ]

    def _fill(self, slot: _Slot, like: Value, text: Callable[[Index], str] | None = None) -> _Slot:
        """Sets each element, by default to that of `like`."""
        head, index = self._loops(like, slot.shape)
        self._emit(head + slot.write(index, text(index) if text else self._element(like, index)))
        return slot

    def _block(self, block: Block, outlives: Sequence[Value] = ()) -> None:
        last_use = {result: op for op in block.ops for result in op.results}
        for op in block.ops:
            used = (_root(value) for inner in op.walk() for value in inner.operands)
            last_use.update((value, op) for value in used if value in last_use)
        for op in block.ops:
            self._op = op
            if op.name in ("scf.yield", "tt.reduce.return"):
                return
            dying = [v for v, user in last_use.items() if user is op and v not in outlives]
            self._statement(op, dying)
            for value in dying:
                if value in self._slots:
                    self._taken.remove(self._slots.pop(value))

    def _statement(self, op: Op, dying: list[Value]) -> None:
        special = {
            "tt.load": self._load,
            "tt.store": self._store,
            "tt.reduce": self._reduce,
            "tt.dot": self._dot,
            "scf.for": self._for,
            "scf.if": self._if,
        }
        if op.name in special:
            special[op.name](op)
        elif op.name in (*HINTS, *VIEWS, "tt.return") or op in self.kernel.formulas:
            return
        elif not op.result.is_pointer:
            self._elementwise(op, dying)

    def _elementwise(self, op: Op, dying: list[Value]) -> None:
        result = op.result
        if not result.shape:
            self._declare(result, self._compute(op, ()))
            return
        viewed = [_root(value) for value in op.operands if value not in self._slots]
        for value in op.operands:
            free = value in dying and value in self._slots and value not in viewed
            if free and value.element == result.element:
                self._fill(self._slots[value], result, lambda i: self._compute(op, i))
                self._slots[result] = self._slots.pop(value)
                return
        self._declare(result)
        self._fill(self._slots[result], result, lambda i: self._compute(op, i))

    def _transfer(self, op: Op, verb: str, slot: _Slot) -> None:
        channel = self.channels[op]
        self.packets[channel] = min(slot.size, self.packets.get(channel, _LARGEST_PACKET))
        self._emit(f"channel{channel}.{verb}({slot}, {slot.size});")

    def _keep(self, value: Value, slot: _Slot) -> None:
        if value.shape:
            self._slots[value] = slot
        else:
            self._declare(value, slot.read(()))
            self._taken.remove(slot)

    def _load(self, op: Op) -> None:
        slot = self._room_for(op.result)
        self._transfer(op, "receive", slot)

        def masked(index: Index) -> str:
            mask, *other = (self._element(value, index) for value in op.operands[1:])
            return f"({mask} ? {slot.read(index)} : {other[0] if other else 0})"

        if len(op.operands) > 1:
            self._fill(slot, op.result, masked)
        self._keep(op.result, slot)

    def _store(self, op: Op) -> None:
        """Of the pieces that compute the same elements, the first stores them."""
        value = op.operands[1]
        firsts = [
            f"at{axis.number} == 0" for axis in self.cuts if axis not in self.kernel.of(value)
        ]
        with self._scope(f"if ({' && '.join(firsts)})" if firsts else ""):
            slot = self._slots.get(value) or self._fill(self._room_for(value), value)
            self._transfer(op, "send", slot)

    def _reduce(self, op: Op) -> None:
        """Folds the upper half onto the lower until one is left, which keeps sums accurate."""
        axis, first = op.number("axis"), op.operands[0]
        shape = list(self.kernel.tile(first, self.tiling))
        results = [self._room_for(result) for result in op.results]
        with self._scope(""):
            half = shape[axis] // 2
            shape[axis] = max(half, 1)
            partial = [self._allocate(value.element, shape) for value in op.operands]

            def original(index: Index) -> list[str]:
                return [self._element(value, index) for value in op.operands]

            def folded(index: Index) -> list[str]:
                return [slot.read(index) for slot in partial]

            read = original
            while half:
                shape[axis] = half
                self._fold(op, shape, read, partial)
                read, half = folded, half // 2
            for n, slot in enumerate(results):
                head, index = self._loops(op.results[n], slot.shape)
                source = [*index[:axis], ("0", "0"), *index[axis:]]
                self._emit(head + slot.write(index, read(source)[n]))
        for result, slot in zip(op.results, results, strict=True):
            self._keep(result, slot)

    def _fold(
        self, op: Op, shape: list[int], read: Callable[[Index], list[str]], into: list[_Slot]
    ) -> None:
        axis, body = op.number("axis"), op.regions[0]
        head, lower = self._loops(op.operands[0], shape)
        upper = list(lower)
        upper[axis] = (f"(x{axis} + {shape[axis]})",) * 2
        with self._scope(head):
            for argument, text in zip(body.arguments, read(lower) + read(upper), strict=True):
                self._declare(argument, text)
            self._block(body)
            for slot, value in zip(into, body.ops[-1].operands, strict=True):
                self._emit(slot.write(lower, self._element(value)))

    def _dot(self, op: Op) -> None:
        left, right, start = op.operands
        if op.result.element not in ("f32", "i32"):
            raise op.refusal("a `dot` on the NPU must sum in float32 or int32")
        total = self._slots[op.result] = self._fill(self._room_for(start), start)
        axis = self.kernel.of(left)[1]
        at, step = f"at{axis.number}", self.tiling[axis]
        with self._scope(f"for (int {at} = 0; {at} < {axis.size}; {at} += {step})"):
            for region in op.regions:
                self._block(region, [_root(left), _root(right)])
            self._op = op
            a, b = (self._factor(value, total.element) for value in (left, right))
            kind, (m, n) = "float" if total.element == "f32" else "unsigned", total.shape
            self._emit(f"multiply_add<{kind}, {m}, {step}, {n}>({total}, {a}, {b});")

    def _factor(self, value: Value, element: str) -> _Slot:
        narrow = "narrow" if self.settings.narrow_products and value.element == "f32" else ""
        if value in self._slots and value.element == element and not narrow:
            return self._slots[value]
        slot = self._room_for(value, element)
        return self._fill(slot, value, lambda index: f"{narrow}({self._element(value, index)})")

    def _assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """All at once: a source that may read one of the targets is copied aside first."""
        pairs = [(t, s) for t, s in zip(targets, sources, strict=True) if not t.is_pointer]
        with self._scope(""):
            copies = {
                source: self._fill(self._room_for(source), source)
                for _, source in pairs
                if _root(source) in targets
            }
            for target, source in sorted(pairs, key=lambda pair: not pair[0].shape):
                read = copies[source].read if source in copies else None
                if target.shape:
                    self._fill(self._slots[target], source, read)
                else:
                    text = read(()) if read else self._element(source)
                    self._emit(f"{self._names[target]} = {text};")

    def _for(self, op: Op) -> None:
        body = op.regions[0]
        counter, *carried = body.arguments
        for argument, result in zip(carried, op.results, strict=True):
            if not result.is_pointer:
                self._declare(argument)
                if result.shape:
                    self._slots[result] = self._slots[argument]
                else:
                    self._names[result] = self._names[argument]
        self._assign(carried, op.operands[3:])
        start, stop, step = map(self._element, op.operands[:3])
        n = f"n{len(self._lines)}"
        with self._scope(f"for (i64 {n} = {start}; {n} < {stop}; {n} += {step})"):
            self._declare(counter, n)
            self._block(body)
            self._assign(carried, body.ops[-1].operands)

    def _if(self, op: Op) -> None:
        for result in op.results:
            if not result.is_pointer:
                self._declare(result)
        heads = (f"if ({self._element(op.operands[0])})", "else")
        for head, body in zip(heads, op.regions, strict=True):
            if body.ops:
                with self._scope(head):
                    self._block(body)
                    self._assign(op.results, body.ops[-1].operands)


def fitting_program(kernel: Kernel, settings: Settings) -> Program:
    """Halves the axis that saves most memory, until the blocks fit."""
    program = Program(kernel, {axis: axis.size for axis in kernel.axes}, settings)
    while program.scratch_bytes > SCRATCH_BYTES:
        tiling = program.tiling
        free = [axis for axis in kernel.axes if not axis.pinned and tiling[axis] > 1]
        if not free:
            raise program.fullest_at.refusal(
                f"the blocks in use here take {program.scratch_bytes} bytes however they are tiled,"
                f" and a core has {SCRATCH_BYTES} for them",
                help="reduce over a smaller block, in a loop",
            )
        free.sort(key=lambda axis: -tiling[axis])
        trials = (Program(kernel, {**tiling, axis: tiling[axis] // 2}, settings) for axis in free)
        program = min(trials, key=lambda trial: trial.scratch_bytes)
    return program
