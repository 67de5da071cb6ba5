"""`--aie-insert-trace-flows`: getting trace packets to the host, and starting and stopping units.

All units send to one shim, whose DMA writes the packets to a host buffer. That shim also raises
the broadcast events that start and stop them together and reset their timers.
"""

from __future__ import annotations

from collections import Counter
from itertools import cycle

from xdsl.dialects.builtin import MemRefType, i8

from tilewright.ir import error, note
from tilewright.ir.builder import Builder, body_of, children, descendants, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.trace_units import event_number, module_of, packet_type_of
from tilewright.ir.types import byte_size
from tilewright.passes import overlay
from tilewright.passes.objectfifo.plan import channels_in_use
from tilewright.passes.sequence.writebd import writebd_op
from tilewright.passes.tiles import Tiles
from tilewright.passes.trace.registers import broadcast_event
from tilewright.target import Bundle, Direction, MaskWrite, Tile, TileKind, TileWriter, Write
from tilewright.target.ports import MAX_PACKET_ID

_OWN_EVENTS = {aie.TraceStartEventOp: "USER_EVENT_1", aie.TraceStopEventOp: "USER_EVENT_0"}


def insert_trace_flows(
    device: aie.DeviceOp,
    *,
    shim_channel: int = 1,
    default_bd_id: int = 15,
    packet_id_start: int = 1,
    burst_length: int = 64,
    distribute_channels: bool = False,
    lateral_routing: bool = False,
    lateral_target_col: int = -1,
) -> None:
    """Routes each trace to a shim, and makes the sequence collect, start and stop them."""
    for tile in children(device, aie.LogicalTileOp):
        aie.position_of(tile.result)
    if not (traces := children(device, aie.TraceOp)) or _collects_by_hand(device):
        return
    sequence, settings = _host_config(device)
    argument, offset = _trace_buffer(sequence, settings)
    _number_packets(device, traces, packet_id_start)
    shim = _choose_shim(device, settings.egress_shim_col, lateral_routing, lateral_target_col)
    free = sorted(_free_channels(device, shim), key=lambda channel: channel != shim_channel)
    channels = free[: 2 if distribute_channels and len(traces) > 1 and default_bd_id else 1]
    shim_op = Tiles(device).op(shim, settings)
    overlay.name_controller(shim_op)
    for trace, channel in zip(traces, cycle(channels), strict=False):
        _route(trace, shim_op, channel)
    starts = children(sequence, aie.TraceStartConfigOp)
    at = Builder.at_start(body_of(sequence), settings)
    if starts:
        at = Builder.after(starts[-1], settings)
    control = _Control(device, traces, shim_op)
    control.reset_timers(at)
    for number, channel in enumerate(channels):
        place = argument, offset + number * settings.buffer_size
        control.collect(
            at, channel, default_bd_id - number, place, settings.buffer_size, burst_length
        )
    control.signal(at, aie.TraceStartEventOp)
    control.signal(Builder.at_end(body_of(sequence), settings), aie.TraceStopEventOp)
    erase(settings)


def _collects_by_hand(device: aie.DeviceOp) -> bool:
    """Before there was `aie.trace.host_config`, a design had flows and a transfer of its own."""
    sources = descendants(device, aie.PacketSourceOp)
    is_routed = any(source.bundle is Bundle.TRACE for source in sources)
    return is_routed and not descendants(device, aie.TraceHostConfigOp)


def _host_config(device: aie.DeviceOp) -> tuple[aie.RuntimeSequenceOp, aie.TraceHostConfigOp]:
    if not (sequences := children(device, aie.RuntimeSequenceOp)):
        raise error(device, "this design has traces, but no runtime sequence to collect them")
    for sequence in sequences:
        for settings in children(sequence, aie.TraceHostConfigOp):
            return sequence, settings
    raise error(sequences[0], "this design has traces, so its sequence needs aie.trace.host_config")


def _trace_buffer(
    sequence: aie.RuntimeSequenceOp, settings: aie.TraceHostConfigOp
) -> tuple[int, int]:
    """The argument that takes the packets, and the byte at which they start."""
    body = body_of(sequence)
    buffers = [argument for argument in body.args if isinstance(argument.type, MemRefType)]
    if settings.arg_idx is not None:
        return settings.arg_idx, 0
    if not settings.reuse_output_buffer:
        body.insert_arg(MemRefType(i8, [settings.buffer_size]), len(body.args))
        return len(buffers), 0
    if not buffers or len(buffers) < len(body.args):
        message = "the trace can follow the last buffer only in a sequence of fixed-size buffers"
        raise error(sequence, message, help="give the trace a buffer of its own")
    return len(buffers) - 1, byte_size(buffers[-1].type)


def _number_packets(device: aie.DeviceOp, traces: list[aie.TraceOp], first_id: int) -> None:
    owners: dict[int, aie.TracePacketOp] = {}
    units: dict[tuple[Tile, str], aie.TraceOp] = {}
    for trace in traces:
        tile = aie.position_of(trace.tile)
        if (first := units.setdefault((tile, module_of(trace)), trace)) is not trace:
            raise error(
                trace, f"a unit of tile {tile} is traced twice", note(first, "this is the other")
            )
        for kind in _OWN_EVENTS:
            if not children(trace, kind):
                raise error(trace, f"this trace needs an {kind.name}")
        if not children(trace, aie.TracePacketOp):
            Builder.at_start(body_of(trace), trace)(aie.TracePacketOp(None, packet_type_of(trace)))
        packet = children(trace, aie.TracePacketOp)[0]
        if packet.id is not None and (other := owners.setdefault(packet.id, packet)) is not packet:
            raise error(
                packet,
                f"two traces have the packet id {packet.id}",
                note(other, "this is the other"),
            )
    free = (number for number in range(max(first_id, 1), MAX_PACKET_ID + 1) if number not in owners)
    for trace in sorted(traces, key=lambda op: aie.position_of(op.tile)):
        packet = children(trace, aie.TracePacketOp)[0]
        packet.id = packet.id or next(free, None)
        if packet.id is None:
            raise error(device, f"there are more traces than packet ids up to {MAX_PACKET_ID}")


def _free_channels(device: aie.DeviceOp, shim: Tile) -> list[int]:
    """FIFOs get their channels later, so enough are kept back for those that end on the shim."""
    taken = channels_in_use(device)
    waiting = Counter(
        aie.position_of(tile)
        for fifo in children(device, aie.ObjectFifoOp)
        for tile in fifo.consumerTiles
    )
    count = device.target.limits(shim).channels
    free = [channel for channel in range(count) if (shim, Direction.S2MM, channel) not in taken]
    return free[waiting[shim] :]


def _choose_shim(device: aie.DeviceOp, column: int, lateral: bool, lateral_column: int) -> Tile:
    shims = list(device.target.tiles(TileKind.SHIM))
    if lateral and lateral_column >= 0:
        column = lateral_column
    if Tile(column, 0) not in shims:
        raise error(device, f"traces cannot leave by column {column}: it has no shim with a DMA")
    busy = {core.position.column for core in children(device, aie.CoreOp)}
    shims.sort(key=lambda shim: abs(shim.column - column))
    usable = [shim for shim in (shims if lateral else shims[:1]) if _free_channels(device, shim)]
    if not usable:
        message = f"the shim of column {column} has no S2MM channel left for traces"
        raise error(device, message, help="let them leave by another column, with egress_shim_col")
    spare = [shim for shim in usable if shim.column not in busy]
    return (spare if spare and lateral_column < 0 else usable)[0]


def _route(trace: aie.TraceOp, shim: aie.TileOp, channel: int) -> None:
    assert shim.parent is not None
    packet_id = children(trace, aie.TracePacketOp)[0].id
    flow = Builder.at_end(shim.parent, trace)(aie.PacketFlowOp(packet_id, keep_pkt_header=True))
    ports = Builder.at_end(body_of(flow), trace)
    ports(aie.PacketSourceOp(trace.tile, Bundle.TRACE, int(module_of(trace) == "memory")))
    ports(aie.PacketDestOp(shim, Bundle.DMA, channel))


class _Control:
    """The sequence's writes to the collecting shim and to the units' timers."""

    def __init__(self, device: aie.DeviceOp, traces: list[aie.TraceOp], shim: aie.TileOp) -> None:
        self.target, self.traces, self.shim = device.target, traces, shim
        self.writer = TileWriter(self.target, shim.position)
        self.broadcasts: dict[type, int] = {}
        for trigger in descendants(device, aie.TraceTrigger):
            if trigger.broadcast is not None:
                self.broadcasts.setdefault(type(trigger), trigger.broadcast)
                if trigger.parent_op().tile is shim.result:  # type: ignore[union-attr]
                    # A tile does not hear its own broadcast, but has the event behind it.
                    trigger.broadcast, trigger.event = None, _OWN_EVENTS[type(trigger)]

    def _write(self, at: Builder, write: Write | MaskWrite) -> None:
        tile, offset = self.target.split_address(write.address)
        if isinstance(write, MaskWrite):
            at(aiex.NpuMaskWrite32Op(offset, write.value, write.mask, None, *tile))
        else:
            at(aiex.NpuWrite32Op(offset, write.value, None, *tile))

    def reset_timers(self, at: Builder) -> None:
        for trace in self.traces:
            start, module = children(trace, aie.TraceStartEventOp)[0], module_of(trace)
            if start.broadcast is not None:
                event = event_number(start, broadcast_event(module, start.broadcast), module)
                writer = TileWriter(self.target, aie.position_of(trace.tile))
                self._write(at, writer.write("Timer_Control", module, Reset_Event=event))

    def collect(
        self, at: Builder, channel: int, bd_id: int, place: tuple[int, int], size: int, burst: int
    ) -> None:
        controller = overlay.controller_of(self.shim)
        assert controller is not None
        at(writebd_op(self.shim.position, bd_id, {"length": size // 4, "packet_enable": 1}, burst))
        at(aiex.NpuAddressPatchOp(self.writer.patch_address(bd_id), None, *place))
        self._write(
            at, self.writer.update(f"DMA_S2MM_{channel}_Ctrl", Controller_ID=controller.pkt_id)
        )
        self._write(at, self.writer.push_task(Direction.S2MM, channel, bd_id, issue_token=True))

    def signal(self, at: Builder, kind: type[aie.TraceTrigger]) -> None:
        if kind not in self.broadcasts:
            return
        event = event_number(self.shim, _OWN_EVENTS[kind], "shim")
        if kind is aie.TraceStartEventOp:
            self._write(at, self.writer.write("Timer_Control", Reset_Event=event))
        for name in (f"Event_Broadcast{self.broadcasts[kind]}_A", "Event_Generate"):
            address = self.target.address(self.shim.position, self.writer.register(name).offset)
            self._write(at, Write(address, event))
