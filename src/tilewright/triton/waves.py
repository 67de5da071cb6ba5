"""Orders the programs of a kernel that uses what an atomic finds, such as one that takes a lock.

A core reaches host memory only through DMAs, which are planned ahead. So the programs run in
*waves*, each a run of the device, and a wave ends before a program that touches what it has stored.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tilewright.triton.addresses import Access, Array, Placement, Sum, Tracer, dense
from tilewright.triton.normalise import OLD_VALUE
from tilewright.triton.ttir import BYTES, Value


class _ConflictError(Exception):
    """Ends a trace before it can use a stale integer."""


def _bytes_of(access: Access, tensor: Placement) -> Array:
    pointers = access.op.operands[0]
    offsets = np.broadcast_to(dense(access.pointer.offsets, pointers.shape), pointers.shape)
    used = offsets[np.broadcast_to(True if access.mask is None else access.mask, pointers.shape)]
    if OLD_VALUE in access.op.properties and np.unique(used).size < used.size:
        raise access.op.refusal(
            "elements of this atomic share an address, so the NPU cannot give their old values"
        )
    size = BYTES[pointers.element]
    return np.ravel(tensor.start + used[tensor.holds(used), None] * size + np.arange(size))


def first_wave(
    tracer: Tracer, places: Iterable[Sequence[int]], tensors: Mapping[Value, Placement]
) -> list[list[Access | Sum]]:
    """The traces of as many programs as can run together."""
    ends = [(t.region, t.start + t.storage.stop * BYTES[v.element]) for v, t in tensors.items()]
    # For each byte, the program of this wave that has stored it, counted from 1.
    owners = {region: np.zeros(end, np.int32) for region, end in sorted(ends)}
    traces: list[list[Access | Sum]] = []

    def watch(access: Access) -> None:
        tensor = tensors[access.pointer.argument]
        touched, number = _bytes_of(access, tensor), len(traces) + 1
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
