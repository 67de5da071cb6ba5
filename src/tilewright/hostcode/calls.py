"""Holds a kernel's definition against what the design declares for it.

A core passes pointers and scalars each in their own order, so that is how they are paired. Bytes
and integers may stand for anything, since kernels that only move data are written that way.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from tilewright.diagnostics import DesignError, Location, Note
from tilewright.frozen import frozen
from tilewright.hostcode.members import find_definitions, load_members
from tilewright.hostcode.units import parameter_types
from tilewright.kernels.objects import KernelObject

_DECLARED = {"bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64"}
_IN_LLVM = {"bfloat": "bfloat16", "half": "float16", "float": "float32", "double": "float64"}
_IN_CXX = {"__bf16": "bfloat16", "bfloat16": "bfloat16", "_Float16": "float16", **_IN_LLVM}
_PLAIN_POINTER = re.compile(r"(?:const |volatile )*(?:\w+::)*(\w+) \*[\w ]*")


@frozen
class Callee:
    """A kernel that a body calls. `returns` and `parameters` are LLVM's types, the rest MLIR's."""

    symbol: str
    home: str | None  # the object that its declaration names
    returns: str
    parameters: tuple[str, ...]
    declared: str
    arrays: tuple[str, ...]  # the type of each one's elements
    scalars: tuple[str, ...]
    takes_vectors: bool
    location: Location | None
    call: Location | None  # the first


def undefined_kernel(callee: Callee, objects: Sequence[str], defined: Sequence[str]) -> DesignError:
    symbol = callee.symbol
    if not objects:
        message = f"the kernel '{symbol}' is called, but the core links with no object"
        return DesignError(message, callee.call, help="name its object with link_with")
    plain = [name for name in defined if not name.startswith("_Z")]
    advice = f"the functions there are: {', '.join(plain[:12])}"
    if not plain or any(name.startswith(f"_Z{len(symbol)}{symbol}") for name in defined):
        advice = 'declare it extern "C", so that C++ does not change its name'
    message = f"the kernel '{symbol}' is not defined in {', '.join(map(repr, objects))}"
    return DesignError(message, callee.call, help=advice)


def check_signature(kernels: Sequence[KernelObject], callee: Callee) -> None:
    """Against the first of `kernels` that defines the function."""
    for member, inner in find_definitions(load_members(kernels), callee.symbol)[:1]:
        if inner in member.unit.parameters:
            _check(member.kernel, inner, member.unit.parameters[inner], callee)


def _check(
    kernel: KernelObject, inner: str, taken: list[tuple[str, bool]] | None, callee: Callee
) -> None:
    if kernel.version == 1 or taken is None or callee.takes_vectors:
        return
    arrays, scalars = list(callee.arrays), list(callee.scalars)
    spellings = parameter_types(kernel, inner) if _DECLARED.keys() & arrays else []

    def refusal(number: int, problem: str) -> DesignError:
        message = f"parameter {number + 1} of the kernel '{callee.symbol}' {problem}"
        return DesignError(
            message,
            callee.call,
            notes=(Note(f"it is declared with ({callee.declared})", callee.location),),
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
