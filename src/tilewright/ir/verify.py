"""The verifier: structure and dominance here, and each op's own rules from `verifiers`."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp, VectorType
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import DiagnosticException

from tilewright import limits
from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.ir.builder import symbol_name
from tilewright.ir.dialects import aie
from tilewright.ir.dominance import dominator_tree
from tilewright.ir.fields import REQUIRED
from tilewright.ir.locations import error, location_of, note
from tilewright.ir.op import Op
from tilewright.ir.verifiers import Scope, check


def verify(root: Operation) -> None:
    """Raises a `DesignError` with the first thing wrong in each device of `root`."""
    ops: list[Operation] = []
    _check_structure(root, set(), ops)
    scope = Scope()
    failures: dict[Operation | None, Diagnostic] = {}
    for op in ops:
        if failures and aie.device_of(op) in failures:
            continue
        try:
            if isinstance(op, aie.DeviceOp):
                _check_names_differ(op)
            check(op, scope)
        except DesignError as failure:
            found = failure.diagnostic
            failures[aie.device_of(op)] = replace(found, location=found.location or location_of(op))
    if failures:
        first, *further = failures.values()
        raise DesignError(first, further=tuple(further))
    for op in ops:
        if isinstance(op, ModuleOp):
            _check_names_differ(op)


def _check_structure(op: Operation, visible: set[SSAValue], ops: list[Operation]) -> None:
    ops.append(op)
    if isinstance(op, Op):
        _check_fields(op)
    for position, value in enumerate(op._operands):
        if value not in visible:
            owner = value.op if isinstance(value, OpResult) else op
            message = f"operand {position} of {op.name} is used before, or outside, its definition"
            raise error(op, message, note(owner, "it is defined here"))
    for result in op.results:
        if type(result.type) is VectorType and result.type.element_count() > limits.VECTOR_LANES:
            raise error(op, f"a vector may have at most {limits.VECTOR_LANES:,} lanes")
    for region in op.regions:
        _check_region(region, set() if op.has_trait(IsolatedFromAbove) else visible, ops)
    # xDSL finds a call's function by a linear search; our own rule for calls has an index.
    if not isinstance(op, (Op, UnregisteredOp, func.CallOp)):
        try:
            op.verify_()
        except (DiagnosticException, ValueError, AssertionError, LookupError) as failure:
            reason = str(failure).strip().replace("\n", " ")
            raise error(op, f"{op.name} is not valid: {reason}") from None


def _check_region(region: Region, visible: set[SSAValue], ops: list[Operation]) -> None:
    """Walks the dominator tree, so that `visible` holds just the values that may be used."""
    parent = region.parent
    assert parent is not None
    blocks = list(region.blocks)
    dominated = dominator_tree(blocks)
    pending: list[Block | list[SSAValue]] = list(blocks[:1])
    while pending:
        block = pending.pop()
        if isinstance(block, list):
            visible.difference_update(block)
            continue
        _check_terminator(parent, block)
        defined: list[SSAValue] = list(block.args)
        if isinstance(parent, ModuleOp):  # A module is a graph: order does not matter in it.
            defined += [value for op in block.ops for value in op.results]
        visible.update(defined)
        for op in block.ops:
            _check_structure(op, visible, ops)
            visible.update(op.results)
            defined += op.results
        pending += [defined, *reversed(dominated[block])]


@cache
def _terminates(kind: type[Operation]) -> bool:
    return kind.has_trait(IsTerminator)


def _check_terminator(parent: Operation, block: Block) -> None:
    last = block.last_op
    for op in block.ops:
        if op is not last and _terminates(op.__class__) and not isinstance(op, UnregisteredOp):
            raise error(op, f"{op.name} must be the last op of its block")
    optional = isinstance(parent, aie.DMAOp) or (isinstance(parent, Op) and parent.implicit_end)
    if optional or parent.has_trait(NoTerminator) or isinstance(parent, UnregisteredOp):
        return
    if last is None and isinstance(parent, Op):
        return  # The op's own rules say what it lacks.
    if last is None or not last.has_trait(IsTerminator):
        message = f"a block of {parent.name} ends without a terminator, such as aie.end"
        raise error(last or parent, message)


def _check_fields(op: Op) -> None:
    if op.parents and (parent := op.parent_op()) is not None and parent.name not in op.parents:
        raise error(op, f"{op.name} must stand directly inside {' or '.join(op.parents)}")
    for attribute in op.attribute_fields:
        if attribute.default is REQUIRED and attribute.key not in op.properties:
            raise error(op, f"{op.name} needs the attribute '{attribute.name}'")
    if len(op.result_fields) != len(op.results) or len(op.successor_fields) != len(op._successors):
        raise error(op, f"{op.name} has the wrong number of results or successors")
    regions = [field.many for field in op.region_fields]
    if regions != [True] and (
        len(regions) != len(op.regions) or not all(r.blocks for r in op.regions)
    ):
        raise error(op, f"{op.name} must have {len(regions)} regions, none of them empty")
    try:
        for field, values in zip(op.operand_fields, op.operand_groups(), strict=True):
            field.load(values, op.properties)
            if field.type is not None and [v.type for v in values] != [field.type] * len(values):
                raise ValueError(f"'{field.name}' of {op.name} must have the type {field.type}")
    except ValueError as failure:
        raise DesignError(f"{op.name} is malformed: {failure}", location_of(op)) from None


def _check_names_differ(scope: Operation) -> None:
    first: dict[str, Operation] = {}
    for op in scope.regions[0].blocks[0].ops:
        name = symbol_name(op)
        if name is not None and first.setdefault(name, op) is not op:
            raise error(
                op, f"the name '{name}' is taken", note(first[name], "it is first used here")
            )
