"""Random matrices for the demo, on the device, with NumPy's answer to compare with."""

from __future__ import annotations

import numpy as np

import aie.iron as iron
from tilewright.demo.matmul import FORMATS, ROWS, TILE, matmul
from tilewright.tuning.results import Tuning

MAX_SIZE = 8192
_LARGEST_ENTRY = 100  # So that no sum of MAX_SIZE products overflows an int32.
_TILINGS = {"tile_m": [32, 64], "tile_k": [32, 64, 128], "tile_n": [32, 64]}


class Problem:
    """Square matrices of any size, padded with zeros to what the design needs."""

    def __init__(self, size: int, dtype: str) -> None:
        device, form = iron.get_current_device(), FORMATS[dtype]
        assert device is not None
        self.size, self.dtype, self.cores = size, dtype, ROWS * device.cols
        self.m, self.k, self.n = (
            -(-size // unit) * unit for unit in (ROWS * TILE, TILE, device.cols * TILE)
        )
        random = np.random.default_rng(0)
        self.inputs = []
        for shape in ((self.m, self.k), (self.k, self.n)):
            matrix = np.zeros(shape, form.input)
            entries = random.integers(-_LARGEST_ENTRY, _LARGEST_ENTRY + 1, (size, size))
            matrix[:size, :size] = entries / 64 if dtype == "bf16" else entries
            self.inputs.append(matrix)
        self.tensors = [
            iron.tensor(matrix, dtype=form.input, device="npu") for matrix in self.inputs
        ]
        self.tensors.append(iron.zeros(self.m, self.n, dtype=form.output, device="npu"))

    def run(self, **tiling: int) -> int:
        """Returns the device's time in nanoseconds."""
        shape = {"m": self.m, "k": self.k, "n": self.n}
        return matmul(*self.tensors, dtype=self.dtype, **shape, **tiling)[1].npu_time

    def tune(self) -> Tuning:
        from tilewright.tuning.sweep import tune

        return tune(
            matmul, *self.tensors, space=_TILINGS, m=self.m, k=self.k, n=self.n, dtype=self.dtype
        )

    def wrong_elements(self) -> int:
        """Integers must be exact, and floats within the rounding of a float32 sum."""
        a, b = (matrix.astype(np.float64) for matrix in self.inputs)  # Exact at these sizes.
        allowed = self.k * 2.0**-24 * (np.abs(a) @ np.abs(b)) if self.dtype == "bf16" else 0
        right = np.abs(self.tensors[2].numpy() - a @ b) <= allowed
        return int(right.size - np.count_nonzero(right))
