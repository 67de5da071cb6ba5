"""The ELF in which XRT takes control code: a section of text and one of data for each page."""

from __future__ import annotations

import re
from collections import defaultdict

from tilewright import limits
from tilewright.diagnostics import DesignError
from tilewright.formats import elf32
from tilewright.formats.binary import Reader, padded
from tilewright.formats.cert.pages import PagedCode, Patch
from tilewright.formats.elf32 import ALLOC, EXECUTE, PROGBITS, WRITE, Section
from tilewright.formats.xrt_elf import XrtElfWriter
from tilewright.target.control_code import AIE2PS, AIE4, HEADER_BYTES, PAGE_BYTES

_OS_ABIS = {"aie2ps": 0x40, "aie4": 0x4B}
_EITHER_ABI = 0x46  # Files with several kernels had this one for both targets.
_RELOCATIONS = {"aie2ps": 2, "aie4": 6}
_VERSION = 0x02
_MERGED_VERSION = 0x21  # Here all of a uC's pages are one section.
_SECTION = re.compile(r"\.(ctrltext|ctrldata|pad)((?:\.[0-9]{1,5}){1,3})")


def is_cert_elf(data: bytes) -> bool:
    abis = (*_OS_ABIS.values(), _EITHER_ABI)
    return elf32.is_elf(data) and any(data[7:8] == bytes([abi]) for abi in abis)


def write_elf(code: PagedCode) -> bytes:
    if code.target.name not in _OS_ABIS:
        raise DesignError(
            "XRT loads no control code on this device, so there is no such ELF for it",
            help="xcve3858 and npu3 have one",
        )
    writer, texts = XrtElfWriter(), {}
    for controller, image in sorted(code.images.items()):
        for number in range(code.page_count(controller)):
            page = image[number * PAGE_BYTES :][:PAGE_BYTES]
            split, suffix = (
                HEADER_BYTES + code.page(controller, number).data_start,
                f"{controller}.{number}",
            )
            text = Section(f".ctrltext.{suffix}", PROGBITS, page[:split], ALLOC | EXECUTE)
            texts[controller, number] = writer.add(text)
            writer.add(Section(f".ctrldata.{suffix}", PROGBITS, page[split:], ALLOC | WRITE))
        if controller in code.pads:
            writer.add(
                Section(f".pad.{controller}", PROGBITS, code.pads[controller], ALLOC | WRITE)
            )
    kind = _RELOCATIONS[code.target.name]
    for controller, number, pointer, symbol in code.patches:
        writer.relocate(symbol, 0, texts[controller, number], pointer, kind, 0)
    writer.add_tables()
    writer.add_uid()
    return elf32.write_elf(writer.sections, _OS_ABIS[code.target.name], _VERSION)


def read_elf(data: bytes) -> list[PagedCode]:
    """One for each instance of a kernel that the file holds."""
    file = elf32.ElfReader(Reader(data, "an ELF of CERT control code"))
    merged, relocations = file.header.abi_version == _MERGED_VERSION, file.relocations()
    is_aie4 = any(each.type == _RELOCATIONS["aie4"] for each in relocations)
    target = AIE4 if is_aie4 or file.header.os_abi == _OS_ABIS["aie4"] else AIE2PS
    codes: dict[int, PagedCode] = defaultdict(lambda: PagedCode(target))
    parts: dict[tuple[int, int, int], dict[str, bytes]] = defaultdict(dict)
    texts: dict[int, tuple[int, int, int]] = {}
    for index, section in enumerate(file.whole_sections()):
        if found := _SECTION.fullmatch(section.name):
            numbers = [int(part) for part in found[2][1:].split(".")]
            if merged or found[1] == "pad":
                numbers.insert(1, 0)
            controller, page, instance, *_ = *numbers, 0, 0
            if found[1] == "pad":
                codes[instance].pads[controller] = section.content
            else:
                texts[index] = instance, controller, page
                parts[texts[index]][found[1]] = section.content
    if not 0 < len(parts) <= limits.CONTROL_PAGES:
        raise file.error(f"it has {len(parts)} pages")
    images: dict[tuple[int, int], bytearray] = defaultdict(bytearray)
    for (instance, controller, page), own in sorted(parts.items()):
        image = images[instance, controller]
        if len(image) != page * PAGE_BYTES or not own.get("ctrltext"):
            raise file.error(f"the pages of uC {controller} have a gap or overlap at page {page}")
        image += padded(own["ctrltext"] + own.get("ctrldata", b""), PAGE_BYTES)
    for (instance, controller), image in images.items():
        codes[instance].images[controller] = bytes(image)
    symbols = file.symbols(elf32.DYNSYM)
    for each in relocations:
        if each.symbol < len(symbols) and (symbol := symbols[each.symbol]).section in texts:
            instance, controller, page = texts[symbol.section]
            later, pointer = divmod(each.address, PAGE_BYTES)
            codes[instance].patches.append(Patch(controller, page + later, pointer, symbol.name))
    return [code for _, code in sorted(codes.items()) if code.images]
