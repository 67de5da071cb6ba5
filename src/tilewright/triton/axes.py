"""Finds which dimensions of a kernel's blocks move together, and along which it may be tiled.

An axis is a set of dimensions that the ops tie to each other. Cutting an axis that nothing sums
over gives pieces of a program that are independent. An axis that only one `dot` sums over is cut
inside a program: the ops that have it move into a region of the `dot`, which runs once a piece.

Ranges, constants and pointers are formulas of the indices. They take no memory, and one of them
may serve several axes, so each use gets an `instance` op with dimensions of its own.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tilewright.triton.scalars import ELEMENTWISE
from tilewright.triton.ttir import BYTES, Block, Op, Value

VIEWS = {"instance", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans", "tt.reshape"}
ACCESSES = {"tt.load", "tt.store"}
HINTS = {"gpu.barrier", "ttg.barrier", "llvm.intr.assume"}
_FORMULAS = {*ELEMENTWISE, *VIEWS, "tt.make_range", "arith.constant", "ub.poison", "tt.addptr"}
_OTHERS = {"tt.get_program_id", "tt.get_num_programs", "tt.reduce", "tt.dot", "scf.for", "scf.if"}
_ENDS = {"scf.yield", "tt.reduce.return", "tt.return"}
_SUPPORTED = _FORMULAS | ACCESSES | HINTS | _OTHERS | _ENDS
_NO_ATOMICS = "an atomic cannot run on the NPU: its cores reach host memory only through DMA"
_REASONS = {
    "tt.atomic_rmw": _NO_ATOMICS,
    "tt.atomic_cas": _NO_ATOMICS,
    "cf.cond_br": "an early `return` is not supported on the NPU; put the rest under an `if`",
    "scf.while": "a `while` loop is not supported on the NPU; use `for` over a range",
}


@dataclass(eq=False)
class Axis:
    size: int
    pinned: bool = False  # It must stay whole.
    summed_by: Op | None = None
    number: int = 0


Tiling = dict[Axis, int]


def _check(op: Op) -> None:
    if op.name not in _SUPPORTED:
        raise op.refusal(_REASONS.get(op.name, f"'{op.name}' is not supported on the NPU"))
    for value in (*op.operands, *op.results):
        if value.element not in BYTES:
            raise op.refusal(
                f"the type {value.element} is not supported on the NPU",
                help="use bfloat16, float32 or an integer type",
            )
        if any(size.bit_count() != 1 for size in value.shape):
            raise op.refusal(f"a block's sizes must be powers of two, not {value.shape}")
    if op.name == "tt.dot" and len(op.result.shape) != 2:
        raise op.refusal("a batched `dot` is not supported on the NPU")
    if op.name == "tt.bitcast" and BYTES[op.operands[0].element] != BYTES[op.result.element]:
        raise op.refusal("a pointer cannot change the size of its elements on the NPU")


class Kernel:
    """A `tt.func`, rewritten as the module's text describes, with its axes."""

    def __init__(self, function: Op) -> None:
        self.function, self.body = function, function.regions[0]
        self.formulas: set[Op] = set()
        self._dimensions: dict[Value, list[Axis]] = {}
        self._merged: dict[Axis, Axis] = {}
        for op in self.body.walk():
            _check(op)
        self._instantiate(self.body)
        ops = [op for op in self.body.walk() if op not in self.formulas]
        for op in ops:
            self._tie(op)
        for op in ops:
            self._pin(op)
        self._gather_sums(self.body)
        self.axes = list(dict.fromkeys(a for v in list(self._dimensions) for a in self.of(v)))
        for number, axis in enumerate(self.axes):
            axis.number = number
        self.accesses = [op for op in self.body.walk() if op.name in ACCESSES]

    def of(self, value: Value) -> list[Axis]:
        if value not in self._dimensions:
            self._dimensions[value] = [Axis(size) for size in value.shape]
        return [self._leader(axis) for axis in self._dimensions[value]]

    def tile(self, value: Value, tiling: Tiling) -> tuple[int, ...]:
        return tuple(tiling[axis] for axis in self.of(value))

    def _leader(self, axis: Axis) -> Axis:
        while axis in self._merged:
            axis = self._merged[axis]
        return axis

    def _instantiate(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            blocks = [value for value in op.operands if value.shape]
            on_formulas = all(value.op in self.formulas for value in blocks)
            if op.name in _FORMULAS and op.result.shape and on_formulas:
                self.formulas.add(op)
            for n, value in enumerate(op.operands):
                if value.op in self.formulas and op not in self.formulas:
                    copy = Op("instance", [value], op.location)
                    copy.results = [Value(value.element, value.shape, value.is_pointer, op=copy)]
                    op.operands[n] = copy.result
                    block.ops.append(copy)
            block.ops.append(op)
            for region in op.regions:
                self._instantiate(region)

    def _join(self, left: Iterable[Axis], right: Iterable[Axis]) -> None:
        for pair in zip(left, right, strict=True):
            a, b = map(self._leader, pair)
            if a is not b and a.size == b.size > 1:
                self._merged[b] = a

    def _same(self, values: Iterable[Value]) -> None:
        blocks = [value for value in values if value.shape]
        for value in blocks:
            self._join(self.of(blocks[0]), self.of(value))

    def _tie(self, op: Op) -> None:
        if op.name in ("scf.for", "scf.if"):
            columns = [op.results, *(body.ops[-1].operands for body in op.regions if body.ops)]
            if op.name == "scf.for":
                columns += [op.operands[3:], op.regions[0].arguments[1:]]
            for values in zip(*columns, strict=True):
                self._same(values)
        elif op.name == "tt.dot":
            (m, k), (k_again, n) = self.of(op.operands[0]), self.of(op.operands[1])
            self._join([m, n, k], [*self.of(op.result), k_again])
            self._same([op.result, op.operands[2]])
        elif op.name in ("tt.reduce", "tt.expand_dims"):
            self._same(op.operands)
            self._same(op.results)
            short, long = sorted((self.of(op.operands[0]), self.of(op.result)), key=len)
            del long[op.number("axis")]
            self._join(short, long)
        elif op.name == "tt.trans":
            source = self.of(op.operands[0])
            self._join([source[n] for n in op.numbers("order")], self.of(op.result))
        elif op.name not in ("instance", "tt.reshape", *_ENDS):
            self._same([*op.operands, *op.results])

    def _pin(self, op: Op) -> None:
        whole = []
        for value in op.results if op.name == "instance" else (*op.operands, *op.results):
            axes = self.of(value)
            whole += [a for a in axes if axes.count(a) > 1 or op.name == "tt.reshape"]
        if op.name == "tt.reduce":
            whole.append(self.of(op.operands[0])[op.number("axis")])
        for axis in whole:
            axis.pinned = True

    def _gather_sums(self, block: Block) -> None:
        for op in list(block.ops):
            if op.name != "tt.dot":
                for region in op.regions:
                    self._gather_sums(region)
                continue
            axis = self.of(op.operands[0])[1]
            involved = [o for o in self.body.walk() if o is not op and self._has(o, axis)]
            movable = all(
                other in block.ops and (other.name in _FORMULAS or other.name == "tt.load")
                for other in involved
            )
            if movable and axis.size > 1:
                axis.summed_by = op
                block.ops = [other for other in block.ops if other not in involved]
                op.regions = [Block(ops=involved)]
            else:
                axis.pinned = True

    def _has(self, op: Op, axis: Axis) -> bool:
        values = [v for v in (*op.operands, *op.results) if v.op not in self.formulas]
        return any(axis in self.of(value) for value in values)
