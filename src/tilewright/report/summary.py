"""What the journal keeps of one run."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from tilewright.report.journal import Entry
from tilewright.sim.array import Array, Outcome
from tilewright.sim.protocol import USE_WRITTEN


def summarize(array: Array, outcome: Outcome | None, buffers: Sequence[memoryview | None]) -> Entry:
    """`outcome` is None if the run failed. Outputs are kept as checksums, by argument."""
    summary: Entry = {"device": array.device.name, "finished": outcome is not None}
    if outcome:
        written = enumerate(zip(buffers, outcome.uses, strict=True))
        summary["cycles"] = outcome.cycles
        summary["outputs"] = {
            str(n): zlib.crc32(b) for n, (b, use) in written if b and use & USE_WRITTEN
        }
    return summary
