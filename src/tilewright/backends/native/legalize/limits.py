"""How the code generator turns down what it cannot compile."""

from __future__ import annotations

from typing import NoReturn

from tilewright.diagnostics import DesignError
from tilewright.llvmir import Type

_FOREIGN_TYPES = frozenset(["half", "fp128", "x86_fp80", "token"])


def refuse(what: str, advice: str = "use TILEWRIGHT_BACKEND=host") -> NoReturn:
    raise DesignError(f"the native back end cannot compile {what}", kind="unmodelled", help=advice)


def supported(type_: Type) -> Type:
    if foreign := type_.kinds & _FOREIGN_TYPES:
        refuse(f"the type '{min(foreign)}'")
    return type_
