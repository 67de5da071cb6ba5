"""Words a deadlock: what cannot finish, the workers between it and the cause, and the cause."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright import hostcode
from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.sim.engine.protocol import Slot, State, Wait
from tilewright.sim.findings.names import Names
from tilewright.sim.findings.waits import WaitGraph
from tilewright.sim.findings.whereabouts import whereabouts
from tilewright.sim.findings.wording import count_of, ordinal
from tilewright.sim.result import Stall
from tilewright.target import Tile

_MOST_LINKS = 6
_AT_REST = (Wait.NOTHING, Wait.TASK, Wait.DISABLED, Wait.DONE)


class Cause(NamedTuple):
    """What is wrong, and how many agents of the chain are worth telling of before it."""

    notes: Sequence[Note]
    help: str | None
    keep: int


def explain_deadlock(names: Names, extra: Sequence[Note] = ()) -> Diagnostic:
    return Explainer(names).explain(extra)


class Explainer:
    """Follows a chain of waits to its cause."""

    def __init__(self, names: Names) -> None:
        self.names, self.engine = names, names.engine
        self.graph = WaitGraph(names)
        self.state = self.graph.state

    def explain(self, extra: Sequence[Note]) -> Diagnostic:
        names, waiting = self.names, self.state(self.engine.controller)
        location, notes, advice = names.op_location(waiting.op), tuple(extra), None
        if waiting.wait == Wait.POLL:
            message = "the sequence polls a register that nothing will change any more"
        elif not self.state(waiting.peer).tasks:
            message, advice = self._no_token(waiting.peer)
        else:
            message = (
                f"{names.transfer(waiting.peer)} can never finish: {self.progress(waiting.peer)}"
            )
            location = names.op_location(self.state(waiting.peer).op) or location
            found, advice = self.trace(waiting.peer, 1)
            notes = (*found, *extra)
        return Diagnostic(message, location, notes, advice, "deadlock")

    def _no_token(self, channel: int) -> tuple[str, str]:
        state = self.state(channel)
        message = f"the sequence waits for a token from {self.names.agent(channel)}, "
        if state.lost_token:
            advice = "add a packet flow from the tile's TileControl port to South:0 of its shim"
            return message + "but no route leads from that tile to the controller", advice
        if state.objects and not state.issues_token:
            advice = "start the transfer with issue_token=True (wait=True in a fill or drain)"
            return message + "but its last transfer issued none", advice
        return (
            message + "but none is outstanding",
            "wait once for each transfer that issues a token",
        )

    def progress(self, channel: int) -> str:
        state = self.state(channel)
        verb = "arrived" if self.engine.place_of(channel)[1] < Slot.MM2S else "were sent"
        text = f"{state.length - state.remaining} of {state.length} words {verb}"
        return text + (f", with {count_of(state.repeats, 'repeat')} to go" if state.repeats else "")

    def trace(self, start: int, told: int) -> tuple[tuple[Note, ...], str | None]:
        """Notes on the chain from `start`, of which the first `told` agents need none."""
        path, loops_to = self.graph.chain(start)
        cause = self._fault_on_the_way(path)
        if cause is None and loops_to is not None:
            cause = self._cycle(path, path.index(loops_to))
        cause = cause or self._root(path)
        links = [notes for n in range(told, cause.keep) if (notes := self._link(path, n))]
        if len(links) > _MOST_LINKS and loops_to is None:
            skipped = Note(f"{len(links) - _MOST_LINKS} more wait in turn")
            links = [links[0], [skipped], *links[1 - _MOST_LINKS :]]
        return (*(note for notes in links for note in notes), *cause.notes), cause.help

    def stalls(self, agents: Sequence[int]) -> tuple[Stall, ...]:
        """The chain of waits up to its cause, and then the rest of `agents`."""
        if self.state(self.engine.controller).wait not in (Wait.TOKEN, Wait.POLL):
            return ()
        path, loops_to = self.graph.chain(self.engine.controller)
        if faults := [n for n in range(1, len(path)) if self._fault_at(path, n)]:
            path, first_cause = path[: faults[0] + 1], faults[0]
        else:
            first_cause = len(path) - 1 if loops_to is None else path.index(loops_to)
        causes = path[first_cause:]
        return tuple(
            Stall(
                agent,
                *self._standing(agent),
                "cause" if agent in causes else "victim" if agent in path else "bystander",
                self.state(agent).wait not in _AT_REST,
            )
            for agent in dict.fromkeys([*path, *agents])
            if agent in agents
        )

    def _standing(self, agent: int) -> tuple[str, Location | None]:
        names, state = self.names, self.state(agent)
        if agent == self.engine.controller:
            is_token = state.wait == Wait.TOKEN
            text = f"waits for {names.transfer(state.peer)}" if is_token else "polls a register"
            return text, names.op_location(state.op)
        tile, slot = self.engine.place_of(agent)
        pushed = names.op_location(state.op) if slot < Slot.CORE and not tile.row else None
        text = "is still at work" if state.wait == Wait.NOTHING else self._waiting(agent)
        return text, pushed or names.agent_location(agent)

    # One agent's wait

    def _link(self, path: list[int], position: int) -> list[Note]:
        """A worker is always worth a note; a DMA only where no FIFO's name stands for it."""
        agent = path[position]
        tile, slot = self.engine.place_of(agent)
        state = self.state(agent)
        if slot == Slot.CORE:
            notes = [
                Note(f"{self.names.core(tile)} {self._waiting(agent)}", self._line(tile, state))
            ]
            if (
                state.wait != Wait.LOCK
                and state.place
                and (place := hostcode.read_place(state.place))
            ):
                notes.append(Note(f"in {place[1]}", place[0]))
            return notes + self._addresses(tile, state)
        info = self.names.channel_info(agent)
        if state.wait == Wait.STREAM_OUT and len(self.engine.route(agent, state.packet).sinks) > 1:
            full = [self.engine.place_of(sink)[0] for sink in self.graph.causes(agent)]
            where = f"its consumer on tile {full[0]} has" if full else "its route has"
            return [
                Note(
                    f"{self.names.channel(agent)} is broadcast, and {where} no room",
                    self.fifo_line(agent),
                )
            ]
        if info and self.names.fifo(info.name) and state.wait != Wait.ARBITER:
            return []
        return [
            Note(
                f"{self.names.agent(agent)} {self._waiting(agent)}", info.location if info else None
            )
        ]

    def _line(self, tile: Tile, state: State) -> Location | None:
        return self.names.site(tile, state.site).location

    def _addresses(self, tile: Tile, state: State) -> list[Note]:
        """Where machine code waits, unless a line of the user's says it better."""
        return [] if self.names.core_info(tile).code else whereabouts(self.names, tile, state.site)

    def fifo_line(self, channel: int) -> Location | None:
        info = self.names.channel_info(channel)
        return self.names.fifo_location(info.name) or info.location if info else None

    def _waiting(self, agent: int) -> str:
        state = self.state(agent)
        if state.wait == Wait.LOCK:
            return self._waiting_on_lock(state)
        if state.wait == Wait.STREAM_IN and state.length:
            return (
                f"has {state.length - state.remaining} of {state.length} words and waits for more"
            )
        return {
            Wait.STREAM_IN: "waits for a word from its stream",
            Wait.STREAM_OUT: "waits for room in its stream",
            Wait.ARBITER: "waits for a switch's arbiter, which another's packet holds",
            Wait.CASCADE_IN: "waits for a value from the cascade",
            Wait.CASCADE_OUT: "waits for room in the cascade",
            Wait.TASK: "has no transfer left",
            Wait.BUS: "waits for its processor bus, which Core_Processor_Bus has not enabled",
            Wait.DISABLED: "is not running",
            Wait.DONE: "has finished",
            Wait.BAD_DESCRIPTOR: f"stopped at descriptor {state.descriptor}, which is not valid",
            Wait.NO_SUCH_LOCK: "stopped at a lock that is outside the array",
        }.get(Wait(state.wait), "has been stopped")

    def _waiting_on_lock(self, state: State) -> str:
        info, value = self.names.lock_info(state.lock), self.engine.lock(state.lock).value
        if info and info.fifo and state.wanted < 0:
            wanted = -state.wanted
            if info.role == "free":
                room = "room" if wanted == 1 else f"room for {wanted} objects"
                return f"waits for {room} in '{info.fifo}'"
            objects = "an object" if wanted == 1 else f"{wanted} objects"
            return f"waits for {objects} from '{info.fifo}'" + (
                f", which has {value}" if value else ""
            )
        goal = f"reach {-state.wanted}" if state.wanted < 0 else f"equal {state.wanted}"
        return f"waits for {self.names.lock(state.lock)} to {goal}; it is {value}"

    # Causes

    def _fault_on_the_way(self, path: list[int]) -> Cause | None:
        """A worker that is wrong in itself explains more than whatever it now waits for."""
        return next(filter(None, (self._fault_at(path, n) for n in range(len(path)))), None)

    def _fault_at(self, path: list[int], position: int) -> Cause | None:
        agent = path[position]
        if self.engine.place_of(agent)[1] != Slot.CORE:
            return None
        before = self.state(path[position - 1]) if position else None
        if (
            before
            and before.wait == Wait.LOCK
            and (cause := self.never_released(before.lock, agent, position))
        ):
            return cause
        return self._beyond_depth(agent, position)

    def _held(self, released: int) -> int:
        """How many objects the side that releases this lock has acquired and not released."""
        partner = self.graph.partner(released)
        taken = 0 if partner is None else self.engine.lock(partner).taken
        return taken - self.engine.lock(released).given

    def never_released(self, lock: int, core: int, position: int) -> Cause | None:
        tile, info = self.engine.place_of(core)[0], self.names.lock_info(lock)
        sites = self.names.core_info(tile).sites
        if (
            not info
            or not sites
            or self.engine.lock(lock).releaser == core
            or self.graph.kernels_may_use(lock, core)
            or any(s.kind == "release" and s.name in (info.name, "") for s in sites)
        ):
            return None
        partner = self.graph.partner(lock)
        other = self.names.lock_info(partner) if partner is not None else None
        acquires = [s.location for s in sites if other and s.name == other.name]
        what = f"'{info.fifo}'" if info.fifo else self.names.lock(lock)
        verb = "acquires from" if info.role == "free" else "acquires room in"
        text = (
            f"{verb} {what} but never releases it"
            if acquires and info.fifo
            else f"never releases {what}"
        )
        note = Note(
            f"{self.names.core(tile)} {text}",
            acquires[0] if acquires else self.names.core_info(tile).location,
        )
        return Cause([note], f"release {what} when the worker is done with an object", position)

    def _beyond_depth(self, core: int, position: int) -> Cause | None:
        state = self.state(core)
        info = self.names.lock_info(state.lock) if state.wait == Wait.LOCK else None
        partner = self.graph.partner(state.lock) if info else None
        if (
            not info
            or partner is None
            or state.wanted >= 0
            or not (fifo := self.names.fifo(info.fifo))
        ):
            return None
        depth = sum(buffer.fifo == fifo.name for buffer in self.names.buffers_in(Tile(*info.tile)))
        held = self._held(partner)
        if not depth or held - state.wanted <= depth:
            return None
        text = (
            f"it would then hold {held - state.wanted} objects, "
            f"and '{fifo.name}' has a depth of {depth}"
        )
        advice = f"give '{fifo.name}' a depth of at least {held - state.wanted}"
        advice += f", or release some of the {held} that the worker holds" if held > 0 else ""
        return Cause([Note(text, fifo.location)], advice, position + 1)

    def _cycle(self, path: list[int], start: int) -> Cause:
        locks = [self.state(a).lock for a in path[start:] if self.state(a).wait == Wait.LOCK]
        infos = [info for info in map(self.names.lock_info, locks) if info and info.fifo]
        full = sorted({f"'{info.fifo}'" for info in infos if info.role == "free"})
        advice = "change the order in which they acquire, or start one of them with an object"
        if full:
            advice = f"give {' or '.join(full)} a greater depth, or release its objects sooner"
        closing = Note(f"so they wait in a circle, which closes at {self.names.agent(path[start])}")
        return Cause([closing], advice, len(path))

    def _root(self, path: list[int]) -> Cause:
        agent, keep = path[-1], len(path) - 1
        state, (tile, slot) = self.state(agent), self.engine.place_of(agent)
        if state.wait == Wait.TASK and keep:
            short = slot >= Slot.MM2S and self.state(path[-2]).wait == Wait.STREAM_IN
            return self._starved(agent, path[-2], keep) if short else self._not_drained(agent, keep)
        text, advice = self._waiting(agent), None
        location = self._line(tile, state) if slot == Slot.CORE else self.fifo_line(agent)
        if state.wait == Wait.DONE:
            location = self.names.core_info(tile).location
            text += self._released_so_far(path[-2]) if keep else ""
            advice = "make the worker's loops run as often as the transfers have objects"
        text += {
            Wait.LOCK: ", and nothing releases that lock",
            Wait.STREAM_IN: ", but no route leads to it",
            Wait.STREAM_OUT: ", but its route leads nowhere",
            Wait.CASCADE_IN: ", but no neighbour's cascade points at it",
            Wait.CASCADE_OUT: ", but no neighbour takes its cascade",
        }.get(Wait(state.wait), "")
        notes = [Note(f"{self.names.agent(agent)} {text}", location)]
        if slot == Slot.CORE and state.wait != Wait.DONE:
            notes += self._addresses(tile, state)
        return Cause(notes, advice, keep)

    def _released_so_far(self, waiter: int) -> str:
        state = self.state(waiter)
        info = self.names.lock_info(state.lock) if state.wait == Wait.LOCK else None
        if not info or not info.fifo:
            return ""
        return (
            f", having released {count_of(self.engine.lock(state.lock).given, 'object')} "
            f"of '{info.fifo}'"
        )

    def _starved(self, source: int, sink: int, keep: int) -> Cause:
        name, state = self.names.channel(sink), self.state(sink)
        location = self.names.op_location(self.state(source).op) or self.fifo_line(source)
        have = state.length - state.remaining
        if not self.state(source).words and not have:
            text = f"no transfer into {self.names.channel(source)} has been started"
            return Cause([Note(text, location)], "start that transfer before this wait", keep - 1)
        if have and self.engine.place_of(sink)[0].row:
            text = (
                f"{name} has {have} of the {state.length} words of its "
                f"{ordinal(state.objects + 1)} object, and no transfer is left"
            )
            return Cause(
                [Note(text, location)], f"transfer a multiple of {state.length} words", keep - 1
            )
        sent = f"{count_of(self.state(source).words, 'word')}"
        sent += f" ({count_of(state.objects, 'object')})" if state.objects else ""
        text = f"{self.names.channel(source)} has delivered {sent}, and no transfer is left"
        advice = "send as many objects as the workers consume, or wait for fewer results"
        return Cause([Note(text, location)], advice, keep - 1)

    def _not_drained(self, channel: int, keep: int) -> Cause:
        state, name = self.state(channel), self.names.channel(channel)
        location = self.names.op_location(state.op) or self.fifo_line(channel)
        if not state.words:
            text = f"no transfer on {name} has been started"
            return Cause([Note(text, location)], "start that transfer before this wait", keep)
        text = f"{name} has moved {count_of(state.words, 'word')}, and no transfer is left"
        return Cause([Note(text, location)], f"transfer all that goes through {name}", keep)
