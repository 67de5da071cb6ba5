"""An LLVM module as the code generator sees it: definitions, lines and variables."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from functools import cache
from itertools import groupby

from tilewright.backends.native.code import WORD_BYTES
from tilewright.backends.native.convention import STACK_ALIGN
from tilewright.backends.native.legalize.operands import Operands, link_name, pieces_of
from tilewright.backends.native.legalize.syntax import Cursor, refuse
from tilewright.diagnostics import Location
from tilewright.hostcode.places import Lines
from tilewright.isa import Symbol
from tilewright.llvmir import reader

CONSTRUCTORS = "llvm.global_ctors"
_BYTES_A_LINE = 16


class Module:
    """`definitions` goes by the names that the linker sees."""

    def __init__(self, text: str, user_files: Container[str] = ()) -> None:
        self._source = source = reader.parse(text)
        self._types = dict(line.split(" = type ", 1) for line in source.types)
        self._lines = Lines(source.metadata, user_files)
        self.location = cache(self._location)
        self.definitions: dict[str, reader.Function | reader.Variable] = {
            **{link_name(name): each for name, each in source.functions.items() if each.blocks},
            **{link_name(name): each for name, each in source.variables.items() if each.value},
        }
        for name in [name for name in self.definitions if name.startswith("llvm.")]:
            del self.definitions[name]

    def cursor(self, text: str) -> Cursor:
        return Cursor(text, self._types)

    def _location(self, place: int | None) -> Location | None:
        found = None if place is None else self._lines.look_up(place)
        return found and found[0]

    def definition(self, function: reader.Function) -> Location | None:
        return None if function.place is None else self._lines.definition(function.place)

    def members(self, node: int | None) -> frozenset[int]:
        """The nodes of a list in the metadata."""
        text = "" if node is None else self._source.metadata[node]
        return frozenset(map(int, re.findall(r"!(\d+)", text)))

    def constructors(self) -> list[str]:
        """The functions that must run before any other, in order."""
        table = self._source.variables.get(CONSTRUCTORS)
        entries = re.findall(rf"i32 (\d+), ptr @({reader.NAME})", table.value) if table else []
        return [link_name(name) for _, name in sorted(entries, key=lambda e: int(e[0]))]

    def alias_target(self, alias: reader.Variable) -> reader.Function:
        target = self.definitions.get(link_name(reader.value_in(alias.value)[1:]))
        if not isinstance(target, reader.Function):
            refuse(f"'{alias.name}', which is another name of a variable")
        return target

    def variable_lines(self, name: str, variable: reader.Variable) -> Iterator[str]:
        """The assembly of a variable."""
        type_ = self.cursor(variable.type).type()
        is_blank = variable.value in ("zeroinitializer", "undef", "poison")
        cells: list[int | Symbol | None] = [0] * (0 if is_blank else type_.size)
        if not is_blank:
            self._fill(cells, variable)
        kind = "rodata" if variable.kind == "constant" else "data" if any(cells) else "bss"
        align = min(max(variable.align or type_.align, WORD_BYTES), 2 * STACK_ALIGN)
        yield from (f".section .{kind}.{name}", f".p2align {align.bit_length() - 1}")
        yield from (f".type {name}, @object", f"{name}:")
        if not any(cells):
            yield f".zero {max(type_.size, 1)}"
        for is_number, group in groupby(cells if any(cells) else (), lambda c: isinstance(c, int)):
            row = [str(cell) for cell in group if cell is not None]
            for start in range(0, len(row), _BYTES_A_LINE):
                directive = ".byte" if is_number else ".word"
                yield f"{directive} {', '.join(row[start : start + _BYTES_A_LINE])}"
        yield f".size {name}, {type_.size}"

    def _fill(self, cells: list[int | Symbol | None], variable: reader.Variable) -> None:
        """Each cell is a byte. An address takes one, and leaves the next three empty."""
        reader = Operands()
        datum = reader.typed(self.cursor(f"{variable.type} {variable.value}"))
        for piece, offset in pieces_of(datum):
            end = offset + piece.type.stored_bytes
            for index, word in enumerate(reader.words_of(piece)):
                start = offset + index * WORD_BYTES
                if isinstance(word, Symbol):
                    cells[start : start + WORD_BYTES] = [word, None, None, None]
                elif isinstance(word, int):
                    data = word.to_bytes(WORD_BYTES, "little", signed=True)[: end - start]
                    cells[start : start + len(data)] = data
                else:
                    refuse(f"the initial value of '{variable.name}', which the linker cannot make")
