import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from aie.iron import In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_
from tests.support.front import array, one_core
from tilewright import DesignError, InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.arange(64, dtype=np.int32)


def double(source, sink):
    given, made = source.acquire(1), sink.acquire(1)
    for i in range_(16):
        made[i] = 2 * given[i]
    source.release(1)
    sink.release(1)


@iron.jit
def doubled(x: In, y: Out):
    return one_core(double).resolve_program()


@pytest.mark.parametrize("settings", [{}, {"seed": 5}, {"backend": "native"}], ids=str)
def test_a_capture_has_the_objects_of_its_own_runs_alone(settings):
    with tilewright.configured(**settings):
        doubled(X - 7, X.copy())
        with tilewright.capture() as run:
            doubled(X, X.copy())
            doubled(X + 64, X.copy())
        doubled(X, X.copy())
    assert run.fifo("inbox").dtype == np.int32
    np.testing.assert_array_equal(run.fifo("inbox"), np.arange(128).reshape(8, 16))
    run.expect("outbox", 2 * np.arange(128))
    assert run.findings == []


def test_watching_changes_no_cycle():
    doubled(X, X.copy())
    with tilewright.capture(fifos=()) as unwatched:
        doubled(X, X.copy())
    with tilewright.capture() as watched:
        doubled(X, X.copy())
    assert watched.cycles == unwatched.cycles > 0


def test_split_and_joined_objects_are_whole_and_a_part_names_its_worker():
    example = runpy.run_path(str(EXAMPLES / "split_and_join.py"))
    x = -np.arange(8192, dtype=np.int32)
    with tilewright.capture() as run:
        example["absolute"](x, np.zeros_like(x))
    run.expect("blocks_in", x)
    run.expect("blocks_out", -x)
    wanted = -x
    wanted[512 + 300] = 0
    with pytest.raises(AssertionError, match=r"object 1 of 'blocks_out' .* \[300\]") as caught:
        run.expect("blocks_out", wanted)
    assert "2'" in caught.value.diagnostic.notes[0].message
    assert "the worker 'magnitudes'" in str(caught.value)


def test_each_object_names_the_fill_that_sent_it():
    @iron.jit
    def design(x: In, z: In, y: Out):
        inbox, outbox = ObjectFifo(array(16), name="inbox"), ObjectFifo(array(16), name="outbox")

        def sequence(x, z, y, source, sink):
            source.fill(x)
            source.fill(z)
            sink.drain(y, wait=True)

        runtime = Runtime(sequence, [array(32), array(32), array(64), inbox.prod(), outbox.cons()])
        worker = Worker(double, [inbox.cons(), outbox.prod()])
        return Program(iron.get_current_device(), runtime, [worker]).resolve_program()

    with tilewright.capture() as run:
        design(X[:32], X[32:], X.copy())
    for wrong, fill in ((31, "source.fill(x)"), (32, "source.fill(z)")):
        with pytest.raises(AssertionError) as caught:
            run.expect("inbox", np.where(wrong == X, -1, X))
        assert caught.value.diagnostic.location.source_line().strip() == fill


def test_expect_names_the_store_and_counts_objects():
    with tilewright.capture() as run:
        doubled(X, X.copy())
    with pytest.raises(AssertionError, match=r"object 2 .* \[3\]: it has 70, not 71") as caught:
        run.expect("outbox", 2 * X + (X == 35))
    assert "made[i] = 2 * given[i]" in caught.value.diagnostic.location.source_line()
    run.expect("outbox", 2 * X + 1, atol=1)
    with pytest.raises(AssertionError, match="4 objects passed through 'outbox', not 3"):
        run.expect("outbox", 2 * X[:48])
    with pytest.raises(InputError, match="no FIFO 'out'; it has inbox, outbox"):
        run.fifo("out")


def test_a_full_capture_says_so():
    with tilewright.capture(limit=200) as run:
        doubled(X, y := X.copy())
    assert [finding.kind for finding in run.findings] == ["capture"]
    np.testing.assert_array_equal(y, 2 * X)
    with pytest.raises(InputError, match="limit of 200 bytes"):
        run.fifo("outbox")
    with tilewright.capture(["outbox"], limit=256) as run:
        doubled(X, y)
    run.expect("outbox", 2 * X)


def test_an_error_carries_the_array_as_it_stopped():
    def forgets(source, sink):
        source.acquire(2)  # The last object has no successor.
        sink.acquire(1)[0] = 5
        sink.release(1)
        source.release(1)

    @iron.jit
    def design(x: In, y: Out):
        return one_core(forgets).resolve_program()

    with pytest.raises(DesignError, match="deadlock") as caught:
        design(X, X.copy())
    state = pickle.loads(pickle.dumps(caught.value)).state
    held = [data.tolist() for name, data in state.buffers.items() if name.startswith("inbox")]
    assert X[48:].tolist() in held
    (core,) = state.cores.values()
    assert core.worker == "forgets" and "inbox" in core.doing
    assert state.locks and {each.fifo for each in state.channels.values()} == {"inbox", "outbox"}
    assert "source.acquire" in core.location.source_line()


def through(build, dtype=np.int32, outputs=64):
    """Captures two runs of a design whose `build(inbox)` gives its last FIFO and its workers."""

    @iron.jit
    def design(x: In, y: Out):
        inbox = ObjectFifo(array(16, dtype=dtype), name="inbox")
        last, workers = build(inbox)

        def sequence(x, y, source, sink):
            source.fill(x)
            sink.drain(y, wait=True)

        types = [array(64, dtype=dtype), array(outputs, dtype=dtype)]
        runtime = Runtime(sequence, [*types, inbox.prod(), last.cons()])
        return Program(iron.get_current_device(), runtime, workers).resolve_program()

    with tilewright.capture() as run:
        for start in (100, 164):
            design((X + start).astype(dtype), np.zeros(outputs, dtype))
    return run


def test_a_repeated_object_passes_once_on_the_way_in_and_keeps_its_sign():
    def build(inbox):
        repeated = inbox.cons().forward(name="repeated", repeat_count=3)
        outbox = ObjectFifo(array(16, dtype=np.uint8), name="outbox")

        def copy(source, sink):
            given, made = source.acquire(1), sink.acquire(1)
            for i in range_(16):
                made[i] = given[i]
            source.release(1)
            sink.release(1)

        return outbox, [Worker(copy, [repeated.cons(), outbox.prod()])]

    run, sent = through(build, np.uint8, 192), np.arange(100, 228).reshape(8, 16)
    run.expect("inbox", sent)
    run.expect("repeated", sent.repeat(3, axis=0))


def test_objects_that_a_worker_sends_to_itself_are_seen_before_it_overwrites_them():
    def build(inbox):
        loop = ObjectFifo(array(16), depth=1, name="loop")
        outbox = ObjectFifo(array(16), name="outbox")

        def twice(source, to_self, from_self, sink):
            double(source, to_self)
            double(from_self, sink)

        return outbox, [Worker(twice, [inbox.cons(), loop.prod(), loop.cons(), outbox.prod()])]

    through(build).expect("loop", 2 * np.arange(100, 228))


def test_a_link_between_objects_of_two_sizes_gives_each_its_own_shape():
    run = through(lambda inbox: (inbox.cons().forward(obj_type=array(4, 8), name="wide"), []))
    assert (run.fifo("inbox").shape, run.fifo("wide").shape) == ((8, 16), (4, 4, 8))
    run.expect("wide", np.arange(100, 228))
    run.expect("inbox", np.arange(100, 228))


def test_a_cached_design_quotes_its_line_after_a_check_is_added_to_the_script(tmp_path):
    for name in ("feed_forward.py", "feed_forward.cc"):
        (tmp_path / name).write_bytes((EXAMPLES / name).read_bytes())
    design = tmp_path / "feed_forward.py"
    subprocess.run([sys.executable, design], check=True, capture_output=True)
    design.write_text(design.read_text("utf-8") + '    run.expect("x", -x)\n', "utf-8")
    shown = subprocess.run([sys.executable, design], capture_output=True, text=True).stderr
    assert shown.startswith(str(design)) and "|         to_x.fill(x)" in shown
