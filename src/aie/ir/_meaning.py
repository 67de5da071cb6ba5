"""Where the op that a Python operator builds can give another number than Python would.

The ops are those of AMD's bindings, since the user may ship with these. One that may differ gets
the attribute `python`, and a core then stops at the first value for which it does.
"""

from __future__ import annotations

import math
from typing import Any

from aie._errors import misuse
from aie.ir._graph import Block, Record
from aie.ir._types import Attribute, IndexType, IntegerType, ShapedType, Type

Interval = tuple[float, float]

_MARK = Attribute("unit")
_DEEPEST = 8


def as_in_python(made: Any) -> Any:
    """Marks an op, or the op behind a value."""
    (made if isinstance(made, Record) else made.owner).attributes["python"] = _MARK
    return made


def limits(type_: Type) -> Interval:
    if not isinstance(type_, IntegerType):
        return -math.inf, math.inf
    return (0, 1) if type_.width == 1 else (-(1 << type_.width - 1), (1 << type_.width - 1) - 1)


def bounds(value: Any, depth: int = _DEEPEST) -> Interval:
    """The least and the most that a value can be, as far as the ops that make it show."""
    least, most = limits(value.type)
    found = _derived(value, depth - 1) if depth else None
    return found if found and least <= found[0] and found[1] <= most else (least, most)


def _derived(value: Any, depth: int) -> Interval | None:
    op = value.owner
    if not isinstance(value.type, IndexType | IntegerType):
        return None
    if isinstance(op, Block):
        if op.owner.name != "scf.for" or value is not op.arguments[0]:
            return None
        start, stop = op.owner.attributes["operands"][:2]
        return bounds(start, depth)[0], bounds(stop, depth)[1] - 1
    if op.name == "arith.constant" and isinstance(number := op.attributes.get("value"), int):
        return int(number), int(number)
    if op.name == "arith.index_cast" and "input" in op.attributes:
        return bounds(op.attributes["input"], depth)
    if not op.name.startswith("arith.") or len(operands := op.attributes.get("operands", ())) != 2:
        return None
    (a, b), (c, d) = (bounds(operand, depth) for operand in operands)
    match op.name.removeprefix("arith."):
        case "addi":
            return a + c, b + d
        case "subi":
            return a - d, b - c
        case "muli" if a >= 0 and c >= 0:
            return a * c, b and d and b * d
        case "floordivsi" | "divsi" | "shrsi" if a >= 0 and c >= 0:
            return 0, b
        case "remsi" if c > 0 and (a >= 0 or "python" in op.attributes):
            return 0, d - 1
        case "andi" if c >= 0:
            return 0, d
    return None


def may_be_negative(*values: Any) -> bool:
    return any(bounds(value)[0] < 0 for value in values)


def may_exceed(value: Any, least: float, most: float) -> bool:
    low, high = bounds(value)
    return low < least or high > most


def refuse_unsigned(type_: Type, doing: str) -> None:
    """MLIR's arithmetic has no unsigned types, so AMD's compiler refuses these ops."""
    element = type_.element_type if isinstance(type_, ShapedType) else type_
    if isinstance(element, IntegerType) and element.is_unsigned:
        bits = element.width
        raise misuse(
            f"a worker cannot {doing} the unsigned type uint{bits}: it can only copy such values",
            help=f"declare the data as np.int{bits} and use arith.extui, divui, remui, shrui or "
            "cmpi('ult', ...) where the sign matters, or call a C++ kernel",
            kind="not-python",
        )
