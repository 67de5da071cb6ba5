"""Words what nothing in a design puts in order: races, and drains that nothing waits for."""

from __future__ import annotations

from collections import defaultdict

from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.formats.transaction import Transaction
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.protocol import Awaited, Notice, Slot
from tilewright.sim.findings.names import Names
from tilewright.target import BlockWrite, MaskWrite, Tile, Write


def unawaited(names: Names, channel: int) -> Diagnostic | None:
    """A wait that ended later counts, if data or locks connect its channel with this one."""
    engine = names.engine
    state, reason = engine.state(channel), "its last word arrives after the last wait has ended"
    if state.awaited == Awaited.BY_ANOTHER:
        if any(engine.state(a).awaited == Awaited.ITSELF for a in _connected(engine, channel)):
            return None
        reason = "none of the transfers that the sequence waits for depends on it"
    return Diagnostic(
        f"nothing waits for {names.transfer(channel)}, so a device can report that the run is "
        "complete before the data have landed",
        names.op_location(state.op),
        (Note(reason),),
        "pass wait=True to the drain, or issue a token and await it",
        "unawaited",
        "warning",
    )


def _connected(engine: Engine, start: int) -> set[int]:
    agents = [agent for agent in engine.agents() if agent != engine.controller]
    states = {agent: engine.state(agent) for agent in agents}
    pairs = [(a, other) for a, state in states.items() for other in (state.feeder, state.peer)]
    for agent, state in states.items():
        if state.words and engine.place_of(agent)[1] in range(Slot.MM2S, Slot.TRACE):
            pairs += [(agent, sink) for route in engine.routes(agent) for sink in route.sinks]
    for tile in engine.device.tiles():
        numbers = range(engine.device.limits(tile).locks)
        locks = (engine.lock(engine.lock_number(tile, number)) for number in numbers)
        pairs += [(lock.acquirer, lock.releaser) for lock in locks]
    neighbours = defaultdict(set)
    for first, second in (pair for pair in pairs if min(pair) >= 0):
        neighbours[first].add(second)
        neighbours[second].add(first)
    seen, pending = {start}, [start]
    while pending:
        pending += (fresh := neighbours[pending.pop()] - seen)
        seen |= fresh
    return seen


def uneven_lock(names: Names, notice: Notice) -> Diagnostic:
    taker, late = notice.agent, notice.second
    tile, slot = names.engine.place_of(late)
    buffer = names.dma_buffer(tile, notice.third)
    what = f"'{buffer.name}'" if buffer else f"the object at {notice.third:#x}"
    message = (
        f"{names.agent(taker)} takes {what} before {names.agent(late)} has "
        f"{'filled' if slot < Slot.MM2S else 'sent'} its part"
    )
    note = Note(
        f"that channel shares {names.lock(notice.first)} with another, whose releases were "
        "counted in place of its own",
        names.agent_location(late),
    )
    advice = "give each channel's part of the object a pair of locks of its own"
    return Diagnostic(message, names.agent_location(taker), (note,), advice, "race", "warning")


def parameter_write(names: Names, core: Tile, address: int) -> Location | None:
    """The line of the sequence that gave a word, at an address of the core's, its present value."""
    device = names.device
    for owner in filter(None, device.windows(core)):
        offset = address - (device.memory_base(core, owner) or 0)
        if 0 <= offset < device.limits(owner).memory_size:
            return _last_write(
                names, device.address(owner, offset), names.engine.read_word(owner, offset)
            )
    return None


def _last_write(names: Names, address: int, value: int) -> Location | None:
    def writes(op: object) -> bool:
        if isinstance(op, BlockWrite):
            return 0 <= address - op.address < 4 * len(op.words)
        if isinstance(op, MaskWrite):
            return op.address == address
        return isinstance(op, Write) and (op.address, op.value) == (address, value)

    ops = Transaction.from_bytes(names.instructions).ops if names.instructions else ()
    done = ops[: names.engine.state(names.engine.controller).op + 1]
    return names.op_location(max((n for n, op in enumerate(done) if writes(op)), default=-1))
