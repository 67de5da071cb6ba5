"""The `@iron.compileconfig` decorator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from aie.utils.compile.jit.compilabledesign import CompilableDesign


def compileconfig(mlir_generator: Callable[..., Any] | None = None, **config: Any) -> Any:
    """A decorator that makes a `CompilableDesign`, with or without options."""
    make: Any = partial(CompilableDesign, **config)
    return make if mlir_generator is None else make(mlir_generator)
