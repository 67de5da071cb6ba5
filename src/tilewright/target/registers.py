"""The registers of AIE2 and AIE2P tiles, by name and by offset.

The two architectures agree on every register here, except those in `_AIE2P_ONLY`. A core tile has
two modules, "core" and "memory"; the others have one, "memory_tile" or "shim".
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tilewright.target import ports
from tilewright.target.descriptor import LAYOUTS
from tilewright.target.kinds import Arch, Bundle, Direction, FieldRangeError, Port, TileKind

PROGRAM_MEMORY = 0x20000
DESCRIPTOR_STRIDE = 0x20
LOCK_STRIDE = 0x10

MODULES = {
    TileKind.CORE: ("core", "memory"),
    TileKind.MEMORY: ("memory_tile",),
    TileKind.SHIM: ("shim",),
    TileKind.SHIM_PL: ("shim",),
}


class Blocks(NamedTuple):
    """Where the groups of registers of one kind of tile start."""

    descriptors: int
    channels: int  # a control and a queue register each: all S2MM, then all MM2S
    channel_status: tuple[int, int]
    locks: int
    lock_requests: int
    switch: int


BLOCKS = {
    TileKind.CORE: Blocks(0x1D000, 0x1DE00, (0x1DF00, 0x1DF10), 0x1F000, 0x40000, 0x3F000),
    TileKind.MEMORY: Blocks(0xA0000, 0xA0600, (0xA0660, 0xA0680), 0xC0000, 0xD0000, 0xB0000),
    TileKind.SHIM: Blocks(0x1D000, 0x1D200, (0x1D220, 0x1D228), 0x14000, 0x40000, 0x3F000),
}
AIE2PS_SHIM_BLOCKS = BLOCKS[TileKind.SHIM]._replace(descriptors=0x9000, channels=0x9300)
AIE2PS_SHIM_DESCRIPTOR_STRIDE = 0x30
SWITCH_MASTERS, SWITCH_SLAVES, SWITCH_SLOTS = 0x000, 0x100, 0x200


class Field(NamedTuple):
    name: str
    shift: int
    width: int

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.shift

    def get(self, word: int) -> int:
        return (word & self.mask) >> self.shift

    def put(self, value: int) -> int:
        if not 0 <= value < 1 << self.width:
            raise FieldRangeError(self.name, value, 0, (1 << self.width) - 1)
        return value << self.shift


class Register(NamedTuple):
    name: str
    module: str
    offset: int
    layout: str  # fields as `name:bit` or `name:lowest-highest`, parsed when first asked for

    @property
    def fields(self) -> dict[str, Field]:
        return _parse_fields(self.layout)

    def pack(self, **values: int) -> int:
        return sum(self.fields[name].put(value) for name, value in values.items())

    def unpack(self, word: int) -> dict[str, int]:
        return {name: field.get(word) for name, field in self.fields.items()}


@cache
def _parse_fields(layout: str) -> dict[str, Field]:
    fields = {}
    for item in layout.split():
        name, _, bits = item.partition(":")
        low, _, high = bits.partition("-")
        fields[name] = Field(name, int(low), int(high or low) - int(low) + 1)
    return fields


_Row = tuple[str, int, str]

_ISOLATION = "Isolate_From_South:0 Isolate_From_West:1 Isolate_From_North:2 Isolate_From_East:3"
_FIRST_LEVEL = """mask_{0} enable_{0} disable_{0} status_{0} irq_no_{0} irq_event_{0}
    block_north_in_{0}_set block_north_in_{0}_clear block_north_in_{0}_value"""


def _run(pattern: str, first: int, names: str) -> list[_Row]:
    """Neighbouring registers whose fields do not matter."""
    return [(pattern.format(name), first + 4 * n, "") for n, name in enumerate(names.split())]


_SINGLES: dict[str, list[_Row]] = {
    "core": [
        ("Core_Control", 0x32000, "Enable:0 Reset:1"),
        (
            "Core_Status",
            0x32004,
            "Enable:0 Reset:1 Lock_Stall_S:6 Lock_Stall_W:7 Lock_Stall_N:8 Lock_Stall_E:9 "
            "Stream_Stall_SS0:10 Stream_Stall_MS0:12 Cascade_Stall_SCD:14 Cascade_Stall_MCD:15 "
            "Debug_Halt:16 Error_Halt:19 Core_Done:20",
        ),
        (
            "Enable_Events",
            0x32008,
            "Enable_Event:0-6 Enable_Event_occurred:7 Disable_Event:8-14 Disable_Event_occurred:15",
        ),
        ("Reset_Event", 0x3200C, "Reset_Event:0-6"),
        *((f"Debug_Control{n}", 0x32010 + 4 * n, "") for n in range(3)),
        *((f"PC_Event{n}", 0x32020 + 4 * n, "PC_Address:0-13 Valid:31") for n in range(4)),
        ("Error_Halt_Control", 0x32030, ""),
        ("Error_Halt_Event", 0x32034, ""),
        ("Core_Processor_Bus", 0x32038, "Enable:0 SLVERR_On_Access:2"),
        ("Tile_Control", 0x36030, _ISOLATION),
        ("Accumulator_Control", 0x36060, "Input:0 Output:1"),
        ("Memory_Control", 0x36070, "Memory_Zeroisation:0"),
        ("Module_Clock_Control", 0x60000, ""),
    ],
    "memory": [("Memory_Control", 0x16010, "Memory_Zeroisation:0")],
    "memory_tile": [
        ("Tile_Control", 0x96030, _ISOLATION),
        ("Memory_Control", 0x96048, "Memory_Zeroisation:0 Memory_Interleaving:1"),
        (
            "DMA_Event_Channel_Selection",
            0xA06A0,
            "S2MM_Sel0_Channel:0-2 S2MM_Sel1_Channel:8-10 "
            "MM2S_Sel0_Channel:16-18 MM2S_Sel1_Channel:24-26",
        ),
        ("Module_Clock_Control", 0xFFF00, ""),
    ],
    "shim": [
        ("Mux_Config", 0x1F000, "South2:8-9 South3:10-11 South6:12-13 South7:14-15"),
        ("Demux_Config", 0x1F004, "South2:4-5 South3:6-7 South4:8-9 South5:10-11"),
        # Early PDIs route errors to the host's interrupt, which changes nothing in the array.
        *_run("Interrupt_controller_2nd_level_{}", 0x15000, "mask enable disable status interrupt"),
        *_run("PL_Interface_{}", 0x33000, "Upsizer_Config Downsizer_Config Downsizer_Enable"),
        *_run("Interrupt_controller_1st_level_{}", 0x35000, _FIRST_LEVEL.format("A")),
        *_run("Interrupt_controller_1st_level_{}", 0x35030, _FIRST_LEVEL.format("B")),
        ("Tile_Control", 0x36030, _ISOLATION),
        ("Module_Clock_Control_0", 0xFFF00, ""),
        ("Module_Clock_Control_1", 0xFFF04, ""),
        ("Column_Clock_Control", 0xFFF20, "Clock_Buffer_Enable:0"),
        ("AIE_Tile_Column_Reset", 0xFFF28, "Reset:0"),
    ],
}
_AIE2P_ONLY: dict[str, list[_Row]] = {
    "memory_tile": [(f"DMA_MM2S_{n}_Constant_Pad_Value", 0xA06E0 + 4 * n, "") for n in range(6)]
}


class _EventBlocks(NamedTuple):
    events: int
    counters: int
    counter_count: int
    event_bits: int
    groups: str


_EVENT_BLOCKS = {
    "core": _EventBlocks(
        0x34000,
        0x31500,
        4,
        7,
        "0 PC Core_Stall Core_Program_Flow Errors0 Errors1 Stream_Switch Broadcast User_Event",
    ),
    "memory": _EventBlocks(
        0x14000, 0x11000, 2, 7, "0 Watchpoint DMA Lock Memory_Conflict Error Broadcast User_Event"
    ),
    "memory_tile": _EventBlocks(
        0x94000,
        0x91000,
        4,
        8,
        "0 Watchpoint DMA Lock Stream_Switch Memory_Conflict Error Broadcast User_Event",
    ),
    "shim": _EventBlocks(
        0x34000, 0x31000, 2, 7, "0 DMA_Activity Lock Errors Stream_Switch Broadcast_A"
    ),
}


def _event_fields(module: str, *names: str) -> str:
    """Fields that hold one event number a byte; an empty name skips its byte."""
    top = _EVENT_BLOCKS[module].event_bits - 1
    return " ".join(f"{name}:{8 * n}-{8 * n + top}" for n, name in enumerate(names) if name)


def _event_rows(module: str) -> Iterator[_Row]:
    base = _EVENT_BLOCKS[module].events
    event = _event_fields(module, "Event")
    yield "Timer_Control", base, _event_fields(module, "", "Reset_Event") + " Reset:31"
    yield "Event_Generate", base + 0x8, event
    for n in range(16):
        yield f"Event_Broadcast{n}{'_A' if module == 'shim' else ''}", base + 0x10 + 4 * n, event
    for s, switch in enumerate(("",) if module in ("core", "memory") else ("_A", "_B")):
        for d, side in enumerate(("South", "West", "North", "East")):
            for a, action in enumerate(("Set", "Clr", "Value")):
                offset = base + 0x50 + 0x40 * s + 0x10 * d + 4 * a
                yield f"Event_Broadcast{switch}_Block_{side}_{action}", offset, ""
    bounds = _event_fields(module, "", "", "Trace_Start_Event", "Trace_Stop_Event")
    yield "Trace_Control0", base + 0xD0, bounds + (" Mode:0-1" if module == "core" else "")
    yield "Trace_Control1", base + 0xD4, "ID:0-4 Packet_Type:12-14"
    yield "Trace_Status", base + 0xD8, "Mode:0-2 State:8-9"
    for n in range(2):
        slots = (f"Trace_Event{4 * n + slot}" for slot in range(4))
        yield f"Trace_Event{n}", base + 0xE0 + 4 * n, _event_fields(module, *slots)
    yield "Timer_Trig_Event_Low_Value", base + 0xF0, "TimerTrigLow:0-31"
    yield "Timer_Trig_Event_High_Value", base + 0xF4, "TimerTrigHigh:0-31"
    yield "Timer_Low", base + 0xF8, "TimerLow:0-31"
    yield "Timer_High", base + 0xFC, "TimerHigh:0-31"
    for n in range(6 if module == "memory_tile" else 4):
        yield f"Event_Status{n}", base + 0x200 + 4 * n, ""
    inputs = _event_fields(module, "eventA", "eventB", "eventC", "eventD")
    yield "Combo_event_inputs", base + 0x400, inputs
    yield "Combo_event_control", base + 0x404, "combo0:0-1 combo1:8-9 combo2:16-17"
    edges = _event_fields(module, "Edge_Detection_Event_0", "", "Edge_Detection_Event_1")
    for n in range(2):
        edges += f" Edge_Detection_{n}_Trigger_Rising:{16 * n + 9}"
        edges += f" Edge_Detection_{n}_Trigger_Falling:{16 * n + 10}"
    yield "Edge_Detection_event_control", base + 0x408, edges
    for n, group in enumerate(_EVENT_BLOCKS[module].groups.split()):
        yield f"Event_Group_{group}_Enable", base + 0x500 + 4 * n, ""


def _counter_rows(module: str) -> Iterator[_Row]:
    _, base, count, _, _ = _EVENT_BLOCKS[module]
    control = "Performance_Ctrl" if module == "shim" else "Performance_Control"
    for pair in range(count // 2):
        names = (f"Cnt{2 * pair + n}_{edge}_Event" for n in (0, 1) for edge in ("Start", "Stop"))
        yield f"{control}{pair}", base + 4 * pair, _event_fields(module, *names)
    resets = _event_fields(module, *(f"Cnt{n}_Reset_Event" for n in range(count)))
    yield f"{control}{count // 2}", base + 8, resets
    for n in range(count):
        yield f"Performance_Counter{n}", base + 0x20 + 4 * n, f"Counter{n}_Value:0-31"
        yield f"Performance_Counter{n}_Event_Value", base + 0x80 + 4 * n, "Counter_Event_Value:0-31"


def _dma_rows(kind: TileKind) -> Iterator[_Row]:
    blocks, large, shim = BLOCKS[kind], kind is TileKind.MEMORY, kind is TileKind.SHIM
    descriptors, channels, id_top = (48, 6, 5) if large else (16, 2, 3)
    layout = LAYOUTS[kind]
    for word in range(layout.words):
        in_word = (slot for slot in layout.slots if slot.word == word)
        fields = " ".join(f"{s.name}:{s.shift}-{s.shift + s.width - 1}" for s in in_word)
        for n in range(descriptors):
            yield f"DMA_BD{n}_{word}", blocks.descriptors + DESCRIPTOR_STRIDE * n + 4 * word, fields
    queue = f"Start_BD_ID:0-{id_top} Repeat_Count:16-23 Enable_Token_Issue:31"
    status = (
        "Status:0-1 Stalled_Lock_Acq:2 Stalled_Lock_Rel:3 Stalled_Stream:4 Task_Queue_Overflow:18 "
        f"Channel_Running:19 Task_Queue_Size:20-22 Cur_BD:24-{24 + id_top}"
    )
    for direction in Direction:
        codec = "Decompression" if direction is Direction.S2MM else "Compression"
        control = "Pause_Mem:1 Pause_Stream:2" if shim else f"Reset:1 {codec}_Enable:4"
        control += " Controller_ID:8-15"
        if direction is Direction.S2MM:
            control += " Enable_Out_of_Order:3 FoT_Mode:16-17"
        for n in range(channels):
            name = f"DMA_{direction.name}"
            offset = blocks.channels + 8 * (channels * direction + n)
            yield f"{name}_{n}_Ctrl", offset, control
            yield f"{name}_{n}_{'Task' if shim else 'Start'}_Queue", offset + 4, queue
            yield f"{name}_Status_{n}", blocks.channel_status[direction] + 4 * n, status


def _lock_rows(kind: TileKind) -> Iterator[_Row]:
    base, count = BLOCKS[kind].locks, 64 if kind is TileKind.MEMORY else 16
    for n in range(count):
        yield f"Lock{n}_value", base + LOCK_STRIDE * n, "Lock_value:0-5"
    selection = f"Lock_Value:0-5 Lock_Select:16-{14 + count.bit_length()}"
    for n in range(6 if kind is TileKind.SHIM else 8):
        yield f"Locks_Event_Selection_{n}", base + LOCK_STRIDE * count + 4 * n, selection


def _port_name(kind: TileKind, port: Port, separator: str) -> str:
    if port.bundle is Bundle.TRACE:
        return ("AIE_Trace", "Mem_Trace")[port.channel] if kind is TileKind.CORE else "Trace"
    special = {Bundle.CORE: "AIE_Core0", Bundle.CONTROL: "Tile_Ctrl"}
    return special.get(port.bundle) or f"{port.bundle}{separator}{port.channel}"


MASTER_CONFIG = Register(
    "Master_Config", "", 0, "Configuration:0-6 Drop_Header:7 Packet_Enable:30 Master_Enable:31"
)
# The two readings of "Configuration": a circuit names a slave, a packet port an arbiter.
MASTER_CHOICE = Register("Configuration", "", 0, "slave:0-4 arbiter:0-2 msels:3-6")
SLAVE_CONFIG = Register("Slave_Config", "", 0, "Packet_Enable:30 Slave_Enable:31")
SLAVE_SLOT = Register("Slave_Slot", "", 0, "arbit:0-2 msel:4-5 enable:8 mask:16-20 id:24-28")


def _switch_rows(kind: TileKind) -> Iterator[_Row]:
    base = BLOCKS[kind].switch
    sources, dests = map(ports.numbered, ports.switch_ports(Arch.AIE2, kind))
    for n, port in enumerate(dests):
        name = f"Stream_Switch_Master_Config_{_port_name(kind, port, '')}"
        yield name, base + SWITCH_MASTERS + 4 * n, MASTER_CONFIG.layout
    for n, port in enumerate(sources):
        name = _port_name(kind, port, "_")
        offset = base + SWITCH_SLAVES + 4 * n
        yield f"Stream_Switch_Slave_Config_{name}", offset, SLAVE_CONFIG.layout
        for slot in range(ports.PACKET_SLOTS):
            offset = base + SWITCH_SLOTS + 16 * n + 4 * slot
            yield f"Stream_Switch_Slave_{name}_Slot{slot}", offset, SLAVE_SLOT.layout
    for n in range(2):
        fields = " ".join(
            f"Port_{4 * n + p}_ID:{8 * p}-{8 * p + 4} Port_{4 * n + p}_Master_Slave:{8 * p + 5}"
            for p in range(4)
        )
        yield f"Stream_Switch_Event_Port_Selection_{n}", base + 0xF00 + 4 * n, fields


_KIND_OF_MODULE = {module: kind for kind in BLOCKS for module in MODULES[kind]}


@cache
def module_registers(module: str) -> dict[str, Register]:
    """A module's registers by name."""
    kind = _KIND_OF_MODULE[module]
    rows = [*_SINGLES[module], *_AIE2P_ONLY.get(module, ())]
    rows += [*_event_rows(module), *_counter_rows(module)]
    if module != "core":
        rows += [*_dma_rows(kind), *_lock_rows(kind)]
    if module != "memory":
        rows += _switch_rows(kind)
    return {name: Register(name, module, offset, layout) for name, offset, layout in rows}


def register_named(kind: TileKind, name: str, module: str | None = None) -> Register | None:
    """Looks a name up without regard to case; in a core tile, "core" comes before "memory"."""
    for candidate in (module,) if module else MODULES[kind]:
        table = module_registers(candidate)
        if found := table.get(name) or _by_folded_name(candidate).get(name.lower()):
            return found
    return None


def register_at(kind: TileKind, offset: int) -> Register | None:
    return _by_offset(kind).get(offset)


@cache
def _by_folded_name(module: str) -> dict[str, Register]:
    return {name.lower(): register for name, register in module_registers(module).items()}


@cache
def _by_offset(kind: TileKind) -> dict[int, Register]:
    return {r.offset: r for module in MODULES[kind] for r in module_registers(module).values()}
