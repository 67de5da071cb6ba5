"""Objects that become an op of a device the first time that the device needs them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from aie.ir._graph import InsertionPoint, Record, enclosing_ops, located
from tilewright.diagnostics import caller_location


class NotResolvedError(ValueError):
    def __init__(self, message: str = "this object has no op until a Program is resolved") -> None:
        super().__init__(message)


class Declared(ABC):
    """It remembers the user's line that made it, and its op carries that line."""

    scope_name = "aie.device"

    def __init__(self) -> None:
        self.location = caller_location()
        self._op: Any = None
        self._scope: Record | None = None

    @abstractmethod
    def _declare(self, scope: Record) -> Any:
        """Makes the op, directly inside `scope`."""

    @property
    def op(self) -> Any:
        """The op in the device being built, made just before the op now being built if need be."""
        inner = None
        for scope in enclosing_ops():
            if scope.name in (self.scope_name, "builtin.module"):
                break
            inner = scope
        else:
            if self._scope is None:
                raise NotResolvedError
            return self._op
        if scope is not self._scope:
            point = InsertionPoint.active()
            with InsertionPoint(inner or point.before or point.block), located(self.location):
                self._op, self._scope = self._declare(scope), scope
        return self._op

    def resolve(self, loc: object = None, ip: object = None) -> None:
        _ = self.op

    def tiles(self) -> list[Any]:
        return []
