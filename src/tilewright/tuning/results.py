"""What a sweep found, and which of its trials can be trusted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilewright.diagnostics import DesignError, Note
from tilewright.frozen import frozen

_MOST_REASONS = 5


@frozen
class Trial:
    """One point of the space. Only one without a `reason` can be the best."""

    params: dict[str, Any]
    time: int | None = None  # as `npu_time`, in nanoseconds; None if it did not run to its end
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    output: str | None = None  # a hash of all tensors after the run
    cached: bool = False

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.params.items())


@frozen
class Tuning:
    """The trials, in the order of the space."""

    trials: list[Trial]

    @property
    def best(self) -> dict[str, Any]:
        """The fastest trial's parameters. Raises `DesignError` if no trial counts."""
        if ranked := ranking(self.trials):
            return dict(ranked[0].params)
        notes = (Note(f"{trial.label}: {trial.reason}") for trial in self.trials[:_MOST_REASONS])
        raise DesignError(f"none of the {len(self.trials)} trials counts", notes=tuple(notes))

    def __str__(self) -> str:
        rows = [f"{(t.time or 0) / 1000:12,.1f} us  {t.label}" for t in ranking(self.trials)]
        rows += [f"{'-':>15}  {t.label}: {t.reason}" for t in self.trials if t.reason]
        return "\n".join(rows)


def ranking(trials: Sequence[Trial]) -> list[Trial]:
    """Those that count, the fastest first."""
    return sorted((t for t in trials if t.reason is None), key=lambda trial: trial.time or 0)


def outvoted(trials: Sequence[Trial]) -> list[Trial]:
    """Gives a reason to each trial whose output is not the single most common one."""
    votes = Counter(trial.output for trial in trials if trial.reason is None).most_common(2)
    if len(votes) < 2:
        return list(trials)
    (usual, count), (_, runner_up) = votes
    reason = f"its output differs from that of {count} other trials"
    if count == runner_up:
        usual, reason = None, "the outputs differ, and none is the most common; pass check="
    return [t if t.reason or t.output == usual else replace(t, reason=reason) for t in trials]
