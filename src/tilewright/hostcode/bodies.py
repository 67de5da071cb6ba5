"""Tells whether a core's body uses data itself.

One that does not can go from lock to lock while another thread still fills its memory.
"""

from __future__ import annotations

from tilewright.hostcode.image import ADAPTER_PREFIX
from tilewright.llvmir import Call, Function, Module, Value
from tilewright.llvmir.types import POINTER

#: What only passes a pointer on.
_CARRIERS = ("getelementptr", "phi", "select", "br", "ret")


def leaves_data_to_kernels(body: Module) -> bool:
    """True if no pointer but that of a local is used for anything other than a kernel's call."""
    own = (f for f in body.functions.values() if not f.name.startswith(ADAPTER_PREFIX))
    return not any(_uses_data(function) for function in own if function.is_defined)


def _uses_data(function: Function) -> bool:
    locals_: set[Value] = set()
    for each in function.instructions():
        if each.opcode == "alloca" or (
            each.opcode == "getelementptr" and each.operands[0] in locals_
        ):
            locals_.add(each.result)
        if each.opcode in _CARRIERS or each.callee_name.startswith(ADAPTER_PREFIX):
            continue
        if isinstance(each, Call) and not each.callee_name:
            return True
        if any(value.type == POINTER and value not in locals_ for value in each.operands):
            return True
    return False
