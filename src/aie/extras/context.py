"""The scope in which ops are built."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from aie.ir import Context, InsertionPoint, Module


@dataclass(eq=False, repr=False)
class MLIRContext:
    module: Module
    context: Context = field(default_factory=Context)

    def __str__(self) -> str:
        return str(self.module)


@contextmanager
def mlir_mod_ctx(
    src: str | None = None, *unused: object, **ignored: object
) -> Iterator[MLIRContext]:
    """Ops made inside go into a new module. With `src`, the module is that text instead."""
    module = Module() if src is None else Module.parse(src)
    with InsertionPoint(module.body):
        yield MLIRContext(module)
