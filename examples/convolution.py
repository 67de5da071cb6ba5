"""A 3x3 convolution. The core holds three rows at once, and lets go of one at each step."""

import numpy as np

import aie.iron as iron
from aie.iron import (
    Buffer,
    CompileTime,
    ExternalFunction,
    In,
    ObjectFifo,
    Out,
    Program,
    Runtime,
    Worker,
)
from aie.iron.controlflow import range_
from aie.utils.verify import assert_pass

HEIGHT, WIDTH = 34, 66
SOURCE = """
#include <stdint.h>

extern "C" void convolve_row(const int16_t *top, const int16_t *middle, const int16_t *bottom,
                             const int16_t *weights, int32_t *out) {
  const int16_t *rows[] = {top, middle, bottom};
  for (int x = 0; x < WIDTH - 2; x++) {
    int32_t sum = 0;
    for (int tap = 0; tap < 9; tap++)
      sum += weights[tap] * rows[tap / 3][x + tap % 3];
    out[x] = sum;
  }
}
"""


def array(dtype, *shape):
    return np.ndarray[shape, np.dtype[dtype]]


@iron.jit
def convolve(image: In, result: Out, *, weights: CompileTime[np.ndarray]):
    row, sums = array(np.int16, WIDTH), array(np.int32, WIDTH - 2)
    kernel = ExternalFunction(
        "convolve_row",
        source_string=SOURCE,
        arg_types=[row, row, row, array(np.int16, 3, 3), sums],
        compile_flags=[f"-DWIDTH={WIDTH}"],
    )
    rows = ObjectFifo(row, depth=4, name="rows")  # Three to work on, and one arriving.
    results = ObjectFifo(sums, name="results")

    def work(source, sink, weights):
        for _ in range_(HEIGHT - 2):
            kernel(*source.acquire(3), weights, sink.acquire(1))
            source.release(1)
            sink.release(1)
        source.release(2)

    def sequence(image, result, source, sink):
        source.fill(image)
        sink.drain(result, wait=True)

    worker = Worker(work, [rows.cons(), results.prod(), Buffer(initial_value=weights)])
    types = [array(np.int16, HEIGHT, WIDTH), array(np.int32, HEIGHT - 2, WIDTH - 2)]
    runtime = Runtime(sequence, [*types, rows.prod(), results.cons()])
    return Program(iron.get_current_device(), runtime, [worker]).resolve_program()


if __name__ == "__main__":
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.int16)
    image = iron.randint(
        0, 256, (HEIGHT, WIDTH), dtype=np.int16, generator=np.random.default_rng(0)
    )
    result = iron.zeros(HEIGHT - 2, WIDTH - 2, dtype=np.int32)
    convolve(image, result, weights=sobel)
    windows = np.lib.stride_tricks.sliding_window_view(image.numpy(), (3, 3))
    assert_pass(result, (windows * sobel).sum(axis=(2, 3)))
