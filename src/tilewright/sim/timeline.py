"""Turns the engine's records into a run's timeline."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.formats.debug_map import FifoInfo
from tilewright.sim.causes import Rows
from tilewright.sim.engine.protocol import CAUSE_SHIFT, MAX_RECORDS, Slot, Span
from tilewright.sim.findings.names import Names
from tilewright.sim.result import ACTIVITY_BITS, Agent, Fill, Timeline
from tilewright.sim.signals import levels, read_records, union
from tilewright.target import Tile

_LONGEST = (1 << 32) - 1
_LOCK_MASK = (1 << CAUSE_SHIFT) - 1


def _grouped(rows: Rows, keys: NDArray[np.int64]) -> dict[int, Rows]:
    """Each group keeps its order."""
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    found, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(found.tolist(), np.split(rows[order], firsts[1:]), strict=False))


class Recording:
    """The records of the last run, which began at the cycle `start`."""

    def __init__(self, names: Names, start: int) -> None:
        rows = read_records(names.engine.records())
        self._names, self._start = names, start
        self.is_cut = len(rows) >= MAX_RECORDS
        self.of_agent = _grouped(rows, rows[:, 0])
        released = rows[rows[:, 1] == Span.RELEASED]
        self._releases = _grouped(released, released[:, 4] & _LOCK_MASK)
        self._unit = int(rows[:, 3].max(initial=start) - start) // _LONGEST + 1
        #: The agent and the cycle of the last record.
        self.reach = (int(rows[-1, 0]), int(rows[-1, 3])) if len(rows) else (0, start)
        self._kernels: dict[str, int] = {}

    def timeline(self, agents: Sequence[Agent]) -> Timeline:
        """Its unit lets times fit 32 bits."""
        lanes, used = {}, set()
        for agent in agents:
            rows = self.of_agent.get(agent.id, read_records(b""))
            spans = self._spans(Tile(*agent.tile), rows)
            spans[:, :2] = self._scaled(spans[:, :2])
            lanes[agent.id] = _merged(spans).astype("<u4").tobytes()
            used.update(np.unique(rows[rows[:, 1] == Span.LOCK, 4] & _LOCK_MASK).tolist())
        locks = {lock: _lock_name(self._names, lock) for lock in sorted(used)}
        fills = {f.name: fill for f in self._names.design.fifos if (fill := self._last_fill(f))}
        kernels = {number: name for name, number in self._kernels.items()}
        return Timeline(self._unit, lanes, locks, self.is_cut, fills, kernels)

    def _scaled(self, times: Rows) -> Rows:
        scaled: Rows = np.clip((times - self._start) // self._unit, 0, _LONGEST)
        return scaled

    def _spans(self, tile: Tile, rows: Rows) -> Rows:
        """Start, end and code. Busy spans are cut where kernels begin and end."""
        own = rows[(rows[:, 1] < Span.KINDS) & (rows[:, 3] > self._start)]
        locks = np.where(own[:, 1] == Span.LOCK, own[:, 4] & _LOCK_MASK, 0)
        spans: Rows = np.c_[own[:, 2:4], own[:, 1] | locks << ACTIVITY_BITS]
        calls, is_busy = rows[rows[:, 1] == Span.CALL], own[:, 1] == Span.BUSY
        if not len(calls):
            return spans
        sites, which = np.unique(calls[:, 4], return_inverse=True)
        named = (self._names.kernel(tile, site) for site in sites.tolist())
        numbers = np.array([self._kernels.setdefault(n, len(self._kernels) + 1) for n in named])
        busy = union(own[is_busy, 2], own[is_busy, 3])
        edges = np.unique(np.r_[busy, calls[:, 2], calls[:, 3]])
        latest = np.searchsorted(calls[:, 2], edges[:-1], "right") - 1
        kernels = numbers[which][latest] * ((latest >= 0) & (edges[:-1] < calls[latest, 3]))
        pieces = np.c_[edges[:-1], edges[1:], kernels << ACTIVITY_BITS][levels(busy, edges[:-1])]
        spans = np.concatenate([spans[~is_busy], pieces])
        ordered: Rows = spans[np.argsort(spans[:, 0], kind="stable")]
        return ordered

    def _last_fill(self, fifo: FifoInfo) -> Fill | None:
        """That of the last end which keeps objects under locks."""
        tiles = (Tile(*end) for end in reversed(fifo.ends) if self._names.device.contains(end))
        return next(filter(None, (self._fill(fifo, tile) for tile in tiles if tile.row)), None)

    def _fill(self, fifo: FifoInfo, tile: Tile) -> Fill | None:
        """An object counts from its release as full until its release as free. It is several
        units of the locks, if it is joined, split or repeated."""
        names, engine = self._names, self._names.engine
        signs = {
            engine.lock_number(tile, info.id): 1 if info.role == "full" else -1
            for info in names.design.locks
            if (info.fifo, info.tile) == (fifo.name, tile)
            and 0 <= info.id < names.device.limits(tile).locks
        }
        changes, units = [np.array([[self._start, 0]])], 0
        for number, sign in signs.items():
            lock, rows = engine.lock(number), self._releases.get(number, read_records(b""))
            initial, given = (
                lock.value + lock.taken - lock.given,
                np.r_[rows[:, 4] >> CAUSE_SHIFT, lock.given],
            )
            units += initial
            changes[0][0, 1] += sign * given[0] + initial * (sign > 0)
            # Records that were cut short do not tell the size of their last release.
            changes.append(np.c_[rows[:, 2], sign * np.diff(given)][: -1 if self.is_cut else None])
        depth = sum(each.fifo == fifo.name for each in names.buffers_in(tile)) or fifo.depth
        if not 0 < depth <= units:
            return None
        steps, parts = np.concatenate(changes), units // depth
        steps = steps[np.argsort(steps[:, 0], kind="stable")]
        steps[:, 1] = steps[:, 1].cumsum()
        if parts == 1 and not self.is_cut and (arriving := self._arriving(fifo, tile)):
            time, words, parts = arriving
            steps[:, 1] *= parts
            steps = np.r_[steps, [[max(time, steps[-1, 0]), steps[-1, 1] + words]]]
        steps[:, 0] = self._scaled(steps[:, 0])
        return Fill(tile, steps.astype("<u4").tobytes(), parts) if steps.min() >= 0 else None

    def _arriving(self, fifo: FifoInfo, tile: Tile) -> tuple[int, int, int] | None:
        """For an object that the run left unfinished: since when, its words, and those it needs."""
        for info in self._names.design.channels:
            if (info.name, info.tile, info.direction) == (fifo.name, tile, 0):
                slot = Slot.S2MM + info.channel % Slot.MM2S
                state = self._names.engine.state(self._names.engine.agent(tile, slot))
                if 0 < state.remaining < state.length:
                    return state.time, state.length - state.remaining, state.length
        return None


def _lock_name(names: Names, lock: int) -> str:
    info = names.lock_info(lock)
    if info and info.fifo:
        return f"{'room in' if info.role == 'free' else 'an object from'} '{info.fifo}'"
    return names.lock(lock)


def _merged(spans: Rows) -> Rows:
    """Joins each span to the one before, if it is of the same kind and follows at once."""
    if not len(spans):
        return spans
    apart = (spans[1:, 0] != spans[:-1, 1]) | (spans[1:, 2] != spans[:-1, 2])
    joined: Rows = spans[np.r_[True, apart]]
    joined[:, 1] = spans[np.r_[apart, True], 1]
    return joined
