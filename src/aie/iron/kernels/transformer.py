"""Kernels on one row of a transformer's activations. `cols` is another name for `tile_size`."""

from __future__ import annotations

import numpy as np
from ml_dtypes import bfloat16

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, integers, require_multiple


def _on_rows(
    name: str, file: str, size: int, rows: int, dtype: type, step: int
) -> ExternalFunction:
    require_multiple(name, size, step)
    return bind(name, file, [array(size, dtype)] * rows + integers(1))


def rms_norm(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count)` on bfloat16, with an epsilon of 1e-5."""
    return _on_rows("rms_norm", "rms_norm.cc", cols or tile_size, 2, bfloat16, 1)


def layer_norm(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, destination, count)` on bfloat16, with no weights and an epsilon of 1e-5."""
    return _on_rows("layer_norm", "layer_norm.cc", cols or tile_size, 2, bfloat16, 16)


def layer_norm_f32(cols: int = 4096) -> ExternalFunction:
    """`layer_norm` on float32."""
    return _on_rows("layer_norm_f32", "layer_norm.cc", cols, 2, np.float32, 16)


def rope(tile_size: int = 1024, *, cols: int | None = None) -> ExternalFunction:
    """`(source, angles, destination, count)` rotates pairs; an angle is a cosine and a sine."""
    return _on_rows("rope", "rope.cc", cols or tile_size, 3, bfloat16, 16)


def mm_activation_epilogue(tile_size: int = 1024) -> ExternalFunction:
    """`(source, destination, count, mode)` on float32: 0 copies, 1 is SiLU, 2 GELU and 3 ReLU."""
    require_multiple("mm_activation_epilogue", tile_size, 16)
    types = [array(tile_size, np.float32)] * 2 + integers(2)
    return bind("mm_activation_epilogue_row", "mm_activation_epilogue.cc", types)
