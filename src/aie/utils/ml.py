"""Laying out tensors for convolution kernels, and checking such designs against PyTorch."""

from __future__ import annotations

import csv
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aie._absent import refusing
from aie._errors import misuse
from aie.utils import NPUKernel, TraceConfig, tensor, zeros
from tilewright import files


class DataShaper:
    """Reorders arrays by a string that names their axes, outermost first.

    An axis may be cut into blocks: with the axes "CYX", the order "YCXC8" is rows, then blocks of
    channels, then columns, then the eight channels of a block. A last block is padded with zeros.
    """

    if not TYPE_CHECKING:
        __getattr__ = staticmethod(refusing(f"{__name__}.DataShaper"))

    def __init__(self, defOrder: str = "RC", print_info: bool = False) -> None:
        self.defOrder = defOrder

    def reorder_mat(
        self, mat: Any, order: str, defOrder: str | None = None, inverse: bool = False
    ) -> NDArray[Any]:
        """The elements in `order`, flat. With `inverse`, `mat` holds them so and they go back."""
        array, axes = np.asarray(mat), defOrder or self.defOrder
        loops = re.findall(r"([A-Za-z])(\d*)", order)
        if "".join(map("".join, loops)) != order or {axis for axis, _ in loops} != set(axes):
            raise misuse(
                f"the order '{order}' must be the axes '{axes}', each with or without a size"
            )
        if array.ndim != len(axes):
            raise misuse(f"the axes '{axes}' do not suit an array of shape {array.shape}")
        sizes, left = [0] * len(loops), dict(zip(axes, array.shape, strict=True))
        for position, (axis, size) in reversed(list(enumerate(loops))):
            sizes[position] = int(size or left[axis])
            left[axis] = -(-left[axis] // sizes[position])
        stored = sorted(range(len(loops)), key=lambda position: axes.index(loops[position][0]))
        whole = [
            math.prod(s for s, (a, _) in zip(sizes, loops, strict=True) if a == axis)
            for axis in axes
        ]
        if max(left.values()) > 1 or (inverse and tuple(whole) != array.shape):
            raise misuse(f"the sizes in '{order}' do not cover the shape {array.shape} exactly")
        if inverse:
            return array.reshape(sizes).transpose(stored).reshape(-1)
        padded = np.pad(array, [(0, n - have) for n, have in zip(whole, array.shape, strict=True)])
        return padded.reshape([sizes[p] for p in stored]).transpose(np.argsort(stored)).reshape(-1)


class CSVLogger(AbstractContextManager["CSVLogger"]):
    """A table on disk that grows by a row at a time, and is whole after each.

    A file's own header names the columns; a new file takes them from its first row. A value that
    a row lacks is written as "-", and one that has no column is left out.
    """

    def __init__(self, filename: str | os.PathLike[str], sep: str = ",") -> None:
        self._path, self._separator = Path(filename).absolute(), sep
        self._add_lines()  # So that a path which cannot be written fails now.
        self.columns = next(
            csv.reader(files.read_text(self._path).splitlines(), delimiter=sep), None
        )

    def _add_lines(self, *lines: Iterable[object]) -> None:
        with self._path.open("a", newline="", encoding="utf-8") as table:
            csv.writer(table, delimiter=self._separator).writerows(lines)

    def set_columns(self, columns: Iterable[str]) -> None:
        header = [*columns]
        if self.columns:
            raise misuse("the file has its columns already")
        self._add_lines(header)
        self.columns = header

    def append(self, row: Mapping[str, Any]) -> None:
        header = self.columns or [*row]
        cells = dict.fromkeys(header, "-") | dict(row)
        self._add_lines(*([] if self.columns else [header]), map(cells.get, header))
        self.columns = header

    def close(self) -> None:
        """There is nothing to release: the file is open only while a row is written."""

    def __exit__(self, *details: object) -> None:
        return None


def load_class_label(class_label_file: str, num_classes: int) -> list[Any]:
    labels = json.loads(files.read_text(class_label_file))
    return [labels[str(number)] for number in range(num_classes)]


def unpickle(file: str) -> Any:
    """Reads a batch of the CIFAR kind. A pickle can run code, so it must be one you trust."""
    import pickle

    return pickle.loads(files.read_bytes(file, is_data=True), encoding="latin1")


def fuse_single_conv_bn_pair(
    bn_mean: Any, bn_var: Any, bn_wts: Any, bn_bias: Any, conv_wts: Any
) -> Any:
    """Scales each output channel's weights, in place, by the whole part of the norm's gain."""
    import torch

    gain = (bn_wts / (bn_var + 1e-5).sqrt()).to(torch.int8)
    return conv_wts.mul_(gain.reshape(-1, *[1] * (conv_wts.dim() - 1)))


def run_conv_torch_test(
    *,
    xclbin_path: str,
    insts_path: str,
    golden_model: Any,
    int_inp: Any,
    int_weights: Sequence[Any],
    out_shape_in_layout: Sequence[int],
    out_shape_final: Sequence[int],
    out_scale: float,
    atol: float,
    kernel_name: str | None = None,
    in_layout: tuple[str, str] = ("YCXC8", "CYX"),
    wts_layout: tuple[str, str] = ("OIYXI8O8", "OIYX"),
    out_reorder: tuple[str, str] = ("CDYX", "YCXD"),
    dtype_in: Any = np.int8,
    dtype_wts: Any = np.int8,
    dtype_out: Any = np.int8,
    trace_size: int = 0,
    trace_file: str | None = None,
    log_dir: str | None = None,
) -> bool:
    """Runs a design of (image, weights, output), and says whether it matches `golden_model`."""
    reorder = DataShaper().reorder_mat
    image = int_inp.detach().squeeze().numpy().astype(dtype_in)
    layers = [reorder(w.detach().numpy().astype(dtype_wts), *wts_layout) for w in int_weights]
    logged = {
        "before_ifm": image,
        "after_ifm": reorder(image, *in_layout),
        "weights": np.concatenate(layers),
    }
    trace = None
    if trace_size > 0:
        trace = TraceConfig(trace_size, trace_file or TraceConfig.DEFAULT_TRACE_FILE, True)
    kernel = NPUKernel(xclbin_path, insts_path, 0, kernel_name or "MLIR_AIE", trace)
    output = zeros(tuple(out_shape_in_layout), dtype=dtype_out)
    _, result = kernel(tensor(logged["after_ifm"]), tensor(logged["weights"]), output)
    actual = reorder(output.numpy() * out_scale, *out_reorder).reshape(out_shape_final)
    if log_dir is not None:
        os.makedirs(log_dir, exist_ok=True)
        for name, array in (logged | {"after_ofm": actual}).items():
            array.tofile(Path(log_dir, f"{name}.txt"), sep=",")
    expected = golden_model.eval()(int_inp).detach().numpy()
    passed = bool(np.allclose(actual, expected, rtol=0, atol=atol))
    print(f"NPU time: {result.npu_time // 1000} us\n{'PASS!' if passed else 'FAIL!'}")
    return passed
