"""Finds which dimensions of a kernel's blocks move together, and along which it may be tiled.

An axis is a set of dimensions that the ops tie to each other. Cutting an axis that nothing sums
over gives pieces of a program that are independent. An axis that only one `dot` sums over is cut
inside a program: the ops that have it move into a region of the `dot`, which runs once a piece.
An axis that is reduced stays whole if it can. If not, each reduction and store along it becomes a
`sweep`, which loads and computes its operands afresh, tile by tile.

Ranges, constants and pointers are formulas of the indices. They take no memory, and one of them
may serve several axes, so each use gets an `instance` op with dimensions of its own.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tilewright.triton.normalise import OLD_VALUE
from tilewright.triton.pointers import CASTS
from tilewright.triton.scalars import ELEMENTWISE
from tilewright.triton.steering import ACCESSES, CONTROL, REARRANGING, Steering, carried
from tilewright.triton.ttir import BYTES, Block, Op, Value

VIEWS = {"instance", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans", "tt.reshape"}
# A core does nothing for these. Assertions are checked when the transfers are planned.
HINTS = {"tt.assert", "gpu.barrier", "ttg.barrier", "llvm.intr.assume"}
_FORMULAS = {*ELEMENTWISE, *VIEWS, *CASTS, "tt.addptr"}
_FORMULAS |= {"tt.make_range", "arith.constant", "ub.poison"}
_OTHERS = {"tt.get_program_id", "tt.get_num_programs", "tt.reduce", "tt.scan", "tt.dot"}
ENDS = {"scf.yield", "scf.condition", "tt.reduce.return", "tt.scan.return", "tt.return"}
_SUPPORTED = _FORMULAS | ACCESSES | HINTS | CONTROL | REARRANGING | _OTHERS | ENDS
_OF_WHOLE_BLOCKS = {"tt.reshape", "tt.histogram"}
_REASONS = {
    "tt.fp_to_fp": "rounding towards zero is not supported on the NPU",
}


@dataclass(eq=False)
class Axis:
    size: int
    pinned: bool = False  # It must stay whole.
    is_swept: bool = False  # A program runs through its tiles, so they are not pieces.
    number: int = 0


Tiling = dict[Axis, int]


def _check(op: Op) -> None:
    if op.name not in _SUPPORTED:
        raise op.refusal(_REASONS.get(op.name, f"'{op.name}' is not supported on the NPU"))
    for value in (*op.operands, *op.results):
        if value.element not in BYTES:
            raise op.refusal(
                f"the type {value.element} is not supported on the NPU",
                help="use bfloat16, float16, float32 or an integer type",
            )
        if any(size.bit_count() != 1 for size in value.shape):
            raise op.refusal(f"a block's sizes must be powers of two, not {value.shape}")
    if op.name in REARRANGING and op.operands[0].is_pointer:
        raise op.refusal(f"'{op.name}' on pointers is not supported on the NPU")
    if op.name == "tt.dot" and len(op.result.shape) > 3:
        raise op.refusal("a `dot` on the NPU has at most one dimension of batches")


class Kernel:
    """A `tt.func`, rewritten as the module's text describes, with its axes."""

    def __init__(self, function: Op) -> None:
        self.function, self.body = function, function.regions[0]
        self.formulas: set[Op] = set()
        self._dimensions: dict[Value, list[Axis]] = {}
        self._merged: dict[Axis, Axis] = {}
        self.swept: dict[Op, Axis] = {}  # The axis along which an op repeats its region.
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
        self.steering = Steering(function)
        self.is_ordered = any(OLD_VALUE in op.properties for op in self.accesses)
        self.sees_addresses = any(op.name in CASTS for op in self.body.walk())

    @property
    def accesses(self) -> list[Op]:
        return [op for op in self.body.walk() if op.name in ACCESSES]

    def of(self, value: Value) -> list[Axis]:
        if value not in self._dimensions:
            self._dimensions[value] = [Axis(size) for size in value.shape]
        return [self._leader(axis) for axis in self._dimensions[value]]

    def tile(self, value: Value, tiling: Tiling) -> tuple[int, ...]:
        return tuple(tiling[axis] for axis in self.of(value))

    def derived(self, name: str, element: str, *operands: Value) -> Value:
        """The result of a further elementwise op, which stands in no block."""
        result = Value(element, operands[0].shape)
        result.op = Op(name, [*operands], results=[result])
        self._dimensions[result] = self.of(operands[0])
        return result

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
        if op.name in CONTROL:
            for values in carried(op):
                self._same(values)
        elif op.name == "tt.dot":
            (*batch, m, k), (*again, k_again, n) = map(self.of, op.operands[:2])
            self._join([*batch, m, n, k, *batch], [*self.of(op.result), k_again, *again])
            self._same([op.result, op.operands[2]])
        elif op.name in ("tt.join", "tt.split"):
            *halves, both = sorted((*op.operands, *op.results), key=lambda v: len(v.shape))
            self._same(halves)
            self._join(self.of(halves[0]), self.of(both)[:-1])
        elif op.name == "tt.gather":
            self._same([op.result, op.operands[1]])
            source, result = self.of(op.operands[0]), self.of(op.result)
            del source[op.number("axis")], result[op.number("axis")]
            self._join(source, result)
        elif op.name == "tt.histogram":
            self._same(op.operands)
        elif op.name in ("tt.reduce", "tt.expand_dims"):
            self._same(op.operands)
            self._same(op.results)
            short, long = sorted((self.of(op.operands[0]), self.of(op.result)), key=len)
            del long[op.number("axis")]
            self._join(short, long)
        elif op.name == "tt.trans":
            source = self.of(op.operands[0])
            self._join([source[n] for n in op.numbers("order")], self.of(op.result))
        elif op.name not in ("instance", "tt.reshape", *ENDS):
            self._same([*op.operands, *op.results])

    def _pin(self, op: Op) -> None:
        whole = []
        for value in op.results if op.name == "instance" else (*op.operands, *op.results):
            axes = self.of(value)
            whole += [a for a in axes if axes.count(a) > 1 or op.name in _OF_WHOLE_BLOCKS]
        if op.name in ("tt.reduce", "tt.scan", "tt.gather"):
            whole.append(self.of(op.operands[0])[op.number("axis")])
        elif op.name in ("tt.join", "tt.split"):
            whole.append(self.of(op.result if op.name == "tt.join" else op.operands[0])[-1])
        for axis in whole:
            axis.pinned = True

    def _gather_sums(self, block: Block) -> None:
        for op in list(block.ops):
            if op.name != "tt.dot":
                for region in op.regions:
                    self._gather_sums(region)
                continue
            axis = self.swept[op] = self.of(op.operands[0])[-1]
            involved = [o for o in self.body.walk() if o is not op and self._has(o, axis)]
            movable = all(
                other in block.ops and (other.name in _FORMULAS or other.name == "tt.load")
                for other in involved
            )
            if movable and axis.size > 1:
                axis.is_swept = True
                block.ops = [other for other in block.ops if other not in involved]
                op.regions = [Block(ops=involved)]
            else:
                axis.pinned = True

    def sweep(self, axis: Axis) -> bool:
        """Frees a pinned axis for tiling, if only reductions in one block hold it whole."""
        involved = [op for op in self.body.walk() if self._has(op, axis)]
        blocks = (block for op in self.function.walk() for block in op.regions)
        home = next((b for b in blocks if all(op in b.ops for op in involved)), None)
        if home is None or not all(self._can_sweep(op, axis) for op in involved):
            return False
        ops = []
        for op in home.ops:
            if op not in involved:
                ops.append(op)
            elif op.name in ("tt.reduce", "tt.store"):
                body = Block(ops=[*self._recomputed(op, involved), op])
                ops.append(Op("sweep", [], op.location, results=op.results, regions=[body]))
                self.swept[ops[-1]] = axis
        home.ops, axis.pinned, axis.is_swept = ops, False, True
        self.steering = Steering(self.function)
        return True

    def _can_sweep(self, op: Op, axis: Axis) -> bool:
        if any(self.of(value).count(axis) > 1 for value in (*op.operands, *op.results)):
            return False
        if op.name == "tt.reduce":
            return self.of(op.operands[0])[op.number("axis")] is axis
        return op.name in (_FORMULAS | ACCESSES) - _OF_WHOLE_BLOCKS

    def _recomputed(self, user: Op, involved: list[Op]) -> list[Op]:
        """Copies of the involved ops that lead to `user`, which now uses these."""
        needed, originals = set(user.operands), list[Op]()
        for op in reversed(involved):
            if op.name != "tt.reduce" and needed.intersection(op.results):
                originals.insert(0, op)
                needed.update(op.operands)
        copies: dict[Value, Value] = {}
        ops = [op.clone(copies) for op in originals]
        self._dimensions.update((copy, self.of(value)) for value, copy in copies.items())
        user.operands = [copies.get(value, value) for value in user.operands]
        return ops

    def _has(self, op: Op, axis: Axis) -> bool:
        values = [v for v in (*op.operands, *op.results) if v.op not in self.formulas]
        return any(axis in self.of(value) for value in values)
