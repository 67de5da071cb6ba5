"""The program of one core."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

from aie._errors import misuse, wrong_type
from aie.dialects._aie_enum_gen import AIETileType, LockAction
from aie.dialects._aie_ops_gen import UseLockOp
from aie.dialects._aiex_ops_gen import SetLockOp
from aie.dialects._array import core, lock
from aie.dialects.scf import for_
from aie.helpers.util import flatten_fn_args
from aie.ir._declared import Declared
from aie.ir._graph import Record, enclosing_ops, located
from aie.iron._naming import accepts_placement
from aie.iron.buffer import Buffer
from aie.iron.dataflow.endpoint import ObjectFifoEndpoint
from aie.iron.dataflow.objectfifo import ObjectFifo, ObjectFifoHandle
from aie.iron.dataflow.objectfifopool import ObjectFifoPoolHandle
from aie.iron.device import AnyComputeTile, Tile
from aie.iron.kernel import Kernel
from aie.utils.compile.jit.context import current_build


def check_arguments(function: Callable[..., Any], args: Sequence[Any]) -> None:
    """Fails where `fn_args` is written, rather than later inside `resolve_program`."""
    for arg in flatten_fn_args(args):
        if isinstance(arg, ObjectFifo):
            raise misuse(
                f"fn_args holds the whole ObjectFifo '{arg.name}', but needs one of its ends",
                help="pass its .prod() to write objects, or its .cons() to read them",
            )
    if not callable(function):
        raise wrong_type(f"{function!r} is not a function", "pass the function without calling it")
    try:
        inspect.signature(function).bind(*args)
    except TypeError as problem:
        name = getattr(function, "__name__", "the function")
        raise wrong_type(f"the {len(args)} fn_args do not suit '{name}': {problem}") from None


class Worker(ObjectFifoEndpoint, Declared):
    """Runs `core_fn(*fn_args)` on a core, again and again unless `while_true` is false."""

    @accepts_placement
    def __init__(
        self,
        core_fn: Callable[..., Any] | None,
        fn_args: Sequence[Any] | None = None,
        tile: Tile | None = AnyComputeTile,
        while_true: bool = True,
        stack_size: int | None = None,
        allocation_scheme: str | None = None,
        trace: int | None = None,
        trace_events: list[Any] | None = None,
        dynamic_objfifo_lowering: bool | None = None,
    ) -> None:
        Declared.__init__(self)
        tile = tile or AnyComputeTile
        # The user's own core tile is kept, so that buffers and locks on it stay with this worker.
        if tile is AnyComputeTile or allocation_scheme or tile.tile_type != AIETileType.CoreTile:
            mismatch = f"a Worker requires a compute tile, and {tile} is none"
            tile = tile.with_type(
                AIETileType.CoreTile, allocation_scheme=allocation_scheme, mismatch_msg=mismatch
            )
        self.tile = tile
        self.core_fn, self.fn_args = core_fn or (lambda *args: None), list(fn_args or ())
        check_arguments(self.core_fn, self.fn_args)
        self.stack_size, self.allocation_scheme = stack_size, allocation_scheme
        self.trace, self.trace_events = trace, trace_events
        self._repeats = while_true and core_fn is not None
        self._dynamic_objfifo_lowering = dynamic_objfifo_lowering
        self._outgoing_cascades: list[Declared] = []
        for handle in self.fifos:
            handle.endpoint = self
        for end in (arg for arg in self.flat_fn_args if isinstance(arg, ObjectFifoPoolHandle)):
            if end.endpoint not in (None, self):
                raise misuse(f"'{end.name}' already has a worker", help="take a handle for each")
            end.endpoint = self
        for buffer in self.buffers:
            buffer.settle_on(self.tile)

    @staticmethod
    def grid(rows: int, cols: int, factory: Callable[[int, int], Worker]) -> list[list[Worker]]:
        return [[factory(row, col) for col in range(cols)] for row in range(rows)]

    @property
    def flat_fn_args(self) -> list[Any]:
        return list(flatten_fn_args(self.fn_args))

    @property
    def fifos(self) -> list[ObjectFifoHandle]:
        return [arg for arg in self.flat_fn_args if isinstance(arg, ObjectFifoHandle)]

    @property
    def buffers(self) -> list[Buffer]:
        return [arg for arg in self.flat_fn_args if isinstance(arg, Buffer)]

    def _declare(self, scope: Record) -> Any:
        for arg in self.flat_fn_args:
            if isinstance(arg, WorkerRuntimeBarrier):
                arg.attach(self.tile, scope)

        contracts = [k.contract for k in self.flat_fn_args if isinstance(k, Kernel) and k.contract]
        setups = dict.fromkeys(each.setup() for each in contracts if each.setup)
        stack = max((each.stack_bytes or 0 for each in contracts), default=0)

        def body() -> None:
            for setup in setups:
                setup()
            for _ in for_(sys.maxsize) if self._repeats else range(1):
                with located(None):
                    self.core_fn(*self.fn_args)

        # The name is for findings, so only a design that is being compiled carries it.
        name = getattr(self.core_fn, "__name__", "")
        named = current_build() is not None and name[:1].isalpha()
        return core(
            self.tile,
            stack_size=self.stack_size or stack or None,
            dynamic_objfifo_lowering=self._dynamic_objfifo_lowering,
            worker_name=name if named else None,
        )(body)

    def __repr__(self) -> str:
        return f"Worker({getattr(self.core_fn, '__name__', self.core_fn)}, {self.tile})"


class WorkerRuntimeBarrier:
    """Holds the workers that have it in their `fn_args` until the runtime sequence sets it."""

    def __init__(self, initial_value: int = 0) -> None:
        self.initial_value = initial_value
        self.worker_locks: list[Any] = []

    def attach(self, tile: Tile, device: Record) -> None:
        """Gives one worker a lock of its own."""
        self.worker_locks = [held for held in self.worker_locks if held.owner.parent is device]
        self.worker_locks.append(lock(tile, init=self.initial_value or None))

    def _own_lock(self) -> Any:
        tiles = [op.tile for op in enclosing_ops() if op.name == "aie.core"]
        for held in self.worker_locks:
            if tiles and held.owner.tile is tiles[0]:
                return held
        raise misuse("this worker does not have the barrier", help="add it to the Worker's fn_args")

    def wait_for_value(self, value: int) -> None:
        UseLockOp(self._own_lock(), LockAction.Acquire, value)

    def release_with_value(self, value: int) -> None:
        UseLockOp(self._own_lock(), LockAction.Release, value)

    def set(self, value: int) -> None:
        for held in self.worker_locks:
            SetLockOp(held, value)
