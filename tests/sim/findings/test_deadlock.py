"""Deadlocks and leftover data are explained at the line that causes them."""

import random

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_
from tests.support.arrays import MM2S, S2MM, Bench, north, ramp, south, zeros
from tests.support.compiler import acquire, fifo, run, through, words
from tests.support.pipelines import Knobs, attempt, first_words, line_of, run_pipeline, words_of
from tilewright import DesignError, collect_findings


def only_finding(**changes):
    right, (finding,) = run_pipeline(**changes)
    assert not right
    return finding


@pytest.mark.parametrize("changes", [{}, {"stages": 3, "staged": True}, {"rounds": 4}])
def test_the_mended_pipeline_is_right_and_silent(changes):
    assert run_pipeline(**changes) == (True, [])


def test_a_short_fill_names_the_incomplete_object():
    finding = only_finding(fill=1000)
    worker, cause = finding.notes
    assert (finding.kind, finding.severity) == ("deadlock", "error")
    assert finding.message == "the drain of 'out' can never finish: 768 of 1024 words arrived"
    assert line_of(finding).startswith("out.drain(")
    assert worker.message == "the worker 'body' on tile (0, 2) waits for an object from 'in'"
    assert line_of(worker) == "x = source.acquire(k.window)"
    assert "232 of the 256 words of its fourth object" in cause.message
    assert line_of(cause).startswith("src.fill(")
    assert finding.help == "transfer a multiple of 256 words"


def test_the_cause_is_found_behind_a_memory_tile_and_other_workers():
    finding = only_finding(fill=1000, stages=3, staged=True)
    assert finding.notes[-1].message.startswith("'in' has 232 of the 256 words")


def test_a_missing_release_is_blamed_rather_than_the_input_that_ran_out():
    (cause,) = only_finding(release_out=False).notes
    assert cause.message.endswith("acquires room in 'out' but never releases it")
    assert line_of(cause) == "y = sink.acquire(1)"


def test_a_worker_that_spins_for_want_of_any_release_is_blamed_long_before_the_watchdog():
    _, (_, finding) = run_pipeline(release_in=False, release_out=False)
    assert finding.kind == "deadlock" and "'out' but never releases it" in finding.notes[0].message


def test_a_worker_that_ends_too_soon_is_named():
    (cause,) = only_finding(rounds=3).notes
    assert cause.message.endswith("has finished, having released 3 objects of 'out'")


def test_an_input_that_is_never_released_is_a_leftover():
    _, (compiling, finding) = run_pipeline(release_in=False, stages=3, at=1)
    assert "acquires from 'link1' and never releases it" in compiling.message
    assert (finding.kind, finding.severity) == ("leftover", "warning")
    assert finding.notes[0].message.endswith("acquires from 'link1' but never releases it")


def test_a_short_drain_is_a_leftover():
    finding = only_finding(drain=512)
    assert finding.message == "the run ended with more data in 'out' than the 512 words drained"


@iron.jit
def sum_of_objects(a: In, b: Out, *, terms: CompileTime[int]):
    source, out = (ObjectFifo(words_of(64), name=name) for name in ("in", "out"))

    def accumulate(source, out):
        y = out.acquire(1)
        for n in range_(64):
            y[n] = 0
        for _ in range_(terms):
            x = source.acquire(1)
            for n in range_(64):
                y[n] += x[n]
            source.release(1)
        out.release(1)

    def sequence(a, b, src, dst):
        src.fill(a)
        dst.drain(b, first_words(256, 64), wait=True)

    worker = Worker(accumulate, [source.cons(), out.prod()])
    runtime = Runtime(sequence, [words_of(256), words_of(256), source.prod(), out.cons()])
    return Program(iron.get_current_device(), runtime, workers=[worker]).resolve_program()


def test_a_loop_that_is_one_short_leaves_input_without_a_result():
    def expected(a):
        return np.pad(a.reshape(4, 64).sum(0), (0, 192))

    _, (finding,) = attempt(sum_of_objects, 256, expected, terms=3)
    assert finding.message.endswith("took input from 'in' that has led to no result")
    assert line_of(finding) == "x = source.acquire(1)"
    assert attempt(sum_of_objects, 256, expected, terms=4) == (True, [])


def test_input_whose_result_leaves_by_the_cascade_is_no_leftover():
    first = f"""
    %c0 = arith.constant 0 : index
    {acquire("in", "Consume", 16, "%w")} {acquire("side", "Produce", 16, "%s")}
    memref.copy %w, %s : memref<16xi32> to memref<16xi32>
    aie.objectfifo.release @in(Consume, 1)
    aie.objectfifo.release @side(Produce, 1)
    {acquire("in", "Consume", 16, "%x")}
    %v = vector.load %x[%c0] : memref<16xi32>, vector<16xi32>
    aie.objectfifo.release @in(Consume, 1)
    aie.put_cascade(%v : vector<16xi32>)
    {acquire("in", "Consume", 16, "%never")}"""
    second = f"""
    %c0 = arith.constant 0 : index
    {acquire("out", "Produce", 16, "%y")} %v = aie.get_cascade() : vector<16xi32>
    vector.store %v, %y[%c0] : memref<16xi32>, vector<16xi32>
    aie.objectfifo.release @out(Produce, 1)"""
    parts = fifo("in", "%shim", "%b", 16) + fifo("out", "%a", "%shim", 16)
    parts += fifo("side", "%b", "%far", 16) + "aie.cascade_flow(%b, %a)\n"
    parts += f"aie.core(%b) {{{first}\naie.end\n}}\naie.core(%a) {{{second}\naie.end\n}}"
    assert np.array_equal(run(through(parts, 32, 16), words(32))[1], words(32)[16:])


def test_an_output_that_is_never_drained_is_a_leftover():
    with collect_findings() as found:
        Bench().loop_back().transfer(MM2S, 0, 8).run(ramp(8))
    assert found[0].message.endswith("S2MM channel 0 of tile (0, 0) than the 0 words drained")


@iron.jit
def skip_connection(a: In, b: Out, *, depth: CompileTime[int]):
    """The last worker needs two objects from the middle one before it frees any of `in`."""
    kind = words_of(256)
    source, middle, out = (ObjectFifo(kind, name=name) for name in ("in", "middle", "out"))

    def forward(source, middle):
        source.acquire(1)
        middle.acquire(1)
        source.release(1)
        middle.release(1)

    def combine(source, middle, out):
        for _ in range(4):
            middle.acquire(1)
            middle.release(1)
        for _ in range(4):
            x, y = source.acquire(1), out.acquire(1)
            for n in range_(256):
                y[n] = x[n]
            source.release(1)
            out.release(1)

    def sequence(a, b, src, dst):
        src.fill(a)
        dst.drain(b, wait=True)

    workers = [
        Worker(forward, [source.cons(), middle.prod()]),
        Worker(combine, [source.cons(depth=depth), middle.cons(), out.prod()]),
    ]
    runtime = Runtime(sequence, [words_of(1024), words_of(1024), source.prod(), out.cons()])
    return Program(iron.get_current_device(), runtime, workers=workers).resolve_program()


def test_a_shallow_broadcast_is_a_cycle_and_a_deep_one_is_not():
    _, (finding,) = attempt(skip_connection, 1024, lambda a: a, depth=2)
    text = str(finding)
    assert "'in' is broadcast" in text and "wait in a circle" in text
    assert finding.help.startswith("give 'in' a greater depth")
    assert attempt(skip_connection, 1024, lambda a: a, depth=4) == (True, [])


def failure(bench, *arrays):
    with pytest.raises(DesignError) as caught:
        bench.run(*arrays)
    return caught.value.diagnostic


def test_a_wait_with_no_token_outstanding_names_the_channel():
    bench = Bench().loop_back().transfer(MM2S, 0, 8).transfer(S2MM, 1, 8).wait().wait()
    message = failure(bench, ramp(8), zeros(8)).message
    assert message.endswith("from S2MM channel 0 of tile (0, 0), but none is outstanding")


def test_a_wait_for_a_transfer_without_a_token_says_so():
    bench = Bench().loop_back().transfer(MM2S, 0, 8).transfer(S2MM, 1, 8).wait(MM2S)
    assert "issue_token=True" in failure(bench, ramp(8), zeros(8)).help


def test_without_a_debug_map_the_report_speaks_of_tiles_channels_and_locks():
    bench = Bench().through_memory(256).transfer(MM2S, 0, 1000).transfer(S2MM, 1, 1024).wait()
    assert [note.message for note in failure(bench, ramp(1000), zeros(1024)).notes] == [
        "MM2S channel 0 of tile (0, 1) waits for lock 1 of tile (0, 1) to reach 1; it is 0",
        "S2MM channel 0 of tile (0, 1) has 232 of the 256 words of its fourth object, "
        "and no transfer is left",
    ]


def test_a_stream_holds_little_so_a_fill_cannot_finish_before_its_drain_starts():
    bench = Bench().loop_back().transfer(MM2S, 0, 1000, token=True).wait(MM2S)
    (cause,) = failure(bench.transfer(S2MM, 1, 1000), ramp(1000), zeros(1000)).notes
    assert cause.message == "no transfer on S2MM channel 0 of tile (0, 0) has been started"


def test_a_route_that_ends_nowhere_is_named():
    bench = Bench().transfer(MM2S, 0, 8, token=True).wait(MM2S)
    bench.config += bench.shim.connect(south(3), north(0))
    assert failure(bench, ramp(8)).notes[0].message.endswith("its route leads nowhere")


def test_a_context_works_again_after_a_deadlock():
    bench = Bench().through_memory(8).transfer(MM2S, 0, 5).transfer(S2MM, 1, 8).wait()
    failure(bench, ramp(5), zeros(8))
    bench.ops.clear()
    bench.transfer(MM2S, 0, 8).transfer(S2MM, 1, 8).wait()
    assert np.array_equal(bench.run(ramp(8), zeros(8))[1], ramp(8))


def mutate(rng):
    """A broken pipeline, and the names of which a finding must give one."""
    base = {"stages": 3, "at": rng.randrange(3), "objects": rng.choice([4, 6, 9])}
    knobs = Knobs(**base)
    source, sink = (f"'{knobs.fifo(knobs.at + n)}'" for n in (0, 1))
    short = rng.randrange(1, 256 * knobs.objects)
    change, names = rng.choice(
        [
            ({"release_in": False}, [source]),
            ({"release_out": False}, [sink]),
            ({"fill": short}, ["'in'"]),
            ({"drain": short}, ["'out'"]),
            ({"depth": 1, "window": 2}, [source]),
            ({"kernel_words": 512}, ["'changed'"]),
            ({"kernel_words": 128}, ["'changed'", sink.rstrip("'")]),
        ]
    )
    return base | change, names


@pytest.mark.parametrize("seed", range(14))
def test_a_mutant_gets_a_finding_that_names_what_was_mutated(seed):
    changes, names = mutate(random.Random(seed))
    right, found = run_pipeline(**changes)
    text = "\n".join(part.message for finding in found for part in (finding, *finding.notes))
    assert not right and any(name in text for name in names)
