"""Transfers in flight, alone and in groups."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aie._errors import misuse
from aie.dialects._aiex_ops_gen import DMAAwaitTaskOp, DMAFreeTaskOp
from aie.ir._graph import Value, current_location, located
from aie.ir._rolling import repeatable
from tilewright.diagnostics import DesignError, Note


class IronRuntimeError(DesignError):
    """A runtime sequence is put together wrongly."""


class Task:
    """A transfer that was started. With `managed=False`, ending it is the caller's job."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    @property
    def op(self) -> Any:
        return self.handle

    def await_(self) -> None:
        self.use(DMAAwaitTaskOp)

    def free(self) -> None:
        self.use(DMAFreeTaskOp)

    def use(self, kind: Any) -> None:
        """Makes an op whose one operand is this task."""
        if isinstance(self.handle, Value):
            repeatable(kind, self.handle, partial(kind, self.handle))
        else:
            kind(self.handle)


class TaskGroup:
    """Transfers that end together, which gives their descriptors back for later transfers."""

    def __init__(self, id: int | None = None) -> None:
        self.location = current_location()
        self._tasks: list[tuple[Task, bool]] = []
        self.group_id = active_sequence().group_count if id is None else id
        if (sequence := current_sequence.get()) is not None:
            sequence.count_group(self)

    def add(self, task: Task, wait: bool) -> None:
        if (sequence := current_sequence.get()) and self is not sequence.default_group:
            sequence.open_groups[self] = None
            sequence.first_group = sequence.first_group or self
        self._tasks.append((task, wait))

    def finish(self) -> None:
        """Waits for the transfers that have `wait=True`, then frees all."""
        tasks, self._tasks = self._tasks, []
        if sequence := current_sequence.get():
            sequence.open_groups.pop(self, None)
        for task, wait in tasks:
            if wait:  # A hang is then reported at the transfer that never ends.
                with located(task.handle.owner.location):
                    task.await_()
        with located(current_location()):
            for task, _ in tasks:
                task.free()

    @property
    def is_open(self) -> bool:
        return bool(self._tasks)

    def __repr__(self) -> str:
        return f"TaskGroup({self.group_id})"


@dataclass(eq=False, repr=False)
class Sequence:
    """The sequence being built. Transfers with no group of their own end when it does."""

    arguments: list[Any]
    default_group: TaskGroup = field(default_factory=lambda: TaskGroup(-1))
    first_group: TaskGroup | None = None  # that was given a transfer
    group_count: int = 0
    open_groups: dict[TaskGroup, None] = field(default_factory=dict)

    def count_group(self, group: TaskGroup) -> None:
        self.group_count += 1

    def close(self, strict: bool) -> None:
        for group in self.open_groups:
            raise misuse(
                "this task group is never finished",
                help="call its finish() after its last transfer",
                at=group.location,
                error=IronRuntimeError,
            )
        if strict and self.first_group and self.default_group.is_open:
            raise misuse(
                "this transfer is in no task group, but the sequence uses groups",
                Note("one is made here", self.first_group.location),
                help="give it a group, or pass strict_task_groups=False to the Runtime",
                at=self.default_group._tasks[0][0].handle.owner.location,
                error=IronRuntimeError,
            )
        self.default_group.finish()


current_sequence: ContextVar[Sequence | None] = ContextVar("sequence", default=None)


def active_sequence() -> Sequence:
    sequence = current_sequence.get()
    if sequence is None:
        raise misuse(
            "transfers and task groups belong in the runtime sequence",
            help="move this into the function that is given to Runtime(...)",
            error=IronRuntimeError,
        )
    return sequence
