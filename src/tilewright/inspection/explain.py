"""Explains the toolchain's files in text, with registers and fields by name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields

from tilewright.diagnostics import InputError
from tilewright.formats import cdo, control_elf, control_packets, elf32, pdi, transaction, xclbin
from tilewright.formats.binary import Reader
from tilewright.formats.cert.elf import is_cert_elf
from tilewright.formats.debug_map import DebugMap, SequenceMap, digest
from tilewright.formats.extras import Extras
from tilewright.formats.transaction import Transaction
from tilewright.inspection.control_code import explain_control_code
from tilewright.target import (
    BlockWrite,
    BufferDescriptor,
    Direction,
    MaskWrite,
    Tile,
    TileKind,
    Write,
    device_named,
    register_at,
)
from tilewright.target.descriptor import LAYOUTS
from tilewright.target.registers import BLOCKS, DESCRIPTOR_STRIDE, MASTER_CHOICE, PROGRAM_MEMORY

# The widest array; the two NPUs agree on every register that has a name here.
_DEVICE = device_named("npu2")

Lines = Iterator[str]


def explain(data: bytes, debug_map: DebugMap | None = None) -> Lines:
    """`debug_map` gives a bare instruction stream the lines of its source."""
    if xclbin.is_xclbin(data):
        return _xclbin(data)
    if control_elf.is_control_elf(data):
        return _control_elf(control_elf.ControlElf.from_bytes(data))
    if is_cert_elf(data):
        return explain_control_code(data)
    if elf32.is_elf(data):
        return _sections_of_elf(data)
    if pdi.is_pdi(data):
        return _commands("PDI", pdi.read_pdi(data))
    if cdo.is_cdo(data):
        return _commands("CDO", cdo.read_cdo(data))
    if transaction.is_transaction(data):
        return _stream(data, debug_map or DebugMap())
    try:
        packets = control_packets.decode_packets(data)
    except InputError:
        packets = []
    if not packets:
        raise InputError(
            "this is not an xclbin, PDI, CDO, ELF, instruction stream or control packets"
        )
    return _packets(packets)


def _indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def _xclbin(data: bytes) -> Lines:
    image, (uuid, sections) = xclbin.Xclbin.from_bytes(data), xclbin.read_sections(data)
    starts = ", ".join(map(str, image.start_columns))
    yield f"xclbin {uuid.hex()}: columns {image.columns}, start columns {starts}"
    names = {kind.value: kind.name for kind in xclbin.SectionKind}
    for kind, name, content in sections:
        yield f"  section {names.get(kind, kind)}{f' {name}' if name else ''}: {len(content)} bytes"
    for kernel in image.kernels:
        yield f"kernel {kernel.name}:{kernel.instance}, id {kernel.id:#x}, {kernel.buffers} buffers"
        yield from _indented(_commands("PDI", pdi.read_pdi(kernel.pdi)))
    yield from _extras(image.extras)


def _control_elf(elf: control_elf.ControlElf) -> Lines:
    yield f"full ELF: columns {elf.columns}" if elf.is_full else "instruction ELF"
    for number, content in elf.pdis.items():
        yield from _commands(f"PDI {number}", pdi.read_pdi(content))
    for sequence in elf.sequences:
        if sequence.kernel:
            yield f"kernel {sequence.kernel}:{sequence.name}, {sequence.arguments} arguments"
        yield from _stream(sequence.instructions, elf.extras.debug_map)
        if sequence.control_packets:
            yield from _packets(control_packets.decode_packets(sequence.control_packets))
    yield from _extras(elf.extras)


def _sections_of_elf(data: bytes) -> Lines:
    sections = elf32.ElfReader(Reader(data, "an ELF")).whole_sections()
    yield f"ELF for machine {int.from_bytes(data[18:20], 'little')}"
    yield from (f"  section {s.name}: {len(s.content)} bytes" for s in sections[1:])


def _extras(extras: Extras) -> Lines:
    for name, blob in extras.blobs.items():
        yield f"core code {name}: {len(blob)} bytes, for the simulator only"
    for design in extras.debug_map.designs:
        yield f"design {design.name} for {design.device}"
        for fifo in design.fifos:
            yield f"  FIFO {fifo.name}: {fifo.depth} objects of {fifo.object_bytes} bytes"
        for core in design.cores:
            yield f"  core {Tile(*core.tile)} {core.name}: stack of {core.stack_size} bytes"
        for buffer in sorted(design.buffers, key=lambda b: (b.tile, b.address)):
            yield (
                f"  buffer {Tile(*buffer.tile)} {buffer.address:#07x} "
                f"{buffer.name}: {buffer.size} bytes"
            )


def _commands(title: str, commands: list[cdo.Command]) -> Lines:
    yield f"{title}: {len(commands)} commands"
    for command in commands:
        yield from _indented(_op(command))


def _stream(data: bytes, debug_map: DebugMap) -> Lines:
    stream, wanted = Transaction.from_bytes(data), digest(data)
    source = next((s for s in debug_map.sequences if s.digest == wanted), SequenceMap("", ""))
    device = stream.family or f"generation {stream.generation}"
    yield f"instruction stream for {device}: columns {stream.columns}, {len(stream.ops)} ops"
    last = None
    for number, op in enumerate(stream.ops):
        if (location := source.location_of(number)) and location != last:
            yield f"  # {location}"
        last = location
        for line, text in enumerate(_op(op)):
            yield f"  {'' if line else number:>4} {text}"


def _packets(packets: list[control_packets.ControlPacket]) -> Lines:
    yield f"{len(packets)} control packets"
    for packet in packets:
        reads = packet.operation == control_packets.Operation.READ
        what = (
            f"read {packet.length} words"
            if reads
            else "write " + " ".join(f"{w:#010x}" for w in packet.data)
        )
        yield f"  id {packet.packet_id:2} offset {packet.offset:#07x}: {what}"


def _op(op: transaction.Op) -> Lines:
    match op:
        case Write():
            yield f"write {_place(op.address)} = {_value(op.address, op.value)}"
        case MaskWrite() | transaction.MaskPoll():
            verb = "maskwrite" if isinstance(op, MaskWrite) else "poll"
            yield (
                f"{verb} {_place(op.address)} mask {op.mask:#x} = "
                f"{_value(op.address, op.value, op.mask)}"
            )
        case BlockWrite():
            yield f"blockwrite {_place(op.address)}: {len(op.words)} words"
            yield from _indented(_block(op))
        case transaction.AddressPatch():
            yield f"patch {_place(op.address)} = argument {op.argument} + {op.offset}"
        case transaction.Sync():
            area = f", {op.columns} by {op.rows} tiles" if (op.columns, op.rows) != (1, 1) else ""
            direction = Direction(op.direction & 1).name
            yield f"sync {Tile(op.column, op.row)} {direction} channel {op.channel}{area}"
        case transaction.UpdateRegister():
            function = {f.value: f.name.lower() for f in transaction.UpdateFunction}.get(
                op.function
            )
            yield (
                f"update {_place(op.address)} += {function}(scratchpad[{op.index}], {op.argument})"
            )
        case _:
            values = (f"{f.name}={value}" for f, value in zip(fields(op), astuple(op), strict=True))
            yield " ".join([type(op).__name__, *values])


def _place(address: int) -> str:
    tile, offset = _DEVICE.split_address(address)
    limits = _DEVICE.limits(tile)
    if offset < limits.memory_size:
        return f"{tile} data memory {offset:#x}"
    if 0 <= offset - PROGRAM_MEMORY < limits.program_size:
        return f"{tile} program memory {offset - PROGRAM_MEMORY:#x}"
    register = register_at(_DEVICE.kind(tile), offset)
    return f"{tile} {register.name if register else f'offset {offset:#x}'}"


def _value(address: int, value: int, mask: int | None = None) -> str:
    """The word, then the fields that are written (under a mask) or not zero (without one)."""
    tile, offset = _DEVICE.split_address(address)
    register = register_at(_DEVICE.kind(tile), offset)
    if register is None:
        return f"{value:#x}"
    shown = [f for f in register.fields.values() if f.mask & (value if mask is None else mask)]
    parts = [f"{field.name}={field.get(value)}" for field in shown]
    if register.unpack(value).get("Master_Enable"):
        choice, ports = MASTER_CHOICE.unpack(value), _DEVICE.source_ports(tile)
        if register.unpack(value)["Packet_Enable"]:
            parts.append(f"from arbiter {choice['arbiter']}, msels {choice['msels']:#06b}")
        elif choice["slave"] < len(ports):
            parts.append(f"from {ports[choice['slave']]}")
    return f"{value:#x}" + (f" ({', '.join(parts)})" if parts else "")


def _block(op: BlockWrite) -> Lines:
    tile, offset = _DEVICE.split_address(op.address)
    kind: TileKind = _DEVICE.kind(tile)
    number, within = divmod(offset - BLOCKS[kind].descriptors, DESCRIPTOR_STRIDE)
    if (
        0 <= number < _DEVICE.limits(tile).descriptors
        and not within
        and len(op.words) >= LAYOUTS[kind].words
    ):
        stride, neutral = DESCRIPTOR_STRIDE // 4, BufferDescriptor()
        for at in range(0, len(op.words) - LAYOUTS[kind].words + 1, stride):
            found = BufferDescriptor.decode(kind, op.words[at:])
            rows = zip(found._fields, found, neutral, strict=True)
            shown = (
                f"{name}={v:#x}" if name == "address" else f"{name}={v}"
                for name, v, usual in rows
                if v != usual
            )
            yield f"descriptor {number + at // stride}: {' '.join(shown)}"
    elif register_at(kind, offset):
        for n, word in enumerate(op.words):
            yield f"{_place(op.address + 4 * n)} = {_value(op.address + 4 * n, word)}"
