"""Finding ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aie._errors import misuse
from aie.ir import Module, Operation
from aie.ir._graph import current_location, enclosing_ops

get_user_code_loc = current_location


def find_ops(op: Operation | Module, pred: Callable[[Any], object], single: bool = False) -> Any:
    """The ops in `op` that satisfy `pred`; with `single`, the first of them if there is one."""
    found = [inner for inner in op.operation.walk() if pred(inner)]
    return found[0] if single and found else found


def find_parent_of_type(test_cb: Callable[[Any], object]) -> Any:
    """The innermost op around the insertion point that satisfies `test_cb`."""
    for op in enclosing_ops():
        if test_cb(op):
            return op
    raise misuse("no op of the wanted kind encloses this one")
