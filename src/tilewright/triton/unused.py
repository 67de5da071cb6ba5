"""Finds the ops that a core need not compute: addresses, masks and assertions are known ahead."""

from __future__ import annotations

from tilewright.triton.axes import HINTS, VIEWS, Kernel
from tilewright.triton.pointers import CASTS
from tilewright.triton.scalars import ELEMENTWISE
from tilewright.triton.ttir import Op, Value

_PURE = {*ELEMENTWISE, *VIEWS, *CASTS, "tt.addptr"}


def _read_by(op: Op, kernel: Kernel) -> list[Value]:
    if op.name == "tt.load":
        return [] if op in kernel.steering.zeroed_loads else op.operands[1:]
    if op.name == "tt.store":
        return op.operands[1 : 2 + (op in kernel.steering.late_stores)]
    return [] if op.name in HINTS else [value for value in op.operands if not value.is_pointer]


def unused_ops(kernel: Kernel) -> set[Op]:
    ops = list(kernel.body.walk())
    unused = {op for op in ops if op.name in _PURE}
    waiting = [op for op in ops if op not in unused]
    while waiting:
        makers = {value.op for value in _read_by(waiting.pop(), kernel) if value.op} & unused
        unused -= makers
        waiting += makers
    for op in ops:
        if op.name == "tt.ptr_to_int" and op not in unused:
            raise op.refusal(
                "a core cannot know this address: on the NPU it may only lead to another pointer",
                help="pass `data_ptr()` as an integer",
            )
    return unused
