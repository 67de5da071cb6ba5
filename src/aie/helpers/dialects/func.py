"""Functions for cores, written in Python."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from aie._errors import wrong_type
from aie.dialects.func import FuncOp, return_
from aie.dialects.func import call as call
from aie.helpers.util import mlir_type, single_elem_or_list_to_list
from aie.ir import FunctionType, InsertionPoint
from aie.ir._declared import Declared
from aie.ir._graph import Record, located
from aie.ir._values import ScalarValue


class FuncBase(Declared):
    """Its parameters' annotations give its type. With an empty body it is only declared."""

    def __init__(
        self,
        body_builder: Callable[..., Any],
        sym_visibility: str | None = None,
        func_attrs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        functools.update_wrapper(self, body_builder)
        self.body_builder, self.func_name = body_builder, body_builder.__name__
        self.sym_visibility, self.func_attrs = sym_visibility, func_attrs or {}
        signature = inspect.signature(body_builder, eval_str=True)
        if any(p.annotation is p.empty for p in signature.parameters.values()):
            raise wrong_type(f"every parameter of '{self.func_name}' needs its type as annotation")
        self.input_types = [mlir_type(p.annotation) for p in signature.parameters.values()]
        returns = signature.return_annotation
        returns = [] if returns in (None, signature.empty) else returns
        self.return_types = [mlir_type(type_) for type_ in single_elem_or_list_to_list(returns)]

    def _declare(self, scope: Record) -> FuncOp:
        empty = self.body_builder.__code__.co_code == (lambda: None).__code__.co_code
        visibility = "private" if empty else self.sym_visibility
        op = FuncOp(self.func_name, (self.input_types, self.return_types), visibility=visibility)
        op.attributes.update(self.func_attrs)
        if not empty:
            with InsertionPoint(op.add_entry_block()) as point, located(None):
                returned = self.body_builder(*point.block.arguments)
                returned = [] if returned is None else single_elem_or_list_to_list(returned)
                results = [ScalarValue(value) for value in returned]
                return_(results)
            signature = FunctionType(self.input_types, [value.type for value in results])
            op.attributes["function_type"] = signature
        return op

    def emit(self, *unused: object, **ignored: object) -> Any:
        return self.op

    def __call__(self, *call_args: Any) -> Any:
        return call(self.op, call_args)


def func(
    f: Callable[..., Any] | None = None,
    *,
    emit: bool = False,
    sym_visibility: str | None = None,
    func_attrs: dict[str, Any] | None = None,
    **ignored: object,
) -> Any:
    """Makes a function into one that cores call, rather than one whose ops they repeat."""
    if f is None:
        return lambda f: func(f, emit=emit, sym_visibility=sym_visibility, func_attrs=func_attrs)
    function = FuncBase(f, sym_visibility, func_attrs)
    if emit:
        function.emit()
    return function
