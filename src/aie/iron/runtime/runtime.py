"""The host's part of a design: the sequence of transfers that one run makes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.dialects import aiex, arith
from aie.helpers.util import flatten_fn_args, is_array_type
from aie.ir._graph import located
from aie.iron._host import task
from aie.iron._host.data import RuntimeData
from aie.iron._host.task import IronRuntimeError as IronRuntimeError
from aie.iron.dataflow.objectfifo import ObjectFifoHandle
from aie.iron.runtime.recorded import RecordedSequence
from aie.iron.worker import check_arguments
from tilewright.diagnostics import caller_location


class Runtime(RecordedSequence):
    """`seq_fn(*fn_args)` makes the transfers. Each array type in `fn_args` is a host buffer.

    Without `seq_fn`, the sequence is written in the older way: `with rt.sequence(...)`.
    """

    def __init__(
        self,
        seq_fn: Callable[..., Any] | bool | None = None,
        fn_args: Sequence[Any] | None = None,
        *,
        strict_task_groups: bool = True,
    ) -> None:
        super().__init__()
        self.location = caller_location()
        if isinstance(seq_fn, bool):  # The first argument used to be `strict_task_groups`.
            strict_task_groups = seq_fn
            seq_fn = None
        self._seq_fn, self._is_strict = seq_fn, strict_task_groups
        self.flows: list[Any] = []
        self.locks: list[Any] = []
        self.tile_dmas: list[Any] = []
        for arg in fn_args or ():
            is_type = isinstance(arg, type) or is_array_type(arg)
            self.arguments.append(RuntimeData(arg) if is_type else arg)
        if seq_fn is not None:
            check_arguments(seq_fn, self.arguments)
        for arg in flatten_fn_args(self.arguments):
            if isinstance(arg, ObjectFifoHandle):
                self.fifos.append(arg)
                if arg.endpoint is None:
                    arg.attach_to_host()

    def add_flow(self, flow: Any) -> None:
        self.flows.append(flow)

    def add_lock(self, lock: Any) -> None:
        self.locks.append(lock)

    def add_tile_dma(self, tile_dma: Any) -> None:
        self.tile_dmas.append(tile_dma)

    def resolve(self, prologue: Callable[[], object] = lambda: None) -> None:
        """Makes the sequence, which starts with the ops that `prologue` makes."""
        if self._seq_fn is not None and self.steps:
            raise misuse("a Runtime takes a function or `with rt.sequence()`", at=self.location)
        buffers = [arg for arg in self.arguments if isinstance(arg, RuntimeData)]

        def sequence(*values: Any) -> None:
            for data, value in zip(buffers, values, strict=True):
                data.value = value
            prologue()
            state = task.Sequence(buffers)
            token = task.current_sequence.set(state)
            try:
                arguments = [_as_parameter(arg) for arg in self.arguments]
                with located(None):
                    (self._seq_fn or self.replay)(*arguments)
                state.close(self._is_strict)
            finally:
                task.current_sequence.reset(token)

        with located(self.location):
            aiex.runtime_sequence(*(data.arr_type for data in buffers))(sequence)


def _as_parameter(arg: Any) -> Any:
    """A number becomes a constant, so one function can serve fixed and run-time sizes."""
    if isinstance(arg, int | np.integer) and not isinstance(arg, bool):
        return arith.constant(int(arg), np.int32)
    return arg.op if isinstance(arg, RuntimeData) and arg.is_scalar else arg


def sync_parameters() -> None:
    """Copies the scratchpad parameters to the cores, at this point of the sequence."""
    task.active_sequence()
    aiex.sync_scratchpad_parameters_from_host()
