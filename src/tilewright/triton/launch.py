"""Runs a kernel's TTIR on arrays: finds or builds its design, and moves the data in and out."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

import aie.iron as iron
from aie.utils.compile.build import INSTRUCTIONS, XCLBIN
from aie.utils.compile.jit.compilabledesign import CompilableDesign
from aie.utils.npukernel import NPUKernel
from tilewright import delivery
from tilewright.delivery import Printer
from tilewright.diagnostics import InputError, caller_location
from tilewright.settings import cache_settings, current_settings
from tilewright.triton.addresses import Array
from tilewright.triton.design import OBJECT, Design, Request, buffer_words, lower
from tilewright.triton.transfers import Buffer, Placement
from tilewright.xrt.hardware import with_backend

latest: ContextVar[Design | None] = ContextVar("latest_triton_design", default=None)
_MOST_REMEMBERED = 32


def _span(name: str, array: Array) -> int:
    """The bytes from an array's first element to the end of its last."""
    if any(stride < 0 for stride in array.strides):
        raise InputError(
            f"'{name}' has a negative stride", caller_location(), help="pass a copy of it"
        )
    reach = sum(
        (size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)
    )
    return int(reach + array.itemsize) if array.size else 0


def _regions(arrays: Mapping[str, Array]) -> tuple[dict[str, Placement], list[Array]]:
    """The bytes behind the arrays, with those that overlap joined."""
    groups: list[list[str]] = []
    ends: list[int] = []
    starts = {name: array.ctypes.data for name, array in arrays.items()}
    spans = {name: _span(name, array) for name, array in arrays.items()}
    for name in sorted(arrays, key=starts.__getitem__):
        if not groups or starts[name] >= ends[-1]:
            groups.append([])
            ends.append(0)
        groups[-1].append(name)
        ends[-1] = max(ends[-1], starts[name] + spans[name])
    placements: dict[str, Placement] = {}
    regions: list[Array] = []
    # In the arguments' order, so that the design does not depend on where the arrays happen to lie.
    for group, end in sorted(
        zip(groups, ends, strict=True), key=lambda g: [*arrays].index(g[0][0])
    ):
        base = starts[group[0]]
        for name in group:
            start, size = starts[name] - base, arrays[name].itemsize
            if start % size:
                raise InputError(f"'{name}' starts partway through an element of '{group[0]}'")
            placements[name] = Placement(name, len(regions), start, spans[name] // size)
        regions.append(as_strided(_first_byte(arrays[group[0]]), (end - base,), (1,)))
    return placements, regions


def _first_byte(array: Array) -> Array:
    first = np.atleast_1d(array)[(slice(1),) * max(array.ndim, 1)]
    return first.reshape(-1).view(np.uint8)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _lowered(request: Request) -> tuple[Design, Printer]:
    return lower(request), Printer()


@lru_cache(maxsize=_MOST_REMEMBERED)
def _compiled(design: Design, *settings: str | None) -> NPUKernel:
    def triton_kernel() -> str:
        iron.ExternalFunction("run", OBJECT, source_string=design.source, compile_flags=["-w"])
        return design.mlir

    built = CompilableDesign(triton_kernel).build()
    delivery.report(built.warnings, current_settings())
    return NPUKernel(built.folder / XCLBIN, built.folder / INSTRUCTIONS)


def _on_device(buffer: Buffer, regions: list[Array], gather: bool) -> Any:
    words = np.zeros(buffer_words(buffer), np.int32)
    for region, start in buffer.regions.items():
        words.view(np.uint8)[start : start + regions[region].size] = regions[region]
    for part in buffer.staged if gather else ():
        elements = words.view(f"u{part.size}")
        elements[part.in_staging] = elements[part.in_tensor]
    return iron.tensor(words, dtype=np.int32, device="npu")


def _to_host(buffer: Buffer, regions: list[Array], words: Array) -> None:
    words = words.copy() if buffer.staged else words
    for part in sorted(buffer.staged, key=lambda part: part.order):
        elements = words.view(f"u{part.size}")
        elements[part.in_tensor] = elements[part.in_staging]
    for region, start in buffer.regions.items():
        regions[region][:] = words.view(np.uint8)[start : start + regions[region].size]


def launch(ttir: str, grid: tuple[int, int, int], arguments: Mapping[str, Any]) -> None:
    """`arguments` are the kernel's arrays and numbers, in order. A failure changes no array."""
    if not all(isinstance(count, int | np.integer) and count >= 0 for count in grid):
        raise InputError(f"the grid {grid} must be of whole numbers from 0", caller_location())
    if 0 in grid:
        return
    arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    placements, regions = _regions(arrays)
    given = tuple(
        placements.get(name) or str(value + 0 if isinstance(value, bool) else value)
        for name, value in arguments.items()
    )
    device = iron.get_current_device()
    assert device is not None
    settings = current_settings()
    request = Request(ttir, grid, given, device.kind.name, settings.bf16_emulation)
    design, printer = _lowered(request)
    printer.report(design.warnings, settings)
    latest.set(design)
    for name, tensor in placements.items():
        if tensor.region in design.outputs.regions and not regions[tensor.region].flags.writeable:
            raise InputError(
                f"the kernel stores to '{name}', which is read-only", caller_location()
            )
    if design.outputs.regions:
        inputs = _on_device(design.inputs, regions, gather=True)
        outputs = _on_device(design.outputs, regions, gather=False)
        _compiled(design, with_backend(settings).backend, cache_settings().home)(inputs, outputs)
        _to_host(design.outputs, regions, outputs.numpy())
