"""Xclbins: the container from which XRT learns a design's kernels and loads its PDIs."""

from __future__ import annotations

import hashlib
import struct
from dataclasses import field, replace
from enum import IntEnum
from typing import NamedTuple

from tilewright.diagnostics import InputError
from tilewright.formats.binary import Reader, padded, text_of
from tilewright.formats.extras import Extras
from tilewright.frozen import frozen
from tilewright.target import Device, device_named

#: A kernel's first arguments are the opcode, the instruction buffer and its size.
FIXED_ARGUMENTS = 3
FEWEST_BUFFERS = 5
#: The memories of an NPU, each with its size in KiB.
BANKS = ((0x10000, b"HOST"), (0xC000, b"SRAM"))
BANK_ADDRESS = 0x4000000

_MAGIC = b"xclbin2\0"
_HEADER = "8si28s256sQQQQHBBHH16s64s16s16sI4x"
_SECTION = "I16s4xQQ"
_PARTITION = "B3xII4xQQH6xII72xIII52x"
_PDI = "16sIIII64x"
_CDO_GROUP = "IB3xQIIII64x"
_IP = "IIQ64s"
_PS_KERNEL = 7
_DEBUG_NAME, _CODE_NAME = "tilewright_map", "tilewright_code"


class SectionKind(IntEnum):
    EMBEDDED_METADATA = 2
    DEBUG_DATA = 4
    MEM_TOPOLOGY = 6
    CONNECTIVITY = 7
    IP_LAYOUT = 8
    USER_METADATA = 16
    GROUP_TOPOLOGY = 26
    GROUP_CONNECTIVITY = 27
    AIE_PARTITION = 32


class Section(NamedTuple):
    kind: int
    name: str
    content: bytes


@frozen
class Kernel:
    """An entry point, with the PDI that configures the array for it."""

    pdi: bytes
    name: str = "MLIR_AIE"
    instance: str = "MLIRAIE"
    id: int = 0x901
    buffers: int = FEWEST_BUFFERS
    has_opcode: bool = True
    """The earliest xclbins have none: their first argument is the instruction buffer."""

    @property
    def first_buffer(self) -> int:
        return FIXED_ARGUMENTS - (not self.has_opcode)

    @property
    def instruction_argument(self) -> int:
        return int(self.has_opcode)

    @property
    def arguments(self) -> int:
        return self.first_buffer + self.buffers


@frozen
class Xclbin:
    kernels: tuple[Kernel, ...]
    columns: int
    start_columns: tuple[int, ...]
    extras: Extras = field(default_factory=Extras)
    uuid: bytes = field(default=b"", compare=False)  # when written, a hash of the content
    workload: tuple[int, ...] = (2048, 23423, 12345)
    """Operations a cycle and two fingerprints. `aiecc` gives every design these."""

    @staticmethod
    def for_device(device: Device, kernel: Kernel, extras: Extras | None = None) -> Xclbin:
        spare = device_named(device.family or device.name).columns - device.columns
        return Xclbin((kernel,), device.columns, tuple(range(spare + 1)), extras or Extras())

    def with_kernel(self, kernel: Kernel, extras: Extras | None = None) -> Xclbin:
        if any(kernel.id == old.id or kernel.name == old.name for old in self.kernels):
            raise InputError(
                f"the xclbin already has a kernel named '{kernel.name}' or with id {kernel.id:#x}"
            )
        merged = self.extras + extras if extras else self.extras
        return replace(self, kernels=(*self.kernels, kernel), extras=merged)

    def to_bytes(self) -> bytes:
        topology, connections = _topology(), _connections(self.kernels)
        sections = [
            Section(SectionKind.MEM_TOPOLOGY, "", topology),
            Section(SectionKind.AIE_PARTITION, "", _partition(self)),
            Section(SectionKind.EMBEDDED_METADATA, "", _metadata(self.kernels)),
            Section(SectionKind.IP_LAYOUT, "", _ip_layout(self.kernels)),
            Section(SectionKind.CONNECTIVITY, "", _counted(connections)),
            Section(SectionKind.GROUP_CONNECTIVITY, "", _counted(connections * 2)),
            Section(SectionKind.GROUP_TOPOLOGY, "", topology),
            Section(SectionKind.DEBUG_DATA, _DEBUG_NAME, self.extras.debug_section),
            Section(SectionKind.USER_METADATA, _CODE_NAME, self.extras.code_section),
        ]
        return _container([section for section in sections if section.content])

    @staticmethod
    def from_bytes(data: bytes) -> Xclbin:
        uuid, sections = read_sections(data)
        by_kind = {section.kind: section.content for section in sections}
        by_name = {section.name: section.content for section in sections}
        if SectionKind.AIE_PARTITION not in by_kind:
            raise InputError("this xclbin is not for an NPU: it has no AIE partition")
        columns, starts, pdis = _read_partition(by_kind[SectionKind.AIE_PARTITION])
        metadata = by_kind.get(SectionKind.EMBEDDED_METADATA, b"")
        kernels = _read_kernels(by_kind.get(SectionKind.IP_LAYOUT, b""), metadata, pdis)
        extras = Extras(by_name.get(_DEBUG_NAME, b""), by_name.get(_CODE_NAME, b""))
        workload = struct.unpack_from(f"<{_PARTITION}", by_kind[SectionKind.AIE_PARTITION])[2:5]
        return Xclbin(kernels, columns, starts, extras, uuid, workload)


def is_xclbin(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def _size(layout: str) -> int:
    return struct.calcsize(f"<{layout}")


def _pack(layout: str, *values: int | bytes) -> bytes:
    return struct.pack(f"<{layout}", *values)


def _uuid_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


# Writing


def _container(sections: list[Section]) -> bytes:
    offset = _size(_HEADER) + len(sections) * _size(_SECTION)
    table = body = b""
    for kind, name, content in sections:
        table += _pack(_SECTION, kind, name.encode(), offset + len(body), len(content))
        body += padded(content, 8)
    uuid, unsigned = _uuid_of(body), (-1, b"\xff" * 28, b"\xff" * 256)
    sizes_and_times = (int.from_bytes(uuid[:8], "little"), offset + len(body), 0, 0)
    version_and_mode = (0, 2, 21, 0, 0)
    names = (b"", b"", uuid, b"")
    header = (_MAGIC, *unsigned, *sizes_and_times, *version_and_mode, *names, len(sections))
    return _pack(_HEADER, *header) + table + body


def _topology() -> bytes:
    rows = (_pack("BB6xQQ16s", 2, 1, kilobytes, BANK_ADDRESS, tag) for kilobytes, tag in BANKS)
    return _pack("Q", len(BANKS)) + b"".join(rows)


def _connections(kernels: tuple[Kernel, ...]) -> list[bytes]:
    """Instructions lie in bank 1, and all other buffers in bank 0."""
    return [
        _pack("iii", argument, number, argument == kernel.instruction_argument)
        for number, kernel in enumerate(kernels)
        for argument in (kernel.instruction_argument, *range(kernel.first_buffer, kernel.arguments))
    ]


def _counted(rows: list[bytes]) -> bytes:
    return _pack("I", len(rows)) + b"".join(rows)


def _ip_layout(kernels: tuple[Kernel, ...]) -> bytes:
    rows = []
    for kernel in kernels:
        name = f"{kernel.name}:{kernel.instance}".encode()
        if len(name) > 63 or not 0 <= kernel.id < 1 << 12:
            raise InputError(
                f"an xclbin cannot hold the kernel '{name.decode()}' with id {kernel.id:#x}",
                help="name and instance together take up to 62 bytes, and the id 12 bits",
            )
        rows.append(_pack(_IP, _PS_KERNEL, kernel.id << 16 | 1, (1 << 64) - 1, name))
    return _pack("Q", len(rows)) + b"".join(rows)


def kernel_arguments(kernel: Kernel) -> list[tuple[str, str, int]]:
    """The name, C type and size of each argument."""
    fixed = [("opcode", "uint64_t", 8), ("instr", "char *", 8), ("ninstr", "uint32_t", 4)]
    return fixed[-kernel.first_buffer :] + [(f"bo{n}", "void*", 8) for n in range(kernel.buffers)]


def _metadata(kernels: tuple[Kernel, ...]) -> bytes:
    from xml.etree import ElementTree as xml

    root = parent = xml.Element("project")
    for tag in ("platform", "device", "core"):
        parent = xml.SubElement(parent, tag)
    for kernel in kernels:
        node = xml.SubElement(parent, "kernel", name=kernel.name, language="c", type="dpu")
        ids = {"dpu_kernel_id": hex(kernel.id), "functional": "0", "subtype": "1"}
        xml.SubElement(node, "extended-data", ids)
        offset = 0
        for number, (name, c_type, size) in enumerate(kernel_arguments(kernel)):
            place = {"addressQualifier": str(int("*" in c_type)), "id": str(number)}
            place |= {"size": hex(size), "offset": f"0x{offset:02X}", "hostOffset": "0x0"}
            xml.SubElement(node, "arg", {"name": name, **place}, hostSize=hex(size), type=c_type)
            offset += size
        xml.SubElement(node, "instance", name=kernel.instance)
    xml.indent(root)
    return bytes(xml.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _partition(xclbin: Xclbin) -> bytes:
    heap = bytearray(_size(_PARTITION))

    def put(content: bytes) -> int:
        offset = len(heap)
        heap.extend(padded(content, 8))
        return offset

    name, commit = put(b"\0"), put(b"\0")
    starts = put(_pack(f"{len(xclbin.start_columns)}H", *xclbin.start_columns))
    records = b""
    for kernel in xclbin.kernels:
        image, title = put(kernel.pdi), put(b"DPU\0")
        ids, before = put(_pack("Q", kernel.id)), put(_pack("Q", 0xC1))
        group = put(_pack(_CDO_GROUP, title, 1, 1, 1, ids, 1, before))
        uuid = _uuid_of(kernel.pdi + _pack("Q", kernel.id))
        records += _pack(_PDI, uuid, len(kernel.pdi), image, 1, group)
    shape = (xclbin.columns, len(xclbin.start_columns), starts)
    pdis = (len(xclbin.kernels), put(records))
    heap[: _size(_PARTITION)] = _pack(_PARTITION, 0, name, *xclbin.workload, *shape, *pdis, commit)
    return bytes(heap)


# Reading


def read_sections(data: bytes) -> tuple[bytes, list[Section]]:
    """The container's UUID and its sections."""
    reader = Reader(data, "an xclbin")
    if not is_xclbin(data):
        raise reader.error("it does not start with 'xclbin2'")
    *_, uuid, _, count = reader.unpack(_HEADER, 0, "the header")
    sections, total = [], 0
    for number in range(count):
        at = _size(_HEADER) + number * _size(_SECTION)
        kind, name, offset, size = reader.unpack(_SECTION, at, "the table of sections")
        sections.append(Section(kind, text_of(name), reader.slice(offset, size, "a section")))
        if (total := total + size) > len(data):
            raise reader.error("its sections overlap")
    return uuid, sections


def _read_partition(content: bytes) -> tuple[int, tuple[int, ...], dict[int, bytes]]:
    """The width, the columns at which it may start, and the PDI of each kernel id."""
    reader = Reader(content, "an xclbin's AIE partition")
    *_, width, start_count, starts_at, count, at, _ = reader.unpack(_PARTITION, 0, "the header")
    starts = reader.unpack(f"{start_count}H", starts_at, "the start columns")
    pdis = {}
    for number in range(count):
        _, size, image_at, groups, groups_at = reader.unpack(
            _PDI, at + number * _size(_PDI), "a PDI's record"
        )
        image = reader.slice(image_at, size, "a PDI")
        for group in range(groups):
            record = reader.unpack(_CDO_GROUP, groups_at + group * _size(_CDO_GROUP), "a CDO group")
            for kernel_id in reader.unpack(f"{record[3]}Q", record[4], "the kernel ids"):
                pdis[kernel_id] = image
    return width, starts, pdis


def _read_kernels(layout: bytes, metadata: bytes, pdis: dict[int, bytes]) -> tuple[Kernel, ...]:
    reader = Reader(layout, "an xclbin's list of kernels")
    arguments = _pointer_arguments(metadata)
    kernels = []
    for number in range(reader.unpack("I", 0, "the count")[0]):
        kind, properties, _, title = reader.unpack(_IP, 8 + number * _size(_IP), "a kernel")
        name, _, instance = text_of(title).partition(":")
        kernel_id = properties >> 16 & 0xFFF
        if kind == _PS_KERNEL and kernel_id in pdis:
            kernel = Kernel(pdis[kernel_id], name, instance, kernel_id)
            if pointers := arguments.get(name):
                kernel = replace(kernel, has_opcode=not pointers[0])
                kernel = replace(kernel, buffers=max(len(pointers) - kernel.first_buffer, 0))
            kernels.append(kernel)
    if not kernels:
        raise reader.error("no kernel has a PDI")
    return tuple(kernels)


def _pointer_arguments(metadata: bytes) -> dict[str, list[bool]]:
    """For each argument of each kernel, whether it is a buffer."""
    from xml.parsers import expat

    kernels: dict[str, list[bool]] = {}

    def visit(tag: str, attributes: dict[str, str]) -> None:
        if tag == "kernel":
            kernels[attributes.get("name", "")] = []
        elif tag == "arg" and kernels:
            kernels[next(reversed(kernels))].append(attributes.get("addressQualifier") == "1")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler = visit
    try:
        parser.Parse(metadata.rstrip(b"\0"), True)
    except expat.ExpatError as error:
        raise InputError(f"the xclbin's description of its kernels is damaged: {error}") from None
    return kernels
