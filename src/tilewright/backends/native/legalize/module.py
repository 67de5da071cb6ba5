"""An LLVM module as the code generator sees it: definitions, lines and variables."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cache
from itertools import groupby

from tilewright import llvmir
from tilewright.backends.native.code import WORD_BYTES
from tilewright.backends.native.legalize.data import Data, link_name, pieces_of
from tilewright.backends.native.legalize.limits import refuse, supported
from tilewright.diagnostics import Location
from tilewright.isa import CoreTarget, Symbol

CONSTRUCTORS = "llvm.global_ctors"
_BYTES_A_LINE = 16
# How include/tilewright/machine.h spells `min_iteration_count`.
_PROMISE, _PROMISE_BIAS = "llvm.loop.interleave.count", 1024
_PEELED = "llvm.loop.peeled.count"


class Module:
    """`definitions` goes by the names that the linker sees.

    If it `is_checked`, the allocator's and the schedulers' checkers go over each function.
    What the generator learns here about a function must be part of its `link.identity`.
    """

    def __init__(
        self, core: CoreTarget, text: str, user_files: Container[str] = (), is_checked: bool = False
    ) -> None:
        self.core, self.is_checked = core, is_checked
        self._source = source = llvmir.parse(text)
        self._lines = llvmir.SourceLines(source.metadata, user_files)
        self.location = cache(self._location)
        self.definitions: dict[str, llvmir.Function | llvmir.Variable] = {
            **{link_name(name): each for name, each in source.functions.items() if each.is_defined},
            **{link_name(name): each for name, each in source.variables.items() if each.value},
        }
        for name in [name for name in self.definitions if name.startswith("llvm.")]:
            del self.definitions[name]

    def _location(self, place: int | None) -> Location | None:
        found = None if place is None else self._lines.look_up(place)
        return found and found[0]

    def definition(self, function: llvmir.Function) -> Location | None:
        return None if function.place is None else self._lines.definition(function.place)

    def members(self, node: int | None) -> frozenset[int]:
        """The nodes of a list in the metadata."""
        return frozenset(() if node is None else self._source.metadata[node].references)

    def is_one_place(self, one: int | None, other: int | None) -> bool:
        if one is None or other is None:
            return False
        return self.place(one) == self.place(other)

    def place(self, node: int) -> str:
        """It is equal for the locations of one piece of code."""
        fields = self._source.metadata[node].fields
        return repr([fields.get(key) for key in ("line", "column", "scope", "inlinedAt")])

    def kind_of(self, node: int) -> str:
        return self._source.metadata[node].kind

    def types_in(self, text: str) -> list[str]:
        """The definitions of the named types that a text mentions, and that those do."""
        rest = {str(type_): f"{type_} = {type_.literal}" for type_ in self._source.types.values()}
        for each in (texts := [text]):
            texts += [rest.pop(name) for name in list(rest) if name in each]
        return texts[1:]

    def least_iterations(self, loop: int | None) -> int:
        """What a loop's metadata promises, less the iterations that LLVM has moved before it."""
        counts = {
            hint.tag: count.value
            for hint in (self._source.metadata[member] for member in self.members(loop))
            if hint.tag in (_PROMISE, _PEELED) and isinstance(count := hint.items[1], llvmir.Int)
        }
        return max(0, counts.get(_PROMISE, 0) - _PROMISE_BIAS - counts.get(_PEELED, 0))

    def constructors(self) -> list[str]:
        """The functions that must run before any other, in order."""
        table = self._source.variables.get(CONSTRUCTORS)
        entries = []
        for entry in (
            table.value.operands if table and isinstance(table.value, llvmir.Aggregate) else ()
        ):
            match entry:
                case llvmir.Aggregate(
                    operands=(llvmir.Int() as priority, llvmir.Global() as f, *_)
                ):
                    entries.append((priority.value, link_name(f.name)))
        return [name for _, name in sorted(entries, key=lambda entry: entry[0])]

    def alias_target(self, alias: llvmir.Variable) -> llvmir.Function:
        name = alias.value.name if isinstance(alias.value, llvmir.Global) else ""
        target = self.definitions.get(link_name(name))
        if not isinstance(target, llvmir.Function):
            refuse(f"'{alias.name}', which is another name of a variable")
        return target

    def variable_lines(self, name: str, variable: llvmir.Variable) -> Iterator[str]:
        """The assembly of a variable."""
        type_ = supported(variable.type)
        is_blank = isinstance(variable.value, llvmir.Special)
        cells: list[int | Symbol | None] = [0] * (0 if is_blank else type_.size)
        if not is_blank:
            self._fill(cells, variable)
        kind = "rodata" if variable.kind == "constant" else "data" if any(cells) else "bss"
        most = 2 * self.core.convention.stack_align
        align = min(max(variable.align or type_.align, WORD_BYTES), most)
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

    def _fill(self, cells: list[int | Symbol | None], variable: llvmir.Variable) -> None:
        """Each cell is a byte. An address takes one, and leaves the next three empty."""
        assert variable.value is not None
        values = Data()
        for piece, offset in pieces_of(values.value(variable.value)):
            end = offset + piece.type.stored_bytes
            for index, word in enumerate(values.words_of(piece)):
                start = offset + index * WORD_BYTES
                if isinstance(word, Symbol):
                    cells[start : start + WORD_BYTES] = [word, None, None, None]
                elif isinstance(word, int):
                    data = word.to_bytes(WORD_BYTES, "little", signed=True)[: end - start]
                    cells[start : start + len(data)] = data
                else:
                    refuse(f"the initial value of '{variable.name}', which the linker cannot make")
