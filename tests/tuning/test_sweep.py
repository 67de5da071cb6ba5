"""Sweeps of a real design, on threads, processes and a Dask cluster."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import aie.iron as iron
import tilewright
from aie.iron import CompileTime, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.controlflow import range_

WORDS = 32768


@iron.jit
def scale(
    a: In,
    b: Out,
    *,
    cores: CompileTime[int] = 1,
    piece: CompileTime[int] = 256,
    wrong_at: CompileTime[int] = 0,
    dies_once: CompileTime[str] = "",
    dies_at: CompileTime[int] = 0,
):
    if cores == dies_at and not (dies_once and Path(dies_once).exists()):
        if dies_once:
            Path(dies_once).write_text(str(os.getpid()))
        os._exit(9)
    assert WORDS % cores == 0, "the cores must share the words evenly"
    whole, part = (np.ndarray[(n,), np.dtype[np.int32]] for n in (WORDS, piece))
    pairs = [(ObjectFifo(part), ObjectFifo(part)) for _ in range(cores)]

    def body(source, sink):
        x, y = source.acquire(1), sink.acquire(1)
        for i in range_(piece):
            y[i] = x[i] * (2 if cores == wrong_at else 3)
        source.release(1)
        sink.release(1)

    def sequence(a, b, *ends):
        for n in range(cores):
            share = {"offset": n * WORDS // cores, "sizes": [1, 1, 1, WORDS // cores]}
            ends[2 * n].fill(a, strides=[0, 0, 0, 1], **share)
            ends[2 * n + 1].drain(b, strides=[0, 0, 0, 1], wait=True, **share)

    ends = [end for x, y in pairs for end in (x.prod(), y.cons())]
    workers = [Worker(body, [x.cons(), y.prod()]) for x, y in pairs]
    runtime = Runtime(sequence, [whole, whole, *ends])
    return Program(iron.get_current_device(), runtime, workers).resolve_program()


@pytest.fixture
def tensors():
    return iron.arange(WORDS, dtype=np.int32), iron.zeros(WORDS, dtype=np.int32)


def tune_here(*args, **options):
    with ThreadPoolExecutor(1) as executor:
        return tilewright.tune(scale, *args, executor=executor, **options)


def test_the_fastest_point_is_best_and_its_time_is_that_of_a_call(tensors):
    tuned = tune_here(*tensors, space={"cores": [1, 2, 3]})
    one, two, three = tuned.trials
    assert tuned.best == two.params == {"cores": 2}
    assert not tensors[1].numpy().any()
    assert two.time == scale(*tensors, **tuned.best)[1].npu_time < one.time
    assert three.time is None and "share the words evenly" in three.reason
    assert str(tuned).splitlines()[0].endswith(" us  cores=2")


def test_a_point_that_does_not_fit_has_the_compilers_reason(tensors):
    tuned = tune_here(*tensors, space={"piece": [WORDS]})
    assert "bytes" in tuned.trials[0].reason
    with pytest.raises(tilewright.DesignError, match=f"none of the 1 trials counts\n.*={WORDS}"):
        _ = tuned.best


def test_a_faster_trial_with_another_output_is_not_best(tensors):
    tuned = tune_here(*tensors, space={"cores": [1, 2, 4]}, wrong_at=4)
    assert tuned.best == {"cores": 2}
    assert tuned.trials[2].time < tuned.trials[1].time
    assert tuned.trials[2].reason == "its output differs from that of 2 other trials"


def test_only_a_check_decides_between_two_outputs(tensors):
    request = {"space": {"cores": [2, 4]}, "wrong_at": 4}
    assert all("pass check=" in trial.reason for trial in tune_here(*tensors, **request).trials)
    checked = tune_here(*tensors, check=lambda a, b: (b == 3 * a).all(), **request)
    assert checked.best == {"cores": 2}


def test_a_sweep_resumes_from_the_cache_unless_its_input_differs(tensors):
    fresh = np.frombuffer(os.urandom(4 * WORDS), np.int32), tensors[1]
    (first,) = tune_here(*fresh, space={"cores": [1]}).trials
    again, further = tune_here(*fresh, space={"cores": [1, 2]}).trials
    assert (first.cached, again.cached, further.cached) == (False, True, False)
    assert again.time == first.time


def test_a_budget_limits_the_trials(tensors):
    assert len(tune_here(*tensors, space={"cores": [1, 2, 3, 4]}, budget=2).trials) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"core": [1]}}, "'core' is not a CompileTime parameter of 'scale'"),
        ({"space": {"cores": 2}}, "gives 2 for 'cores', and not a list"),
        ({"space": {"cores": []}}, "not a list of values"),
        ({"space": {"cores": [1]}, "cores": 1}, "has a fixed value too"),
        ({"space": {"cores": [1]}, "budget": 0}, "the budget is 0"),
        ({"space": {"cores": range(999), "piece": range(999)}}, "998,001 trials"),
    ],
)
def test_a_bad_request_is_refused_before_any_trial(tensors, options, message):
    with pytest.raises(tilewright.InputError, match=message):
        tilewright.tune(scale, *tensors, **options)


def test_a_script_needs_no_guard_and_outlives_a_point_that_kills_its_worker(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        Path(__file__).read_text("utf-8")
        + "data = np.zeros(WORDS, np.int32)\n"
        + "print(tilewright.tune(scale, data, data, space={'cores': [1, 2]}, dies_at=2))"
    )
    settings = {**os.environ, "TILEWRIGHT_PROGRESS": "1"}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=settings)
    good, bad = done.stdout.splitlines()
    assert good.endswith("us  cores=1") and "cores=2: its worker failed 3 times" in bad
    assert "2/2" in done.stderr


def test_a_sweep_on_a_dask_cluster_survives_the_death_of_a_worker(tensors, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, grave = set(client.run(os.getpid).values()), tmp_path / "died"
        tuned = tilewright.tune(
            scale,
            *tensors,
            space={"cores": [1, 2]},
            executor=client.get_executor(),
            dies_at=2,
            dies_once=str(grave),
        )
    assert len(workers) == 2 and int(grave.read_text()) in workers
    assert tuned.best == {"cores": 2} and all(trial.time for trial in tuned.trials)
