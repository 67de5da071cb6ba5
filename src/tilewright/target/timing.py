"""What things cost on each NPU. `docs/fidelity.md` names the measurements, and gives the errors."""

from __future__ import annotations

from typing import NamedTuple

#: Host memory's costs are fractions of a cycle, counted in these parts.
TICKS_PER_CYCLE = 256
PAGE_BYTES = 4096


class Costs(NamedTuple):
    """The engine's part of a model. All are cycles of the array, unless they are named ticks."""

    write: int  # an op of the instruction stream that writes one word
    block: int  # one that writes several,
    block_word: int  # and each of those
    mask_write: int  # one that reads a register, to write it back or to test it
    patch: int  # one that puts a buffer's address into a descriptor
    wait: int  # one that waits, once its token is there
    token: int  # the controller's time for taking in a token
    read_start: int  # from the push of a shim's task that reads host memory, to its first word
    write_start: int  # the same for one that writes
    burst_ticks: int  # host memory, which all shims share, is held this long by each burst,
    word_ticks: int  # by each word in it,
    page_ticks: int  # and by each page that a descriptor enters
    conflict_words: int  # a core stalls for a cycle when DMAs move so many words in its memory


class TimingModel(NamedTuple):
    clock: int  # cycles a second
    launch: int  # nanoseconds that driver and firmware add to each run, as the host sees it
    clearing: int  # nanoseconds for which the firmware prepares the array, before it loads a PDI
    costs: Costs

    def nanoseconds(self, cycles: int) -> int:
        """What a host's timer shows around a run of so many cycles."""
        return self.launch + cycles * 10**9 // self.clock

    def loading(self, size: int) -> int:
        """The cycles for loading a PDI of so many bytes, which is written as blocks are."""
        return self.clearing * self.clock // 10**9 + size // 4 * self.costs.block_word

    def bandwidth(self, burst: int) -> float:
        """The bytes a second that host memory gives in neighbouring bursts of so many bytes."""
        costs = self.costs
        ticks = costs.burst_ticks + burst * (costs.word_ticks / 4 + costs.page_ticks / PAGE_BYTES)
        return burst * self.clock * TICKS_PER_CYCLE / ticks


_NPU1 = TimingModel(
    clock=1_000_000_000,  # The driver's table goes to 1.6 GHz; the measured Phoenix ran at this.
    launch=200_000,  # fitted to the GEMM sweeps
    clearing=630_000,  # as on npu2
    costs=Costs(
        # These seven are from xdna-emu's probes of runtime sequences on a Phoenix.
        write=103,
        block=179,
        block_word=14,
        mask_write=225,
        patch=294,
        wait=650,
        token=2300,
        read_start=1150,  # xdna-emu's shim sweep: the median of a task's cycles less its words
        write_start=165,  # the same, for long transfers, which do not wait for their data
        burst_ticks=700,  # these two are fitted to the GEMM sweeps, which ask for no cost of pages
        word_ticks=32,
        page_ticks=0,
        conflict_words=32,  # A DMA takes a bank for every 4 words, and the core wants 1 bank of 8.
    ),
)

# What is not named here has not been measured on npu2, and is taken over from npu1.
_NPU2 = _NPU1._replace(
    clock=1_800_000_000,  # the top of the driver's table
    launch=48_000,  # SwiGLU on a Strix: five launches against one
    clearing=630_000,  # the same: four `load_pdi` against the same configurations as writes
    # fitted to Strix's copies
    costs=_NPU1.costs._replace(burst_ticks=1356, word_ticks=15, page_ticks=2054),
)


def timing_model(family: str) -> TimingModel:
    return {"npu1": _NPU1, "npu2": _NPU2}[family]
