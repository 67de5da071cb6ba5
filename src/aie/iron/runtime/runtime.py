"""The host's part of a design: the sequence of transfers that one run makes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aie._errors import misuse
from aie.dialects import aiex, arith
from aie.helpers.util import flatten_fn_args, is_array_type
from aie.ir._graph import enclosing_ops, located
from aie.iron._host import task
from aie.iron._host.data import RuntimeData
from aie.iron._host.task import IronRuntimeError as IronRuntimeError
from aie.iron._parts import DeviceResources
from aie.iron.dataflow.objectfifo import ObjectFifoHandle
from aie.iron.runtime.recorded import RecordedSequence
from aie.iron.worker import check_arguments
from tilewright.diagnostics import caller_location


class Runtime(RecordedSequence, DeviceResources):
    """`seq_fn(*fn_args)` makes the transfers. Each array type in `fn_args` is a host buffer.

    Without `seq_fn`, the sequence is written in the older way: `with rt.sequence(...)`.
    In a full ELF it begins by setting up its own device, unless `implicit_configure` is false.
    """

    def __init__(
        self,
        seq_fn: Callable[..., Any] | bool | None = None,
        fn_args: Sequence[Any] | None = None,
        *,
        name: str | None = None,
        strict_task_groups: bool = True,
        implicit_configure: bool = True,
    ) -> None:
        RecordedSequence.__init__(self)
        DeviceResources.__init__(self)
        if name == "":
            raise misuse("the name of a Runtime cannot be empty")
        self.name, self.implicit_configure = name, implicit_configure
        self.location = caller_location()
        if isinstance(seq_fn, bool):  # The first argument used to be `strict_task_groups`.
            strict_task_groups = seq_fn
            seq_fn = None
        self._seq_fn, self._is_strict = seq_fn, strict_task_groups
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

    def call(self, *args: Any) -> None:
        """Runs this sequence from another, inside the `configure()` of its configuration."""
        scopes = [op for op in enclosing_ops() if op.name == "aiex.configure"]
        if not scopes or self not in vars(scopes[0]).get("runtimes", ()):
            raise misuse(
                f"the array is not set up for the Runtime '{self.name}' here",
                help="call it inside `with configuration.configure():` of its own configuration",
            )
        aiex.run(self.name, list(map(_as_parameter, args)))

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
            types = (data.arr_type for data in buffers)
            aiex.runtime_sequence(*types, sym_name=self.name)(sequence)


def _as_parameter(arg: Any) -> Any:
    """A number becomes a constant, so one function can serve fixed and run-time sizes."""
    if isinstance(arg, int | np.integer) and not isinstance(arg, bool):
        return arith.constant(int(arg), np.int32)
    return arg.op if isinstance(arg, RuntimeData) and arg.is_scalar else arg


def sync_parameters() -> None:
    """Copies the scratchpad parameters to the cores, at this point of the sequence."""
    task.active_sequence()
    aiex.sync_scratchpad_parameters_from_host()
