"""Reads a finished, stuck or merely configured array into the values of `sim.result`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tilewright.diagnostics import Diagnostic
from tilewright.formats.xclbin import Xclbin
from tilewright.settings import Settings
from tilewright.sim.array import Array
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.ops import lower_configuration
from tilewright.sim.engine.protocol import (
    RECORDING_TRACE,
    USE_READ,
    USE_WRITTEN,
    Counter,
    Slot,
)
from tilewright.sim.findings.names import Names
from tilewright.sim.job import Outcome
from tilewright.sim.result import (
    Agent,
    AgentKind,
    Buffer,
    Fifo,
    Kernel,
    Layout,
    Route,
    RunResult,
    TileUse,
)
from tilewright.target import Tile, npu_with
from tilewright.target.kinds import SIDES


def describe_run(
    array: Array,
    outcome: Outcome | None,
    before: Sequence[int],
    after: Sequence[int],
    findings: Sequence[Diagnostic],
) -> RunResult:
    """`outcome` is None if the run failed. `before` and `after` are the buffers' checksums."""
    engine = array.engine
    cycles = outcome.cycles if outcome else engine.counter(Counter.NOW) - array.started
    run = RunResult(array.device.name, outcome is not None, cycles, engine.timing.clock)
    if outcome and before:
        uses = list(enumerate(outcome.uses))
        # A trace differs with timing by its nature, and may share a buffer with a result.
        traced = engine.counter(Counter.RECORDING) & RECORDING_TRACE
        run = replace(
            run,
            inputs={n: before[n] for n, use in uses if use & USE_READ},
            outputs={n: after[n] for n, use in uses if use & USE_WRITTEN and not traced},
        )
    if array.settings.details:
        agents = tuple(filter(None, (_agent(array.names, agent) for agent in engine.agents())))
        run = replace(
            run,
            layout=_layout(array.names),
            agents=agents,
            kernels=_kernels(array.names, agents),
            remarks=_remarks(array.names, agents),
            design=array.design,
            findings=tuple(findings),
            launch=engine.timing.launch,
            switch=array.switch * 10**9 // engine.timing.clock,
            host_bandwidth=int(engine.timing.bandwidth(max(array.device.burst_lengths))),
        )
        if not outcome and any(finding.kind == "deadlock" for finding in findings):
            from tilewright.sim.findings.deadlock import Explainer

            run = replace(run, stalls=Explainer(array.names).stalls([a.id for a in agents]))
        if array.settings.timeline:
            run = _with_recording(run, array)
    return run


def describe_design(xclbin: bytes) -> Layout:
    """The array as an xclbin configures it."""
    image = Xclbin.from_bytes(xclbin)
    debug_map, pdi = image.extras.debug_map, image.kernels[0].pdi
    family = "npu1" if any(d.device.startswith("npu1") for d in debug_map.designs) else "npu2"
    engine = Engine(npu_with(family, image.columns), Settings())
    engine.configure(lower_configuration(engine.device, pdi).ops)
    return _layout(Names(engine, debug_map, pdi, b""))


def _layout(names: Names) -> Layout:
    device = names.device
    tiles = tuple(_tile(names, tile) for tile in device.tiles())
    routes = tuple(filter(None, (_route(names, source) for source in names.engine.sources())))
    fifos = tuple(Fifo(f.name, f.depth, f.ends, f.sources, f.location) for f in names.design.fifos)
    return Layout(names.design.name, device.name, device.columns, device.rows, tiles, routes, fifos)


def _agent(names: Names, agent: int) -> Agent | None:
    """Control ports and trace units are left out."""
    (tile, slot), state = names.engine.place_of(agent), names.engine.state(agent)
    kinds: dict[int, AgentKind] = {Slot.CORE: "core", Slot.COUNT: "sequence"}
    if slot >= Slot.CORE and slot not in kinds:
        return None
    info = names.core_info(tile) if slot == Slot.CORE else names.channel_info(agent)
    return Agent(
        id=agent,
        name=names.agent(agent),
        kind=kinds.get(slot, "channel"),
        tile=tile,
        location=str(info.location) if info and info.location else None,
        fifo=info.name if info and slot < Slot.CORE else None,
        busy=state.busy,
        on_locks=state.on_locks,
        on_streams=state.on_streams,
        words=state.words,
        on_memory=state.on_memory,
        issues=state.issues,
        products=state.products,
    )


def _with_recording(run: RunResult, array: Array) -> RunResult:
    from tilewright.sim.causes import critical_path, stalls_by_cause
    from tilewright.sim.timeline import Recording

    recording = Recording(array.names, array.started)
    records = recording.of_agent
    agents = tuple(
        replace(agent, stalled_by=stalls_by_cause(records[agent.id]))
        if agent.id in records
        else agent
        for agent in run.agents
    )
    last, end = array.engine.controller, array.started + run.cycles
    if recording.is_cut:
        last, end = recording.reach
    path = critical_path(records, last, array.started, end) if run.finished else ()
    return replace(run, agents=agents, timeline=recording.timeline(agents), critical_path=path)


def _kernels(names: Names, agents: Sequence[Agent]) -> tuple[Kernel, ...]:
    rows: dict[str, list[tuple[int, int, int, int]]] = {}
    for tile in (Tile(*agent.tile) for agent in agents if agent.kind == "core"):
        for calls in names.engine.kernel_calls(tile):
            row = calls.ended, calls.cycles, 1, calls.issues
            rows.setdefault(names.kernel(tile, calls.site), []).append(row)
    return tuple(Kernel(name, *map(sum, zip(*own, strict=True))) for name, own in rows.items())


def _remarks(names: Names, agents: Sequence[Agent]) -> tuple[str, ...]:
    cores = (names.core_info(Tile(*agent.tile)) for agent in agents if agent.kind == "core")
    lines = (f"{loop.location}: remark: {loop.remark}" for core in cores for loop in core.loops)
    return tuple(dict.fromkeys(lines))


def _tile(names: Names, tile: Tile) -> TileUse:
    core = names.core_info(tile)
    buffers = sorted(names.buffers_in(tile), key=lambda buffer: buffer.address)
    return TileUse(
        tile=tile,
        kind=names.device.kind(tile).value,
        memory=names.device.limits(tile).memory_size,
        worker=(core.name or "worker") if core.program else None,
        stack=core.stack_size,
        buffers=tuple(Buffer(b.name, b.address, b.size, b.fifo) for b in buffers),
    )


def _route(names: Names, source: int) -> Route | None:
    links = set()
    for route in names.engine.routes(source):
        for tile, _, master in route.hops:
            port = names.device.dest_ports(tile)[master]
            if port.bundle in SIDES and (other := names.device.neighbour(tile, port.bundle)):
                links.add((*tile, *other, port.channel))
    if not links:
        return None
    info = names.channel_info(source)
    return Route(info.name if info else names.agent(source), tuple(sorted(links)))
