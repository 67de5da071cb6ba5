"""Finds the values that steer a kernel's transfers, which must be known before it runs.

Only these are part of a design. Every other scalar and element may change from launch to launch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from tilewright.triton.scalars import is_float
from tilewright.triton.ttir import Op, Value, literal

ACCESSES = {"tt.load", "tt.store"}
CONTROL = {"scf.for", "scf.if", "scf.while"}
REARRANGING = {"tt.join", "tt.split", "tt.gather", "tt.histogram", "tt.unsplat"}
_ONLY_ON_CORES = {"tt.load", "tt.reduce", "tt.scan", "tt.dot", "tt.mulhiui", *REARRANGING}


def has_access(op: Op) -> bool:
    return any(inner.name in (*ACCESSES, "tt.assert") for inner in op.walk())


def carried(op: Op) -> Iterator[Sequence[Value]]:
    """The groups of values that are one variable of a loop or an `if`."""
    ends = [body.ops[-1].operands for body in op.regions if body.ops]
    if op.name == "scf.while":
        before, after = op.regions
        yield from zip(op.operands, before.arguments, ends[1], strict=True)
        yield from zip(op.results, after.arguments, ends[0][1:], strict=True)
    elif op.name == "scf.for":
        yield from zip(op.results, *ends, op.operands[3:], op.regions[0].arguments[1:], strict=True)
    else:
        yield from zip(op.results, *ends, strict=True)


def _conditions(op: Op) -> list[Value]:
    return op.regions[0].ops[-1].operands[:1] if op.name == "scf.while" else op.operands[:3]


def is_zero(value: Value) -> bool:
    while value.op and value.op.name in ("instance", "tt.splat", "tt.trans"):
        value = value.op.operands[0]
    op = value.op
    return bool(op and op.name == "arith.constant" and literal(op) in ("0", "0.000000e+00"))


def _is_whole(value: Value) -> bool:
    return value.is_pointer or not is_float(value.element)


def _is_computed(value: Value) -> bool:
    return value.op is not None and value.op.name not in _ONLY_ON_CORES | CONTROL


class Steering:
    """`values` are worked out ahead. `arguments` are the scalars among them, and the tensors that
    they are loaded from. The cores compute the masks of `late_stores`, and send them along.
    What `zeroed_loads` mask off arrives as zeros, which spares the cores their masks."""

    def __init__(self, function: Op) -> None:
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        ops = list(function.walk())
        for op in ops:
            self._link(op)
        self.late_stores = {
            op for op in ops if op.name == "tt.store" and self._needs_data(op.operands[2:])
        }
        self.zeroed_loads = {
            op
            for op in ops
            if op.name == "tt.load"
            and all(map(is_zero, op.operands[2:]))
            and not self._needs_data(op.operands[1:2])
        }
        roots: list[Value] = []
        masks: list[Value] = []
        for op in ops:
            if op.name in ("tt.load", "tt.assert"):
                roots += op.operands[:1]
                masks += op.operands[1:2]
            elif op.name == "tt.store":
                roots += op.operands[:1]
                masks += [] if op in self.late_stores else op.operands[2:]
            elif op.name in CONTROL and has_access(op):
                roots += _conditions(op)
        # A mask can be left to the cores, so only what must be known is followed through floats.
        self.values = self._behind(roots, lambda v: _is_whole(v) or _is_computed(v))
        self.values |= self._behind(masks, _is_whole)
        read = (op.operands[0] for op in ops if op.name == "tt.load" and op.result in self.values)
        tensors = self._behind(read, lambda value: value.is_pointer)
        self.arguments = [
            value in (tensors if value.is_pointer else self.values)
            for value in function.regions[0].arguments
        ]

    def _link(self, op: Op) -> None:
        if op.name not in CONTROL:
            for result in op.results:
                self._sources[result] += op.operands
            return
        inner = [value for body in op.regions for value in body.arguments]
        for value in (*op.results, *inner):
            self._sources[value] += _conditions(op)
        for group in carried(op):
            for value in {*group} & {*op.results, *inner}:
                self._sources[value] += group

    def _behind(self, roots: Iterable[Value], follows: Callable[[Value], bool]) -> set[Value]:
        found, waiting = set(), list(roots)
        while waiting:
            if (value := waiting.pop()) not in found and follows(value):
                found.add(value)
                waiting += self._sources[value]
        return found

    def _needs_data(self, values: Iterable[Value]) -> bool:
        return any(
            is_float(value.element) or (value.op and value.op.name in _ONLY_ON_CORES)
            for value in self._behind(values, lambda value: not value.is_pointer)
        )
