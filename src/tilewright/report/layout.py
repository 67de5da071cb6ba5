"""Describes a finished or stuck array as JSON: its tiles, routes, agents and timeline."""

from __future__ import annotations

from tilewright.report.journal import Entry
from tilewright.sim.array import Array
from tilewright.sim.engine.protocol import Slot
from tilewright.sim.findings.names import Names
from tilewright.target import Tile
from tilewright.target.kinds import SIDES


def describe_layout(names: Names) -> Entry:
    """What a configured array looks like before it has run."""
    return {
        "device": names.device.name,
        "columns": names.device.columns,
        "rows": names.device.rows,
        "tiles": [_tile(names, tile) for tile in names.device.tiles()],
        "routes": [route for source in names.engine.sources() if (route := _route(names, source))],
        "agents": [],
    }


def describe_run(array: Array, cycles: int) -> Entry:
    names, engine = array.names, array.engine
    agents = [_agent(names, agent) for agent in engine.agents()]
    agents = [a for a in agents if a["kind"] != "other"]
    entry: Entry = describe_layout(names) | {"agents": agents}
    if busiest := max(agents, key=lambda agent: agent["busy"], default=None):
        entry["bottleneck"] = {
            "name": busiest["name"],
            "busy": min(1, busiest["busy"] / max(cycles, 1)),
        }
    if array.settings.timeline:
        from tilewright.report.timeline import pack_timeline

        entry["timeline"] = pack_timeline(
            engine.records(), array.started, [a["id"] for a in agents]
        )
        locks = entry["timeline"].pop("locks")
        entry["locks"] = {str(lock): _lock_name(names, lock) for lock in locks}
    return entry


def _lock_name(names: Names, lock: int) -> str:
    info = names.lock_info(lock)
    if info and info.fifo:
        return f"{'room in' if info.role == 'free' else 'an object from'} '{info.fifo}'"
    return names.lock(lock)


def _agent(names: Names, agent: int) -> Entry:
    (tile, slot), state = names.engine.place_of(agent), names.engine.state(agent)
    kinds = {Slot.CORE.value: "core", Slot.COUNT.value: "sequence"}
    info = names.core_info(tile) if slot == Slot.CORE else names.channel_info(agent)
    return {
        "id": agent,
        "name": names.agent(agent),
        "kind": "channel" if slot < Slot.CORE else kinds.get(slot, "other"),
        "tile": tile,
        "location": str(info.location) if info and info.location else None,
        "fifo": info.name if info and slot < Slot.CORE else None,
        "busy": state.busy,
        "on_locks": state.on_locks,
        "on_streams": state.on_streams,
        "words": state.words,
    }


def _tile(names: Names, tile: Tile) -> Entry:
    core = names.core_info(tile)
    buffers = sorted(names.buffers_in(tile), key=lambda buffer: buffer.address)
    return {
        "tile": tile,
        "kind": names.device.kind(tile),
        "memory": names.device.limits(tile).memory_size,
        "worker": (core.name or "worker") if core.program else None,
        "stack": core.stack_size,
        "buffers": [
            {"name": b.name, "address": b.address, "size": b.size, "fifo": b.fifo} for b in buffers
        ],
    }


def _route(names: Names, source: int) -> Entry | None:
    """The wires between tiles that a source's data can take."""
    links = set()
    for route in names.engine.routes(source):
        for tile, _, master in route.hops:
            port = names.device.dest_ports(tile)[master]
            if port.bundle in SIDES and (other := names.device.neighbour(tile, port.bundle)):
                links.add((*tile, *other, port.channel))
    info = names.channel_info(source)
    return (
        {"name": info.name if info else names.agent(source), "links": sorted(links)}
        if links
        else None
    )
