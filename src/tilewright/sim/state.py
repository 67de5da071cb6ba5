"""A copy of an array as it stands, under the user's names."""

from __future__ import annotations

import math
from typing import Any, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilewright.diagnostics import Location
from tilewright.formats.debug_map import BufferInfo
from tilewright.frozen import frozen
from tilewright.hostcode import read_place
from tilewright.sim.engine.protocol import Slot, State, Wait
from tilewright.sim.findings.names import Names

_DOING = {
    Wait.NOTHING: "running",
    Wait.STREAM_IN: "waiting for data",
    Wait.STREAM_OUT: "waiting to send",
    Wait.ARBITER: "waiting to send",
    Wait.CASCADE_IN: "waiting for the cascade",
    Wait.CASCADE_OUT: "waiting for the cascade",
    Wait.TASK: "idle",
    Wait.DISABLED: "disabled",
    Wait.DONE: "done",
}


@frozen
class CoreState:
    """`location` is the worker's line. `kernel_location` is the last that a kernel passed on."""

    worker: str
    doing: str
    location: Location | None
    kernel_location: Location | None


@frozen
class ChannelState:
    """`words` and `descriptors` are those of this run; `remaining` is of the open descriptor."""

    fifo: str | None
    doing: str
    words: int
    descriptors: int
    remaining: int


@frozen
class ArrayState:
    """Buffers and locks have names only if the design has a debug map."""

    buffers: dict[str, NDArray[Any]]
    locks: dict[str, int]
    channels: dict[str, ChannelState]
    cores: dict[tuple[int, int], CoreState]


def element_type(name: str) -> np.dtype[Any] | None:
    """The type that a debug map names, if NumPy has it."""
    if name == "bfloat16":
        return cast("np.dtype[Any]", np.dtype(ml_dtypes.bfloat16))
    found: np.dtype[Any] | None = np.dtype(name) if name in np.sctypeDict else None
    return found if found is not None and found.kind in "iuf" else None


def is_in_memory(names: Names, info: BufferInfo) -> bool:
    """A debug map comes from a file, so it may name anything."""
    device = names.device
    room = device.limits(info.tile).memory_size if device.contains(info.tile) else 0
    return 0 <= info.address < info.address + info.size <= room


def read_buffer(names: Names, info: BufferInfo) -> NDArray[Any]:
    """Plain bytes, if the type is not known."""
    data, dtype = names.engine.read(info.tile, info.address, info.size), element_type(info.dtype)
    if dtype is None or math.prod(map(abs, info.shape)) * dtype.itemsize != info.size:
        return np.frombuffer(data, np.uint8).copy()
    return np.frombuffer(data, dtype).reshape(tuple(map(abs, info.shape))).copy()


def _doing(names: Names, state: State) -> str:
    if state.wait == Wait.LOCK:
        return f"waiting for {names.lock(state.lock)}"
    return _DOING.get(Wait(state.wait), "stopped")


def state_of(names: Names) -> ArrayState:
    engine, design, device = names.engine, names.design, names.device
    channels, cores = {}, dict[tuple[int, int], CoreState]()
    for agent in engine.agents():
        (tile, slot), state = engine.place_of(agent), engine.state(agent)
        if slot < Slot.CORE:
            info = names.channel_info(agent)
            channels[names.hardware_channel(agent)] = ChannelState(
                info.name if info else None,
                _doing(names, state),
                state.words,
                state.objects,
                state.remaining,
            )
        elif slot == Slot.CORE:
            is_in_kernel = state.wait in (Wait.FAULTED, Wait.NOTHING) and tile not in names.machines
            place = read_place(state.place) if is_in_kernel else None
            cores[tile.column, tile.row] = CoreState(
                names.core_info(tile).name,
                _doing(names, state),
                names.agent_location(agent),
                place[0] if place else None,
            )
    buffers = {b.name: read_buffer(names, b) for b in design.buffers if is_in_memory(names, b)}
    locks = {
        info.name or names.lock(number): engine.lock(number).value
        for info in design.locks
        if device.contains(info.tile) and 0 <= info.id < device.limits(info.tile).locks
        for number in [engine.lock_number(info.tile, info.id)]
    }
    return ArrayState(buffers, locks, channels, cores)
