"""Runs a design that has no host program on a chip."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aie.utils.npukernel import NPUKernel
from aie.utils.tensor_factory import tensor
from tilewright.xrt import launch


def run_on_chip(
    path: Path, insts: Path | None, kernel: str | None, inputs: Mapping[int, NDArray[np.generic]]
) -> list[NDArray[np.generic]]:
    """XRT gets the user's own files, except where they have to be compiled or converted."""
    design = launch.read_design(path, insts, kernel, for_xrt=True)
    arrays = launch.arguments_of(design, inputs)
    tensors = [tensor(array.reshape(-1).view(np.uint8), dtype=np.uint8) for array in arrays]
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        if path.suffix.lower() == ".mlir":
            (path := Path(folder, path.stem)).write_bytes(design.image.to_bytes())
        if isinstance(design.code, bytes):
            (insts := Path(folder, "insts.bin")).write_bytes(design.code)
        if design.code is None:
            NPUKernel(elf_path=path, kernel_name=design.kernel)(*tensors)
        else:
            NPUKernel(path, insts, kernel_name=design.kernel)(*tensors)
    return [t.numpy().view(a.dtype).reshape(a.shape) for t, a in zip(tensors, arrays, strict=True)]
