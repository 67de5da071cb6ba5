"""Lowers loops, branches and calls: `scf`, `cf`, `func`, and `affine` with its maps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from tilewright.backends.mlir_to_llvm import values
from tilewright.backends.mlir_to_llvm.arith import rounded_division
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Label, Table, result_type
from tilewright.backends.mlir_to_llvm.values import INDEX, MemRef, Value
from tilewright.diagnostics import DesignError
from tilewright.ir.dialects import std

TABLE = Table()

Body = Callable[[list[Value], Label], None]


def loop(
    code: Emitter,
    op: Operation,
    bounds: Sequence[int | str],
    body: Body,
    carried: Sequence[SSAValue] = (),
    counter: Attribute | None = None,
) -> list[Value]:
    """A counted loop. `body` gets the counter and the carried values, and jumps to its label."""
    first, limit, step = bounds
    counter = counter or IndexType()
    type_, types = values.llvm_type(counter), [value.type for value in carried]
    head, latch = code.label([counter, *types]), code.label(types)
    code.jump(head, [str(first), *code.words(carried)])
    index, *state = code.begin(head)
    inside, after = code.branch(code.emit(f"icmp slt {type_} {index}, {limit}"))
    code.begin(inside)
    body([index, *state], latch)
    following = zip(code.begin(latch), types, strict=True)
    words = [word for value, kind in following for word in values.flatten(value, kind)]
    code.mark(op, "loop")
    code.jump(head, [code.emit(f"add {type_} {index}, {step}"), *words])
    code.begin(after)
    return state


def loop_nest(
    code: Emitter,
    op: Operation,
    bounds: Sequence[Sequence[int | str]],
    body: Body,
    outer: Sequence[Value] = (),
) -> None:
    def level(counters: list[Value], after: Label) -> None:
        if len(bounds) == 1:
            return body([*outer, *counters], after)
        loop_nest(code, op, bounds[1:], body, [*outer, *counters])
        return code.jump(after)

    loop(code, op, bounds[0], level)


@TABLE.lowers("scf.for")
def _for(code: Emitter, op: Any) -> list[Value]:
    bounds = [code.scalar(value) for value in (op.lb, op.ub, op.step)]
    return loop(code, op, bounds, functools.partial(code.inline, op.body), op.iter_args, op.lb.type)


@TABLE.lowers("scf.parallel")
def _parallel(code: Emitter, op: Any) -> None:
    if op.results:
        raise DesignError("a core cannot run 'scf.parallel' with reductions", kind="unmodelled")
    dimensions = zip(op.lowerBound, op.upperBound, op.step, strict=True)
    bounds = [[code.number(value) for value in triple] for triple in dimensions]
    loop_nest(code, op, bounds, functools.partial(code.inline, op.body))


def _either(code: Emitter, op: Operation, labels: Sequence[Label]) -> list[Value]:
    after = code.label(op.result_types)
    for label, region in zip(labels, op.regions, strict=True):
        code.begin(label)
        code.inline(region, (), after)
    return code.begin(after)


@TABLE.lowers("scf.if")
def _if(code: Emitter, op: Operation) -> list[Value]:
    return _either(code, op, code.branch(code.scalar(op.operands[0])))


def _switch(code: Emitter, chooser: SSAValue, cases: Sequence[int]) -> list[Label]:
    """Returns the default's label, then those of the cases."""
    labels = [code.label() for _ in range(len(cases) + 1)]
    type_ = values.llvm_type(chooser.type)
    arms = " ".join(
        f"{type_} {n}, label %{to.name}" for n, to in zip(cases, labels[1:], strict=True)
    )
    code.do(f"switch {code.typed(chooser)}, label %{labels[0].name} [\n  {arms}\n  ]")
    return labels


@TABLE.lowers("scf.index_switch")
def _index_switch(code: Emitter, op: Any) -> list[Value]:
    return _either(code, op, _switch(code, op.arg, op.cases.get_values()))


@TABLE.lowers("scf.execute_region", "memref.alloca_scope")
def _region(code: Emitter, op: Operation) -> list[Value]:
    after = code.label(op.result_types)
    code.inline(op.regions[0], (), after)
    return code.begin(after)


@TABLE.lowers("scf.while")
def _while(code: Emitter, op: Operation) -> list[Value]:
    before, body = op.regions
    head, latch = code.label(op.operand_types), code.label(op.operand_types)
    code.jump(head, code.words(op.operands))
    code.bind(before.block.args, code.begin(head))
    condition, *passed = code.lower_block(before.block) or ()
    state = [code.get(value) for value in passed]
    inside, after = code.branch(code.scalar(condition))
    code.begin(inside)
    code.inline(body, state, latch)
    following = zip(code.begin(latch), op.operand_types, strict=True)
    code.mark(op, "loop")
    code.jump(head, [word for value, type_ in following for word in values.flatten(value, type_)])
    code.begin(after)
    return state


def _edges(
    code: Emitter, op: Operation, labels: Sequence[Label], passed: Sequence[Sequence[SSAValue]]
) -> None:
    """Each edge gets a block of its own, so that two may lead to the same place."""
    code.mark(op, "loop")
    successors: Sequence[Block] = op.successors
    for label, block, operands in zip(labels, successors, passed, strict=True):
        code.begin(label)
        code.jump(code.label_of(block), code.words(operands))


@TABLE.lowers("cf.br")
def _branch(code: Emitter, op: Operation) -> None:
    code.mark(op, "loop")
    code.jump(code.label_of(op.successors[0]), code.words(op.operands))


@TABLE.lowers("cf.cond_br")
def _conditional_branch(code: Emitter, op: Any) -> None:
    _edges(code, op, code.branch(code.scalar(op.cond)), [op.then_arguments, op.else_arguments])


@TABLE.lowers("cf.switch")
def _switch_branch(code: Emitter, op: Any) -> None:
    cases = op.case_values.get_values() if op.case_values else ()
    _edges(code, op, _switch(code, op.flag, cases), [op.default_operands, *op.case_operand])


@TABLE.lowers("cf.assert")
def _assert(code: Emitter, op: Any) -> None:
    holds, fails = code.branch(code.scalar(op.arg))
    code.begin(fails)
    code.mark(op, "call")
    code.machine.abort(code, f"failed an assertion: {op.msg.data}")
    code.do("unreachable")
    code.begin(holds)


def first_element(code: Emitter, memref: MemRef, type_: Attribute) -> str:
    if memref.offset == 0:
        return memref.base
    element = values.stored_type(type_.element_type)  # type: ignore[attr-defined]
    return code.emit(f"getelementptr {element}, ptr {memref.base}, {INDEX} {memref.offset}")


def _call(code: Emitter, op: Operation, name: str, operands: Sequence[SSAValue]) -> list[Value]:
    callee = code.module.symbol(name)
    if not isinstance(callee, func.FuncOp):
        raise DesignError(f"'{name}' is called, but is not a function")
    returns = result_type(op.result_types)
    if callee.is_declaration:
        # A kernel gets a bare pointer for each memref.
        types = [values.llvm_type(value.type) for value in operands]
        words = [
            first_element(code, found, value.type) if isinstance(found, MemRef) else found
            for value in operands
            for found in [code.get(value)]
        ]
        code.mark(op, "call", name)
        target = code.machine.kernel(code, callee, returns, types)
    else:
        types, words = values.flat_types([value.type for value in operands]), code.words(operands)
        code.mark(op, "call", name)
        target = code.module.name_of(callee, name)
    arguments = ", ".join(f"{type_} {word}" for type_, word in zip(types, words, strict=True))
    text = f"call {returns} @{target}({arguments})"
    if returns == "void":
        code.do(text)
        return []
    results, count = [code.emit(text)], len(values.flat_types(op.result_types))
    if count > 1:
        results = [code.emit(f"extractvalue {returns} {results[0]}, {i}") for i in range(count)]
    remaining = iter(results)
    return [values.unflatten(remaining, type_) for type_ in op.result_types]


@TABLE.lowers("func.call")
def _direct_call(code: Emitter, op: func.CallOp) -> list[Value]:
    return _call(code, op, op.callee.root_reference.data, op.arguments)


@TABLE.lowers("func.constant")
def _function_value(code: Emitter, op: std.FuncConstantOp) -> str:
    return "null"  # A call through it names the function directly.


@TABLE.lowers("func.call_indirect")
def _indirect_call(code: Emitter, op: std.CallIndirectOp) -> list[Value]:
    if not isinstance(op.callee.owner, std.FuncConstantOp):
        raise DesignError("a core can only call a function that is known", kind="unmodelled")
    return _call(code, op, op.callee.owner.value, op.arguments)


def _evaluate(code: Emitter, term: AffineExpr, inputs: Sequence[int | str], dims: int) -> int | str:
    if isinstance(term, AffineConstantExpr):
        return term.value
    if isinstance(term, AffineDimExpr | AffineSymExpr):
        return inputs[term.position + (dims if isinstance(term, AffineSymExpr) else 0)]
    assert isinstance(term, AffineBinaryOpExpr)
    a, b = (_evaluate(code, side, inputs, dims) for side in (term.lhs, term.rhs))
    if term.kind in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul):
        return (code.add if term.kind == AffineBinaryOpKind.Add else code.multiply)(a, b)
    quotient = rounded_division(
        code, INDEX, str(a), str(b), term.kind == AffineBinaryOpKind.CeilDiv
    )
    if term.kind != AffineBinaryOpKind.Mod:
        return quotient
    return code.emit(f"sub {INDEX} {a}, {code.multiply(quotient, b)}")


def apply_map(code: Emitter, map_: AffineMap, operands: Sequence[SSAValue]) -> list[int | str]:
    inputs = [code.number(value) for value in operands]
    return [_evaluate(code, term, inputs, map_.num_dims) for term in map_.results]


def _extreme(code: Emitter, name: str, numbers: Sequence[int | str]) -> str:
    return functools.reduce(lambda a, b: code.intrinsic(name, INDEX, a, b), map(str, numbers))


@TABLE.lowers("affine.apply", "affine.min", "affine.max")
def _apply(code: Emitter, op: Any) -> str:
    name = "smax" if op.name == "affine.max" else "smin"
    return _extreme(code, name, apply_map(code, op.map.data, op.operands))


@TABLE.lowers("affine.for")
def _affine_for(code: Emitter, op: Any) -> list[Value]:
    first = _extreme(code, "smax", apply_map(code, op.lowerBoundMap.data, op.lowerBoundOperands))
    limit = _extreme(code, "smin", apply_map(code, op.upperBoundMap.data, op.upperBoundOperands))
    body = functools.partial(code.inline, op.body)
    return loop(code, op, (first, limit, op.step.value.data), body, op.inits)


@TABLE.lowers("affine.if")
def _affine_if(code: Emitter, op: Any) -> list[Value]:
    conditions, holds = op.condition.data, "true"
    inputs = [code.number(value) for value in op.args]
    for rule in conditions.constraints:
        a, b = (_evaluate(code, side, inputs, conditions.num_dims) for side in (rule.lhs, rule.rhs))
        test = {AffineConstraintKind.ge: "sge", AffineConstraintKind.le: "sle"}.get(rule.kind, "eq")
        holds = code.emit(f"and i1 {holds}, {code.emit(f'icmp {test} {INDEX} {a}, {b}')}")
    return _either(code, op, code.branch(holds))
