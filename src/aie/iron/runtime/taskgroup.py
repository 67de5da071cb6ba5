"""Transfers that end together."""

from aie.iron._host.task import TaskGroup

__all__ = ["RuntimeTaskGroup", "TaskGroup"]

RuntimeTaskGroup = TaskGroup
