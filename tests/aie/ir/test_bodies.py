"""A worker written in Python gives Python's numbers, or an error at the line."""

import gc
import operator
import random

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.dialects import arith
from aie.iron import In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import else_, if_, range_, yield_
from tests.support.front import array, blamed_line
from tilewright import DesignError

LINE = np.arange(-8, 8, dtype=np.int32)
SQUARE = LINE.reshape(4, 4)


@pytest.fixture(params=["host", "native"])
def backend(request, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_BACKEND", request.param)
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    gc.collect()  # Earlier errors hold on to contexts, of which this device has few.


def run(body, x):
    type_ = array(*x.shape, dtype=x.dtype.type)

    def work(source, sink):
        body(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    @iron.jit
    def design(x: In, y: Out):
        a, b = ObjectFifo(type_, name="a"), ObjectFifo(type_, name="b")
        runtime = Runtime(sequence, [type_, type_, a.prod(), b.cons()])
        workers = [Worker(work, [a.cons(), b.prod()])]
        return Program(iron.get_current_device(), runtime, workers).resolve_program()

    y = iron.zeros_like(x)
    design(iron.tensor(x), y)
    return y.numpy().copy()


def each(f):
    def body(x, y):
        for i in range_(len(x)):
            y[i] = f(x, i)

    return body


def running_sum(x, y):
    total = 0
    for i in range_(16):
        total = total + x[i]
        y[i] = total


def sum_in_a_list(x, y):
    total = [0]
    for i in range_(16):
        total[0] += x[i]
        y[i] = total[0]


def carried_sum(x, y):
    for i, total, _ in range_(16, iter_args=[0]):
        y[i] = total + x[i]
        yield_(y[i])


def flag(x, y):
    for i in range_(16):
        sign = 0
        with if_(x[i] > 0):
            sign = 1
        y[i] = sign


def skipping(x, y):
    for i in range_(16):
        y[i] = 1
        with if_(x[i] > 0):
            continue
        y[i] = 0


def branching(x, y):
    value = 7
    for i in range_(16):
        with if_(x[i] > 0) as positive:
            value = 1
            y[i] = value
        with else_(positive):
            value = 0
            y[i] = value
            continue


def counting(x, y):
    for n, i in enumerate(range_(16)):
        y[i] = x[n]


def copying(x, y):
    value = None
    for i in range_(4):
        for j in range(4):
            if j:
                y[4 * i + j - 1] = value
            value = x[4 * i + j]
            y[4 * i + j] = value


def chained(x, y):
    y[0][1] = x[1][0]


def column_to_row(x, y):
    y[0, :] = x[:, 0]


def transposing(x, y):
    for i in range_(4):
        for j in range_(4):
            y[i, j] = x[j, i]


def shifting_in_place(x, y):
    y[:] = x
    y[:, 1:] = y[:, :-1]


def repeating_rows(x, y):
    y[:] = x
    for i in range_(1, 4):
        y[i] = y[i - 1]
    y[:, 1] = y[:, 0]


@pytest.mark.parametrize(
    ("body", "x", "words", "line"),
    [
        (running_sum, LINE, "'total' is changed inside", "total = total + x[i]"),
        (sum_in_a_list, LINE, r"'total\[0\]' is changed", "for i in range_"),
        (flag, LINE, "'sign' is changed under", "y[i] = sign"),
        (skipping, LINE, "takes this `continue`", "continue"),
        (counting, LINE, "`enumerate`", "enumerate"),
        (chained, SQUARE, "leaves its dimension", "y[0][1]"),
        (column_to_row, SQUARE, r"\(1, 4\) cannot be copied .* \(4, 1\)", "x[:, 0]"),
        (each(lambda x, i: x[i] << 32), LINE, "shift of i32 by 32", "<< 32"),
        (each(lambda x, i: x[i] // 200), LINE.astype("i1"), "200 is outside", "// 200"),
        (each(lambda x, i: (x[i] > 0) + (x[i] > 1)), LINE, "truth value", "> 1"),
        (each(lambda x, i: x[i] + 1), LINE.astype("u1"), "unsigned type uint8", "+ 1"),
    ],
)
def test_what_cannot_mean_what_it_says_is_refused_when_tracing(body, x, words, line):
    with pytest.raises(DesignError, match=rf"not-python.*{words}") as caught:
        run(body, x)
    assert line in blamed_line(caught)


@pytest.mark.parametrize(
    ("body", "x", "words", "line"),
    [
        (each(lambda x, i: x[i] % 5), LINE, "unlike sign", "% 5"),
        (each(lambda x, i: x[i] % 3.0), LINE.astype("f4"), "unlike sign", "% 3.0"),
        (each(lambda x, i: arith.select(i - 1 >= 0, 1, 0)), LINE, "as unsigned", ">= 0"),
        (each(lambda x, i: x[i - 1]), LINE, "negative index", "i - 1"),
        (each(lambda x, i: i + (x[i] > 0)), LINE, "cannot hold", "> 0"),
        (each(lambda x, i: 1 << x[i]), LINE, "shifts by", "<<"),
        (each(lambda x, i: x[i] / 2 * 2), LINE, "inexact", "/ 2"),
        (shifting_in_place, SQUARE, "overlaps", "y[:, :-1]"),
    ],
)
def test_a_core_stops_at_the_first_value_that_is_not_pythons(backend, body, x, words, line):
    with pytest.raises(DesignError, match=rf"not-python.*{words}") as caught:
        run(body, x)
    assert line in blamed_line(caught)


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        (carried_sum, LINE, np.cumsum(LINE)),
        (branching, LINE, LINE > 0),
        (copying, LINE, LINE),
        (transposing, SQUARE, SQUARE.T),
        (repeating_rows, SQUARE, [[-8, -8, -6, -5]] * 4),
        (each(lambda x, i: x[(i + 15) % 16]), LINE, np.roll(LINE, 1)),
        (
            each(lambda x, i: x[i] % 5 + (x[i] << x[i])),
            LINE + 8,
            (LINE + 8) % 5 + (LINE + 8 << LINE + 8),
        ),
        (
            each(lambda x, i: arith.remsi(x[i], 5) / 2),
            LINE,
            np.trunc(np.fmod(LINE, 5) / 2),
        ),
        (each(lambda x, i: x[i]), LINE.astype("u1"), LINE.astype("u1")),
    ],
)
def test_the_mended_twins_run(body, x, expected):
    np.testing.assert_array_equal(run(body, x), expected)


ON_FLOATS = [operator.add, operator.sub, operator.mul, operator.mod]
ON_INTEGERS = [
    *ON_FLOATS,
    operator.floordiv,
    operator.and_,
    operator.xor,
    operator.lshift,
    operator.rshift,
]
RELATIONS = [operator.lt, operator.ge, operator.ne]


def random_body(draw, dtype, depth):
    """A function of an array, an index and a way to choose, for the device and NumPy alike."""
    is_integer = np.dtype(dtype).kind in "iu"
    if depth == 0:
        shift = draw.choice([0, 0, 0, 1, 5, -1])
        return lambda x, i, select: x[(i + shift) % 16]
    left, right = (random_body(draw, dtype, depth - 1) for _ in range(2))
    if draw.random() < 0.5:
        number = draw.choice([1, 2, 3, 7, -3] if np.dtype(dtype).kind != "u" else [1, 2, 7])
        right = lambda x, i, select: dtype(number)  # noqa: E731
    if draw.random() < 0.25:
        relation, edge, on_index = (
            draw.choice(RELATIONS),
            draw.choice([0, 0, 4]),
            draw.random() < 0.5,
        )
        return lambda *a: a[2](
            relation(a[1] - edge, 2) if on_index else relation(left(*a), right(*a)),
            left(*a),
            right(*a),
        )
    apply = draw.choice(ON_INTEGERS if is_integer else ON_FLOATS)
    return lambda *a: apply(left(*a), right(*a))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint8, np.float32, bfloat16])
def test_random_bodies_give_pythons_numbers_or_an_error(backend, dtype):
    """The floats are so small that bfloat16 holds every result, whatever the core's rounding."""
    agreed = 0
    for seed in range(6):
        draw = random.Random(f"{seed} {np.dtype(dtype)}")
        f = random_body(draw, dtype, 2 if seed else 0)
        low = -3 if seed % 2 else 1
        x = np.array([draw.randint(low, 4) or 1 for _ in range(16)]).astype(dtype)
        try:
            y = run(each(lambda x, i, f=f: f(x, i, arith.select)), x)
        except DesignError as error:
            assert error.diagnostic.kind in ("not-python", "division-by-zero", "abort"), error
            continue
        with np.errstate(all="ignore"):
            expected = [f(x, i, lambda holds, a, b: a if holds else b) for i in range(16)]
        np.testing.assert_array_equal(y.astype("f8"), np.array(expected, "f8"), f"seed {seed}")
        agreed += 1
    assert agreed
