"""Writes the hardware's tables as the C header that the engine is compiled with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tilewright.formats.control_packets import Operation
from tilewright.sim.engine import protocol
from tilewright.sim.engine.protocol import Slot
from tilewright.target import (
    BufferDescriptor,
    Bundle,
    Direction,
    Port,
    Tile,
    TileKind,
    device_named,
    ports,
    registers,
)
from tilewright.target.descriptor import LAYOUTS
from tilewright.target.kinds import SIDES
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER
from tilewright.target.registers import MASTER_CONFIG, SLAVE_CONFIG, SLAVE_SLOT, Register
from tilewright.target.timing import PAGE_BYTES, TICKS_PER_CYCLE, Costs

# The two NPUs agree on everything here, so any tile of either stands for its kind.
_DEVICE = device_named("npu2")
_SAMPLES = {TileKind.SHIM: Tile(1, 0), TileKind.MEMORY: Tile(1, 1), TileKind.CORE: Tile(1, 3)}
_FIELDS = BufferDescriptor._fields

_TYPES = """
struct slot_facts { uint8_t field, word, shift, width, is_signed, scale; };
struct master_facts { int8_t slot, across, up, side, channel; };
struct mux_facts { uint32_t offset, shift, width; };
struct kind_facts {
  uint32_t memory_size, locks, lock_base, descriptor_count, descriptor_bits, descriptors;
  uint32_t channels, channel_base, channel_status[2], switch_base;
  uint32_t counter_block[2][2], timer_control[2], timer_trigger[2], event_status[2];
  uint32_t timer[2], trace_control[2], event_generate[2], register_range[32][2];
  int register_ranges, slot_count, iteration_slot, masters;
  int8_t source_port[SLOT_COUNT], side_base[5];
  struct master_facts master[32];
  struct slot_facts slot[48];
};
"""


def _register(name: str, kind: TileKind = TileKind.CORE, module: str | None = None) -> Register:
    found = registers.register_named(kind, name, module)
    assert found, name
    return found


def _c(value: object) -> str:
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, dict):
        return "{" + ", ".join(f".{name} = {_c(item)}" for name, item in value.items()) + "}"
    assert isinstance(value, Iterable)
    return "{" + ", ".join(map(_c, value)) + "}"


def _constants() -> Iterator[tuple[str, int]]:
    enums = {"NOTICE": protocol.NoticeKind, "SLOT": Slot, "CONTROL": Operation}
    for name in ("Op", "Status", "Wait", "Span", "Counter", "Awaited"):
        enums[name.upper()] = getattr(protocol, name)
    for prefix, enum in enums.items():
        yield from ((f"{prefix}_{name}", value) for name, value in enum.__members__.items())
    for prefix, names in (("FIELD", _FIELDS), ("STATE", protocol.State._fields)):
        yield from ((f"{prefix}_{name.upper()}", n) for n, name in enumerate([*names, "count"]))
    yield from ((f"KIND_{kind.name}", n) for n, kind in enumerate(_SAMPLES))
    shared = "MAX_CHANNELS MAX_LOCKS PACKET_IDS NO_OP USE_READ USE_WRITTEN RECORDING_TIMELINE"
    shared += " RECORDING_TRACE RECORDING_COUNTERS CAUSE_SHIFT MAX_RECORDS UNWRITTEN_BYTE"
    shared += " MAX_THREADS"
    yield from ((name, getattr(protocol, name)) for name in shared.split())
    tables = (
        "PROGRAM_MEMORY DESCRIPTOR_STRIDE LOCK_STRIDE SWITCH_MASTERS SWITCH_SLAVES SWITCH_SLOTS"
    )
    yield from ((name, getattr(registers, name)) for name in tables.split())
    limits = _DEVICE.limits(TileKind.MEMORY)
    yield from {
        **protocol.ESTIMATES,
        "TICKS_PER_CYCLE": TICKS_PER_CYCLE,
        "PAGE_WORDS": PAGE_BYTES // 4,
        "NOTICE_FIELDS": len(protocol.Notice._fields),
        "RECORD_FIELDS": len(protocol.RECORD_FIELDS),
        "MAX_LOCK_VALUE": limits.max_lock_value,
        "MAX_DESCRIPTORS": limits.descriptors,
        "QUEUE_DEPTH": limits.queue_depth,
        "ARBITERS": ports.PACKET_ARBITERS,
        "PACKET_SLOTS": ports.PACKET_SLOTS,
        "SWITCH_BYTES": registers.SWITCH_SLOTS + 4 * ports.PACKET_SLOTS * 32,
        "MUX_DMA": 1,
        "PROGRAM_BYTES": _DEVICE.limits(TileKind.CORE).program_size,
        "LARGEST_MEMORY": limits.memory_size,
        "COLUMN_SHIFT": _DEVICE.column_shift,
        "ROW_SHIFT": _DEVICE.row_shift,
        "TILE_SPACE": 1 << _DEVICE.row_shift,
        "CORE_CONTROL": _register("Core_Control").offset,
        "CORE_STATUS": _register("Core_Status").offset,
        "BUS_CONTROL": _register("Core_Processor_Bus").offset,
        "CASCADE_CONTROL": _register("Accumulator_Control").offset,
        "PAD_VALUE": _register("DMA_MM2S_0_Constant_Pad_Value", TileKind.MEMORY).offset,
    }.items()


def _bit_fields() -> Iterator[tuple[str, tuple[int, int]]]:
    """The engine's name for each field that it reads, as `shift, width`."""
    wanted = [
        ("CORE", _register("Core_Control"), "ENABLE=Enable RESET=Reset"),
        ("CORE", _register("Core_Status"), "DONE=Core_Done"),
        ("BUS", _register("Core_Processor_Bus"), "ENABLE=Enable"),
        ("CASCADE", _register("Accumulator_Control"), "FROM_WEST=Input TO_EAST=Output"),
        (
            "QUEUE",
            _register("DMA_S2MM_0_Start_Queue"),
            "REPEAT=Repeat_Count TOKEN=Enable_Token_Issue",
        ),
        (
            "CHANNEL",
            _register("DMA_S2MM_0_Ctrl"),
            "RESET=Reset COMPRESSION=Decompression_Enable "
            "OUT_OF_ORDER=Enable_Out_of_Order END_ON_LAST=FoT_Mode",
        ),
        (
            "STATUS",
            _register("DMA_S2MM_Status_0", TileKind.MEMORY),
            "STATE=Status LOCK=Stalled_Lock_Acq STREAM=Stalled_Stream QUEUED=Task_Queue_Size "
            "OVERFLOW=Task_Queue_Overflow RUNNING=Channel_Running DESCRIPTOR=Cur_BD",
        ),
        ("MASTER", MASTER_CONFIG, "ENABLE=Master_Enable PACKET=Packet_Enable DROP=Drop_Header"),
        ("MASTER", registers.MASTER_CHOICE, "SLAVE=slave ARBITER=arbiter MSELS=msels"),
        ("SLAVE", SLAVE_CONFIG, "ENABLE=Slave_Enable PACKET=Packet_Enable"),
        ("RULE", SLAVE_SLOT, "ENABLE=enable ID=id MASK=mask ARBITER=arbit MSEL=msel"),
        ("HEADER", STREAM_HEADER, "ID=id TYPE=type ROW=row COLUMN=column"),
        (
            "CONTROL",
            CONTROL_HEADER,
            "ADDRESS=address BEATS=beats OPERATION=operation STREAM=stream_id",
        ),
    ]
    for prefix, register, names in wanted:
        for ours, _, theirs in (item.partition("=") for item in names.split()):
            yield f"{prefix}_{ours}", register.fields[theirs][1:]


def _slot_ports(tile: Tile, direction: Direction) -> dict[Port, int]:
    """The switch ports at which agents take words (S2MM) or give them (MM2S)."""
    first = Slot.MM2S if direction else Slot.S2MM
    channels = range(_DEVICE.limits(tile).channels)
    slots = {_DEVICE.dma_port(tile, direction, n): first + n for n in channels}
    slots |= {Port(Bundle.CORE, 0): Slot.CORE, Port(Bundle.CONTROL, 0): Slot.CONTROL}
    return slots | {Port(Bundle.TRACE, n): Slot.TRACE + n for n in range(2)}


def _switch_facts(tile: Tile) -> dict[str, object]:
    sources, sinks = _DEVICE.source_ports(tile), _slot_ports(tile, Direction.S2MM)
    giving = {slot: port for port, slot in _slot_ports(tile, Direction.MM2S).items()}
    number = {port: n for n, port in enumerate(sources)}
    masters = []
    for port in _DEVICE.dest_ports(tile):
        if port in sinks:
            masters.append((sinks[port], 0, 0, 0, 0))
        else:  # The switch's own FIFO leads back into the same switch.
            across, up, arrival = SIDES.get(port.bundle, (0, 0, Bundle.FIFO))
            masters.append((-1, across, up, [*SIDES, Bundle.FIFO].index(arrival), port.channel))
    return {
        "masters": len(masters),
        "master": masters,
        "source_port": [
            number.get(giving[s], -1) if s in giving else -1 for s in range(Slot.COUNT)
        ],
        "side_base": [number.get(Port(side, 0), 0) for side in (*SIDES, Bundle.FIFO)],
    }


def _register_ranges(kind: TileKind) -> list[tuple[int, int]]:
    """Offset and size of the registers in each 4 KiB page that has any."""
    pages: dict[int, list[int]] = {}
    for module in registers.MODULES[kind]:
        for register in registers.module_registers(module).values():
            pages.setdefault(register.offset >> 12, []).append(register.offset)
    return [(min(page), max(page) + 4 - min(page)) for page in pages.values()]


def _counter_block(module: str) -> tuple[int, int]:
    named = registers.module_registers(module).items()
    offsets = [register.offset for name, register in named if name.startswith("Performance_")]
    return min(offsets), max(offsets) + 4 - min(offsets)


def _kind_facts(kind: TileKind) -> dict[str, object]:
    limits, blocks, slots = _DEVICE.limits(kind), registers.BLOCKS[kind], LAYOUTS[kind].slots
    modules = (registers.MODULES[kind] * 2)[:2]
    ranges = _register_ranges(kind)
    return {
        "memory_size": limits.memory_size,
        "locks": limits.locks,
        "lock_base": blocks.locks,
        "descriptor_count": limits.descriptors,
        "descriptor_bits": (limits.descriptors - 1).bit_length(),
        "descriptors": blocks.descriptors,
        "channels": limits.channels,
        "channel_base": blocks.channels,
        "channel_status": blocks.channel_status,
        "switch_base": blocks.switch,
        "counter_block": [_counter_block(module) for module in modules],
        "timer_control": [_register("Timer_Control", kind, m).offset for m in modules],
        "timer_trigger": [_register("Timer_Trig_Event_Low_Value", kind, m).offset for m in modules],
        "event_status": [_register("Event_Status0", kind, m).offset for m in modules],
        "timer": [_register("Timer_Low", kind, m).offset for m in modules],
        "trace_control": [_register("Trace_Control0", kind, m).offset for m in modules],
        "event_generate": [_register("Event_Generate", kind, m).offset for m in modules],
        "register_range": ranges,
        "register_ranges": len(ranges),
        "slot_count": len(slots),
        "iteration_slot": [slot.attribute for slot in slots].index("iteration_current"),
        "slot": [
            (_FIELDS.index(s.attribute), s.word, s.shift, s.width, s.signed, s.scale) for s in slots
        ],
        **_switch_facts(_SAMPLES[kind]),
    }


def _shim_mux() -> list[tuple[int, int, int]]:
    rows = [(0, 0, 0)] * Slot.CORE
    for first, direction, name in (
        (Slot.S2MM, Direction.S2MM, "Demux"),
        (Slot.MM2S, Direction.MM2S, "Mux"),
    ):
        register = _register(f"{name}_Config", TileKind.SHIM)
        for channel, port in enumerate(ports.SHIM_DMA_PORTS[direction]):
            rows[first + channel] = (register.offset, *register.fields[f"South{port}"][1:])
    return rows


def header() -> str:
    core = _SAMPLES[TileKind.CORE]
    windows = [(t.column - core.column, t.row - core.row) for t in _DEVICE.windows(core) if t]
    rows = [list(_SAMPLES).index(_DEVICE.kind((0, row))) for row in range(_DEVICE.rows)]
    # What a descriptor of zeros means: the engine adds each field's bits to these.
    neutral = tuple(BufferDescriptor(valid=0))
    lines = [f"#define {name} {int(value)}" for name, value in _constants()]
    lines += [f"#define {name} {shift}, {width}" for name, (shift, width) in _bit_fields()]
    lines += [
        _TYPES,
        f"struct costs {{ int {', '.join(Costs._fields)}; }};",
        f"static const struct kind_facts KINDS[] = {_c(map(_kind_facts, _SAMPLES))};",
        f"static const struct mux_facts SHIM_MUX[] = {_c(_shim_mux())};",
        f"static const int64_t NEUTRAL_FIELDS[] = {_c(neutral)};",
        f"static const int CORE_WINDOWS[][2] = {_c(windows)};",
        f"static const int ROW_KINDS[] = {_c(rows)};",
    ]
    return "\n".join(lines) + "\n"
