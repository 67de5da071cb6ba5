"""The hardware's events as signals in time, worked out from what the engine has recorded.

A signal is the sorted array of the cycles at which it turns on and off.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import CAUSE_SHIFT, RECORD_FIELDS, Slot, Span, Wait, Work
from tilewright.target import Direction, Tile, TileKind
from tilewright.target.events import events
from tilewright.target.registers import MODULES, module_registers

Signal = NDArray[np.int64]
Levels = NDArray[np.bool_]

NEVER: Signal = np.zeros(0, np.int64)
ALWAYS: Signal = np.array([0, 1 << 62], np.int64)
#: A module's timer, among the numbers of its counters.
TIMER = -1

_CORE_SPANS = {
    "LOCK_STALL": Span.LOCK,
    "STREAM_STALL": Span.STREAM,
    "CASCADE_STALL": Span.CASCADE,
    "MEMORY_STALL": Span.MEMORY_STALL,
    "INSTR_LOCK_ACQUIRE_REQ": Span.ACQUIRE_REQUEST,
    "INSTR_LOCK_RELEASE_REQ": Span.RELEASED,
    "INSTR_STREAM_GET": Span.STREAM_GET,
    "INSTR_STREAM_PUT": Span.STREAM_PUT,
    "INSTR_CASCADE_GET": Span.CASCADE_GET,
    "INSTR_CASCADE_PUT": Span.CASCADE_PUT,
}
_STALLS = (Span.LOCK, Span.STREAM, Span.CASCADE, Span.MEMORY_STALL)
_ISSUES = {"INSTR_VECTOR": Work.VECTOR, "INSTR_LOAD": Work.LOAD, "INSTR_STORE": Work.STORE}
_WAITS: dict[int, Span] = {
    Wait.LOCK: Span.LOCK,
    **dict.fromkeys((Wait.STREAM_IN, Wait.STREAM_OUT, Wait.ARBITER), Span.STREAM),
    **dict.fromkeys((Wait.CASCADE_IN, Wait.CASCADE_OUT), Span.CASCADE),
}
_DMA_SPANS = {
    "START_TASK": Span.TASK_STARTED,
    "FINISHED_BD": Span.DESCRIPTOR_FINISHED,
    "FINISHED_TASK": Span.TASK_FINISHED,
    "STALLED_LOCK": Span.LOCK,
    "STREAM_STARVATION": Span.STREAM,
    "STREAM_BACKPRESSURE": Span.STREAM,
}
_LOCK_SPANS = {"ACQ_EQ": Span.ACQUIRED_EQUAL, "ACQ_GE": Span.ACQUIRED, "REL": Span.RELEASED}
_PORT_SPANS = {
    "RUNNING": Span.BUSY,
    "IDLE": Span.BUSY,
    "STALLED": Span.STREAM,
    "TLAST": Span.DESCRIPTOR_FINISHED,
}
_COMBINATIONS: tuple[Callable[[Levels, Levels], Levels], ...] = (
    lambda a, b: a & b,
    lambda a, b: a & ~b,
    lambda a, b: a | b,
    lambda a, b: a | ~b,
)
_DEEPEST_DERIVATION = 4


def read_records(data: bytes) -> NDArray[np.int64]:
    return np.frombuffer(data, np.int64).reshape(-1, len(RECORD_FIELDS))


def levels(signal: Signal, times: Signal) -> Levels:
    return np.asarray(np.searchsorted(signal, times, "right") % 2 == 1)


def union(starts: Signal, ends: Signal) -> Signal:
    if not len(starts):
        return NEVER
    order = np.argsort(starts, kind="stable")
    starts, reach = starts[order], np.maximum.accumulate(ends[order])
    apart = starts[1:] > reach[:-1]
    return np.stack([starts[np.r_[True, apart]], reach[np.r_[apart, True]]], 1).ravel()


def combine(rule: Callable[..., Levels], *signals: Signal) -> Signal:
    times = np.unique(np.concatenate([ALWAYS, *signals]))
    on = rule(*(levels(signal, times[:-1]) for signal in signals))
    return union(times[:-1][on], times[1:][on])


class Module(NamedTuple):
    """A part of a tile with its own events and trace unit."""

    tile: Tile
    name: str
    unit: int  # the trace unit's agent

    @staticmethod
    def of_tile(engine: Engine, tile: Tile) -> list[Module]:
        names = enumerate(MODULES[engine.device.kind(tile)])
        return [Module(tile, name, engine.agent(tile, Slot.TRACE + n)) for n, name in names]


def modules(engine: Engine) -> list[Module]:
    return [module for tile in engine.device.tiles() for module in Module.of_tile(engine, tile)]


class Signals:
    """Events that the engine knows nothing of (errors, say) never fire.

    Their names gather in `unmodelled`. A wait that has not ended lasts `until` then, and `counted`
    says when a module's counter has reached its value.
    """

    def __init__(
        self,
        engine: Engine,
        records: NDArray[np.int64],
        until: int,
        counted: Callable[[Module, int], Signal],
    ) -> None:
        self.engine, self._records, self._until, self._counted = engine, records, until, counted
        self._of_agent = cache(self._find_records)
        self._broadcast = cache(self._find_broadcast)
        self.unmodelled: set[str] = set()

    def _find_records(self, agent: int) -> NDArray[np.int64]:
        rows: NDArray[np.int64] = self._records[self._records[:, 0] == agent]
        state = self.engine.state(agent)
        is_worker = self.engine.place_of(agent)[1] <= Slot.CORE
        if is_worker and state.wait in _WAITS and state.time < self._until:
            return np.vstack([rows, [agent, _WAITS[state.wait], state.time, self._until, 0]])
        return rows

    def fields(self, module: Module, register: str) -> dict[str, int]:
        found = module_registers(module.name)[register]
        return found.unpack(self.engine.read_word(module.tile, found.offset))

    def event(self, module: Module, number: int, depth: int = 0) -> Signal:
        names = events(self.engine.device.arch, module.name)
        name = next((name for name in names if names[name] == number), "NONE")
        if name == "NONE" or depth > _DEEPEST_DERIVATION:
            return NEVER
        generated = self._spans([module.unit], Span.GENERATED, number)
        return combine(np.logical_or, generated, self._natural(module, name, depth))

    def _spans(self, agents: Sequence[int] | None, kind: Span, detail: int | None = None) -> Signal:
        rows = (
            self._records
            if agents is None
            else np.concatenate([self._records[:0], *map(self._of_agent, agents)])
        )
        rows = rows[rows[:, 1] == kind]
        if detail is not None:
            rows = rows[rows[:, 4] % (1 << CAUSE_SHIFT) == detail]
        return union(rows[:, 2], np.maximum(rows[:, 3], rows[:, 2] + 1))

    def _natural(self, module: Module, name: str, depth: int) -> Signal:
        core = [self.engine.agent(module.tile, Slot.CORE)]
        digit = int(found[0]) if (found := re.findall(r"\d+$", name)) else 0
        if name == "TRUE":
            return ALWAYS
        if name in _CORE_SPANS:
            return self._spans(core, _CORE_SPANS[name])
        if name in ("GROUP_STALL", "ACTIVE", "DISABLED"):  # A core that stalls is still active.
            kinds = _STALLS if name == "GROUP_STALL" else (*_STALLS, Span.BUSY)
            edges = np.concatenate([self._spans(core, kind) for kind in kinds])
            signal = union(edges[::2], edges[1::2])
            return combine(np.logical_not, signal) if name == "DISABLED" else signal
        if name in _ISSUES and self._counts_work(core[0]):
            return self._spans(core, Span.ISSUES, _ISSUES[name])
        if counter := re.fullmatch(r"PERF_CNT_?(\d).*|TIMER_VALUE_REACHED", name):
            return self._counted(module, int(counter[1] or TIMER))
        if name.startswith("INSTR_EVENT_"):
            return self._spans(core, Span.INSTRUCTION_EVENT, digit)
        if name.startswith("BROADCAST_"):
            return self._broadcast(digit, depth)
        if name.startswith("COMBO_EVENT_") and digit < 3:
            return self._combination(module, digit, depth)
        if name.startswith("EDGE_DETECTION_"):
            return self._edges(module, digit, depth)
        if name.startswith("PORT_"):
            return self._port(module, name.split("_")[1], digit)
        if dma := re.fullmatch(rf"DMA_(S2MM|MM2S)_(?:SEL)?(\d)_({'|'.join(_DMA_SPANS)})", name):
            return self._dma(module, Direction[dma[1]], int(dma[2]), _DMA_SPANS[dma[3]])
        if lock := re.fullmatch(rf"LOCK_(?:SEL)?(\d)_({'|'.join(_LOCK_SPANS)})", name):
            chosen = self.fields(module, f"Locks_Event_Selection_{lock[1]}")["Lock_Select"]
            return self._spans(
                None, _LOCK_SPANS[lock[2]], self.engine.lock_number(module.tile, chosen)
            )
        if "USER_EVENT_" not in name:
            self.unmodelled.add(name)
        return NEVER

    def _counts_work(self, core: int) -> bool:
        state = self.engine.state(core)
        return bool(state.counts_work) or state.wait == Wait.DISABLED

    def _find_broadcast(self, channel: int, depth: int) -> Signal:
        signal = NEVER
        for module in modules(self.engine):
            register = f"Event_Broadcast{channel}{'_A' if module.name == 'shim' else ''}"
            if number := self.fields(module, register)["Event"]:
                signal = combine(np.logical_or, signal, self.event(module, number, depth + 1))
        return signal

    def _combination(self, module: Module, number: int, depth: int) -> Signal:
        rule = _COMBINATIONS[self.fields(module, "Combo_event_control")[f"combo{number}"]]
        if number == 2:
            return combine(rule, *(self._combination(module, n, depth) for n in (0, 1)))
        inputs = list(self.fields(module, "Combo_event_inputs").values())[2 * number :][:2]
        return combine(rule, *(self.event(module, event, depth + 1) for event in inputs))

    def _edges(self, module: Module, number: int, depth: int) -> Signal:
        fields = self.fields(module, "Edge_Detection_event_control")
        signal = self.event(module, fields[f"Edge_Detection_Event_{number}"], depth + 1)
        wanted = [
            fields[f"Edge_Detection_{number}_Trigger_{edge}"] for edge in ("Rising", "Falling")
        ]
        times = signal[np.resize(np.array(wanted, bool), len(signal))]
        return union(times, times + 1)

    def _dma(self, module: Module, direction: Direction, channel: int, kind: Span) -> Signal:
        if self.engine.device.kind(module.tile) is TileKind.MEMORY:
            chosen = self.fields(module, "DMA_Event_Channel_Selection")
            channel = chosen[f"{direction.name}_Sel{channel}_Channel"]
        return self._spans([self.engine.channel(module.tile, direction, channel)], kind)

    @cached_property
    def _port_users(self) -> dict[tuple[Tile, int, int], list[int]]:
        """For each (tile, is master, port): the channels whose data passes it."""
        engine, users = self.engine, dict[tuple[Tile, int, int], list[int]]()
        for agent in engine.agents():
            if Slot.MM2S <= engine.place_of(agent)[1] < Slot.CORE:
                for tile, slave, master in engine.route(agent, engine.state(agent).packet).hops:
                    for port in ((tile, 0, slave), (tile, 1, master)):
                        users.setdefault(port, []).append(agent)
        return users

    def _port(self, module: Module, what: str, number: int) -> Signal:
        chosen = self.fields(module, f"Stream_Switch_Event_Port_Selection_{number // 4}")
        port = (module.tile, chosen[f"Port_{number}_Master_Slave"], chosen[f"Port_{number}_ID"])
        signal = self._spans(self._port_users.get(port, []), _PORT_SPANS[what])
        return combine(np.logical_not, signal) if what == "IDLE" else signal
