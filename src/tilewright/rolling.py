"""Which ops of a long sequence are rolled up. `ir/rolls.py` says why.

Both the compiler and the recorder of Python designs roll, and the recorder must not import xDSL.
"""

from collections.abc import Sequence
from operator import mul
from typing import Any

PLAIN_OPS = 1000
"""This many ops at the start of a sequence stay as they are."""

TASKS = frozenset(("aiex.dma_configure_task", "aiex.dma_configure_task_for"))
TASK_USES = frozenset(f"aiex.dma_{verb}_task" for verb in ("start", "await", "free"))
ROLLED_OPS = TASK_USES | {
    "aiex.set_lock",
    *(f"aiex.npu.{name}" for name in ("dma_memcpy_nd", "dma_wait", "sync", "push_queue")),
    *(f"aiex.npu.{name}" for name in ("write32", "maskwrite32", "rtp_write", "writebd")),
    "aiex.npu.address_patch",
}

ROW = 3
"""The numbers in a row of `aiex.rolled`."""
OUTSIDE = -1
"""In place of a task's row: the task was made before the roll."""
OFFSETS = 1 << 31
"""Rows move a transfer only within so many elements."""
ALIGNMENT = 8
"""Transfers share a step if their offsets differ by a multiple of this many elements, which is
whole words for any type of four bits or more."""


def offset_of(starts: Sequence[Any], strides: Sequence[Any]) -> int | None:
    """The element at which a transfer starts, if it is a number that rows may move."""
    numbers = *starts, *strides
    if len(starts) != len(strides) or {*map(type, numbers)} != {int}:
        return None
    offset: int = sum(map(mul, starts, strides))
    return offset if strides[-1] == 1 and min(numbers) >= 0 and offset < OFFSETS else None
