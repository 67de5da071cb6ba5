"""`--canonicalize` and `--cse`: folding constants, and dropping dead and repeated ops."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator

from tilewright.ir.builder import Builder, erase, replace, walk
from tilewright.ir.dialects import aie, std
from tilewright.ir.fields import constant_of
from tilewright.ir.printer import spell_constants
from tilewright.passes import control_flow
from tilewright.passes.arithmetic import evaluate

_HOLDS_ITS_CONSTANTS = (
    aie.CoreOp | aie.RuntimeSequenceOp | aie.TileDMA | aie.DeviceOp | func.FuncOp | ModuleOp
)
_PURE_MEMREF_OPS = ("get_global", "subview", "view", "reinterpret_cast", "dim", "cast")
_RIGHT_NEUTRAL = {"arith.addi": 0, "arith.subi": 0, "arith.ori": 0, "arith.shli": 0}
_RIGHT_NEUTRAL |= {"arith.muli": 1, "arith.divsi": 1, "arith.divui": 1}


@cache
def _is_pure_kind(kind: Any) -> bool:
    dialect, _, name = kind.name.partition(".")
    if dialect == "memref":
        return name in _PURE_MEMREF_OPS
    return dialect in ("arith", "math", "ub") or issubclass(kind, std.PureOp | aie.TileOp)


def _is_pure(op: Operation) -> bool:
    kind: Any = type(op)
    return _is_pure_kind(kind)


def _is_dead(op: Operation) -> bool:
    if any(result.first_use for result in op.results):
        return False
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ForOp):
        return all(_is_pure(inner) or inner.has_trait(IsTerminator) for inner in walk(op))
    return _is_pure(op) or op.name in ("memref.load", "memref.alloca")


def simpler_value(op: Operation, inputs: list[int | None]) -> SSAValue | None:
    """The operand that the op gives unchanged, when those that are known are `inputs`."""
    if op.name == "arith.select" and inputs[0] is not None:
        return op.operands[1 if inputs[0] else 2]
    if op.name in _RIGHT_NEUTRAL and inputs[1] == _RIGHT_NEUTRAL[op.name]:
        return op.operands[0]
    return None


def fold_op(op: Operation) -> bool:
    """Replaces an op whose outcome is known by that outcome, and says whether it did."""
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp):
        if (selector := constant_of(op.operands[0])) is not None:
            control_flow.inline_region(op, control_flow.taken_region(op, selector))
        return selector is not None
    if isinstance(op, scf.ForOp):
        values = control_flow.iterations(op)
        if values is None or control_flow.trip_count(values) > 1:
            return False
        replace(op, *control_flow.peel(op, values, op.iter_args, Builder.before(op)))
        return True
    if not op.operands or not _is_pure(op):
        return False
    inputs = [constant_of(value) for value in op.operands]
    known = [number for number in inputs if number is not None]
    if len(known) == len(inputs) and (number := evaluate(op, known)) is not None:
        type_: Any = op.results[0].type
        replace(op, Builder.before(op).constant(number, type_))
    elif (value := simpler_value(op, inputs)) is not None:
        replace(op, value)
    return op.parent is None


def rewrite_block(block: Block, rewrite: Callable[[Operation], bool]) -> None:
    """Offers each op to `rewrite`, and after a change also the ops that took its place."""
    op = block.first_op
    while op is not None:
        previous = op.prev_op
        if rewrite(op):
            op = previous.next_op if previous else block.first_op
        else:
            rewrite_inside(op, rewrite)
            op = op.next_op


def rewrite_inside(op: Operation, rewrite: Callable[[Operation], bool]) -> None:
    for region in op.regions:
        for block in list(region.blocks):
            rewrite_block(block, rewrite)


def fold(root: Operation) -> None:
    rewrite_inside(root, fold_op)


def remove_dead(root: Operation) -> None:
    for op in reversed(list(walk(root))):
        if op.parent is not None and _is_dead(op):
            erase(op)


def hoist_constants(holder: Operation) -> None:
    """Keeps one of each constant, at the start of the core, sequence or function that uses it."""
    first: dict[Hashable, Operation] = {}

    def visit(parent: Operation) -> None:
        for op in [op for region in parent.regions for block in region.blocks for op in block.ops]:
            if isinstance(op, _HOLDS_ITS_CONSTANTS):
                hoist_constants(op)
            elif not isinstance(op, arith.ConstantOp):
                visit(op)
            elif (kept := first.setdefault(op.value, op)) is not op:
                replace(op, kept.results[0])

    visit(holder)
    if first:
        entry = holder.regions[0].blocks[0]
        leading = next((op for op in entry.ops if not isinstance(op, arith.ConstantOp)), None)
        for op in first.values():
            assert op.parent is not None and leading is not None
            if op.parent is not entry or not op.is_before_in_block(leading):
                Builder.at_start(entry, op).place(op.parent.detach_op(op))


def simplify(root: Operation) -> None:
    fold(root)
    spell_constants(root)
    remove_dead(root)
    hoist_constants(root)


def cse(root: Operation) -> None:
    """Replaces each pure op by an equal one that comes before it or around it."""

    def visit(parent: Operation, outer: ChainMap[Hashable, Operation]) -> None:
        for region in parent.regions:
            entry = ChainMap() if parent.has_trait(IsolatedFromAbove) else outer.new_child()
            for block in region.blocks:
                seen = entry if block is region.blocks.first else entry.new_child()
                for op in list(block.ops):
                    visit(op, seen)
                    if _is_pure(op) and not op.regions:
                        attributes = frozenset((op.properties | op.attributes).items())
                        key = (op.name, tuple(op.operands), attributes, tuple(op.result_types))
                        if (kept := seen.setdefault(key, op)) is not op:
                            replace(op, *kept.results)

    visit(root, ChainMap())
    remove_dead(root)
