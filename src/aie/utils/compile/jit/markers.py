"""The annotations that say what each parameter of a design function is."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

_T = TypeVar("_T")
_COMPILE_TIME = "known when compiling"

CompileTime: TypeAlias = Annotated[_T, _COMPILE_TIME]
"""A value that shapes the design. Another value means another compilation."""


class In:
    """A tensor that the design reads."""


class Out:
    """A tensor that the design writes."""


class InOut:
    """A tensor that the design reads and writes."""


def _is_compile_time(annotation: Any) -> bool:
    if _COMPILE_TIME in getattr(annotation, "__metadata__", ()):
        return True
    return any(map(_is_compile_time, get_args(annotation)))


def _role(annotation: Any, namespace: dict[str, Any]) -> str:
    if isinstance(annotation, str):  # Its inner type may be a name that only a type checker has.
        outer = re.match(r"[\w.]*", annotation.strip("'\"").removeprefix("Optional["))
        first, *rest = (outer[0] if outer else "").split(".")
        annotation = namespace.get(first, globals().get(first))
        for name in rest:
            annotation = getattr(annotation, name, None)
    if annotation in (In, Out, InOut):
        return "tensor"
    return "compile" if _is_compile_time(annotation) else "scalar"


def split_params(generator: Callable[..., Any]) -> tuple[list[str], list[str], list[str]]:
    """The names of the compile-time parameters, the tensors, and the rest."""
    namespace = getattr(inspect.unwrap(generator), "__globals__", {})
    groups: dict[str, list[str]] = {"compile": [], "tensor": [], "scalar": []}
    for name, parameter in inspect.signature(generator).parameters.items():
        groups[_role(parameter.annotation, namespace)].append(name)
    return groups["compile"], groups["tensor"], groups["scalar"]
