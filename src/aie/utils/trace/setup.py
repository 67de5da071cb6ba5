"""The ops that make a design trace itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from aie._absent import refusing
from aie._errors import misuse
from aie.dialects import _aie_ops_gen as ops
from aie.dialects import _trace, aiex
from aie.dialects._aie_enum_gen import AIETileType, DMAChannelDir, TraceMode, WireBundle
from aie.dialects._array import packetflow, tile_type_of
from aie.dialects._target_model import TargetModel
from aie.extras.util import find_parent_of_type
from aie.ir import InsertionPoint
from aie.ir._graph import as_value
from aie.utils.trace.events import (
    MODULES,
    BasePortEvent,
    CoreEvent,
    MemTileEvent,
    MemTilePortEvent,
    PacketType,
    PortEvent,
)
from tilewright.target import Direction, TileWriter
from tilewright.target.events import events as event_numbers

_SLOTS = 8
_UNIT_NAMES = ("core", "mem", "shim", "memtile")
_DEFAULT_EVENTS: dict[PacketType, list[Any]] = {
    PacketType.CORE: [
        *("INSTR_EVENT_0", "INSTR_EVENT_1", "INSTR_VECTOR"),
        *("MEMORY_STALL", "STREAM_STALL", "LOCK_STALL"),
        *(PortEvent(CoreEvent[f"PORT_RUNNING_{n}"], WireBundle.DMA, 0, not n) for n in range(2)),
    ],
    PacketType.MEM: [
        *("DMA_S2MM_0_START_TASK", "DMA_MM2S_0_START_TASK"),
        *(f"CONFLICT_DM_BANK_{n}" for n in range(4)),
        *("EDGE_DETECTION_EVENT_0", "EDGE_DETECTION_EVENT_1"),
    ],
    PacketType.SHIMTILE: [
        *(
            f"DMA_{c}_{e}_TASK"
            for e in ("START", "FINISHED")
            for c in ("S2MM_0", "S2MM_1", "MM2S_0")
        ),
        *("DMA_S2MM_0_STREAM_STARVATION", "DMA_S2MM_1_STREAM_STARVATION"),
    ],
    PacketType.MEMTILE: [
        MemTilePortEvent(MemTileEvent[f"PORT_RUNNING_{n}"], WireBundle.DMA, n % 4, n < 4)
        for n in range(_SLOTS)
    ],
}


def _units(tiles: Sequence[Any], with_memory: bool) -> Iterator[tuple[Any, PacketType]]:
    """A core tile has two trace units. Listing it a second time asks for its memory's."""
    seen: dict[Any, int] = {}
    for tile in map(as_value, tiles):
        kind = tile_type_of(tile).name
        if kind == AIETileType.CoreTile.name:
            seen[tile.owner] = seen.get(tile.owner, 0) + 1
            yield tile, PacketType.CORE if seen[tile.owner] == 1 else PacketType.MEM
        else:
            yield tile, PacketType.MEMTILE if kind == "MemTile" else PacketType.SHIMTILE
    yield from ((op, PacketType.MEM) for op, count in seen.items() if with_memory and count == 1)


def _record(events: Sequence[Any]) -> None:
    if len(events) > _SLOTS:
        raise misuse(f"a trace unit records at most {_SLOTS} events, not {len(events)}")
    for event in [*events, *["NONE"] * (_SLOTS - len(events))]:
        _trace.trace_event(event)
    watched: dict[int, tuple[Any, ...]] = {}
    for event in events:
        if isinstance(event, BasePortEvent):
            port = event.port, event.channel, event.direction
            if watched.setdefault(event.slot, port) != port:
                advice = "number the events of each port differently, from _0 to _7"
                raise misuse(f"two ports are to be watched in slot {event.slot}", help=advice)
    for slot, port in watched.items():
        ops.TracePortOp(slot, *port)


def configure_trace(
    tiles_to_trace: Sequence[Any],
    start_broadcast: int = 15,
    stop_broadcast: int = 14,
    coretile_events: Sequence[Any] | None = None,
    coremem_events: Sequence[Any] | None = None,
    memtile_events: Sequence[Any] | None = None,
    shimtile_events: Sequence[Any] | None = None,
    core_trace_mode: TraceMode = TraceMode.EventTime,
) -> None:
    """Says what each tile records. Call it in the device, and `start_trace` in the sequence."""
    chosen = (coretile_events, coremem_events, shimtile_events, memtile_events)
    for number, (tile, unit) in enumerate(_units(tiles_to_trace, coremem_events is not None), 1):
        op = ops.TraceOp(tile, f"trace_{_UNIT_NAMES[unit]}_{number}")
        with InsertionPoint(op.body.blocks.append()):
            if unit is PacketType.CORE:
                ops.TraceModeOp(core_trace_mode)
            _trace.trace_packet(type=unit)
            events = chosen[unit]
            _record(_DEFAULT_EVENTS[unit] if events is None else events)
            _trace.trace_start(broadcast=start_broadcast)
            _trace.trace_stop(broadcast=stop_broadcast)


def _enclosing(name: str) -> Any:
    return find_parent_of_type(lambda op: op.name == name)


def spell_out_events(tiles_to_trace: Sequence[Any], **options: Any) -> None:
    """Writes each unit's choice of events in the sequence, as the compiler will again.

    The oldest trace parser looks for these writes in the design's source.
    """
    device = TargetModel(_enclosing("aie.device").device).tables
    chosen = [
        options.get(f"{name}_events") for name in ("coretile", "coremem", "shimtile", "memtile")
    ]
    for tile, unit in _units(tiles_to_trace, chosen[PacketType.MEM] is not None):
        if tile.owner.col is None or tile.owner.row is None:
            continue
        writer = TileWriter(device, (int(tile.owner.col), int(tile.owner.row)))
        events = _DEFAULT_EVENTS[unit] if (given := chosen[unit]) is None else given
        known = event_numbers(device.arch, MODULES[unit])
        numbers = [known.get(_trace.event_name(event), 0) for event in events]
        for register in range(2):
            slots = enumerate(numbers[4 * register : 4 * register + 4], 4 * register)
            fields = {f"Trace_Event{slot}": number for slot, number in slots}
            write = writer.write(f"Trace_Event{register}", MODULES[unit], **fields)
            aiex.npu_write32(write.address, write.value)


def start_trace(
    trace_size: int = 8192,
    reuse_output_buffer: bool | int = False,
    routing: Any = "single",
    egress_shim_col: int = 0,
    *,
    ddr_id: int | None = None,
) -> None:
    """Starts the configured traces, into a further buffer or after the last buffer's data.

    `ddr_id`, which used to come second, numbers that buffer's argument; -1 is after the data.
    """
    if not isinstance(reuse_output_buffer, bool):
        ddr_id, reuse_output_buffer = reuse_output_buffer, False
    if ddr_id == -1:
        ddr_id, reuse_output_buffer = None, True
    ops.TraceHostConfigOp(trace_size, reuse_output_buffer, routing, egress_shim_col, ddr_id)
    for op in list(_enclosing("aie.device").body.blocks[0]):
        if op.name == "aie.trace":
            ops.TraceStartConfigOp(op)


def configure_packet_tracing_aie2(
    tiles_to_trace: Sequence[Any],
    shim: Any,
    trace_size: int,
    trace_offset: int = 0,
    enable_token: int = 1,
    ddr_id: int = 4,
    **options: Any,
) -> None:
    """The oldest form: `configure_trace` and `start_trace` in one, called in the sequence."""
    names = ("coretile_events", "coremem_events", "memtile_events", "shimtile_events")
    events: Any = {name: options.get(name) for name in names}
    broadcasts = options.get("start_broadcast_num", 15), options.get("stop_broadcast_num", 14)
    with InsertionPoint(_enclosing("aie.runtime_sequence")):
        configure_trace(tiles_to_trace, *broadcasts, **events)
    spell_out_events(tiles_to_trace, **events)
    start_trace(trace_size, egress_shim_col=shim.col, ddr_id=-1 if trace_offset else ddr_id)


def configure_packet_tracing_flow(*args: Any, **options: Any) -> None:
    """Has nothing left to do: the compiler routes the trace."""


def gen_trace_done_aie2(*args: Any, **options: Any) -> None:
    """Has nothing left to do: the compiler stops the trace where the sequence ends."""


def configure_packet_ctrl_flow(
    tiles_to_trace: Sequence[Any], shim: Any, tile2shim_pkt_id: int = 28, shim2tile_pkt_id: int = 29
) -> None:
    """Routes control packets from `shim` to each tile, and their answers back."""
    for tile in dict.fromkeys(tiles_to_trace):
        host, control = (shim, WireBundle.DMA, 0), (tile, WireBundle.TileControl, 0)
        to_host, to_tile = (
            dict(zip(("dest", "port", "channel"), end, strict=True)) for end in (host, control)
        )
        packetflow(tile2shim_pkt_id, *control, to_host, keep_pkt_header=True)
        packetflow(shim2tile_pkt_id, *host, to_tile)


def config_ctrl_pkts_aie(
    tiles_to_trace: Sequence[Any],
    shim: Any,
    shim2tile_pkt_id: int = 29,
    output_offset: int = 0,
    num_pkts: int = 1,
    channel: int = 0,
    mm2s_bd_id: int = 14,
    s2mm_bd_id: int = 15,
) -> None:
    """Sends the one-word packets of argument 3, and stores each two-word answer in argument 4."""
    column = shim.col.value
    device = TargetModel(_enclosing("aie.device").device).tables
    registers = TileWriter(device, (column, 0))

    def move(
        way: DMAChannelDir, bd: int, argument: int, offset: int, words: int, packet: int
    ) -> None:
        header = {"enable_packet": 1, "packet_id": packet}
        aiex.npu_writebd(column=column, bd_id=bd, buffer_length=words, valid_bd=1, **header)
        aiex.npu_address_patch(registers.patch_address(bd), argument, offset)
        token = registers.token_controller(
            Direction(way), channel, device.controller_id((column, 0))
        )
        aiex.npu_maskwrite32(token.address, token.value, token.mask)
        aiex.npu_push_queue(column, 0, way, channel, True, 0, bd)
        aiex.npu_sync(column, 0, int(way), channel)

    for n in range(num_pkts):
        move(DMAChannelDir.MM2S, mm2s_bd_id, 3, 4 * n, 1, shim2tile_pkt_id)
        move(DMAChannelDir.S2MM, s2mm_bd_id, 4, output_offset + 8 * n, 2, 0)


if not TYPE_CHECKING:
    __getattr__ = refusing(__name__)
