"""What the journal keeps of one run."""

from __future__ import annotations

from tilewright.report.journal import Entry
from tilewright.sim.array import Array, Outcome
from tilewright.sim.engine.protocol import RECORDING_TRACE, USE_READ, USE_WRITTEN, Counter


def summarize(array: Array, outcome: Outcome | None, before: list[int], after: list[int]) -> Entry:
    """`outcome` is None if the run failed. `before` and `after` are the buffers' checksums."""
    cycles = outcome.cycles if outcome else array.engine.counter(Counter.NOW) - array.started
    summary: Entry = {"device": array.device.name, "finished": bool(outcome), "cycles": cycles}
    if outcome and before:
        uses = list(enumerate(outcome.uses))
        summary["inputs"] = {str(n): before[n] for n, use in uses if use & USE_READ}
        # A trace differs with timing by its nature, and may share a buffer with a result.
        traced = array.engine.counter(Counter.RECORDING) & RECORDING_TRACE
        summary["outputs"] = {
            str(n): after[n] for n, use in uses if use & USE_WRITTEN and not traced
        }
    if array.settings.details:
        from tilewright.report.layout import describe_run

        summary |= describe_run(array, cycles)
    return summary
