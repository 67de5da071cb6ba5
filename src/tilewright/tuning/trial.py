"""One trial, as a worker runs it: in another thread, process or computer."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

import aie.iron as iron
from aie.iron.device import Device
from aie.utils.callabledesign import CallableDesign
from aie.utils.compile.jit.compilabledesign import CompilableDesign
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from tilewright import cache
from tilewright.delivery import collect_findings
from tilewright.diagnostics import TilewrightError
from tilewright.fingerprint import code_key
from tilewright.frozen import frozen
from tilewright.settings import Settings, configured
from tilewright.tuning.results import Trial

_CACHE_KIND = "trials"


@frozen
class Experiment:
    """All that the trials of a sweep share."""

    design: CompilableDesign
    arrays: list[NDArray[Any]]
    settings: Settings
    device: Device | None
    check: Callable[..., Any] | None


def run_trial(packed: bytes, point: bytes) -> Trial:
    """Takes pickles, so that any executor can carry a design from a script or a notebook.

    Whatever goes wrong with the design is the trial's reason. An exception means a lost worker.
    """
    experiment: Experiment = pickle.loads(packed)
    params = pickle.loads(point)
    chosen = {name: value for name, value in experiment.settings._asdict().items() if value != ""}
    try:
        with configured(**chosen):
            iron.set_current_device(experiment.device)
            return _recall_or_measure(experiment, experiment.design.specialize(**params))
    except TilewrightError as error:
        return Trial({}, reason=error.diagnostic.message)
    except (Exception, SystemExit) as error:  # Designs refuse a point in their own ways.
        return Trial({}, reason=f"{type(error).__name__}: {error}".removesuffix(": "))


def _recall_or_measure(experiment: Experiment, design: CompilableDesign) -> Trial:
    """A build's folder is named for all that went into it, so an edited kernel is tried anew."""
    if experiment.check:  # Nothing tells whether a function still judges as it did.
        return _measure(experiment, design)
    key = cache.content_key(
        design.build().folder.name,
        code_key("sim"),
        current_driver().pyxrt.__name__,
        repr(experiment.settings._replace(journal="")),
        _digest(experiment.arrays),
    )
    if known := cache.recall(_CACHE_KIND, key):
        time, warnings, output = known
        return Trial({}, time, None, tuple(warnings), output, cached=True)
    trial = _measure(experiment, design)
    cache.remember(_CACHE_KIND, key, [trial.time, trial.warnings, trial.output])
    return trial


def _measure(experiment: Experiment, design: CompilableDesign) -> Trial:
    tensors = [iron.tensor(array, dtype=array.dtype, device="npu") for array in experiment.arrays]
    with collect_findings() as found:
        _, result = CallableDesign(design)(*tensors)
    arrays = [tensor.numpy() for tensor in tensors]
    trial = Trial({}, result.npu_time, None, tuple(f.message for f in found), _digest(arrays))
    if experiment.check and not experiment.check(*arrays):
        return replace(trial, reason="its output fails the check")
    return trial


def _digest(arrays: list[NDArray[Any]]) -> str:
    return cache.content_key(*(cache.content_key(str(a.dtype), a.tobytes()) for a in arrays))
