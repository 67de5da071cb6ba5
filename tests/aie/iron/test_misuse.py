import subprocess
import sys

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import In, Kernel, ObjectFifo, Out, Program, Runtime, TaskGroup, Worker
from aie.iron.controlflow import range_
from aie.iron.device import NPU1Col1, Tile
from tests.support.front import add, array, blamed_line, one_core
from tilewright import DesignError


def resolved(work, *extra):
    return one_core(work, *extra).resolve_program()


def python_if():
    def work(source, sink):
        if source.acquire(1)[0] > 0:  # here
            pass

    resolved(work)


def python_range():
    resolved(lambda source, sink: range(source.acquire(1)[0]))  # here


def broken_loop():
    def work(source, sink):
        for _ in range_(4):  # here
            break

    resolved(work)


def endless_python_loop():
    def work(source, sink):
        while True:
            source.release(1)  # here

    resolved(work)


def no_consumer():
    lonely = ObjectFifo(array(4), name="lonely")  # here
    resolved(lambda *ends: None, lonely.prod())


def two_producers():
    fifo = ObjectFifo(array(4))
    Worker(None, [fifo.prod()])
    Worker(None, [fifo.prod()])  # here


def too_many_workers():
    workers = [Worker(None) for _ in range(5)]  # here
    Program(NPU1Col1(), Runtime(lambda: None), workers).resolve_program()


def forgotten_worker():
    fifo = ObjectFifo(array(4))
    Worker(None, [fifo.cons()])  # here
    Program(NPU1Col1(), Runtime(lambda end: None, [fifo.prod()])).resolve_program()


def tile_outside():
    worker = Worker(None, tile=Tile(3, 2))  # here
    Program(NPU1Col1(), Runtime(lambda: None), [worker]).resolve_program()


def wrong_argument_count():
    Worker(lambda source, sink: None, [1])  # here


def too_deep():
    resolved(lambda source, sink: source.acquire(3))  # here


def index_outside():
    resolved(lambda source, sink: source.acquire(1)[16])  # here


def wrong_kernel_shape():
    kernel = Kernel("f", "f.o", [array(32)])
    resolved(lambda source, sink: kernel(source.acquire(1)))  # here


def mixed_types():
    def work(source, sink, table):
        sink.acquire(1)[0] = table[0]  # here

    resolved(work, iron.Buffer(array(1, dtype=np.int16)))


def unfinished_group():
    def sequence(x, end):
        group = TaskGroup()  # here
        end.fill(x, group=group)

    fifo = ObjectFifo(array(4))
    runtime = Runtime(sequence, [array(4), fifo.prod()])
    Program(NPU1Col1(), runtime, [Worker(None, [fifo.cons()])]).resolve_program()


def wrong_size():
    add(iron.zeros(32, dtype=np.int32), iron.zeros(64, dtype=np.int32), amount=1)  # here


def wrong_dtype():
    add(iron.zeros(64, dtype=np.float32), iron.zeros(64, dtype=np.int32), amount=1)  # here


def missing_value():
    add(iron.zeros(64), iron.zeros(64))  # here


def looking_at_a_tensor():
    @iron.jit
    def design(x: In, y: Out):
        return x.shape  # here

    design.compile()


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (python_if, "with if_(condition)"),
        (python_range, "range_(...) instead"),
        (broken_loop, "cannot leave this loop"),
        (endless_python_loop, "unrolled into more than 50,000 ops"),
        (no_consumer, "'lonely' has no consumer"),
        (two_producers, "join()"),
        (too_many_workers, "5 workers, but NPU1Col1() has 4 cores"),
        (forgotten_worker, "workers=[...]"),
        (tile_outside, "has 1 columns"),
        (wrong_argument_count, "missing a required argument: 'sink'"),
        (too_deep, ".cons(depth=3)"),
        (index_outside, "16 is outside memref<16xi32>"),
        (wrong_kernel_shape, "must be memref<32xi32>, but is memref<16xi32>"),
        (mixed_types, "arith.extsi"),
        (unfinished_group, "finish()"),
        (wrong_size, "'x' has 32 elements"),
        (wrong_dtype, "dtype=np.int32"),
        (missing_value, "'amount' has no value"),
        (looking_at_a_tensor, "CompileTime"),
    ],
)
def test_a_mistake_is_explained_at_its_line(mistake, advice):
    with pytest.raises(DesignError) as caught:
        mistake()
    assert advice in str(caught.value)
    assert blamed_line(caught).endswith("# here")


def test_a_script_that_fails_prints_the_message_and_no_traceback(tmp_path):
    (tmp_path / "d.py").write_text("import aie.iron as iron\niron.Buffer()\n")
    done = subprocess.run([sys.executable, "d.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "d.py:2: error: a Buffer needs a type" in done.stderr.splitlines()[0]
