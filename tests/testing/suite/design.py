"""Prints a design, or with its compiled files as arguments runs it."""

import sys

import numpy as np

import aie.iron as iron
from aie.iron.algorithms import transform
from aie.utils import NPUKernel

vector = np.ndarray[(4,), np.dtype[np.int32]]
if len(sys.argv) == 1:
    kernel = iron.Kernel("twice", "double.o", [vector, vector, np.int32])
    print(transform(kernel, vector, tile_size=4))
else:
    result = iron.zeros(4, dtype=np.int32)
    NPUKernel(*sys.argv[1:])(iron.arange(4, dtype=np.int32), result)
    print(result.numpy())
