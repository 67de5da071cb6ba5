"""A transformer's feed-forward block, y = relu(x W1)² W2, in bfloat16 on nine cores.

Each of four lanes owns a quarter of the hidden features. One core computes them, a second
multiplies them by its rows of W2, and the ninth adds the lanes' shares. Every stage is checked.
"""

from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

import aie.iron as iron
import tilewright
from aie.helpers.taplib import TensorAccessPattern
from aie.iron import ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_

TOKENS, WIDTH, LANES, BLOCKS = 8, 32, 4, 4  # A block is TOKENS rows of x.
HIDDEN, ROWS = LANES * WIDTH, BLOCKS * TOKENS


def array(*shape, dtype=bfloat16):
    return np.ndarray[shape, np.dtype[dtype]]


BLOCK, TILE, SHARE = (
    array(TOKENS, WIDTH),
    array(WIDTH, WIDTH),
    array(TOKENS, WIDTH, dtype=np.float32),
)
SHARES = array(LANES, TOKENS, WIDTH, dtype=np.float32)


def kernel(name, *types):
    source = Path(__file__).with_suffix(".cc")
    return ExternalFunction(name, "feed_forward.o", source_file=source, arg_types=types)


def up(x, w1, hidden, expand):
    weights = w1.acquire(1)
    for _ in range_(BLOCKS):
        expand(x.acquire(1), weights, hidden.acquire(1))
        x.release(1)
        hidden.release(1)
    w1.release(1)


def down(hidden, w2, share, clear, contract):
    weights = w2.acquire(1)
    for _ in range_(BLOCKS):
        total = share.acquire(1)
        clear(total)
        contract(hidden.acquire(1), weights, total)
        hidden.release(1)
        share.release(1)
    w2.release(1)


def add_up(shares, y, gather):
    gather(shares.acquire(1), y.acquire(1), LANES)
    shares.release(1)
    y.release(1)


@iron.jit
def feed_forward(x: In, w1: In, w2: In, y: Out):
    expand, clear = kernel("expand", BLOCK, TILE, BLOCK), kernel("clear", SHARE)
    contract = kernel("contract", BLOCK, TILE, SHARE)
    gather = kernel("gather", SHARES, BLOCK, np.int32)

    inputs, outputs = ObjectFifo(BLOCK, name="x"), ObjectFifo(BLOCK, name="y")
    first, second = (ObjectFifo(array(HIDDEN, WIDTH), depth=1, name=n) for n in ("w1", "w2"))
    shares = ObjectFifo(SHARES, name="shares")

    def lanes(name, type_, size=WIDTH * WIDTH):
        names = [f"{name}_{lane}" for lane in range(LANES)]
        offsets = [lane * size for lane in range(LANES)]
        return {"offsets": offsets, "obj_types": [type_] * LANES, "names": names}

    tiles1 = first.cons().split(**lanes("w1", TILE))
    tiles2 = second.cons().split(**lanes("w2", TILE))
    parts = shares.prod().join(**lanes("share", SHARE, TOKENS * WIDTH))

    workers = [Worker(add_up, [shares.cons(), outputs.prod(), gather])]
    for lane in range(LANES):
        hidden = ObjectFifo(BLOCK, name=f"hidden_{lane}")
        workers += [
            Worker(up, [inputs.cons(), tiles1[lane].cons(), hidden.prod(), expand]),
            Worker(down, [hidden.cons(), tiles2[lane].cons(), parts[lane].prod(), clear, contract]),
        ]

    def sequence(x, w1, w2, y, to_x, to_w1, to_w2, from_y):
        columns = TensorAccessPattern((WIDTH, HIDDEN), 0, [LANES, WIDTH, WIDTH], [WIDTH, HIDDEN, 1])
        to_w1.fill(w1, columns)
        to_w2.fill(w2)
        to_x.fill(x)
        from_y.drain(y, wait=True)

    types = [array(ROWS, WIDTH), array(WIDTH, HIDDEN), array(HIDDEN, WIDTH), array(ROWS, WIDTH)]
    ends = [inputs.prod(), first.prod(), second.prod(), outputs.cons()]
    runtime = Runtime(sequence, [*types, *ends])
    return Program(iron.get_current_device(), runtime, workers).resolve_program()


def operands():
    random = np.random.default_rng(0)
    shapes = (ROWS, WIDTH), (WIDTH, HIDDEN), (HIDDEN, WIDTH)
    return [(random.integers(-32, 33, shape) / 64).astype(bfloat16) for shape in shapes]


def rounded(values):
    return values.astype(bfloat16).astype(np.float32)


def check_stages(run, x, w1, w2):
    """In the order in which data flow, so that the first to fail is the one at fault."""
    x, w1, w2 = (each.astype(np.float32) for each in (x, w1, w2))
    tiles1, tiles2 = np.split(w1, LANES, axis=1), np.split(w2, LANES)
    run.expect("x", x)
    run.expect("w1", np.stack(tiles1))
    run.expect("w2", w2)
    y = 0
    for lane in range(LANES):
        run.expect(f"w1_{lane}", tiles1[lane])
        run.expect(f"w2_{lane}", tiles2[lane])
        hidden = rounded(np.maximum(rounded(x @ tiles1[lane]), 0) ** 2)
        run.expect(f"hidden_{lane}", hidden)
        run.expect(f"share_{lane}", share := hidden @ tiles2[lane], atol=1e-5)
        y += share
    run.expect("y", y, rtol=2**-8, atol=1e-5)


if __name__ == "__main__":
    x, w1, w2 = operands()
    y = np.zeros_like(x)
    with tilewright.capture() as run:
        feed_forward(x, w1, w2, y)
    check_stages(run, x, w1, w2)
    np.testing.assert_array_equal(y, run.fifo("y").reshape(y.shape))
    print("PASS!")
