"""Starting a transfer between host memory and an ObjectFifo."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from types import NoneType
from typing import TYPE_CHECKING, Any

from aie._errors import misuse
from aie.dialects.aiex import DMAStartTaskOp, shim_dma_single_bd_task
from aie.helpers.taplib import TensorAccessPattern
from aie.ir._graph import current_location, located
from aie.ir._rolling import repeatable
from aie.iron._host.data import RuntimeData
from aie.iron._host.task import Task, TaskGroup, active_sequence

if TYPE_CHECKING:
    from aie.iron.dataflow.objectfifo import ObjectFifoHandle


def _fixed_walk(
    tap: Any, offset: Any, sizes: Any, strides: Any, length: Any
) -> tuple[int, tuple[Any, ...]] | None:
    """Where a transfer starts, and its shape, if both are plain numbers and given in one way."""
    if isinstance(tap, TensorAccessPattern) and offset is sizes is strides is None:
        offset, sizes, strides = tap.offset, tap.sizes, tap.strides
    elif tap is not None:
        return None
    if not {type(sizes), type(strides)} <= {list, tuple, NoneType}:
        return None
    numbers = offset, length, *(sizes or ()), *(strides or ())
    if not {*map(type, numbers)} <= {int, NoneType}:
        return None
    return offset or 0, (sizes is None, strides is None, len(sizes or ()), *numbers[1:])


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
            tap = data.whole
        elif transfer_len is None:
            sizes = [math.prod(data.shape) - int(offset or 0)]
    end.attach_to_host()
    with located(current_location()):  # Looked up once, for the several ops of a transfer.
        walk = tap, offset, sizes, strides, transfer_len
        make = partial(shim_dma_single_bd_task, end, data, *walk, wait, 0, packet, offset_parameter)
        if packet is None and offset_parameter is None and (fixed := _fixed_walk(*walk)):
            task = Task(repeatable((end, data, bool(wait), *fixed[1]), fixed[0], make))
        else:
            task = Task(make().result)
        task.use(DMAStartTaskOp)
    if managed:
        (group or sequence.default_group).add(task, wait)
    return task
