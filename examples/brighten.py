"""A C++ kernel with vector instructions, inside a ready-made design."""

from pathlib import Path

import numpy as np

import aie.iron as iron
from aie.iron import CompileTime, ExternalFunction, In, Out
from aie.iron.algorithms import transform
from aie.utils.verify import assert_pass

ROW = 1024


@iron.jit
def brighten(image: In, result: Out, *, rows: CompileTime[int], amount: CompileTime[int]):
    row = np.ndarray[(ROW,), np.dtype[np.uint8]]
    kernel = ExternalFunction(
        "brighten",
        source_file=Path(__file__).with_suffix(".cc"),
        arg_types=[row, row, np.int32, np.int32],
    )
    # transform calls kernel(row in, row out, amount, ROW) for each row.
    return transform(kernel, np.ndarray[(rows, ROW), np.dtype[np.uint8]], amount, tile_size=ROW)


if __name__ == "__main__":
    image = iron.randint(0, 256, (48, ROW), dtype=np.uint8, generator=np.random.default_rng(0))
    result = iron.zeros_like(image)
    brighten(image, result, rows=48, amount=40)
    assert_pass(result, np.minimum(image.numpy().astype(int) + 40, 255))
