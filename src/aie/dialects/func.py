"""Declaring and calling functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from aie._errors import misuse
from aie.dialects.memref import collapse_shape
from aie.ir import Block, FunctionType, MemRefType, Operation, Type, Value
from aie.ir._graph import OP_CLASSES, as_value
from aie.ir._values import coerce, is_number, standard_op
from tilewright.diagnostics import Note


class FuncOp(Operation):
    def __init__(
        self, name: str, type: Any, *, visibility: str | None = None, **place: Any
    ) -> None:
        signature = type if isinstance(type, FunctionType) else FunctionType(*type)
        fields = {"sym_name": name, "function_type": signature, "sym_visibility": visibility}
        super().__init__("func.func", fields, regions=1, **place)

    def add_entry_block(self) -> Block:
        return self.regions[0].blocks.append(*self.function_type.inputs)

    @property
    def entry_block(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def arguments(self) -> list[Any]:
        return self.entry_block.arguments

    def __call__(self, *args: Any) -> Any:
        return call(self, args)


OP_CLASSES["func.func"] = FuncOp


def _argument(callee: FuncOp, position: int, given: Any, wanted: Type) -> Any:
    """A contiguous array may stand for a flat one of the same length."""
    value, what = as_value(given), f"argument {position} of '{callee.sym_name}'"
    actual = value.type if isinstance(value, Value) else None
    if not isinstance(wanted, MemRefType):
        if isinstance(actual, MemRefType) or not (actual or is_number(value)):
            raise misuse(f"{what}: expected scalar {wanted}, but got {actual or repr(given)}")
        return coerce(value, wanted, what)
    if actual == wanted:
        return value
    if isinstance(actual, MemRefType) and actual.layout is None and actual.rank:
        flat = MemRefType([math.prod(actual.shape)], actual.element_type)
        if flat == wanted:
            return collapse_shape(wanted, value, [range(actual.rank)])
    raise misuse(
        f"{what} must be {wanted}, but is {actual or repr(given)}",
        Note("the function is declared here", callee.location),
        help="give the function's arg_types the shapes and types of what it is passed",
    )


def call(callee: Any, arguments: Any, operands: Sequence[Any] = (), **ignored: object) -> Any:
    """Takes a function and its arguments, or result types, a name and arguments."""
    if not isinstance(callee, FuncOp):
        return standard_op("func.call", operands, *callee, callee=arguments)
    inputs, results = callee.function_type.inputs, callee.function_type.results
    if len(arguments) != len(inputs):
        counts = f"expects {len(inputs)} argument(s), but got {len(arguments)}"
        raise misuse(f"'{callee.sym_name}' {counts}", Note("it is declared here", callee.location))
    values = [_argument(callee, n, given, inputs[n]) for n, given in enumerate(arguments)]
    made = standard_op("func.call", values, *results, callee=callee.sym_name)
    return made.results if len(results) > 1 else made


def return_(operands_: Sequence[Any] = (), **ignored: object) -> Any:
    return standard_op("func.return", operands_)


CallOp, ReturnOp = call, return_
