"""Holds a kernel's C++ parameters against the types that the design declares for it.

A core passes pointers and scalars each in their own order, so that is how they are paired. Bytes
and integers may stand for anything, since kernels that only move data are written that way.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Operation

from tilewright import ir
from tilewright.diagnostics import DesignError, Note
from tilewright.hostcode.linker import find_definitions, load_members
from tilewright.hostcode.units import compile_unit, parameter_types
from tilewright.kernels.objects import KernelObject

_DECLARED = {"bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64"}
_IN_LLVM = {"bfloat": "bfloat16", "half": "float16", "float": "float32", "double": "float64"}
_IN_CXX = {"__bf16": "bfloat16", "bfloat16": "bfloat16", "_Float16": "float16", **_IN_LLVM}
_PLAIN_POINTER = re.compile(r"(?:const |volatile )*(?:\w+::)*(\w+) \*[\w ]*")


def check_signature(kernels: Sequence[KernelObject], callee: func.FuncOp, call: Operation) -> None:
    """Against the first of `kernels` that defines the function."""
    for member, inner in find_definitions(load_members(kernels), callee.sym_name.data)[:1]:
        if inner in member.unit.parameters:
            _check(member.kernel, inner, callee, call)


def _check(kernel: KernelObject, inner: str, callee: func.FuncOp, call: Operation) -> None:
    inputs, taken = callee.function_type.inputs.data, compile_unit(kernel).parameters[inner]
    if kernel.version == 1 or taken is None or any(isinstance(t, VectorType) for t in inputs):
        return
    arrays = [str(t.element_type) for t in inputs if isinstance(t, MemRefType)]
    scalars = [str(t) for t in inputs if not isinstance(t, MemRefType)]
    spellings = parameter_types(kernel, inner) if _DECLARED.keys() & arrays else []

    def refusal(number: int, problem: str) -> DesignError:
        message = f"parameter {number + 1} of the kernel '{callee.sym_name.data}' {problem}"
        return DesignError(
            message,
            ir.location_of(call),
            notes=(
                Note(
                    f"it is declared with ({', '.join(map(str, inputs))})", ir.location_of(callee)
                ),
            ),
            help=f"make its arg_types and the function in '{kernel.name}' agree",
            kind="wrong-type",
        )

    for number, (type_, is_used) in enumerate(taken):
        row, kind = (arrays, "array") if type_ == "ptr" else (scalars, "scalar")
        passed = row.pop(0) if row else None
        if not is_used:
            continue
        if passed is None:
            raise refusal(number, f"is not passed: the call has no {kind} left for it")
        if (given := _DECLARED.get(passed)) is None:
            continue
        if type_ != "ptr" and _IN_LLVM.get(type_) != given:
            raise refusal(number, f"is {_IN_LLVM.get(type_, 'an integer')}, but is passed {given}")
        pointer = len(spellings) == len(taken) and _PLAIN_POINTER.fullmatch(spellings[number])
        if type_ == "ptr" and pointer and _IN_CXX.get(pointer[1], given) != given:
            raise refusal(number, f"is `{pointer[0]}`, but is passed an array of {given}")
