"""Turns assembly text, or a listing from `objdump`, into an object."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from tilewright.diagnostics import Diagnostic, InputError, Location
from tilewright.formats.core_elf import (
    ABSOLUTE,
    ADDRESS_SPACE,
    Binding,
    ElfSymbol,
    ObjectFile,
    Relocation,
    Section,
    SectionKind,
)
from tilewright.isa.codec import EncodeError
from tilewright.isa.model import Instruction, Symbol
from tilewright.isa.relocate import filler
from tilewright.isa.syntax import NAME, TextError, expression
from tilewright.isa.target import CoreTarget

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//.*|^[ \t]*#.*|/\*(?s:.*?)(?:\*/|\Z)", re.M)
_LABEL = re.compile(rf"\s*({NAME}):")
_DIRECTIVE = re.compile(r"\s*(\.\w+)\s*")
_ARGUMENT = re.compile(rf'(?:{_STRING}|[^,"])+')
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}

_LISTED_SECTION = re.compile(r"Disassembly of section (\S+):")
_LISTED_LABEL = re.compile(r"[0-9a-f]{8} <(\S+)>:")
_LISTED_RELOCATION = re.compile(rf"[0-9a-f]+:\s+R_AIE_(\d{{1,3}})\s+({NAME}\S*)")
_LISTED_BYTES = re.compile(r"\s*[0-9a-f]+:((?: [0-9a-f]{2}(?=\s))*)")
_LISTED_FORMAT = re.compile(r":\s+file format \S+$")

_WIDTHS = {".byte": 1, ".short": 2, ".hword": 2, ".2byte": 2, ".quad": 8, ".8byte": 8}
_WIDTHS |= {".word": 4, ".long": 4, ".4byte": 4}
_BINDINGS: dict[str, Binding] = {".globl": "global", ".global": "global", ".weak": "weak"}
_WITHOUT_EFFECT = (".file", ".loc", ".ident", ".addrsig", ".addrsig_sym", ".hidden", ".protected")
_CODE_ALIGNMENT = 16
_MOST_ERRORS = 20
_MOST_SECTIONS = 10_000


def _without_comments(text: str) -> str:
    """Comments become spaces, so that every line and column stays where it is."""
    return _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _unescaped(found: re.Match[bytes]) -> bytes:
    code = found[1]
    if code[:1] in b"01234567":
        return bytes([int(code, 8) & 255])
    if code.startswith(b"x") and len(code) > 1:
        return bytes([int(code[1:], 16)])
    return _ESCAPES.get(code, code)


def _kind_of(name: str, attributes: list[str]) -> SectionKind:
    if any(each[1:] == "nobits" for each in attributes):
        return "bss"
    if attributes and attributes[0].startswith('"'):
        return "code" if "x" in attributes[0] else "data" if "w" in attributes[0] else "rodata"
    by_name: dict[str, SectionKind] = {"text": "code", "bss": "bss", "rodata": "rodata"}
    return by_name.get(name.lstrip(".").partition(".")[0], "data")


class _Assembler:
    def __init__(self, core: CoreTarget, filename: str) -> None:
        self._core, self._isa = core, core.isa
        self._here = Location(filename)
        self._sections: dict[str, Section] = {}
        self._contents: dict[str, bytearray] = {}
        self._unloaded: set[str] = set()
        self._symbols: dict[str, ElfSymbol] = {}
        self._defined_at: dict[str, int] = {}
        self._declared_local: set[str] = set()
        self._constants: dict[str, int] = {}
        self._parsed: dict[str, Instruction] = {}
        self._last_bundle = 0
        self._total = 0
        self._in_listing = False
        self._switch([".text"])
        self._directives: dict[str, Callable[[list[str]], None]] = {
            ".section": self._switch,
            ".type": self._set_kind,
            ".size": self._set_size,
            ".local": self._declared_local.update,
            ".p2align": partial(self._align, logarithm=True),
            ".comm": self._common,
            ".ascii": partial(self._strings, end=b""),
        }
        self._directives |= dict.fromkeys((".set", ".equ"), self._set)
        self._directives |= dict.fromkeys((".balign", ".align"), self._align)
        self._directives |= dict.fromkeys((".zero", ".space", ".skip"), self._space)
        self._directives |= dict.fromkeys((".asciz", ".string"), partial(self._strings, end=b"\0"))
        self._directives |= {n: partial(self._numbers, width=w) for n, w in _WIDTHS.items()}
        self._directives |= {n: partial(self._bind, binding=b) for n, b in _BINDINGS.items()}

    # Symbols

    def _symbol(self, name: str) -> ElfSymbol:
        if not re.fullmatch(NAME, name):
            raise TextError(f"'{name}' cannot be the name of a symbol")
        return self._symbols.setdefault(name, ElfSymbol(name, binding="local"))

    def _define(self, name: str, section: str, value: int) -> None:
        if name in self._defined_at:
            raise TextError(f"'{name}' is already defined on line {self._defined_at[name]}")
        self._symbols[name] = replace(self._symbol(name), section=section, value=value)
        self._defined_at[name] = self._here.line

    def _bind(self, names: list[str], binding: Binding) -> None:
        for name in names:
            self._symbols[name] = replace(self._symbol(name), binding=binding)

    def _set_kind(self, arguments: list[str]) -> None:
        name, kind = self._exactly(arguments, "a symbol", "@function or @object")
        if kind[1:] not in ("function", "object"):
            raise TextError(f"a symbol is a @function or an @object, not '{kind}'")
        symbol = self._symbol(name)
        self._symbols[name] = replace(symbol, kind="object" if kind[1:] == "object" else "function")

    def _set_size(self, arguments: list[str]) -> None:
        name, text = self._exactly(arguments, "a symbol", "a size")
        offsets = {".": self._section.size}
        for label in re.findall(NAME, text):
            if label in self._defined_at:
                offsets[label] = self._symbols[label].value
        size = self._number(text, ADDRESS_SPACE, offsets)
        self._symbols[name] = replace(self._symbol(name), size=size)

    def _set(self, arguments: list[str]) -> None:
        name, text = self._exactly(arguments, "a symbol", "a value")
        value = expression(text, self._constants)
        if isinstance(value, int):
            self._check_width(value, 32)
            self._define(name, ABSOLUTE, value)
            self._constants[name] = value
            self._parsed.clear()
        elif (other := self._symbol(value.name)).section is not None:
            self._define(name, other.section, other.value + value.addend)
        else:
            raise TextError(f"'{value.name}' must be defined before '{name}' is set to it")

    def _relocate(self, offset: int, number: int, symbol: Symbol) -> None:
        if not -(1 << 31) <= symbol.addend < 1 << 31:
            raise TextError(f"the offset from '{symbol.name}' does not fit 32 bits")
        self._symbol(symbol.name)
        self._section.relocations.append(Relocation(offset, number, *symbol))

    # Sections and data

    def _exactly(self, arguments: list[str], *wanted: str, optional: int = 0) -> list[str]:
        if not len(wanted) - optional <= len(arguments) <= len(wanted):
            raise TextError(f"this directive takes {' and '.join(wanted)}")
        return arguments + [""] * (len(wanted) - len(arguments))

    def _number(self, text: str, most: int, known: dict[str, int] | None = None) -> int:
        value = expression(text, self._constants if known is None else known)
        if not isinstance(value, int) or not 0 <= value <= most:
            raise TextError(f"'{text}' must be a number from 0 to {most}")
        return value

    def _check_width(self, value: int, bits: int) -> None:
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise TextError(f"{value} does not fit {bits} bits")

    def _switch(self, arguments: list[str]) -> None:
        if not arguments or not re.fullmatch(r"[^\s\0]+", name := arguments[0].strip('"')):
            raise TextError("a section needs a name")
        if name not in self._sections:
            if len(self._sections) == _MOST_SECTIONS or name == ABSOLUTE:
                raise TextError(f"there is no room for a section '{name}'")
            kind = _kind_of(name, arguments[1:])
            align = _CODE_ALIGNMENT if kind == "code" else 1
            self._sections[name] = Section(name, align=align, kind=kind)
            self._contents[name] = bytearray()
            if arguments[1:] and arguments[1].startswith('"') and "a" not in arguments[1]:
                self._unloaded.add(name)
        self._section = self._sections[name]

    def _emit(self, data: bytes) -> None:
        section = self._section
        if self._total + len(data) > ADDRESS_SPACE:
            raise TextError(f"this outgrows a core's {ADDRESS_SPACE} bytes of addresses")
        if section.kind != "bss":
            self._contents[section.name] += data
        elif any(data):
            raise TextError(f"'{section.name}' can hold only zeros")
        section.size += len(data)
        self._total += len(data)

    def _pad_to(self, align: int) -> None:
        if align.bit_count() != 1:
            raise TextError(f"an alignment is a power of two, and {align} is not")
        self._section.align = max(self._section.align, align)
        self._emit(filler(self._isa, self._section.kind, -self._section.size % align))

    def _align(self, arguments: list[str], logarithm: bool = False) -> None:
        text, _ = self._exactly(arguments, "an alignment", "a filler", optional=1)
        self._pad_to(1 << self._number(text, 16) if logarithm else self._number(text, 1 << 16))

    def _space(self, arguments: list[str]) -> None:
        size, byte = self._exactly(arguments, "a size", "a byte", optional=1)
        self._emit(bytes([self._number(byte or "0", 255)]) * self._number(size, ADDRESS_SPACE))

    def _numbers(self, arguments: list[str], width: int) -> None:
        for text in arguments:
            value = expression(text, self._constants)
            if isinstance(value, Symbol):
                if width != 4 or self._section.kind == "bss":
                    raise TextError(f"the address of '{value.name}' needs a .word with contents")
                self._relocate(self._section.size, self._core.relocations.address_word, value)
                value = 0
            self._check_width(value, 8 * width)
            self._emit((value % (1 << 8 * width)).to_bytes(width, "little"))

    def _strings(self, arguments: list[str], end: bytes) -> None:
        for text in arguments:
            if not re.fullmatch(_STRING, text):
                raise TextError(f"a string goes in double quotes, unlike {text}")
            self._emit(_ESCAPE.sub(_unescaped, text[1:-1].encode(errors="replace")) + end)

    def _common(self, arguments: list[str]) -> None:
        name, size, align = self._exactly(arguments, "a name", "a size", "an alignment", optional=1)
        self._bind([name], "local" if name in self._declared_local else "weak")
        before = self._section
        self._switch([f".bss.{name}"])
        try:
            self._pad_to(self._number(align or "4", 1 << 16))
            self._define(name, self._section.name, self._section.size)
            self._space([size])
            self._symbols[name] = replace(
                self._symbols[name], size=self._section.size, kind="object"
            )
        finally:
            self._section = before

    # Lines

    def _directive(self, name: str, text: str) -> None:
        arguments = [each.strip() for each in _ARGUMENT.findall(text) if each.strip()]
        if name in (".text", ".data", ".rodata", ".bss"):
            self._switch([name])
        elif name in self._directives:
            if _ARGUMENT.sub("", text).strip(", \t"):
                raise TextError("a string has no closing quote")
            self._directives[name](arguments)
        elif name not in _WITHOUT_EFFECT and not name.startswith(".cfi_"):
            raise TextError(f"there is no directive '{name}'")

    def _instructions(self, text: str) -> Iterator[Instruction]:
        for piece in re.finditer(r"[^;]+", text):
            if key := piece[0].strip():
                if key not in self._parsed:
                    try:
                        self._parsed[key] = self._isa.parse(piece[0], self._constants)
                    except TextError as error:
                        error.offset += piece.start()
                        raise
                yield self._parsed[key]

    def _bundle(self, text: str) -> None:
        instructions = list(self._instructions(text))
        if not instructions:
            raise TextError("an instruction is missing")
        if self._section.kind != "code":
            raise TextError(f"'{self._section.name}' is not a section for code", help="add .text")
        if self._section.size % 2:
            raise TextError("a bundle cannot start at an odd address", help="add .p2align 1")
        self._last_bundle = offset = self._section.size
        self._emit(self._isa.encode(instructions))
        self._section.lines[offset] = self._here
        for number, symbol in self._isa.relocations(instructions):
            self._relocate(offset, number, symbol)

    def _listed(self, line: str) -> bool:
        """Takes the lines that only a listing has."""
        if found := _LISTED_SECTION.fullmatch(line):
            self._switch([found[1], '"ax"'])
            self._in_listing = True
        elif found := _LISTED_LABEL.fullmatch(line):
            self._define(found[1], self._section.name, self._section.size)
            self._bind([found[1]], "local" if found[1].startswith(".") else "global")
        elif found := _LISTED_RELOCATION.fullmatch(line):
            target, patch = expression(found[2], {}), self._isa.patches.get(int(found[1]))
            size = self._section.size - self._last_bundle
            if not isinstance(target, Symbol) or patch is None or patch.size != size:
                raise TextError(f"R_AIE_{found[1]} does not fit the bundle above it")
            self._relocate(self._last_bundle, int(found[1]), target)
        return bool(found or _LISTED_FORMAT.search(line))

    def line(self, number: int, text: str) -> Diagnostic | None:
        self._here, at = Location(self._here.file, number), 0
        try:
            if ":" in text:
                if self._listed(text.strip()):
                    return None
                listed = _LISTED_BYTES.match(text)
                if listed and (listed[1] or self._in_listing):
                    at = listed.end()
                while label := _LABEL.match(text, at):
                    self._define(label[1], self._section.name, self._section.size)
                    at = label.end()
            rest = text[at:].lstrip()
            at = len(text) - len(rest)
            if directive := _DIRECTIVE.match(rest):
                self._directive(directive[1], rest[directive.end() :])
            elif rest:
                self._bundle(rest)
        except (TextError, EncodeError) as error:
            at += error.offset if isinstance(error, TextError) else 0
            return replace(error.diagnostic, location=self._here._replace(column=at + 1))
        return None

    def finish(self) -> tuple[ObjectFile, list[Diagnostic]]:
        homes = {symbol.section for symbol in self._symbols.values()}
        sections = [
            replace(section, data=bytes(self._contents[name]))
            for name, section in self._sections.items()
            if (section.size or name in homes) and name not in self._unloaded
        ]
        users = {r.symbol: s.lines.get(r.offset) for s in sections for r in reversed(s.relocations)}
        symbols, errors = [], []
        for name, symbol in self._symbols.items():
            if symbol.section is None or symbol.section in self._unloaded:
                if name.startswith(".L") and name in users:
                    where = users[name] or Location(self._here.file)
                    errors.append(Diagnostic(f"the label '{name}' is not defined", where))
                binding: Binding = "weak" if symbol.binding == "weak" else "global"
                symbol = ElfSymbol(name, binding=binding)
            if name in users or not (name.startswith(".L") or symbol.section is None):
                symbols.append(symbol)
        return ObjectFile(sections, symbols, arch=self._isa.name, name=self._here.file), errors


def assemble(text: str, core: CoreTarget, filename: str = "<text>") -> ObjectFile:
    """A line is one bundle, in the shortest format that has a slot for all that it names."""
    assembler = _Assembler(core, filename)
    errors = []
    for number, line in enumerate(_without_comments(text).split("\n"), 1):
        if error := assembler.line(number, line):
            errors.append(error)
            if len(errors) == _MOST_ERRORS:
                break
    result, undefined = assembler.finish()
    if errors := errors or undefined[:_MOST_ERRORS]:
        raise InputError(errors[0], further=tuple(errors[1:]))
    return result
