"""Starting a transfer between host memory and an ObjectFifo."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from aie._errors import misuse
from aie.dialects.aiex import dma_start_task, shim_dma_single_bd_task
from aie.helpers.taplib import TensorAccessPattern
from aie.ir._graph import current_location, located
from aie.iron._host.data import RuntimeData
from aie.iron._host.task import Task, TaskGroup, active_sequence

if TYPE_CHECKING:
    from aie.iron.dataflow.objectfifo import ObjectFifoHandle


def start_transfer(
    end: ObjectFifoHandle,
    data: RuntimeData,
    tap: TensorAccessPattern | None = None,
    wait: bool = False,
    packet: tuple[int, int] | None = None,
    offset_parameter: Any = None,
    group: TaskGroup | None = None,
    sizes: Sequence[Any] | None = None,
    strides: Sequence[Any] | None = None,
    offset: Any = None,
    transfer_len: Any = None,
    managed: bool = True,
) -> Task:
    """Moves the elements that `tap`, or `sizes`, `strides` and `offset`, pick; by default all.

    With `wait`, the transfer's group, or else the sequence, ends only once the data has moved.
    """
    sequence = active_sequence()
    if not any(data is argument for argument in sequence.arguments):
        raise misuse(
            f"a transfer needs one of the sequence's own arrays, not a {type(data).__name__}",
            help="list the array's type in the Runtime's fn_args, and use that parameter",
        )
    if group is not None and not managed:
        raise misuse("a transfer with managed=False cannot be in a task group")
    if tap is not None and transfer_len is not None:
        raise misuse("a transfer takes either a tap or a transfer_len")
    if tap is None and sizes is None:
        if offset is None and strides is None and transfer_len is None:
            tap = data.default_tap()
        elif transfer_len is None:
            sizes = [math.prod(data.shape) - int(offset or 0)]
    end.attach_to_host()
    with located(current_location()):  # Looked up once, for the several ops of a transfer.
        walk = tap, offset, sizes, strides, transfer_len
        op = shim_dma_single_bd_task(end, data, *walk, wait, 0, packet, offset_parameter)
        dma_start_task(op)
    task = Task(op.result)
    if managed:
        (group or sequence.default_group).add(task, wait)
    return task
