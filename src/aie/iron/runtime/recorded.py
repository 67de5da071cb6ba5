"""The older way to write a sequence: calls on the Runtime, kept and replayed as the newer way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aie._errors import misuse
from aie.helpers.taplib import TensorAccessPattern
from aie.ir._graph import located
from aie.iron._host.data import RuntimeData
from aie.iron._host.task import TaskGroup, active_sequence
from aie.iron._naming import accepts_placement
from aie.iron.dataflow.objectfifo import ObjectFifoHandle
from aie.iron.device import AnyShimTile, Tile
from aie.iron.worker import Worker, WorkerRuntimeBarrier
from tilewright.diagnostics import Location, caller_location


class RecordedSequence:
    def __init__(self) -> None:
        self.arguments: list[Any] = []
        self.fifos: list[ObjectFifoHandle] = []
        self.workers: list[Worker] = []
        self.trace_options: dict[str, Any] = {}
        self.steps: list[tuple[Location | None, Callable[[], object]]] = []

    def _later(self, step: Callable[[], object]) -> None:
        self.steps.append((caller_location(), step))

    def replay(self, *arguments: object) -> None:
        for location, step in self.steps:
            with located(location):
                step()

    @contextmanager
    def sequence(self, *input_types: Any) -> Iterator[Any]:
        """Gives the host buffer of each type: a tuple of them, or the one."""
        self.arguments = [RuntimeData(type_) for type_ in input_types]
        yield self.arguments[0] if len(self.arguments) == 1 else tuple(self.arguments)

    def start(self, *workers: Worker) -> None:
        if not all(isinstance(worker, Worker) for worker in workers):
            raise misuse("start() takes Workers", help="for a list, write rt.start(*workers)")
        self.workers += workers

    def task_group(self) -> TaskGroup:
        group = TaskGroup(len(self.steps))
        group.location = caller_location()
        self._later(lambda: active_sequence().count_group(group))
        return group

    def finish_task_group(self, task_group: TaskGroup) -> None:
        self._later(task_group.finish)

    def _attach(self, end: ObjectFifoHandle, tile: Tile | None) -> None:
        if not isinstance(end, ObjectFifoHandle):
            raise misuse("a transfer takes an end of a FIFO: .prod() to fill, .cons() to drain")
        end.attach_to_host(None if tile is AnyShimTile else tile)
        self.fifos.append(end)

    @accepts_placement
    def fill(
        self,
        in_fifo: ObjectFifoHandle,
        source: RuntimeData,
        tap: TensorAccessPattern | None = None,
        task_group: TaskGroup | None = None,
        wait: bool = False,
        tile: Tile | None = AnyShimTile,
        **options: Any,
    ) -> None:
        self._attach(in_fifo, tile)
        self._later(lambda: in_fifo.fill(source, tap, wait, group=task_group, **options))

    @accepts_placement
    def drain(
        self,
        out_fifo: ObjectFifoHandle,
        dest: RuntimeData,
        tap: TensorAccessPattern | None = None,
        task_group: TaskGroup | None = None,
        wait: bool = False,
        tile: Tile | None = AnyShimTile,
        **options: Any,
    ) -> None:
        self._attach(out_fifo, tile)
        self._later(lambda: out_fifo.drain(dest, tap, wait, group=task_group, **options))

    def inline_ops(self, inline_func: Callable[..., Any], inline_args: Sequence[Any]) -> None:
        """Has `inline_func(*inline_args)` make ops at this point of the sequence."""
        self.steps.append((None, lambda: inline_func(*inline_args)))

    def set_barrier(self, barrier: WorkerRuntimeBarrier, value: int) -> None:
        self._later(lambda: barrier.set(value))

    def enable_trace(
        self,
        trace_size: int | None = None,
        workers: Any = None,
        ddr_id: int | None = None,
        *,
        trace_offset: int | None = None,
        **events: Any,
    ) -> None:
        """The trace goes to the argument `ddr_id`; with -1 or an offset, after the last's."""
        place = -1 if trace_offset else 4 if ddr_id is None else ddr_id
        self.trace_options = {
            "trace_size": trace_size,
            "workers": workers,
            "ddr_id": place,
            **events,
        }
