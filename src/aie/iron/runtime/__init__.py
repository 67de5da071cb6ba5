"""The runtime sequence."""

from aie.iron._host.data import RuntimeData
from aie.iron._host.task import Task, TaskGroup
from aie.iron.runtime.runtime import Runtime, sync_parameters

__all__ = ["Runtime", "RuntimeData", "Task", "TaskGroup", "sync_parameters"]
