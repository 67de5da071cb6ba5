"""Words the first difference between a FIFO's objects and what they should be."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.diagnostics import DesignError, Diagnostic, Location, Note
from tilewright.formats.debug_map import DesignMap, FifoInfo
from tilewright.workbench.recording import Recording

_ENOUGH_TO_SHOW_A_BIAS = 16


class Mismatch(DesignError, AssertionError):
    """`object` counts the FIFO's objects from 0, and `index` is within that object."""

    fifo: str
    object: int
    index: tuple[int, ...]


class Comparison:
    """Both arrays have one row for each object."""

    def __init__(self, got: NDArray[Any], wanted: NDArray[Any], rtol: float, atol: float) -> None:
        self.got, self.wanted, self._rtol, self._atol = got, wanted, rtol, atol
        self.wrong = ~self._close(got, wanted)

    def _close(self, got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.bool_]:
        if not (self._rtol or self._atol) and {got.dtype.kind, wanted.dtype.kind} <= set("iub"):
            return np.asarray(got == wanted)  # A double cannot hold every 64-bit integer.
        return np.isclose(_wide(got), _wide(wanted), self._rtol, self._atol, equal_nan=True)

    def pattern(self, number: int) -> str | None:
        """What the errors of an object look like, if it is one of the usual mistakes."""
        got, wanted = _wide(self.got[number]), _wide(self.wanted[number])
        if (np.isfinite(wanted) & ~np.isfinite(got)).any():
            return "it holds a NaN or an infinity; `tilewright run --numerics` finds the first"
        if got.ndim == 2 and self._close(got.reshape(got.shape[::-1]).T, wanted).all():
            return "it is the transpose of what was expected; check the access pattern's strides"
        others = self._close(got, self.wanted).reshape(len(self.wanted), -1).all(axis=1)
        if others.any():
            return f"it is what object {others.argmax()} should be; check the order of transfers"
        if self._close(np.sort(got, axis=None), np.sort(wanted, axis=None)).all():
            return "it has the right values in another order; check the access pattern"
        for earlier in range(number - 1, max(number - 9, -1), -1):
            if self._close(got, wanted + _wide(self.got[earlier])).all():
                return f"it is the right result plus object {earlier}; zero the accumulator first"
        errors = (got - wanted)[self.wrong[number]]
        is_slight = (abs(errors) <= np.maximum(abs(wanted[self.wrong[number]]) / 64, 1)).all()
        if len(errors) >= _ENOUGH_TO_SHOW_A_BIAS and (errors < 0).all() and is_slight:
            return (
                "every error is small and downward, as when a narrowing rounds to floor, which is "
                "a core's default; call aie::set_rounding(aie::rounding_mode::conv_even)"
            )
        return None


def _wide(array: NDArray[Any]) -> NDArray[np.float64]:
    return array.astype(np.float64)


def _worker_notes(fifo: FifoInfo, design: DesignMap) -> list[Note]:
    """The last writer comes first."""
    core = next((core for core in design.cores if core.tile == fifo.ends[0]), None)
    if core is None:
        return []
    worker = f"the worker '{core.name}'" if core.name else "the worker"
    writers = [(f" with '{s.name}'" if s.name else "", s.location) for s in reversed(fifo.writers)]
    (how, line), *earlier = writers or [("", core.location)]
    first = Note(f"{worker} on tile {tuple(core.tile)} wrote it{how}", line)
    return [first, *(Note(f"and before that{how}", line) for how, line in earlier)]


def _origin(recording: Recording, position: int) -> list[Note]:
    """Who wrote the byte at `position` of all that has passed."""
    fifo, design = recording.fifo, recording.design
    assert fifo.tap is not None
    if fills := [line for start, line in recording.fills if start <= position]:
        return [Note("the host sent it with this transfer", fills[-1] or fifo.location)]
    if not fifo.sources:
        return _worker_notes(fifo, design)
    within, sources = position % sum(part.size for part in fifo.tap.parts), fifo.sources
    for part in fifo.tap.parts:
        if part.source and 0 <= within - part.offset < part.size:
            sources = (part.source,)
    listed = ", ".join(f"'{name}'" for name in sources)
    notes = [Note(f"tile {tuple(fifo.ends[0])} passed it on from {listed}", fifo.location)]
    if len(sources) == 1:
        notes += _worker_notes(next(f for f in design.fifos if f.name == sources[0]), design)[:1]
    return notes


def explain(recording: Recording, comparison: Comparison, caller: Location | None) -> Mismatch:
    got, wrong, name = comparison.got, comparison.wrong, recording.fifo.name
    first = int(wrong.argmax())
    number, *index = map(int, np.unravel_index(first, wrong.shape))
    objects = int(wrong.reshape(len(wrong), -1).any(axis=1).sum())
    writer, *others = _origin(recording, first * got.itemsize) or [Note("", caller)]
    notes = (
        Note(writer.message or "its writer is not known"),
        *others,
        Note(
            f"{wrong[number].sum()} of its {wrong[number].size} elements are wrong, "
            f"and {objects} of the {len(wrong)} objects"
        ),
    )
    message = (
        f"object {number} of '{name}' is wrong at index {index}: "
        f"it has {got.flat[first]}, not {comparison.wanted.flat[first]}"
    )
    with np.errstate(all="ignore"):
        advice = comparison.pattern(number)
    error = Mismatch(Diagnostic(message, writer.location, notes, advice, "mismatch"))
    error.fifo, error.object, error.index = name, number, tuple(index)
    return error
