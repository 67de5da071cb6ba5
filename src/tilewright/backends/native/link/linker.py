"""Links objects, ours or Peano's, into the executable of one core."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from tilewright.diagnostics import DesignError, InputError, Note
from tilewright.formats.core_elf import (
    ABSOLUTE,
    ElfSymbol,
    ObjectFile,
    Section,
    SectionKind,
    unique,
)
from tilewright.isa import CoreTarget
from tilewright.isa.relocate import filler, relocated

_OUTPUTS: dict[SectionKind, str] = {
    "code": ".text",
    "rodata": ".rodata",
    "data": ".data",
    "bss": ".bss",
}
# Start-up code can ask where the statics to clear and the constructors to call are.
_CONSTRUCTORS = ("__init_array_start", "__init_array_end")
_ZEROS = ("__bss_start", "__bss_end")
_LARGEST_SHOWN = 3


class ProgramTooLargeError(DesignError):
    """The code or the variables do not fit the core."""


@dataclass(eq=False)
class _Piece:
    """A section of an input."""

    unit: _Unit
    section: Section
    address: int = 0

    @property
    def constructs(self) -> bool:
        return self.section.name.startswith((".init_array", ".ctors")) and self.section.size > 0

    def title(self, offset: int = 0) -> str:
        """The function or variable at this offset."""
        named = [
            symbol
            for symbol in self.unit.file.symbols
            if symbol.section == self.section.name and symbol.value <= offset
            if not symbol.name.startswith(".L")
        ]
        return max(named, key=lambda each: each.value).name if named else self.section.name


@dataclass(eq=False)
class _Unit:
    file: ObjectFile
    pieces: dict[str | None, _Piece] = field(init=False)
    symbols: dict[str, ElfSymbol] = field(init=False)

    def __post_init__(self) -> None:
        self.pieces = {section.name: _Piece(self, section) for section in self.file.sections}
        self.symbols = {symbol.name: symbol for symbol in self.file.symbols}

    def exports(self) -> list[ElfSymbol]:
        return [s for s in self.file.symbols if s.binding != "local" and s.section is not None]

    def address_of(self, symbol: ElfSymbol) -> int:
        piece = self.pieces.get(symbol.section)
        return symbol.value + (piece.address if piece else 0)


_Definition = tuple[_Unit, ElfSymbol]


class _Linker:
    def __init__(self, core: CoreTarget, members: Iterable[ObjectFile]) -> None:
        self._core = core
        self._units: list[_Unit] = []
        self._globals: dict[str, _Definition] = {}
        self._offered: dict[str, ObjectFile] = {}
        for member in members:
            for symbol in _Unit(member).exports():
                self._offered.setdefault(symbol.name, member)
        self._live: dict[_Piece, None] = {}
        self._bounds: dict[str, int] = {}

    def add(self, file: ObjectFile) -> None:
        if file.entry is not None:
            raise InputError(f"{file.name} is an executable, and only objects can be linked")
        if file.arch != self._core.name:
            arch, wanted = file.arch.upper(), self._core.name.upper()
            raise DesignError(f"{file.name} holds {arch} code, and this core is an {wanted}")
        self._units.append(unit := _Unit(file))
        for symbol in unit.exports():
            owner, other = self._globals.setdefault(symbol.name, (unit, symbol))
            if other is not symbol and symbol.binding == "global":
                if other.binding == "global":
                    raise DesignError(
                        f"'{symbol.name}' is defined twice: in {owner.file.name} and in {file.name}"
                    )
                self._globals[symbol.name] = unit, symbol

    def _find(self, unit: _Unit | None, name: str) -> _Definition | None:
        own = unit.symbols.get(name) if unit else None
        if unit and own and own.binding == "local" and own.section is not None:
            return unit, own
        return self._globals.get(name)

    def _pull(self, entry: str) -> None:
        """Takes members from the libraries until none defines a symbol that is still missing."""
        wanted, done = [entry], 0
        while wanted or done < len(self._units):
            if not wanted:
                symbols = self._units[done].file.symbols
                wanted = [s.name for s in symbols if s.section is None and s.binding != "weak"]
                done += 1
            elif (name := wanted.pop()) not in self._globals and name in self._offered:
                self.add(self._offered[name])

    def reach(self, entry: str) -> None:
        """Keeps the sections that the entry leads to, with the entry's own first."""
        self._pull(entry)
        unit, symbol = self._globals.get(entry) or (None, ElfSymbol(entry))
        first = unit.pieces.get(symbol.section) if unit else None
        if first is None or first.section.kind != "code":
            raise DesignError(f"no object defines the entry point '{entry}'")
        if symbol.value:
            raise DesignError(f"a core starts at 0, so '{entry}' must be first in its section")
        pieces = [piece for each in self._units for piece in each.pieces.values()]
        waiting = [first, *(piece for piece in pieces if piece.constructs)]
        reached, missing = set(waiting), {}
        while waiting:
            piece = waiting.pop()
            for offset, _, name, _ in piece.section.relocations:
                if found := self._find(piece.unit, name):
                    target = found[0].pieces.get(found[1].section)
                    if target and target not in reached:
                        reached.add(target)
                        waiting.append(target)
                elif name in _CONSTRUCTORS + _ZEROS:
                    self._bounds[name] = 0
                elif piece.unit.symbols[name].binding != "weak":
                    missing[name] = f"'{piece.title(offset)}' in {piece.unit.file.name}"
        if missing:
            first_text, *more = (f"'{name}', which {user} uses" for name, user in missing.items())
            notes = tuple(Note(f"nor {text}") for text in more[:10])
            raise DesignError(f"nothing defines {first_text}", notes=notes)
        self._live = dict.fromkeys([first, *(piece for piece in pieces if piece in reached)])
        for piece in pieces:
            if piece.constructs and _CONSTRUCTORS[0] not in self._bounds:
                raise DesignError(
                    f"{piece.unit.file.name} has static constructors, and nothing calls them",
                    help="give each static variable a constant initial value",
                )

    def _of_kind(self, kind: SectionKind) -> list[_Piece]:
        found = (p for p in self._live if ("data" if p.constructs else p.section.kind) == kind)
        return sorted(found, key=lambda piece: not piece.constructs)

    def _place(self, kinds: tuple[SectionKind, ...], room: range, what: str) -> None:
        pieces = [piece for kind in kinds for piece in self._of_kind(kind)]
        end = room.start
        for piece in pieces:
            piece.address = end + -end % piece.section.align
            end = piece.address + piece.section.size
        if pieces and end > room.stop:
            largest = sorted(pieces, key=lambda piece: -piece.section.size)[:_LARGEST_SHOWN]
            raise ProgramTooLargeError(
                what.format(needed=end - room.start, room=len(room)),
                notes=tuple(Note(f"'{p.title()}' takes {p.section.size} bytes") for p in largest),
            )

    def place(self, data: range) -> None:
        program = range(self._core.memory.program_bytes)
        self._place(("code",), program, "the program takes {needed} bytes, and a core has {room}")
        self._place(
            ("rodata", "data", "bss"),
            data,
            "constants and static variables take {needed} bytes, and only {room} are free",
        )
        constructors = [piece for piece in self._live if piece.constructs]
        for names, pieces in ((_CONSTRUCTORS, constructors), (_ZEROS, self._of_kind("bss"))):
            start = min((piece.address for piece in pieces), default=data.start)
            end = max((piece.address + piece.section.size for piece in pieces), default=start)
            self._bounds |= zip(names, (start, end), strict=True)

    def _address(self, unit: _Unit, name: str) -> int:
        found = self._find(unit, name)
        return found[0].address_of(found[1]) if found else self._bounds.get(name, 0)

    def _output_symbols(self) -> dict[_Definition, ElfSymbol]:
        """The symbols that stay, with local names made unique."""
        kept, taken = {}, set(self._globals)
        for number, unit in enumerate(self._units):
            for symbol in unit.file.symbols:
                piece = unit.pieces.get(symbol.section)
                stays = piece in self._live if piece else symbol.section == ABSOLUTE
                if stays and self._find(unit, symbol.name) == (unit, symbol):
                    local = symbol.binding == "local"
                    name = unique(symbol.name, taken, number) if local else symbol.name
                    taken.add(name)
                    kind = piece and ("data" if piece.constructs else piece.section.kind)
                    home = _OUTPUTS[kind] if kind else ABSOLUTE
                    place = unit.address_of(symbol)
                    kept[unit, symbol] = replace(symbol, name=name, value=place, section=home)
        return kept

    def _output(self, kind: SectionKind, symbols: dict[_Definition, ElfSymbol]) -> Section:
        pieces = self._of_kind(kind)
        start = pieces[0].address
        output = Section(_OUTPUTS[kind], address=start, align=pieces[0].section.align, kind=kind)
        output.size = pieces[-1].address + pieces[-1].section.size - start
        for piece in pieces if kind != "bss" else ():
            at = piece.address - start
            output.data += filler(self._core.isa, kind, at - len(output.data))
            output.data += relocated(self._core, piece.section, partial(self._address, piece.unit))
            output.lines |= {at + offset: line for offset, line in piece.section.lines.items()}
            # The relocations stay, since they tell addresses from numbers that look like them.
            output.relocations += [
                each._replace(offset=at + each.offset, symbol=symbols[found].name)
                for each in piece.section.relocations
                if (found := self._find(piece.unit, each.symbol))
            ]
        return output

    def executable(self) -> ObjectFile:
        symbols = self._output_symbols()
        sections = [self._output(kind, symbols) for kind in _OUTPUTS if self._of_kind(kind)]
        return ObjectFile(sections, list(symbols.values()), 0, "the program", arch=self._core.name)


def link(
    core: CoreTarget,
    objects: Iterable[ObjectFile],
    entry: str,
    symbols: Mapping[str, int] | None = None,
    data: range = range(0),
    libraries: Iterable[Iterable[ObjectFile]] = (),
) -> ObjectFile:
    """The sections that `entry` reaches, with code from address 0 and everything else in `data`.

    `symbols` are fixed addresses, such as those of buffers. A library is the members of an
    archive, each of which is linked only if it defines a symbol that is missing.
    """
    linker = _Linker(core, (m for library in libraries for m in library))
    fixed = [ElfSymbol(name, at, section=ABSOLUTE) for name, at in (symbols or {}).items()]
    for file in (ObjectFile([], fixed, arch=core.name, name="the design"), *objects):
        linker.add(file)
    linker.reach(entry)
    linker.place(data)
    return linker.executable()
