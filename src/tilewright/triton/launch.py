"""Runs a kernel's TTIR on arrays: finds or builds its design, and moves the data in and out."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import aie.iron as iron
from aie.utils.compile.build import INSTRUCTIONS, XCLBIN
from aie.utils.compile.jit.compilabledesign import CompilableDesign
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from aie.utils.npukernel import NPUKernel
from tilewright import delivery
from tilewright.cache import cache_home
from tilewright.diagnostics import InputError, caller_location
from tilewright.settings import current_settings
from tilewright.triton import host_memory, scalars
from tilewright.triton.array import object_name
from tilewright.triton.clock import advance
from tilewright.triton.core_source import FIELD_BYTES, Program
from tilewright.triton.design import Design, Request, core_program, lower
from tilewright.triton.pointers import AddressSpace, Array, Placement
from tilewright.triton.torch_memory import live_storages
from tilewright.xrt.hardware import with_backend

latest: ContextVar[Design | None] = ContextVar("latest_triton_design", default=None)
_MOST_REMEMBERED = 32
_MOST_KEPT, _MOST_KEPT_WORDS = 4, 2**22
_RUNTIME = Path(__file__).with_name("runtime")
_lowered = lru_cache(maxsize=_MOST_REMEMBERED)(lower)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _compiled(mlir: str, source: str, *settings: str | None) -> NPUKernel:
    def triton_kernel() -> str:
        flags = ["-w", f"-I{_RUNTIME}"]
        iron.ExternalFunction("run", object_name(), source_string=source, compile_flags=flags)
        for path in _RUNTIME.glob("*.cc"):  # These are the same for all kernels, and so cached.
            iron.ExternalFunction(path.stem, object_name(path.stem), str(path))
        return mlir

    built = CompilableDesign(triton_kernel).build()
    delivery.report(built.warnings, current_settings())
    return NPUKernel(built.folder / XCLBIN, built.folder / INSTRUCTIONS)


def _field(element: str, number: Any) -> bytes:
    if not scalars.is_float(element):
        return (int(number) % 2**64).to_bytes(FIELD_BYTES, "little")
    with np.errstate(over="ignore"):
        return np.array([host_memory.FLOATS[element](number), 0], "<f4").tobytes()


def _set_orders(words: Array, design: Design, program: Program, values: Iterable[Any]) -> None:
    given = dict(zip(program.kernel.body.arguments, values, strict=True))
    shared = b"".join(_field(value.element, given[value]) for value in program.scalars)
    for start, orders in design.orders.items():
        fields = orders + shared
        words.view(np.uint8)[start : start + len(fields)] = np.frombuffer(fields, np.uint8)


def _known_ahead(
    program: Program,
    arguments: Mapping[str, Any],
    placements: Mapping[str, Placement],
    regions: Sequence[Array],
) -> Iterator[Placement | int | None]:
    steers = program.kernel.steering.arguments
    if len(arguments) != len(steers):
        counts = f"{len(steers)} arguments, but got {len(arguments)}"
        raise InputError(f"the kernel takes {counts}", program.kernel.function.location)
    for (name, value), is_needed in zip(arguments.items(), steers, strict=True):
        if (tensor := placements.get(name)) is None:
            yield int(value) if is_needed else None
        elif is_needed:
            yield tensor._replace(content=host_memory.content(tensor, regions))
        else:
            yield tensor


def launch(ttir: str, grid: tuple[int, int, int], arguments: Mapping[str, Any]) -> None:
    """`arguments` are the kernel's arrays and numbers, in order. A failure changes no array."""
    if not all(isinstance(count, int | np.integer) and count >= 0 for count in grid):
        raise InputError(f"the grid {grid} must be of whole numbers from 0", caller_location())
    if 0 in grid:
        return
    device, settings = iron.get_current_device(), current_settings()
    assert device is not None
    target = device.kind.name, settings.bf16_emulation
    program = core_program(ttir, *target)
    arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    if program.kernel.sees_addresses:
        arrays |= live_storages()
    placements, regions = host_memory.regions_of(arrays)
    regions.append(np.empty(0, np.uint8))  # For addresses that lie in no tensor.
    space = AddressSpace(placements.values(), regions) if program.kernel.sees_addresses else None
    done = 0
    with ExitStack() as undo:
        while done < math.prod(grid):
            known = tuple(_known_ahead(program, arguments, placements, regions))
            request = Request(ttir, grid, known, *target, done)
            latest.set(design := lower(request, space) if space else _lowered(request))
            _check_writeable(design, arrays)
            done = design.programs.stop
            if done < math.prod(grid):  # A later wave may fail.
                for region, (_, low, high) in design.outputs.regions.items():
                    undo.callback(np.copyto, part := regions[region][low:high], part.copy())
            if design.stored:
                _run(design, program, regions, arguments.values())
        undo.pop_all()


def _check_writeable(design: Design, arrays: Mapping[str, Array]) -> None:
    for name in design.stored:
        if not arrays[name].flags.writeable:
            message = f"the kernel stores to '{name}', which is read-only"
            raise InputError(message, caller_location())


def _new_tensors(design: Design, *user: object) -> list[NpuTensor]:
    sizes = (design.inputs.words, design.outputs.words)
    return [iron.tensor((words,), dtype=np.int32, device="cpu") for words in sizes]


# Touching fresh pages takes longer than most runs do.
_kept_tensors = lru_cache(maxsize=_MOST_KEPT)(_new_tensors)


def _run(design: Design, program: Program, regions: Sequence[Array], values: Iterable[Any]) -> None:
    is_small = design.inputs.words + design.outputs.words <= _MOST_KEPT_WORDS
    user = threading.get_ident(), current_driver()
    inputs, outputs = (_kept_tensors if is_small else _new_tensors)(design, *user)
    with inputs.mutate() as words:
        host_memory.fill(words, design.inputs, regions, gather=True)
        _set_orders(words, design, program, values)
    with outputs.mutate() as words:
        host_memory.fill(words, design.outputs, regions, gather=False)
    backend = with_backend(current_settings()).backend
    _, result = _compiled(design.mlir, design.source, backend, str(cache_home()))(inputs, outputs)
    advance(result.npu_time)
    host_memory.write_back(design.outputs, regions, outputs.numpy())
