"""What every stage shares: running a step under the watcher's eye, and keeping its warnings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import field
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tilewright.collector import collecting_seldom
from tilewright.diagnostics import Diagnostic
from tilewright.frozen import frozen
from tilewright.passes import Pass
from tilewright.progress import activity

Watcher = Callable[[str], AbstractContextManager[object]]
"""Is told the name of each step, and wraps it."""


@frozen
class Steps:
    watcher: Watcher = nullcontext
    warnings: list[Diagnostic] = field(default_factory=list)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        with self.watcher(name), activity(name), collecting_seldom():
            yield

    def run(self, module: ModuleOp, *passes: str, **options: Any) -> None:
        for name in passes:
            with self.step(name):
                self.warnings.extend(Pass(name, options).run(module))
