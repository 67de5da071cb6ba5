"""What things cost on each NPU. `docs/fidelity.md` names the measurements, and gives the errors."""

from __future__ import annotations

from typing import NamedTuple

#: Host memory's costs are fractions of a cycle, counted in these parts.
TICKS_PER_CYCLE = 256


class Costs(NamedTuple):
    """The engine's part of a model. All are cycles of the array, unless they are named ticks."""

    write: int  # an op of the instruction stream that writes one word, or waits
    further_word: int  # each further word of a block write
    mask_write: int  # an op that reads a register and writes it back
    token: int  # from a task's end to the controller going on
    read_start: int  # before the first word of a shim's task that reads host memory
    write_start: int  # the same for one that writes
    burst_ticks: int  # host memory, which all shims share, is held this long by each burst
    word_ticks: int  # and this long by each word in it
    conflict_words: int  # a core stalls for a cycle when DMAs move so many words in its memory


class TimingModel(NamedTuple):
    clock: int  # cycles a second
    launch: int  # nanoseconds that driver and firmware add to each run, as the host sees it
    costs: Costs

    def nanoseconds(self, cycles: int) -> int:
        """What a host's timer shows around a run of so many cycles."""
        return self.launch + cycles * 10**9 // self.clock

    def bandwidth(self, burst: int) -> float:
        """The bytes a second that host memory gives in bursts of so many bytes."""
        ticks = self.costs.burst_ticks + self.costs.word_ticks * burst / 4
        return burst * self.clock * TICKS_PER_CYCLE / ticks


_NPU1 = TimingModel(
    clock=1_000_000_000,  # The driver's table goes to 1.6 GHz; the measured Phoenix ran at this.
    launch=200_000,  # fitted to the GEMM sweeps
    costs=Costs(
        write=100,  # xdna-emu's control-path calibration: 100.5
        further_word=15,  # the same: 203 for a block of eight
        mask_write=210,  # the same
        token=500,  # a guess
        read_start=1150,  # xdna-emu's shim sweep: the median of a task's cycles less its words
        write_start=165,  # the same, for long transfers, which do not wait for their data
        burst_ticks=700,  # these two are fitted to the GEMM sweeps
        word_ticks=32,
        conflict_words=32,  # A DMA takes a bank for every 4 words, and the core wants 1 bank of 8.
    ),
)

# Only the clock and host memory have been measured on npu2. The rest is taken over from npu1.
_NPU2 = _NPU1._replace(
    clock=1_800_000_000,  # the top of the driver's table
    costs=_NPU1.costs._replace(burst_ticks=2700, word_ticks=14),  # fitted to Strix's copies
)


def timing_model(family: str) -> TimingModel:
    return {"npu1": _NPU1, "npu2": _NPU2}[family]
