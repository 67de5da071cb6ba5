"""Records calls of designs: what was compiled, and each tensor before and after the run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from aie.ir import Module
    from aie.utils.compile.objects import ObjectSet
    from aie.utils.hostruntime.tensor_class import NpuTensor
    from tilewright.diagnostics import Location


class Argument(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    before: bytes
    after: bytes


class Call(NamedTuple):
    """All that it takes to compile a design with another back end, and to repeat one run of it."""

    name: str
    at: Location | None
    family: str
    module: Module
    objects: ObjectSet
    artefacts: Sequence[str]
    flags: Sequence[str]
    kernel: str  # its name in a full ELF
    arguments: Sequence[Argument]
    obstacle: str | None  # why the run cannot be repeated from its arguments


_calls: ContextVar[list[Call] | None] = ContextVar("recorded_calls", default=None)


@contextmanager
def recording_calls() -> Iterator[list[Call]]:
    """Gathers each design's first call in the block; a later one may depend on earlier ones."""
    calls: list[Call] = []
    token = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(token)


def recorder_of(name: str) -> list[Call] | None:
    """The list that awaits a call of this design, if there is one."""
    calls = _calls.get()
    return None if calls is None or any(call.name == name for call in calls) else calls


def obstacle_in(tensors: Sequence[NpuTensor], is_traced: bool) -> str | None:
    if is_traced:
        return "it is traced, and no two runs give the same trace; call it without tracing"
    for (first, a), (second, b) in combinations(enumerate(tensors), 2):
        if np.may_share_memory(np.asarray(a), np.asarray(b)):
            return f"arguments {first} and {second} share memory; pass separate tensors"
    return None
