"""What the job runner drives: the simulated array, or a stand-in that never makes a job wait."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tilewright.diagnostics import DesignError, Location, Note
from tilewright.formats import transaction
from tilewright.formats.cert.pages import PagedCode
from tilewright.formats.transaction import MaskPoll, Sync
from tilewright.sim.array import Array
from tilewright.sim.control_code.jobs import run_control_code
from tilewright.sim.engine.ops import Program, RefusedOp
from tilewright.sim.memory import HostRange
from tilewright.target import BlockWrite, MaskWrite, Tile, TileKind, Write
from tilewright.target.control_code import OWN_ADDRESS

_UNWRITTEN = 0xCDCDCDCD  # What memory that nothing has written reads as.


class IdealBus:
    """Registers are plain memory, every token comes, every poll is met and every lock is free."""

    def __init__(self, scalars: Container[int] = ()) -> None:
        self.scalars = scalars
        self.words: dict[int, int] = {}
        self.writes: list[transaction.Op] = []

    def write(self, op: transaction.Op, location: Location | None) -> None:
        self.writes.append(op)
        if isinstance(op, Write):
            self.words[op.address] = op.value
        elif isinstance(op, MaskWrite):
            self.words[op.address] = self.read(op.address, None) & ~op.mask | op.value & op.mask
        elif isinstance(op, BlockWrite):
            self.words |= {op.address + 4 * n: word for n, word in enumerate(op.words)}

    def read(self, address: int, location: Location | None) -> int:
        return self.words.get(address, 0)

    def wait(self, op: Sync | MaskPoll, location: Location | None) -> bool:
        return True

    def meet_at_lock(self, location: Location | None) -> None:
        pass

    def standstill(self) -> Sequence[Note]:
        return ()

    def scalar(self, argument: int) -> int | None:
        return 0 if argument in self.scalars else None

    def reset(self) -> None:
        pass

    def switch_context(self) -> None:
        pass


class ControlledArray(Array):
    """An array that control code drives. Writes gather until a job needs their effect."""

    def run_control_code(
        self,
        code: PagedCode,
        image: HostRange,
        buffers: Sequence[HostRange | None],
        scalars: Mapping[int, int],
    ) -> None:
        """It is preempted at each point. `image` is where the host holds the code itself."""
        self._pending: list[tuple[transaction.Op, Location | None]] = []
        self._standstill: list[Note] = []
        self._scalars, self._buffer_count = scalars, len(buffers)
        reads_itself = any(not patch.symbol.isdigit() for patch in code.patches)
        self._map_arguments([*buffers, *([image] if reads_itself else [])])
        self.engine.begin(self._program.ops, len(self._ranges))
        run_control_code(code, self.device, self, preempt=True)
        self._flush()
        self._check_drains()

    def write(self, op: transaction.Op, location: Location | None) -> None:
        if isinstance(op, transaction.AddressPatch) and op.argument == OWN_ADDRESS:
            op = replace(op, argument=self._buffer_count)
        elif isinstance(op, transaction.AddressPatch) and op.argument >= self._buffer_count:
            message = f"this uses argument {op.argument}, and the run has {self._buffer_count}"
            raise DesignError(message, location, kind="out-of-bounds")
        self._pending.append((op, location))

    def scalar(self, argument: int) -> int | None:
        return self._scalars.get(argument)

    def reset(self) -> None:
        self._flush()
        self.engine.reset()
        self._names = None

    def switch_context(self) -> None:
        self._flush()
        kept = [write for tile in self.device.tiles(TileKind.MEMORY) for write in self._data(tile)]
        self.reset()
        self.engine.lose_memory()
        self.engine.configure(Program(self.device).extend(kept).ops)
        self._losses.append(Note("earlier, preemption reset all but the memory tiles' data"))

    def _data(self, tile: Tile) -> Iterator[BlockWrite]:
        """Each run of words that something has written, so that the rest stays unwritten."""
        words = np.frombuffer(self.engine.read(tile, 0, len(self.device.data_memory(tile))), "<u4")
        edges = np.flatnonzero(np.diff(words != _UNWRITTEN, prepend=False, append=False)).tolist()
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            yield BlockWrite(self.device.address(tile, 4 * start), tuple(words[start:end].tolist()))

    def read(self, address: int, location: Location | None) -> int:
        self._flush()
        try:
            Program(self.device).checked(address, 1)
        except RefusedOp as refusal:
            self._refuse(refusal, location)
        return self.engine.read_word(*self.device.split_address(address))

    def wait(self, op: Sync | MaskPoll, location: Location | None) -> bool:
        self._pending.append((op, location))
        try:
            self._flush()
        except DesignError as failure:
            found = failure.diagnostic
            if found.kind != "deadlock":
                raise
            self._standstill = [Note(found.message), *found.notes]
            return False
        return True

    def meet_at_lock(self, location: Location | None) -> None:
        raise DesignError("the simulator does not model rel_acq_sync", location, kind="unmodelled")

    def standstill(self) -> Sequence[Note]:
        return self._standstill

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        try:
            self._program = Program(self.device).extend(op for op, _ in pending)
        except RefusedOp as refusal:
            self._refuse(refusal, pending[refusal.op][1])
        self.engine.go_on(self._program.ops)
        self._drive()
