"""What the code that a design function calls can learn about the build that runs it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, NamedTuple


class Build(NamedTuple):
    full_elf: bool


_build: ContextVar[Build | None] = ContextVar("build", default=None)
_arguments: ContextVar[Mapping[str, Any]] = ContextVar("arguments", default=MappingProxyType({}))
current_build = _build.get
compile_arguments = _arguments.get


@contextmanager
def building(build: Build) -> Iterator[None]:
    token = _build.set(build)
    try:
        yield
    finally:
        _build.reset(token)


@contextmanager
def compile_context(**kwargs: Any) -> Iterator[dict[str, Any]]:
    """Adds to the values that `get_compile_arg` finds."""
    visible = {**_arguments.get(), **kwargs}
    token = _arguments.set(dict(visible))
    try:
        yield visible
    finally:
        _arguments.reset(token)


def get_compile_arg(key: str, default: Any = None) -> Any:
    return _arguments.get().get(key, default)
