"""What the job runner drives: the simulated array, or a stand-in that never makes a job wait."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.diagnostics import DesignError, Location, Note
from tilewright.formats import transaction
from tilewright.formats.control_code import ControlCode
from tilewright.formats.transaction import MaskPoll, Sync
from tilewright.sim.array import Array
from tilewright.sim.control_code.jobs import run_control_code
from tilewright.sim.engine.ops import Program, RefusedOp
from tilewright.sim.memory import HostRange
from tilewright.target import BlockWrite, MaskWrite, Write


class IdealBus:
    """Registers are plain memory, every token comes, every poll is met and every lock is free."""

    def __init__(self) -> None:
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


class ControlledArray(Array):
    """An array that control code drives. Writes gather until a job needs their effect."""

    def run_control_code(self, code: ControlCode, arguments: Sequence[HostRange | None]) -> None:
        self._pending: list[tuple[transaction.Op, Location | None]] = []
        self._standstill: list[Note] = []
        self._map_arguments(arguments)
        self.engine.begin(self._program.ops, len(arguments))
        run_control_code(code, self.device, self)
        self._flush()
        self._check_drains()

    def write(self, op: transaction.Op, location: Location | None) -> None:
        if isinstance(op, transaction.AddressPatch) and op.argument >= len(self._ranges):
            message = f"this uses argument {op.argument}, and the run has {len(self._ranges)}"
            raise DesignError(message, location, kind="out-of-bounds")
        self._pending.append((op, location))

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
