"""Words the engine's notices as findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tilewright import hostcode
from tilewright.diagnostics import Diagnostic, Location, Note
from tilewright.sim.engine.protocol import Notice, NoticeKind, Slot
from tilewright.sim.findings.whereabouts import whereabouts
from tilewright.sim.findings.wording import count_of, ordinal
from tilewright.sim.memory import MISSING_ARGUMENTS, MISSING_STRIDE, HostRange
from tilewright.target import Tile, TileKind, register_at
from tilewright.target.packets import STREAM_HEADER
from tilewright.target.registers import BLOCKS, SLAVE_SLOT, SWITCH_SLOTS

if TYPE_CHECKING:
    from tilewright.sim.findings.names import Names

#: The driver ends a run that takes longer than this many seconds.
DRIVER_TIMEOUT = 2


def word_notice(names: Names, notice: Notice, ranges: Sequence[HostRange | None]) -> Diagnostic:
    match notice.kind:
        case NoticeKind.OUT_OF_BOUNDS | NoticeKind.INTO_SLACK:
            return _out_of_bounds(names, notice, ranges)
        case NoticeKind.SENDS_UNWRITTEN:
            return _sends_unwritten(names, notice)
        case NoticeKind.LOCK_OVERFLOW:
            return _lock_overflow(names, notice)
        case NoticeKind.QUEUE_FULL | NoticeKind.PUSH_DROPPED:
            return _queue_overflow(names, notice)
        case NoticeKind.DESCRIPTOR_IN_USE:
            return _descriptor_in_use(names, notice)
        case NoticeKind.SHADOWED_RULE | NoticeKind.NO_RULE:
            return _packet_rule(names, notice)
        case NoticeKind.UNEVEN_LOCK:
            from tilewright.sim.findings.ordering import uneven_lock

            return uneven_lock(names, notice)
        case NoticeKind.ODD_ADDRESS:
            return odd_address(names, notice.op, names.argument(notice.first), notice.third)
    register = register_at(names.device.kind(names.engine.place_of(notice.agent)[0]), notice.first)
    feature = {
        NoticeKind.UNKNOWN_REGISTER: register.name if register else f"offset {notice.first:#x}",
        NoticeKind.CHANNEL_MODE: "out-of-order descriptors or counted ends on TLAST",
        NoticeKind.CONTROL_OPERATION: f"control packets with operation {notice.first}",
    }[NoticeKind(notice.kind)]
    message = f"{names.agent(notice.agent)} uses {feature}, which the simulator does not model"
    return Diagnostic(message, names.op_location(notice.op), kind="unmodelled")


def word_fault(names: Names, notice: Notice) -> Diagnostic | str:
    """A finding of core code, or the text that it prints."""
    tile, _ = names.engine.place_of(notice.agent)

    def buffer_name(address: int) -> str | None:
        buffer = names.buffer_at(tile, address)
        return buffer.name if buffer else None

    def writer(address: int) -> Location | None:
        from tilewright.sim.findings.ordering import parameter_write

        return parameter_write(names, tile, address)

    return hostcode.explain(
        hostcode.Fault.read(notice.first),
        core=names.core(tile),
        site=lambda number: names.site(tile, number).location,
        buffer=buffer_name,
        writer=writer,
    )


def numerics_unwatched() -> Diagnostic:
    message = "--numerics does not look into machine code, which this design runs"
    advice = "build it with TILEWRIGHT_BACKEND=host"
    return Diagnostic(message, None, (), advice, "numerics", "warning")


def lost_statics(names: Names) -> Diagnostic | None:
    """For the first run after another context's."""
    core = next((core for core in names.design.cores if core.carried), None)
    if core is None:
        return None
    variables = ", ".join(f"'{name}'" for name in core.carried)
    message = (
        f"{names.core(Tile(*core.tile))} keeps {variables} from call to call, and now starts again "
        "from the initial value"
    )
    advice = "keep what must outlast a run in a host buffer"
    return Diagnostic(message, core.location, (), advice, "uninitialized", "warning")


def update_of_unwritten(names: Names, op: int, tile: Tile, offset: int) -> Diagnostic:
    buffer = names.buffer_at(tile, (names.device.memory_base(tile, tile) or 0) + offset)
    what = f"'{buffer.name}'" if buffer else f"address {offset:#x} of tile {tile}"
    message = f"the sequence adds a scratchpad's word to {what}, which nothing has written"
    advice = "it is taken for 0 here; write a 0 first, or give the buffer an initial value"
    return Diagnostic(message, names.op_location(op), (), advice, "uninitialized", "warning")


def odd_address(names: Names, op: int, what: str, dropped: int) -> Diagnostic:
    message = (
        f"a transfer's offset into {what} is not a whole number of 4-byte words; the firmware "
        f"rounds it down, so the transfer starts {count_of(dropped, 'byte')} early"
    )
    advice = "use offsets that are multiples of 4 bytes"
    return Diagnostic(message, names.op_location(op), (), advice, "misaligned", "warning")


def header_from_data(names: Names, notice: Notice) -> Diagnostic | None:
    """A remark if the word is a well-formed header, since data may bring their own."""
    word, packet = notice.first, STREAM_HEADER.unpack(notice.first)["id"]
    sinks = names.engine.route(notice.agent, packet).sinks
    if any(names.engine.place_of(sink)[1] == Slot.CONTROL for sink in sinks):
        return None
    message = (
        f"{names.agent(notice.agent)} feeds a packet route with a descriptor that has no packet "
        f"header, so its first word of data, {word:#x}, is taken for the header of packet {packet}"
    )
    return Diagnostic(
        message,
        names.op_location(notice.second) or names.agent_location(notice.agent),
        help="give the descriptor a packet with the id of its flow",
        kind="missing-header",
        severity="remark" if word.bit_count() % 2 else "warning",
    )


def _out_of_bounds(names: Names, notice: Notice, ranges: Sequence[HostRange | None]) -> Diagnostic:
    tile, slot = names.engine.place_of(notice.agent)
    address, size, writes = notice.first, notice.second, slot < Slot.MM2S
    doing = f"{names.transfer(notice.agent)} {'writes' if writes else 'reads'}"
    # Hosts that want no trace often pass no buffer for it, and hardware lets them.
    feeder = names.engine.state(notice.agent).feeder
    is_trace = feeder >= 0 and names.engine.place_of(feeder)[1] >= Slot.TRACE
    if not tile.row and address >= MISSING_ARGUMENTS:
        argument = names.argument((address - MISSING_ARGUMENTS) // MISSING_STRIDE)
        given = count_of(sum(part is not None for part in ranges), "buffer")
        message = (
            f"{'the trace goes to' if is_trace else doing} "
            f"{argument}, and the run was given {given}"
        )
        return Diagnostic(
            message,
            names.op_location(notice.third),
            kind="out-of-bounds",
            severity="warning" if is_trace else "error",
        )
    if tile.row:
        message = f"{doing} {size} bytes from address {address:#x}, outside the design's memory"
    else:
        message = f"{doing} {_host_bytes(names, address, size, ranges)}"
    info = names.channel_info(notice.agent)
    location = names.op_location(notice.third) or (info.location if info else None)
    advice = "make the transfer's offset, sizes and strides fit the buffer, or pass a larger one"
    if writes and notice.kind == NoticeKind.OUT_OF_BOUNDS and not is_trace:
        return Diagnostic(message, location, (), advice, "out-of-bounds")
    spared = Note("this does no harm only while it stays in the buffer's last page")
    notes = (spared,) if writes and notice.kind == NoticeKind.INTO_SLACK else ()
    return Diagnostic(message, location, notes, advice, "out-of-bounds", "warning")


def _host_bytes(names: Names, address: int, size: int, ranges: Sequence[HostRange | None]) -> str:
    starts = [(r.allocation.address + r.offset, n, r.size) for n, r in enumerate(ranges) if r]
    if not (below := [entry for entry in starts if entry[0] <= address]):
        return f"{size} bytes at host address {address:#x}, where there is no buffer"
    start, number, length = max(below)
    first = address - start
    return f"bytes {first} to {first + size} of {names.argument(number)}, which has {length} bytes"


def _sends_unwritten(names: Names, notice: Notice) -> Diagnostic:
    tile, _ = names.engine.place_of(notice.agent)
    buffer = names.dma_buffer(tile, notice.first)
    what = f"'{buffer.name}'" if buffer else f"address {notice.first:#x}"
    message = (
        f"{names.agent(notice.agent)} sends {notice.third} words from {what}, and nothing has "
        f"written word {notice.second}"
    )
    calls = [site for site in names.core_info(tile).sites if site.kind == "call"]
    notes = tuple(Note(f"{names.core(tile)} calls '{c.name}'", c.location) for c in calls[:3])
    advice = "tile memory keeps what the last design left there; write the whole object"
    location = buffer.location if buffer else None
    return Diagnostic(
        message, location, tuple(dict.fromkeys(notes)), advice, "uninitialized", "warning"
    )


def _lock_overflow(names: Names, notice: Notice) -> Diagnostic:
    tile, slot = names.engine.place_of(notice.agent)
    info = names.channel_info(notice.agent) or names.lock_info(notice.first)
    location = info.location if info else None
    if slot == Slot.CORE:
        location = names.site(tile, notice.third).location
    top = names.device.limits(tile).max_lock_value
    message = (
        f"{names.agent(notice.agent)} takes {names.lock(notice.first)} to {notice.second}, "
        f"and a lock counts from 0 to {top}; the release is lost"
    )
    advice = "acquire the lock as often as it is released"
    return Diagnostic(message, location, (), advice, "lock-overflow", "warning")


def _queue_overflow(names: Names, notice: Notice) -> Diagnostic:
    depth = names.device.limits(names.engine.place_of(notice.agent)[0]).queue_depth
    channel = names.agent(notice.agent)
    if notice.kind == NoticeKind.PUSH_DROPPED:
        message = f"a push onto {channel} is lost: one task is running and {depth} are queued"
    else:
        message = (
            f"the {ordinal(notice.first + 1)} push in a row onto {channel} can be lost: a channel "
            f"runs one task and queues {depth}, and nothing "
            f"has waited for the {notice.first} before"
        )
    advice = "wait for an earlier transfer first, or merge transfers with a further dimension"
    return Diagnostic(
        message, names.op_location(notice.op), (), advice, "queue-overflow", "warning"
    )


def _descriptor_in_use(names: Names, notice: Notice) -> Diagnostic:
    tile, _ = names.engine.place_of(notice.agent)
    user = names.transfer(notice.agent)
    message = (
        f"descriptor {notice.first} of tile {tile} is rewritten while {user} may still need it"
    )
    note = Note(
        f"{user} was started here, and nothing has waited for it", names.op_location(notice.second)
    )
    advice = (
        "freeing a task does not wait for it: await it, or a transfer that depends on it, first"
    )
    return Diagnostic(
        message, names.op_location(notice.op), (note,), advice, "bd-in-use", "warning"
    )


def _packet_rule(names: Names, notice: Notice) -> Diagnostic:
    tile, port = names.engine.tile_numbered(notice.first >> 8), notice.first & 0xFF
    where = f"port {names.device.source_ports(tile)[port]} of tile {tile}"
    lines = {r.slot: r.location for r in names.design.rules if (r.tile, r.port) == (tile, port)}
    if notice.kind == NoticeKind.NO_RULE:
        message = (
            f"packet {notice.second} from {names.agent(notice.agent)} "
            f"matches no rule of {where}, and is dropped"
        )
        return Diagnostic(message, lines.get(0), kind="shadowed-route", severity="warning")

    def rule(slot: int) -> str:
        offset = BLOCKS[names.device.kind(tile)].switch + SWITCH_SLOTS + 16 * port + 4 * slot
        fields = SLAVE_SLOT.unpack(names.engine.read_word(tile, offset))
        return f"rule {slot} (mask {fields['mask']}, value {fields['id']})"

    winner, loser = divmod(notice.third, 256)
    message = (
        f"packet {notice.second} matches {rule(loser)} of {where}, but "
        f"{rule(winner)} comes first and sends it elsewhere"
    )
    notes = (Note("the rule that takes it", lines[winner]),) if lines.get(winner) else ()
    advice = "put the narrower rule first, or choose packet ids that the masks tell apart"
    return Diagnostic(message, lines.get(loser), notes, advice, "shadowed-route", "warning")


def spinning_core(names: Names, agent: int, seconds: float) -> Diagnostic:
    tile, state = names.engine.place_of(agent)[0], names.engine.state(agent)
    location, notes = names.site(tile, state.site).location, whereabouts(names, tile, state.site)
    if state.place and (place := hostcode.read_place(state.place)):
        notes.append(Note(f"{place[1]} was called here", location))
        location = place[0]
    message = (
        f"{names.core(tile)} has computed for {seconds:g} s without touching a lock or a stream"
    )
    advice = "look for a loop that never ends; TILEWRIGHT_WATCHDOG sets the seconds allowed"
    return Diagnostic(message, location, tuple(notes), advice, "watchdog")


def endless_run(names: Names, seconds: float) -> Diagnostic:
    engine = names.engine
    waiting = engine.state(engine.controller)
    what = names.transfer(waiting.peer) if waiting.peer >= 0 else "the sequence"
    message = f"the array has been busy for {seconds:g} s, and {what} has not moved"
    return Diagnostic(
        message,
        names.op_location(waiting.op),
        _busiest(names),
        "TILEWRIGHT_WATCHDOG sets the seconds allowed",
        "watchdog",
    )


def slow_run(names: Names, cycles: int) -> Diagnostic:
    seconds = cycles / names.engine.timing.clock
    message = (
        f"this run takes an estimated {seconds:.1f} s on the device, and the "
        f"driver ends any run after about {DRIVER_TIMEOUT} s"
    )
    notes, advice = _busiest(names), "split the work over several runs, or vectorise the kernel"
    location = names.sequence.location or (notes[0].location if notes else None)
    return Diagnostic(message, location, notes, advice, "watchdog", "warning")


def _busiest(names: Names) -> tuple[Note, ...]:
    engine = names.engine
    agents = [agent for agent in engine.agents() if agent != engine.controller]
    if not agents:
        return ()
    agent = max(agents, key=lambda a: engine.state(a).busy)
    tile, slot = engine.place_of(agent)
    is_core = slot == Slot.CORE and names.device.kind(tile) is TileKind.CORE
    return (
        Note(
            f"the busiest is {names.agent(agent)}",
            names.core_info(tile).location if is_core else None,
        ),
    )
