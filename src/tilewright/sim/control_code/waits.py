"""The jobs that wait, for each other or for the array, and the finding if none can go on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tilewright.diagnostics import DesignError, Location, Note
from tilewright.formats import transaction
from tilewright.formats.cert.code import Instruction
from tilewright.formats.transaction import MaskPoll, Sync
from tilewright.sim.findings.wording import count_of
from tilewright.target import Tile
from tilewright.target.control_code import SENDERS


class Bus(Protocol):
    """The array and the run's arguments, as a uC reaches them."""

    def write(self, op: transaction.Op, location: Location | None) -> None: ...

    def read(self, address: int, location: Location | None) -> int: ...

    def wait(self, op: Sync | MaskPoll, location: Location | None) -> bool:
        """Lets the array run until `op` is met, or until it stands still: then False."""

    def meet_at_lock(self, location: Location | None) -> None:
        """Releases a lock, and waits to acquire it again."""

    def standstill(self) -> Sequence[Note]:
        """Why the last wait was not met."""

    def scalar(self, argument: int) -> int | None:
        """None if the argument is a buffer."""

    def reset(self) -> None:
        """As before a PDI: all is stopped and cleared, but for the memories."""

    def switch_context(self) -> None:
        """Another context has had the array. Only the data of the memory tiles is left."""


class Meeting(NamedTuple):
    """`where` is worded for a finding. One with a `controller` is among that uC's jobs."""

    where: str
    controller: int | None = None


@dataclass(eq=False)
class Wait:
    """A job that stands at `instruction`, until `met` is set or the array gives `needs`."""

    controller: int
    job: int
    instruction: Instruction
    needs: Sync | MaskPoll | None = None
    met: bool = False


Turns = Iterator[Wait | None]
"""Yields at the end of each turn: what it waits for, or None if it can go on."""


class Waits:
    """`progress` counts up whenever any job gets further."""

    def __init__(self, bus: Bus, controllers: Sequence[int]) -> None:
        self.bus, self.controllers = bus, controllers
        self.progress = 0
        self._waits: list[Wait] = []
        self._arrived: dict[Meeting, list[Wait]] = defaultdict(list)
        self._meetings: dict[Wait, tuple[Meeting, int | Sequence[int]]] = {}

    def block(self, wait: Wait) -> Turns:
        if isinstance(wait.needs, Sync):
            self._check_counter(wait)
        self._waits.append(wait)
        while not wait.met:
            yield wait
        self._waits.remove(wait)
        self.progress += 1

    def meet(
        self,
        meeting: Meeting,
        wait: Wait,
        party: int | Sequence[int],
        on_opening: Callable[[], None] | None = None,
    ) -> Turns:
        """`party` is a count of jobs, or the uCs that must each send one."""
        self._arrived[meeting].append(wait)
        self._meetings[wait] = meeting, party
        come = len(self._arrived[meeting])
        if come >= party if isinstance(party, int) else not self._absent(meeting, party):
            for arrived in self._arrived.pop(meeting):
                arrived.met = True
            if on_opening:
                on_opening()
        yield from self.block(wait)
        del self._meetings[wait]

    def meet_all(
        self, where: str, wait: Wait, on_opening: Callable[[], None] | None = None
    ) -> Turns:
        return self.meet(Meeting(where), wait, self.controllers, on_opening)

    def _absent(self, meeting: Meeting, party: Sequence[int]) -> list[int]:
        there = {wait.controller for wait in self._arrived[meeting]}
        return [number for number in party if number not in there]

    def _check_counter(self, wait: Wait) -> None:
        for other in self._waits:
            if (other.controller, other.needs) == (wait.controller, wait.needs):
                raise DesignError(
                    f"{self._wording(wait)} while job {other.job} does, and they have one counter",
                    wait.instruction.location,
                    notes=(Note("the other job waits here", other.instruction.location),),
                    kind="deadlock",
                )

    def ask_array(self) -> None:
        """For when no job can go on by itself."""
        for wait in self._waits:
            if wait.needs and not wait.met and self.bus.wait(wait.needs, wait.instruction.location):
                wait.met = True
                break
        if not any(wait.met for wait in self._waits):
            raise self._deadlock()

    def _deadlock(self) -> DesignError:
        # Those that wait for the array come first: whoever waits at a barrier waits for them.
        first, *others = sorted(self._waits, key=lambda wait: wait.needs is None)
        notes = [Note(self._wording(wait), wait.instruction.location) for wait in others]
        if first.needs and not self.bus.wait(first.needs, first.instruction.location):
            notes += self.bus.standstill()
        message = f"the control code can never finish: {self._wording(first)}"
        return DesignError(message, first.instruction.location, notes=tuple(notes), kind="deadlock")

    def _wording(self, wait: Wait) -> str:
        who, needs = f"job {wait.job} of uC {wait.controller}", wait.needs
        if isinstance(needs, Sync):
            channel = f"{SENDERS[needs.direction]} {needs.channel}"
            return f"{who} waits for a token from {channel} of {Tile(needs.column, needs.row)}"
        if isinstance(needs, MaskPoll):
            return f"{who} polls {needs.address:#x} for {needs.value:#x}"
        meeting, party = self._meetings[wait]
        if isinstance(party, int):
            come = len(self._arrived[meeting])
            return f"{who} waits {meeting.where} for {count_of(party, 'job')}, with {come} there"
        absent = ", ".join(map(str, self._absent(meeting, party)))
        return f"{who} waits {meeting.where} for uC {absent}"
