"""A whole sweep: checks the request, hands out the points, and shows how far it is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import aie.iron as iron
from aie.utils.callabledesign import CallableDesign
from aie.utils.hostruntime.tensor_class import NpuTensor
from tilewright.diagnostics import InputError
from tilewright.settings import current_settings, shows_progress
from tilewright.tuning.results import Trial, Tuning, outvoted, ranking
from tilewright.tuning.search import Point, next_points
from tilewright.tuning.trial import Experiment, run_trial
from tilewright.tuning.workers import Workers

MOST_TRIALS = 100_000


def tune(
    design: CallableDesign,
    *args: Any,
    space: Mapping[str, Iterable[Any]],
    executor: Executor | None = None,
    budget: int | None = None,
    check: Callable[..., Any] | None = None,
    **fixed: Any,
) -> Tuning:
    """Runs an `@iron.jit` design on copies of the tensors `args`, for each point of `space`.

    `fixed` are its other compile-time values. `budget` is the most trials to make. `check` gets
    the tensors after a run, as arrays, and says whether they are right; without it, the most
    common output is taken to be.
    """
    axes = {name: _values(name, values) for name, values in space.items()}
    _check_request(design, args, axes, fixed)
    sizes = [len(values) for values in axes.values()]
    total = _trial_count(math.prod(sizes), budget)
    arrays = [np.array(arg.numpy() if isinstance(arg, NpuTensor) else arg) for arg in args]
    shared = design.compilable.specialize(**fixed)
    packed = _pickled(
        Experiment(shared, arrays, current_settings(), iron.get_current_device(), check)
    )

    def params(point: Point) -> dict[str, Any]:
        return {name: axes[name][at] for name, at in zip(axes, point, strict=True)}

    measured: dict[Point, Trial] = {}
    trials: list[Trial] = []
    ranked: list[Point] = []
    with closing(Workers(executor, partial(run_trial, packed), total)) as workers, _bar() as bar:
        task = bar.add_task(f"tuning {shared.generator_name}", total=total)
        while batch := next_points(sizes, budget, measured, ranked):
            for point, trial in workers.results({p: _pickled(params(p)) for p in batch}):
                measured[point] = replace(trial, params=params(point))
                bar.advance(task)
            points = sorted(measured)
            trials = (list if check else outvoted)([measured[point] for point in points])
            places = dict(zip(map(id, trials), points, strict=True))
            ranked = [places[id(trial)] for trial in ranking(trials)]
    return Tuning(trials)


def _bar() -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=Console(stderr=True), disable=not shows_progress())


def _values(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (found := list(values)):
        raise InputError(f"the space gives {values!r} for '{name}', and not a list of values")
    return found


def _check_request(
    design: CallableDesign, args: tuple[Any, ...], axes: Mapping[str, Any], fixed: Mapping[str, Any]
) -> None:
    if not isinstance(design, CallableDesign):
        raise InputError(f"tune takes a design made by @iron.jit, not a {type(design).__name__}")
    parts = design.compilable
    if unknown := [name for name in (*axes, *fixed) if name not in parts.compile_params]:
        raise InputError(
            f"'{unknown[0]}' is not a CompileTime parameter of '{parts.generator_name}'",
            help=f"it has {', '.join(parts.compile_params) or 'none'}",
        )
    if both := axes.keys() & fixed.keys():
        raise InputError(f"'{min(both)}' is in the space, and has a fixed value too")
    are_tensors = all(isinstance(arg, NpuTensor | np.ndarray) for arg in args)
    if len(args) != len(parts.tensor_params) or not are_tensors:
        raise InputError(
            f"'{parts.generator_name}' takes the tensors {', '.join(parts.tensor_params)}, but "
            f"got {', '.join(type(arg).__name__ for arg in args) or 'none'}"
        )


def _trial_count(points: int, budget: int | None) -> int:
    if budget is not None and not (isinstance(budget, int) and budget > 0):
        raise InputError(f"the budget is {budget!r}, and not a number of trials from 1 up")
    if (count := min(points, budget or points)) > MOST_TRIALS:
        raise InputError(
            f"this sweep has {count:,} trials, and the most is {MOST_TRIALS:,}",
            help="pass a smaller budget=",
        )
    return count


def _pickled(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"the design cannot be sent to a worker: {error}",
            help="make such objects inside the design's function",
        ) from None
