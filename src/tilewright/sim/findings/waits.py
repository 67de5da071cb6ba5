"""Who waits for whom in an array that stands still."""

from __future__ import annotations

from functools import cache

from tilewright.sim.engine.protocol import MAX_CHANNELS, Slot, Wait
from tilewright.sim.findings.names import Names
from tilewright.target import Tile, TileKind


class WaitGraph:
    def __init__(self, names: Names) -> None:
        self.names, self.engine, self.device = names, names.engine, names.device
        self.state = cache(self.engine.state)
        self.agents = [agent for agent in self.engine.agents() if agent != self.engine.controller]
        self._locks_of = cache(self._read_locks_of)

    def is_hopeless(self) -> bool:
        """Whether the sequence is stuck for certain, although some of the array is still busy.

        That takes knowing all who can release a lock, so any doubt gives False."""
        slots = {agent: self.engine.place_of(agent) for agent in self.agents}
        for tile, slot in slots.values():
            sites = self.names.core_info(tile).sites
            unknown = not sites or any(s.kind == "release" and not s.name for s in sites)
            if slot == Slot.CONTROL or (slot == Slot.CORE and unknown):
                return False
        if self.state(self.engine.controller).wait != Wait.TOKEN:
            return False
        seen, pending = set(), [self.engine.controller]
        while pending:
            state = self.state(agent := pending.pop())
            if state.runnable or state.wait == Wait.NOTHING:
                return False
            seen.add(agent)
            if state.wait == Wait.LOCK:
                causes = self._known_releasers(state.lock)
                causes += [core for core in self.agents if self.kernels_may_use(state.lock, core)]
            else:
                causes = self.causes(agent)
            pending += [cause for cause in causes if cause not in seen]
        return True

    def kernels_may_use(self, lock: int, core: int) -> bool:
        """Whether a core's kernels can reach a lock, of a pair that no body deals with itself."""
        tile, slot = self.engine.place_of(core)
        if slot != Slot.CORE or not self.device.shares_memory(
            tile, self.engine.lock_place(lock)[0]
        ):
            return False
        pair = [
            self.names.lock_info(each) for each in (lock, self.partner(lock)) if each is not None
        ]
        named = {site.name for info in self.names.design.cores for site in info.sites}
        calls = any(site.kind == "call" for site in self.names.core_info(tile).sites)
        return calls and not any(info and info.name in named for info in pair)

    def _known_releasers(self, lock: int) -> list[int]:
        """Those whose code says so, and whoever has done it, as a kernel may."""
        found = [agent for agent in self.agents if lock in self._locks_of(agent)]
        last = self.engine.lock(lock).releaser
        return found + [last] * (last >= 0 and last not in found)

    def chain(self, start: int) -> tuple[list[int], int | None]:
        """The agents from `start` to the root cause, and the one at which they loop, if they do."""
        path = [start]
        while causes := self.causes(path[-1]):
            fresh = [agent for agent in causes if agent not in path]
            if not fresh:
                return path, causes[0]
            path.append(min(fresh, key=self._distance_from_cause))
        return path, None

    def _distance_from_cause(self, agent: int) -> int:
        """Of several that could help, one that was cut off in mid-object says the most."""
        state = self.state(agent)
        return 0 if 0 < state.remaining < state.length else 1 if state.objects else 2

    def causes(self, agent: int) -> list[int]:
        """The agents that could let this one go on."""
        state = self.state(agent)
        match state.wait:
            case Wait.LOCK:
                return self.releasers(state.lock)
            case Wait.STREAM_IN:
                return self.feeders(agent)
            case Wait.STREAM_OUT:
                route = self.engine.route(agent, state.packet)
                sinks = () if route.dead_end else route.sinks
                full = [s for s in sinks if self.state(s).buffered >= self.state(s).capacity]
                # While others are busy, a source may hold words back until its sinks are ready.
                return full or [s for s in sinks if self.state(s).wait != Wait.STREAM_IN]
            case Wait.TOKEN | Wait.ARBITER | Wait.CASCADE_IN | Wait.CASCADE_OUT:
                return [state.peer] if state.peer >= 0 else []
        return []

    def feeders(self, sink: int) -> list[int]:
        """The sources with a route to `sink`, the one that last sent to it first."""
        last = self.state(sink).feeder
        reach = (
            s for s in self.engine.sources() if any(sink in r.sinks for r in self.engine.routes(s))
        )
        return sorted(reach, key=lambda source: source != last)

    def releasers(self, lock: int) -> list[int]:
        found = self._known_releasers(lock)
        if not found and (partner := self.partner(lock)) is not None:
            holder = self.engine.lock(partner).acquirer
            return [holder] if holder >= 0 else self._cores_beside(lock)
        return found

    def _cores_beside(self, lock: int) -> list[int]:
        """Without a debug map, a core is known to use a lock only once it has."""
        owner, _ = self.engine.lock_place(lock)
        cores = [a for a in self.agents if self.engine.place_of(a)[1] == Slot.CORE]
        near = [a for a in cores if self.device.shares_memory(self.engine.place_of(a)[0], owner)]
        return [a for a in near if self.engine.place_of(a)[0] == owner] or near

    def partner(self, lock: int) -> int | None:
        """The other lock of a pair: who releases `lock` acquires that one first."""
        if (info := self.names.lock_info(lock)) and info.fifo:
            for other in self.names.design.locks:
                if (other.fifo, other.tile) == (info.fifo, info.tile) and other.role != info.role:
                    return self.engine.lock_number(other.tile, other.id)
        waiting = (self.state(agent) for agent in self.agents)
        return next((s.releases for s in waiting if s.lock == lock and s.releases >= 0), None)

    def _read_locks_of(self, agent: int) -> set[int]:
        """The locks that an agent's descriptors, or the sites of its code, release."""
        tile, slot = self.engine.place_of(agent)
        if slot == Slot.CORE:
            names = {s.name for s in self.names.core_info(tile).sites if s.kind == "release"}
            known = (info for info in self.names.design.locks if info.name and info.name in names)
            return {self.engine.lock_number(info.tile, info.id) for info in known}
        if slot >= 2 * MAX_CHANNELS:
            return set()
        found, seen, number = {self.state(agent).releases}, set(), self.state(agent).descriptor
        while number not in seen and number < self.device.limits(tile).descriptors:
            seen.add(number)
            descriptor = self.engine.descriptor(tile, number)
            if descriptor.release_value:
                found.add(self._dma_lock(tile, descriptor.release_id))
            number = descriptor.next_id if descriptor.use_next else number
        return found

    def _dma_lock(self, tile: Tile, number: int) -> int:
        if self.device.kind(tile) is TileKind.MEMORY:
            window, number = divmod(number, self.device.limits(tile).locks)
            tile = Tile(tile.column + window - 1, tile.row)
        return self.engine.lock_number(tile, number)
