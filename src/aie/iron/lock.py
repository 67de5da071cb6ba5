"""A hardware semaphore, for designs that program DMAs themselves."""

from __future__ import annotations

from typing import Any

from aie.dialects._aie_enum_gen import LockAction
from aie.dialects._aie_ops_gen import UseLockOp
from aie.dialects._array import lock
from aie.ir._declared import Declared
from aie.ir._graph import Record
from aie.iron._naming import fresh_name
from aie.iron.device import Tile


class Lock(Declared):
    def __init__(
        self, tile: Tile, lock_id: int | None = None, init: int = 0, name: str | None = None
    ) -> None:
        super().__init__()
        self.tile, self.lock_id, self.init = tile, lock_id, init
        self.name = name or fresh_name("lock_")

    def _declare(self, scope: Record) -> Any:
        return lock(self.tile, lock_id=self.lock_id, init=self.init, sym_name=self.name)

    def acquire(self, value: int = 1) -> None:
        """Waits until the lock holds at least `value`, and takes that much."""
        UseLockOp(self, LockAction.AcquireGreaterEqual, value)

    def acquire_exact(self, value: int = 1) -> None:
        """Waits until the lock holds exactly `value`."""
        UseLockOp(self, LockAction.Acquire, value)

    def release(self, value: int = 1) -> None:
        UseLockOp(self, LockAction.Release, value)
