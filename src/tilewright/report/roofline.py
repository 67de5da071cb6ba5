"""A run's place under the two roofs: its multipliers' peak, and what host memory can feed."""

from __future__ import annotations

from tilewright.frozen import frozen
from tilewright.sim.result import WORD_BYTES, RunResult


@frozen
class Roofline:
    """A product and its sum are two operations. Rates are for a second."""

    intensity: float  # operations for each byte of host memory
    rate: float
    peak: float  # if each core that multiplies did so in every cycle, in the shapes that it uses
    bandwidth: float  # of host memory, or of the shims' channels in use if that is less
    cores: int

    @staticmethod
    def of(run: RunResult) -> Roofline | None:
        """None unless the run both multiplies and moves data."""
        cores = [agent for agent in run.agents if agent.products]
        channels = run.host_channels
        if not (cores and channels and run.cycles and run.host_bandwidth):
            return None
        operations, clock = 2 * sum(core.products for core in cores), run.cycles_per_second
        return Roofline(
            operations / (WORD_BYTES * sum(channel.words for channel in channels)),
            operations * clock / run.cycles,
            2 * clock * sum(core.products / max(core.issues, 1) for core in cores),
            min(run.host_bandwidth, WORD_BYTES * clock * len(channels)),
            len(cores),
        )

    def __str__(self) -> str:
        fed = self.bandwidth * self.intensity
        lower = "host memory" if fed < self.peak else "the multipliers"
        return (
            f"{_giga(self.rate)} GOP/s at {self.intensity:,.1f} operations a byte, which is "
            f"{self.rate / min(fed, self.peak):.0%} of what {lower} can give. The roofs are "
            f"{_giga(self.peak)} for {self.cores} core{'s' * (self.cores > 1)}, and {_giga(fed)} "
            f"for {_giga(self.bandwidth)} GB/s"
        )


def _giga(value: float) -> str:
    return f"{value / 1e9:,.{int(value < 1e11)}f}"
