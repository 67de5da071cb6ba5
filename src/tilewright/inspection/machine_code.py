"""Finds the machine code in a file of any kind, and says what is wrong with it."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from pathlib import PurePath

from tilewright import files, isa
from tilewright.diagnostics import DesignError, Diagnostic, InputError, Location, TilewrightError
from tilewright.formats import cdo, control_elf, core_elf, elf32, pdi, transaction, xclbin
from tilewright.formats.archive import is_archive
from tilewright.formats.binary import WORD_MASK, pack_words
from tilewright.formats.core_elf import ObjectFile, Section
from tilewright.formats.debug_map import CoreInfo, DebugMap, DesignMap, digest
from tilewright.hostcode.image import is_image
from tilewright.isa import hazards, stack
from tilewright.isa.code import core_that_decodes
from tilewright.kernels.objects import is_portable
from tilewright.target import (
    BlockWrite,
    BufferDescriptor,
    MaskWrite,
    Tile,
    TileKind,
    Write,
    device_named,
)
from tilewright.target.descriptor import LAYOUTS
from tilewright.target.registers import BLOCKS, DESCRIPTOR_STRIDE, PROGRAM_MEMORY
from tilewright.target.windows import OWN_MEMORY

ASSEMBLY_SUFFIXES = (".s", ".asm")

# The widest array; the two NPUs agree on where memories and descriptors are.
_DEVICE = device_named("npu2")
_LIMITS = _DEVICE.limits(TileKind.CORE)

_Words = dict[int, int]


@dataclass(eq=False)
class Program:
    """The code of a file, or of one core in it. `occupied` is what lies in its data memory."""

    file: ObjectFile
    title: str = ""
    tile: Tile | None = None
    occupied: dict[int, str] = field(default_factory=dict)
    info: CoreInfo | None = None
    # The other cores that reach this one's memory, each with the address at which it does.
    sharers: list[tuple[Program, int]] = field(default_factory=list)

    @cached_property
    def code(self) -> isa.Code:
        code = isa.Code.from_elf(self.file)
        rows = self.info.code if self.info else ()
        if self.info and rows:
            sites = dict(enumerate(site.location for site in self.info.sites))
            code.lines = {
                address: line
                for row in rows
                if (line := row.location or sites.get(row.site))
                for address in range(max(row.start, 0), min(row.end, _LIMITS.program_size), 2)
            }
            called = {0, *code.immediates("call")}
            names = {row.start: row.function for row in rows if row.function}
            if called - {0} <= names.keys():
                code.symbols = {names[start]: start for start in sorted(called & names.keys())}
        return code

    @cached_property
    def depth(self) -> isa.StackDepth | None:
        """That of the whole program, or of an object's deepest function."""
        code = self.code
        starts = code.functions if code.entry is None else [code.entry]
        depths = (isa.stack_depth(code, start) for start in starts if start in code)
        return max(depths, key=lambda depth: depth.bytes, default=None)

    def room(self) -> tuple[int, str] | None:
        shared = {}
        for other, base in self.sharers:
            for offset in (value - base for value in other.code.constants):
                if 0 <= offset < _LIMITS.memory_size:
                    at = OWN_MEMORY.start + offset
                    shared[at] = f"the data at {at:#x}, which core {other.tile} uses"
        occupied = shared | self.occupied
        return stack.stack_room(self.code, occupied, self.depth) if self.depth else None

    def with_loop(self, start: int, end: int) -> Program:
        """Unlinked bytes set the bounds of a loop to 0. This puts its addresses there."""
        code = self.code
        first, last = code.core.registers.loop_bounds
        bounds: dict[object, tuple[str, int]] = {(first, 0): (first, start), (last, 0): (last, end)}
        segments = {address: bytearray(data) for address, data in code.segments.items()}
        for base, data in segments.items():
            for bundle in (b for b in code.bundles.values() if 0 <= b.address - base < len(data)):
                instructions = [
                    replace(each, operands=bounds.get(each.operands, each.operands))
                    for each in bundle.instructions
                ]
                at = bundle.address - base
                data[at : at + bundle.size] = code.isa.encode(instructions)
        patched = replace(self)
        patched.code = replace(code, segments={at: bytes(data) for at, data in segments.items()})
        return patched

    def diagnostics(self, path: str, stack_size: int | None = None) -> list[Diagnostic]:
        """The findings, and then remarks on what could not be checked."""
        code, flow = self.code, hazards.explored(self.code)
        findings, remarks = isa.lint(code, flow), []
        room = self.room() if stack_size is None else (stack_size, "")
        if self.depth and room:
            if overflow := stack.stack_overflow(code.core, self.depth, *room):
                findings.append(overflow)
            elif self.depth.problem:
                remarks.append(f"the stack's depth is not known, because {self.depth.problem}")
        work = (each for bundle in code.bundles.values() for each in bundle.work)
        if not flow.loops and any(
            each.operands == (code.core.registers.loop_end, 0) for each in work
        ):
            remarks.append("a loop that is not linked is left unchecked; --loop gives its bounds")
        who = f"{self.title}: " if self.title else ""
        return [code.diagnostic(finding, Location(path), self.title) for finding in findings] + [
            Diagnostic(who + remark, Location(path), severity="remark") for remark in remarks
        ]

    def summary(self) -> Iterator[str]:
        code, flow = self.code, hazards.explored(self.code)
        work = [each for bundle in code.bundles.values() for each in bundle.work]
        yield (
            f"{self.title or 'machine code'}: {sum(map(len, code.segments.values()))} bytes of "
            f"{self.file.arch.upper()}, {len(code.bundles)} bundles, {len(work)} instructions"
        )
        loops = {(start, node.address) for node, start in flow.loops.items()}
        for start, end in sorted(loops):
            cycles = sum(start <= address <= end for address in code.bundles)
            yield f"  loop from {code.place(start)} to {code.place(end)}: {cycles} bundles"
        if depth := self.depth:
            room = self.room()
            least = "at least " if depth.problem else ""
            yield f"  stack: {least}{depth.bytes} bytes" + (f" of {room[0]}" if room else "")
        kinds = [each.kind for each in self.diagnostics("") if each.kind]
        if kinds:
            yield f"  `tilewright lint` finds: {', '.join(dict.fromkeys(kinds))}"


def _written(commands: Iterable[transaction.Op]) -> dict[Tile, _Words]:
    """The words that each core tile ends up with, by their offset."""
    tiles: dict[Tile, _Words] = defaultdict(dict)
    for command in commands:
        if not isinstance(command, Write | MaskWrite | BlockWrite):
            continue
        tile, offset = _DEVICE.split_address(command.address)
        if not _DEVICE.contains(tile) or _DEVICE.kind(tile) is not TileKind.CORE or offset % 4:
            continue
        words = tiles[tile]
        if isinstance(command, BlockWrite):
            words.update((offset + 4 * n, word) for n, word in enumerate(command.words))
        else:
            mask = command.mask if isinstance(command, MaskWrite) else WORD_MASK
            words[offset] = (words.get(offset, 0) & ~mask | command.value & mask) & WORD_MASK
    return tiles


def _runs(words: _Words, start: int, size: int) -> dict[int, bytes]:
    """The stretches that are written within a memory, by their offset in it."""
    runs: dict[int, list[int]] = {}
    run: list[int] = []
    for offset in sorted(offset for offset in words if start <= offset < start + size):
        if offset - 4 not in words or offset == start:
            run = runs[offset - start] = []
        run.append(words[offset])
    return {offset: pack_words(run) for offset, run in runs.items()}


def _occupied(tile: Tile, words: _Words, design: DesignMap | None) -> dict[int, str]:
    base, occupied = OWN_MEMORY.start, {}
    for number in range(_LIMITS.descriptors):
        first = BLOCKS[TileKind.CORE].descriptors + number * DESCRIPTOR_STRIDE
        fields = [words.get(first + 4 * n, 0) for n in range(LAYOUTS[TileKind.CORE].words)]
        descriptor = BufferDescriptor.decode(TileKind.CORE, fields)
        if descriptor.valid and descriptor.length:
            address = base + descriptor.address
            occupied[address] = f"the buffer at {address:#x}, which DMA descriptor {number} moves"
    for buffer in design.buffers if design else ():
        if buffer.tile == tile:
            occupied[base + buffer.address] = f"the buffer '{buffer.name}'"
    return occupied


def _unnamed_arch(segments: dict[int, bytes]) -> str:
    """Nothing in a foreign xclbin names its architecture. If no table fits, it is the default."""
    core = core_that_decodes(segments)
    return core.name if core else _DEVICE.arch.value


def _executable(segments: dict[int, bytes], arch: str) -> ObjectFile:
    sections = [
        Section(f".text.{address:x}" if address else ".text", data, address, align=2)
        for address, data in segments.items()
    ]
    return ObjectFile(sections, entry=0, arch=arch)


def _cores(
    commands: Iterable[transaction.Op], arch: str | None, design: DesignMap | None, of: str = ""
) -> Iterator[Program]:
    if design is not None and not arch:
        with contextlib.suppress(ValueError):  # A damaged map may name any device.
            arch = device_named(design.device).arch.value
    found: dict[Tile, Program] = {}
    for tile, words in sorted(_written(commands).items()):
        segments = _runs(words, PROGRAM_MEMORY, _LIMITS.program_size)
        if not segments or is_image(segments.get(0, b"")):
            continue
        file = _executable(segments, arch or _unnamed_arch(segments))
        for offset, data in _runs(words, 0, _LIMITS.memory_size).items():
            file.sections.append(
                Section(f".data.{offset:x}", data, OWN_MEMORY.start + offset, kind="data")
            )
        info = next((core for core in design.cores if core.tile == tile), None) if design else None
        occupied = _occupied(tile, words, design)
        for address, _ in info.statics if info else ():
            occupied[address] = "the program's static variables"
        found[tile] = Program(file, f"core {tile}{of}", tile, occupied, info)
    for (tile, program), (user, other) in permutations(found.items(), 2):
        if (base := _DEVICE.memory_base(user, tile)) and other.file.arch == program.file.arch:
            program.sharers.append((other, base))
    return iter(found.values())


def _configured(pdis: dict[str, bytes], debug_map: DebugMap, arch: str | None) -> Iterator[Program]:
    for name, content in pdis.items():
        design = next((each for each in debug_map.designs if each.pdi == digest(content)), None)
        yield from _cores(pdi.read_pdi(content), arch, design, f" of {name}" * (len(pdis) > 1))


def _of_stream(data: bytes, arch: str | None) -> Iterator[Program]:
    stream = transaction.Transaction.from_bytes(data)
    if stream.family:
        arch = arch or device_named(stream.family).arch.value
    return _cores(stream.ops, arch, None)


def _of_elf(file: ObjectFile, title: str = "") -> Program:
    named = (symbol for symbol in file.symbols if symbol.section and symbol.kind != "function")
    occupied = {s.address: f"the section {s.name}" for s in file.sections if s.size}
    occupied |= {symbol.value: f"'{symbol.name}'" for symbol in named if symbol.name[0] not in "._"}
    return Program(file, title, occupied=occupied if file.entry is not None else {})


def has_cores(data: bytes) -> bool:
    """Whether this is one of the formats that carry machine code and say so."""
    kinds = (xclbin.is_xclbin, elf32.is_elf, is_archive, pdi.is_pdi, cdo.is_cdo)
    return any(is_kind(data) for is_kind in kinds) or transaction.is_transaction(data)


def _programs(data: bytes, path: str, arch: str | None, address: int) -> Iterator[Program]:
    if xclbin.is_xclbin(data):
        image = xclbin.Xclbin.from_bytes(data)
        pdis = {f"kernel {kernel.name}": kernel.pdi for kernel in image.kernels}
        yield from _configured(pdis, image.extras.debug_map, arch)
    elif control_elf.is_control_elf(data):
        elf = control_elf.ControlElf.from_bytes(data)
        pdis = {f"PDI {number}": content for number, content in elf.pdis.items()}
        yield from _configured(pdis, elf.extras.debug_map, arch)
        for sequence in elf.sequences:
            yield from _of_stream(sequence.instructions, arch)
    elif elf32.is_elf(data):
        yield _of_elf(core_elf.read(data, path))
    elif is_portable(data):
        return
    elif is_archive(data):
        yield from (_of_elf(member, member.name) for member in core_elf.read_archive(data, path))
    elif pdi.is_pdi(data) or cdo.is_cdo(data):
        yield from _cores(
            pdi.read_pdi(data) if pdi.is_pdi(data) else cdo.read_cdo(data), arch, None
        )
    elif transaction.is_transaction(data):
        yield from _of_stream(data, arch)
    else:
        yield _of_raw(data, arch, address)


def _of_raw(data: bytes, arch: str | None, address: int) -> Program:
    if address + len(data) > core_elf.ADDRESS_SPACE:
        raise InputError(f"{len(data)} bytes at {address:#x} are beyond a core's addresses")
    if arch is None and (core := core_that_decodes({address: data})):
        arch = core.name
    if arch is None:
        raise InputError(
            "this is no ELF, xclbin or other known format, and its bytes are no core's code",
            help="--arch aie2 or aie2p reads them all the same",
        )
    return Program(replace(_executable({address: data}, arch), entry=address))


def programs(data: bytes, path: str, arch: str | None = None, address: int = 0) -> list[Program]:
    """The machine code in a file. Bytes of no known format are code that starts at `address`.

    Code that was compiled for the simulator is not machine code, and is left out.
    """
    if PurePath(path).suffix.lower() in ASSEMBLY_SUFFIXES:
        core = isa.core_target(arch or isa.DEFAULT_ARCHITECTURE)
        return [_of_elf(isa.assemble(files.decode_text(data), core, path))]
    try:
        return list(_programs(data, path, arch, address))
    except TilewrightError as error:
        raise type(error)(replace(error.diagnostic, location=Location(path))) from None


def machine_code(path: str, arch: str | None = None, address: int = 0) -> list[Program]:
    """The same from a path, for a command that needs some, and that there is a table for."""
    data = files.read_bytes(path)
    found = programs(data, path, arch, address) if data else []
    if not found:
        raise InputError(
            f"'{path}' holds no machine code",
            help="the host back end makes none: build with TILEWRIGHT_BACKEND=native"
            if data
            else None,
        )
    for program in found:
        if arch not in (None, program.file.arch):
            raise InputError(f"'{path}' holds {program.file.arch} code, not {arch}")
        try:
            isa.core_target(program.file.arch)
        except DesignError as error:
            raise DesignError(replace(error.diagnostic, location=Location(path))) from None
    return found
