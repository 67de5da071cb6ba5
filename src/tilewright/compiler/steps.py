"""What every stage shares: running a step under the watcher's eye, and keeping its warnings."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tilewright.diagnostics import Diagnostic
from tilewright.passes import Pass

Watcher = Callable[[str], AbstractContextManager[object]]
"""Is told the name of each step, and wraps it."""

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """IR is many small objects that mostly stay alive, so frequent collection only costs time."""
    thresholds = gc.get_threshold()
    if not 0 < thresholds[0] < _OBJECTS_BETWEEN_COLLECTIONS:  # Perhaps by another thread's step.
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@dataclass(frozen=True)
class Steps:
    watcher: Watcher = nullcontext
    warnings: list[Diagnostic] = field(default_factory=list)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        with self.watcher(name), collecting_seldom():
            yield

    def run(self, module: ModuleOp, *passes: str, **options: Any) -> None:
        for name in passes:
            with self.step(name):
                self.warnings.extend(Pass(name, options).run(module))
