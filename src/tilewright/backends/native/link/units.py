"""Translation units, compiled a definition at a time, and the search for what a program needs."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tilewright import cache, llvmir, origins
from tilewright.backends.native import frontend
from tilewright.backends.native.generate import Span, generate
from tilewright.backends.native.legalize.data import link_name
from tilewright.backends.native.legalize.module import Module
from tilewright.backends.native.link.identity import identity_of
from tilewright.diagnostics import DesignError, Location, remember_source
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ObjectFile
from tilewright.frozen import frozen
from tilewright.isa import Code, CoreTarget, assemble, core_target, lint
from tilewright.kernels import toolchain
from tilewright.kernels.objects import KernelObject
from tilewright.progress import activity


@frozen
class Piece:
    """One function or variable as an object."""

    file: ObjectFile
    spans: tuple[Span, ...]
    remarks: tuple[tuple[Location, str], ...]


def checked(file: ObjectFile) -> ObjectFile:
    """Lints what the generator made. A finding here is a fault of ours."""
    if findings := lint(Code.from_elf(file)):
        raise RuntimeError(f"the code generator made faulty code: {findings[0]}")
    return file


class Unit:
    """A module. Other units know its symbols by the names that `outer_names` gives."""

    def __init__(
        self,
        core: CoreTarget,
        name: str,
        text: str,
        user_files: Mapping[str, str] = {},
        outer_names: Callable[[str], Sequence[str]] = lambda name: [name],
        compact: bool = False,
        is_checked: bool = False,
    ) -> None:
        self.core, self.name = core, name
        self.module = Module(core, text, user_files, is_checked)
        self.outer_names, self.user_files = outer_names, user_files
        self.exports = {
            outer: inner
            for inner, definition in self.module.definitions.items()
            if definition.exported or (definition.weak and isinstance(definition, llvmir.Variable))
            for outer in outer_names(inner)
        }
        self.compact = compact
        self._key = cache.content_key(
            toolchain.build_key("backends"), core.name, str(compact), str(is_checked)
        )
        self.piece = functools.cache(self._piece)

    def _tagged(self, file: str) -> str:
        return origins.tag(file, text) if (text := self.user_files.get(file)) else file

    def _piece(self, name: str) -> Piece:
        identity, locations = identity_of(self.module, name)

        def build(folder: Path) -> None:
            with activity(f"making machine code of {self.name}"):
                text, spans, remarks = generate(self.module, name, self.compact)
            file = assemble(f".globl {name}\n{text}", self.core)
            # The fuzzer, which asks for the checkers, lints its programs whole.
            (folder / "code.o").write_bytes(
                core_elf.write(file if self.module.is_checked else checked(file))
            )
            numbers = {location: number for number, location in enumerate(locations)}
            rows = [(start, end, numbers[at]) for start, end, at in spans]
            said = [(numbers[at], remark) for at, remark in remarks if at]
            (folder / "lines.json").write_text(json.dumps([rows, said]), "utf-8")

        folder = cache.ensure_entry("native", cache.content_key(self._key, identity), build)
        rows, said = json.loads((folder / "lines.json").read_bytes())
        named = functools.cache(self._tagged)
        tagged = [at and at._replace(file=named(at.file)) for at in locations]
        spans = tuple((start, end, tagged[number]) for start, end, number in rows)
        remarks = tuple((tagged[number], remark) for number, remark in said)
        return Piece(core_elf.read((folder / "code.o").read_bytes(), self.name), spans, remarks)


@functools.lru_cache(32)
def kernel_unit(kernel: KernelObject, compact: bool = False, is_checked: bool = False) -> Unit:
    def outer_names(inner: str) -> list[str]:
        name = kernel.outer_name(inner)
        return [
            link_name(each)
            for each in (name, *([f"{kernel.prefix}_{name}"] if kernel.prefix else ()))
        ]

    paths = {source.path: source.text for source in kernel.sources}
    for path, text in paths.items():
        remember_source(path, text)
    text = frontend.kernel_ir(kernel, compact)
    core = core_target(kernel.arch)
    return Unit(core, f"'{kernel.name}'", text, paths, outer_names, compact, is_checked)


@functools.cache
def runtime_unit(core: CoreTarget, compact: bool) -> Unit:
    return Unit(core, "the runtime", frontend.runtime_ir(), compact=compact)


def undefined_symbols(file: ObjectFile) -> list[str]:
    return [symbol.name for symbol in file.symbols if symbol.section is None]


def exports(file: ObjectFile) -> list[str]:
    return [s.name for s in file.symbols if s.section is not None and s.binding != "local"]


def renamed(file: ObjectFile, names: Mapping[str, str]) -> ObjectFile:
    sections = [
        replace(
            s, relocations=[r._replace(symbol=names.get(r.symbol, r.symbol)) for r in s.relocations]
        )
        for s in file.sections
    ]
    symbols = [replace(symbol, name=names.get(symbol.name, symbol.name)) for symbol in file.symbols]
    return replace(file, sections=sections, symbols=symbols)


class Gatherer:
    """Compiles the definitions that are asked for, and all that those refer to.

    Each gets a name that nothing else in the program has. `given` are the names that objects of
    machine code and the design define, and `homes` has the units to look in first for a name.
    """

    def __init__(
        self,
        core: CoreTarget,
        units: Sequence[Unit],
        given: Iterable[str] = (),
        homes: Mapping[str, Sequence[Unit]] = {},
    ) -> None:
        self._core, self._homes = core, homes
        self._units = units
        self._compact = any(unit.compact for unit in units)
        self._given = set(given)
        self._taken = set(self._given)
        self._pending: list[tuple[Unit, str]] = []
        self.names: dict[tuple[Unit, str], str] = {}
        self.objects: list[ObjectFile] = []

    def need(self, unit: Unit, name: str) -> str:
        if (unit, name) not in self.names:
            self.names[unit, name] = core_elf.unique(name, self._taken, len(self.names))
            self._taken.add(self.names[unit, name])
            self._pending.append((unit, name))
        return self.names[unit, name]

    def find(self, name: str) -> str | None:
        """The program's name for an exported symbol."""
        owners = [unit for unit in self._homes.get(name, ()) if name in unit.exports]
        owners = owners or [unit for unit in self._units if name in unit.exports]
        strong = [unit for unit in owners if not unit.module.definitions[unit.exports[name]].weak]
        if len(strong) > 1:
            raise DesignError(
                f"'{name}' is defined by both {strong[0].name} and {strong[1].name}",
                help="rename one, or give it a symbol_prefix",
            )
        if not owners and name in self._given:
            return name
        owner = next(iter(strong or owners), None) or runtime_unit(self._core, self._compact)
        return self.need(owner, owner.exports[name]) if name in owner.exports else None

    def _bind(self, unit: Unit, name: str) -> str:
        own, outer = unit.module.definitions.get(name), unit.outer_names(name)[0]
        if own is not None and not (own.weak and outer in unit.exports):
            return self.need(unit, name)
        return self.find(outer) or (self.need(unit, name) if own else outer)

    def adopt(self, file: ObjectFile) -> ObjectFile:
        """An object of machine code, with its references bound."""
        return renamed(file, {name: self.find(name) or name for name in undefined_symbols(file)})

    def finish(self) -> list[ObjectFile]:
        while self._pending:
            unit, name = self._pending.pop(0)
            file = unit.piece(name).file
            names = {other: self._bind(unit, other) for other in undefined_symbols(file)}
            self.objects.append(renamed(file, {**names, name: self.names[unit, name]}))
        return self.objects


def constructor_table(names: Sequence[str]) -> str:
    return "".join([".section .init_array\n.p2align 2\n", *(f".word {name}\n" for name in names)])


def with_runtime(core: CoreTarget, objects: Sequence[ObjectFile]) -> list[ObjectFile]:
    """The objects, and the functions of the runtime that they call."""
    gatherer = Gatherer(core, [], [name for file in objects for name in exports(file)])
    return [*map(gatherer.adopt, objects), *gatherer.finish()]
