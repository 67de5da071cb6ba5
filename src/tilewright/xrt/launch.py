"""Runs a design that has no host program: `.npy` files stand for its buffers."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tilewright import delivery, files, limits
from tilewright.collector import collecting_seldom
from tilewright.diagnostics import InputError
from tilewright.formats.control_elf import ControlElf, Sequence, is_control_elf
from tilewright.formats.debug_map import ArgumentInfo, digest
from tilewright.formats.older_streams import from_text
from tilewright.formats.transaction import Transaction
from tilewright.formats.xclbin import Xclbin
from tilewright.progress import activity
from tilewright.settings import current_settings
from tilewright.sim.footprint import argument_sizes
from tilewright.xrt import driver
from tilewright.xrt.buffers import Buffer, DriverError
from tilewright.xrt.hardware import with_backend

_MOST_DIMENSIONS = 32


class Design(NamedTuple):
    """An xclbin with an instruction buffer or ELF, or else a full ELF alone."""

    image: Xclbin | ControlElf
    code: bytes | ControlElf | None
    kernel: str


def read_design(
    path: Path, instructions: Path | None, kernel: str | None, *, for_xrt: bool = False
) -> Design:
    """MLIR is compiled for the simulator, unless it is `for_xrt` and so for the chosen device."""
    if path.suffix.lower() == ".mlir":
        return _compile(path, kernel, for_xrt)
    data = files.read_bytes(path)
    if is_control_elf(data):
        elf = ControlElf.from_bytes(data)
        if not elf.is_full:
            raise InputError(
                f"'{path}' holds only instructions", help="run its xclbin, with --insts"
            )
        return Design(elf, None, kernel or _main_sequence(elf))
    xclbin = Xclbin.from_bytes(data)
    if instructions is None:
        raise InputError("an xclbin needs its instructions", help="add --insts FILE")
    code = from_text(files.read_bytes(instructions))
    return Design(
        xclbin,
        ControlElf.from_bytes(code) if is_control_elf(code) else code,
        kernel or xclbin.kernels[0].name,
    )


def _main_sequence(elf: ControlElf) -> str:
    chosen = next((s for s in elf.sequences if s.kernel == "main"), elf.sequences[0])
    return f"{chosen.kernel}:{chosen.name}"


@activity("compiling the design")
@collecting_seldom()
def _compile(path: Path, kernel: str | None, for_xrt: bool) -> Design:
    from xdsl.dialects.builtin import StringAttr

    from tilewright import ir
    from tilewright.compiler import Options, compile_module
    from tilewright.ir.dialects import aiex

    module = ir.read_design(path)
    if kernel is None and isinstance(entry := module.attributes.get("iron.entry"), StringAttr):
        kernel = entry.data
    loads = any(isinstance(op, aiex.ConfigureOp | aiex.NpuLoadPdiOp) for op in module.walk())
    settings = with_backend(current_settings()) if for_xrt else current_settings()
    built = compile_module(module, Options(settings, (Path(), path.parent)))
    if loads:
        elf = ControlElf.from_bytes(built.full_elf())
        design = Design(elf, None, kernel or _main_sequence(elf))
    else:
        device, _, sequence = (kernel or "").partition(":")
        xclbin = Xclbin.from_bytes(built.xclbin(device or None))
        names = device or None, sequence or None
        code = (
            built.instructions(*names)
            if for_xrt
            else ControlElf.from_bytes(built.instruction_elf(*names, for_xrt=False))
        )
        design = Design(xclbin, code, xclbin.kernels[0].name)
    delivery.report(built.warnings, settings)
    return design


def _sequence(design: Design) -> Sequence:
    if isinstance(design.code, bytes):
        return Sequence(design.code)
    if design.code:
        return design.code.sequences[0]
    assert isinstance(design.image, ControlElf)
    return driver.sequence_named(design.image, design.kernel)


def family_of(design: Design) -> str:
    stream = Transaction.from_bytes(_sequence(design).instructions)
    return stream.family or current_settings().family


def run_design(
    design: Design, inputs: Mapping[int, NDArray[np.generic]]
) -> list[NDArray[np.generic]]:
    """Runs once, on the device that it was compiled for. Arguments not given start as zeros."""
    try:
        return _run(design, inputs)
    except DriverError as error:
        raise InputError(str(error)) from None


@collecting_seldom()
def _run(design: Design, inputs: Mapping[int, NDArray[np.generic]]) -> list[NDArray[np.generic]]:
    sequence = _sequence(design)
    stream = Transaction.from_bytes(sequence.instructions)
    npu = driver.npu_of(stream.family or current_settings().family)
    arrays = _arguments(design, sequence, stream, inputs)
    context = driver.Context(npu, design.image, locate=lambda: None)
    module = design.code if isinstance(design.code, ControlElf) else None
    run = driver.Run(driver.Kernel(context, design.kernel, module))
    if isinstance(design.code, bytes):
        run.set_argument(run.kernel.instruction_argument or 0, filled_buffer(npu, design.code))
    buffers = [filled_buffer(npu, array) for array in arrays]
    for number, buffer in enumerate(buffers):
        if not (run.kernel.packets and number == sequence.packet_argument):  # The driver's own.
            run.set_argument(run.kernel.first_buffer + number, buffer)
    try:
        run.execute()
    finally:
        run.arguments.clear()  # The instruction buffer goes before its context.
    return [
        np.frombuffer(b.device, a.dtype, a.size).reshape(a.shape)
        for a, b in zip(arrays, buffers, strict=True)
    ]


def filled_buffer(npu: driver.Npu, content: bytes | NDArray[np.generic]) -> Buffer:
    octets = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else content
    octets = octets.reshape(-1).view(np.uint8)
    buffer = npu.allocate(max(octets.size, 1), is_managed=True)
    if octets.any():  # Pages of zeros take no memory until they are written.
        buffer.host[: octets.size] = octets.data
        buffer.sync(True, octets.size, 0)
    return buffer


def arguments_of(
    design: Design, inputs: Mapping[int, NDArray[np.generic]]
) -> list[NDArray[np.generic]]:
    """What the design's buffers hold before a run."""
    try:
        sequence = _sequence(design)
    except DriverError as error:
        raise InputError(str(error)) from None
    return _arguments(design, sequence, Transaction.from_bytes(sequence.instructions), inputs)


def _arguments(
    design: Design,
    sequence: Sequence,
    stream: Transaction,
    inputs: Mapping[int, NDArray[np.generic]],
) -> list[NDArray[np.generic]]:
    """Shapes come from the debug map, or else from how far the transfers reach."""
    holders = (
        part for part in (design.code, design.image) if isinstance(part, ControlElf | Xclbin)
    )
    maps = (each for holder in holders for each in holder.extras.debug_map.sequences)
    running = digest(sequence.instructions)
    declared = next((each.arguments for each in maps if each.digest == running), ())
    count = max(len(declared), stream.arguments)
    if count > driver.MOST_ARGUMENTS:
        raise InputError(f"the sequence uses argument {count - 1}, and no kernel has so many")
    if beyond := [number for number in inputs if number >= count]:
        raise InputError(
            f"there is no argument {beyond[0]}: the sequence has {count}, counted from 0"
        )
    infos = [*declared, *[ArgumentInfo()] * (count - len(declared))]
    sizes = {}
    if not all(info.shape and _dtype(info.dtype) is not None for info in infos):
        sizes = argument_sizes(stream, folded=isinstance(design.code, bytes))
    return [argument_array(n, info, sizes.get(n, 0), inputs) for n, info in enumerate(infos)]


def argument_array(
    number: int, info: ArgumentInfo, size: int, inputs: Mapping[int, NDArray[np.generic]]
) -> NDArray[np.generic]:
    given, dtype = inputs.get(number), _dtype(info.dtype)
    if dtype is None or not info.shape:
        if given is not None:
            return given
        if dtype is None:  # Results most often have the type of the operands.
            dtype = next((array.dtype for array in inputs.values()), np.dtype(np.int32))
        shape = (-(-max(size, 0) // dtype.itemsize),)
        return _zeros(number, shape, dtype, limits.GUESSED_BUFFER_BYTES)
    if given is None:
        return _zeros(number, info.shape, dtype, limits.DECLARED_BUFFER_BYTES)
    # The IR's integers have no sign, and a .npy file keeps bfloat16 as plain bytes.
    alike = given.dtype.itemsize == dtype.itemsize and {given.dtype.kind, dtype.kind} <= set(
        "iu" if dtype.kind in "iu" else dtype.kind
    )
    if not alike or given.size != math.prod(info.shape):
        raise InputError(
            f"argument {number} takes {dtype} of shape {info.shape}, and its file has "
            f"{given.dtype} of shape {given.shape}"
        )
    return given


def _zeros(
    number: int, shape: tuple[int, ...], dtype: np.dtype[np.generic], most: int
) -> NDArray[np.generic]:
    size = math.prod(max(n, 1) for n in shape) * dtype.itemsize
    if size > most or min(shape) < 0 or len(shape) > _MOST_DIMENSIONS:
        raise InputError(
            f"argument {number} would have the shape {shape}, and at most {most >> 20} MiB of "
            "zeros are made for it",
            help=f"give it with --in {number}=FILE.npy",
        )
    return np.zeros(shape, dtype)


def _dtype(name: str) -> np.dtype[np.generic] | None:
    if name == "bfloat16":
        import ml_dtypes

        return cast("np.dtype[np.generic]", np.dtype(ml_dtypes.bfloat16))
    known: np.dtype[np.generic] | None = np.dtype(name) if name in np.sctypeDict else None
    return known if known is not None and known.kind in "iuf" else None


def load_array(path: str | os.PathLike[str]) -> NDArray[np.generic]:
    data = files.read_bytes(path, is_data=True)
    try:
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, MemoryError) as error:
        raise InputError(f"'{path}' cannot be read as a .npy file: {error}") from None
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))


def save_array(path: str | os.PathLike[str], array: NDArray[np.generic]) -> None:
    content = io.BytesIO()
    np.save(content, array)
    files.write_whole(path, content.getvalue())
