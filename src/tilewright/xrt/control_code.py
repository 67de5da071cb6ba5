"""Runs a design with CERT control code in place of its transaction stream."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tilewright import ir
from tilewright.compiler import Options, compile_module
from tilewright.compiler.control_code import control_code, executable, parameter_arguments
from tilewright.compiler.debug import argument_infos
from tilewright.diagnostics import InputError
from tilewright.formats.control_elf import ControlElf
from tilewright.formats.debug_map import ArgumentInfo
from tilewright.formats.xclbin import Xclbin
from tilewright.ir.builder import children, contains
from tilewright.ir.dialects import aie, aiex
from tilewright.settings import current_settings
from tilewright.sim.control_code.buses import ControlledArray
from tilewright.xrt import driver, launch, misuse

Arrays = Mapping[int, NDArray[np.generic]]


def run_as_control_code(
    path: Path, kernel: str | None, inputs: Arrays
) -> list[NDArray[np.generic]]:
    """Without a sequence to give the arguments' shapes, each one must be among `inputs`."""
    name, sequence = (part or None for part in (kernel or "").partition(":")[::2])
    module = ir.read_design(path)
    build = compile_module(module, Options(current_settings(), (Path(), path.parent)))
    runnable = [each for each in build.devices() if children(each, aie.RuntimeSequenceOp)]
    device = runnable[0] if len(runnable) == 1 and not name else build.device(name)
    name = device.sym_name
    if not device.target.is_npu:
        raise ir.error(device, f"the simulator does not model {device.target.name}")
    infos = (ArgumentInfo(),) * (max(inputs, default=-1) + 1)
    if children(device, aie.RuntimeSequenceOp):
        infos = argument_infos(build.sequence(name, sequence))
    parameters = parameter_arguments(build, name, sequence)
    scalars = {number: _parameter(number, inputs) for number in parameters}
    if beyond := [n for n in inputs if n >= len(infos) and n not in parameters]:
        raise InputError(f"there is no argument {beyond[0]}: the sequence has {len(infos)}")
    arrays = [launch.argument_array(n, info, 0, inputs) for n, info in enumerate(infos)]
    code = executable(control_code(build, name, sequence), build.warnings)
    loads = contains(device, aiex.NpuLoadPdiOp)
    image = (
        ControlElf.from_bytes(build.full_elf()) if loads else Xclbin.from_bytes(build.xclbin(name))
    )

    npu, settings = driver.npu_of(device.target.family), current_settings()
    buffers = [launch.filled_buffer(npu, array) for array in arrays]
    own = launch.filled_buffer(npu, code.images.get(0, bytes(4)))
    warn = misuse.Reporter(settings).warn
    array = ControlledArray(device.target, npu.space, image.extras, settings, warn)
    try:
        for finding in build.warnings:
            warn(finding)
        if not loads:
            array.load(build.pdi(name))
        array.run_control_code(code, own.range, [buffer.range for buffer in buffers], scalars)
    finally:
        array.close()
    return [
        np.frombuffer(buffer.device, given.dtype, given.size).reshape(given.shape)
        for given, buffer in zip(arrays, buffers, strict=True)
    ]


def _parameter(number: int, inputs: Arrays) -> int:
    """A word of the scratchpad, which starts as zeros."""
    data = inputs[number].tobytes() if number in inputs else bytes(4)
    if len(data) != 4:
        raise InputError(
            f"argument {number} is a word of the scratchpad, but has {len(data)} bytes"
        )
    return int.from_bytes(data, "little")
