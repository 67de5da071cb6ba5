"""What a worker's argument must offer to put ops of its own into the device."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

from aie.ir._declared import NotResolvedError

__all__ = ["NotResolvedError", "Resolvable"]


@runtime_checkable
class Resolvable(Protocol):
    def resolve(self, loc: Any = None, ip: Any = None) -> Any:
        """Makes the ops."""

    def tiles(self) -> list[Any]:
        """The tiles that the ops are on."""
        return []
