"""The host's side of a launch: where its arrays lie, and the copies to and from the device."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence

import ml_dtypes
import numpy as np

from tilewright.diagnostics import InputError, caller_location
from tilewright.triton.normalise import ATOMIC
from tilewright.triton.pieces import Buffer, Staged
from tilewright.triton.pointers import Array, Placement

FLOATS = {"bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32}
# By Triton's number for an atomic: its function, and how it reads the elements. 10 is an exchange.
_ATOMICS: dict[int, tuple[np.ufunc, str]] = {
    1: (np.bitwise_and, "u"),
    2: (np.bitwise_or, "u"),
    3: (np.bitwise_xor, "u"),
    4: (np.add, "u"),
    5: (np.add, "f"),
    6: (np.maximum, "i"),
    7: (np.minimum, "i"),
    8: (np.maximum, "u"),
    9: (np.minimum, "u"),
}


def _bounds(array: Array) -> tuple[int, int]:
    """The addresses of an array's lowest byte and of the one after its highest."""
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    at = array.ctypes.data
    if not array.size:
        return at, at
    low, high = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    return at + low, at + high + array.itemsize


def _storage(name: str, array: Array) -> range:
    """The addresses of the memory of which it is a view."""
    if any(stride < 0 for stride in array.strides):
        raise InputError(
            f"'{name}' has a negative stride", caller_location(), help="pass a copy of it"
        )
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return range(*_bounds(owner))


def regions_of(arrays: Mapping[str, Array]) -> tuple[dict[str, Placement], list[Array]]:
    """The bytes behind the arrays, with those that overlap joined. They last as the arrays do."""
    storage = {name: _storage(name, array) for name, array in arrays.items()}
    groups: list[list[str]] = []
    ends: list[int] = []
    for name in sorted(arrays, key=lambda name: storage[name].start):
        if not groups or storage[name].start >= ends[-1]:
            groups.append([])
            ends.append(0)
        groups[-1].append(name)
        ends[-1] = max(ends[-1], storage[name].stop)
    order = {name: number for number, name in enumerate(arrays)}
    placements: dict[str, Placement] = {}
    regions: list[Array] = []
    # In the arguments' order, so that the design does not depend on where the arrays happen to lie.
    for group, end in sorted(zip(groups, ends, strict=True), key=lambda g: order[g[0][0]]):
        widest = max((arrays[name] for name in group), key=lambda array: array.itemsize)
        base = storage[group[0]].start
        base -= (base - widest.ctypes.data) % widest.itemsize
        for name in group:
            start, size = arrays[name].ctypes.data - base, arrays[name].itemsize
            if start % size:
                raise InputError(f"'{name}' starts partway through an element of '{group[0]}'")
            extent = range(storage[name].start - base, storage[name].stop - base)
            placements[name] = Placement(name, len(regions), start, size, extent)
        regions.append(np.ctypeslib.as_array((ctypes.c_uint8 * (end - base)).from_address(base)))
    return {name: placements[name] for name in arrays}, regions


def content(tensor: Placement, regions: Sequence[Array]) -> bytes:
    return regions[tensor.region][tensor.extent.start : tensor.extent.stop].tobytes()


def fill(words: Array, buffer: Buffer, regions: Sequence[Array], gather: bool) -> None:
    """Sets the same words at each launch of a design. The others must be zero."""
    for region, (start, low, high) in buffer.regions.items():
        words.view(np.uint8)[start : start + high - low] = regions[region][low:high]
    for part in buffer.staged if gather else ():
        elements = words.view(f"u{part.size}")
        elements[part.in_staging] = elements[part.in_tensor]


def _scatter(part: Staged, words: Array) -> None:
    targets, sources = part.in_tensor, part.in_staging
    if part.mask:
        flags, tensor, offsets = part.mask
        wanted = words.view(np.uint8)[flags] != 0
        if (strays := offsets[wanted & ~tensor.holds(offsets)]).size:
            raise tensor.overrun(part.op, int(strays[0]))
        targets, sources = targets[wanted], sources[wanted]
    function, kind = _ATOMICS.get(int(part.op.properties.get(ATOMIC, 0)), (None, "u"))
    element = part.op.operands[1].element
    elements = words.view(FLOATS[element] if kind == "f" else f"{kind}{part.size}")
    if function:
        with np.errstate(all="ignore"):
            function.at(elements, targets, elements[sources])
    else:
        elements[targets] = elements[sources]


def write_back(buffer: Buffer, regions: Sequence[Array], words: Array) -> None:
    words = words.copy() if buffer.staged else words
    for part in sorted(buffer.staged, key=lambda part: part.order):
        _scatter(part, words)
    for region, (start, low, high) in buffer.regions.items():
        regions[region][low:high] = words.view(np.uint8)[start : start + high - low]
