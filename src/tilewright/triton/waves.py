"""Orders the programs of a kernel that uses what an atomic finds, such as one that takes a lock.

A core reaches host memory only through DMAs, which are planned ahead. So the programs run in
*waves*, each a run of the device, and a wave ends before a program that touches what it has stored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from tilewright.triton.addresses import Access, Sum, Tracer, dense
from tilewright.triton.normalise import OLD_VALUE
from tilewright.triton.pointers import Array


class _ConflictError(Exception):
    """Ends a trace before it can use a stale integer."""


def _bytes_of(access: Access) -> Array:
    pointers, tensor, size = access.op.operands[0], access.tensor, access.tensor.size
    offsets = np.broadcast_to(dense(access.offsets, pointers.shape), pointers.shape)
    used = offsets[np.broadcast_to(True if access.mask is None else access.mask, pointers.shape)]
    if OLD_VALUE in access.op.properties and np.unique(used).size < used.size:
        raise access.op.refusal(
            "elements of this atomic share an address, so the NPU cannot give their old values"
        )
    return np.ravel(tensor.start + used[tensor.holds(used), None] * size + np.arange(size))


def first_wave(tracer: Tracer, places: Iterable[Sequence[int]]) -> list[list[Access | Sum]]:
    """The traces of as many programs as can run together."""
    # For each byte of a region, the program of this wave that has stored it, counted from 1.
    owners: dict[int, Array] = defaultdict(lambda: np.zeros(0, np.int32))
    traces: list[list[Access | Sum]] = []

    def watch(access: Access) -> None:
        tensor, touched, number = access.tensor, _bytes_of(access), len(traces) + 1
        if (missing := tensor.extent.stop - owners[tensor.region].size) > 0:
            owners[tensor.region] = np.pad(owners[tensor.region], (0, missing))
        if (owners[tensor.region][touched] % number).any():
            raise _ConflictError
        if access.op.name == "tt.store":
            owners[tensor.region][touched] = number

    for place in places:
        try:
            traces.append(tracer.trace(place, watch))
        except _ConflictError:
            break
    return traces
