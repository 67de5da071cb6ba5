"""Metadata nodes, and the lines of source that debug locations name."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import field
from typing import NamedTuple

from tilewright.diagnostics import Location
from tilewright.frozen import frozen
from tilewright.llvmir.values import Value


class Ref(NamedTuple):
    """Another node, by its number."""

    number: int


class Keyword(NamedTuple):
    """Such as `null`, `DW_LANG_C` or `DIFlagA | DIFlagB`."""

    text: str


@frozen
class Node:
    """A list `!{...}` has `items` and no `kind`. One like `!DILocation(...)` has `fields`."""

    kind: str = ""
    items: tuple[Field, ...] = ()
    fields: Mapping[str, Field] = field(default_factory=dict)
    distinct: bool = False

    @property
    def references(self) -> list[int]:
        """The nodes among its items."""
        return [item.number for item in self.items if isinstance(item, Ref)]

    @property
    def tag(self) -> str:
        """The string that a list such as a loop's hint begins with, if it does."""
        return self.items[0] if self.items and isinstance(self.items[0], str) else ""

    def integer(self, key: str) -> int:
        return found if isinstance(found := self.fields.get(key), int) else 0

    def string(self, key: str) -> str:
        return found if isinstance(found := self.fields.get(key), str) else ""


Field = Ref | Keyword | Node | Value | str | int


class Metadata(Mapping[int, Node]):
    """A module's nodes by number. Each stays text in `entries` until it is first asked for."""

    def __init__(self, read: Callable[[str], Node] | None = None) -> None:
        self.entries: dict[int, Node | str] = {}
        self.named: dict[str, Node] = {}
        self._read = read

    def __getitem__(self, number: int) -> Node:
        node = self.entries[number]
        if isinstance(node, str):
            assert self._read is not None
            node = self.entries[number] = self._read(node)
        return node

    def __setitem__(self, number: int, node: Node) -> None:
        self.entries[number] = node

    def __iter__(self) -> Iterator[int]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def follow(self, node: Node, key: str) -> Node | None:
        """The node in one of a node's fields."""
        found = node.fields.get(key)
        if isinstance(found, Ref):
            return self[found.number]
        return found if isinstance(found, Node) else None


class SourceLines:
    """Reads a module's debug locations. Only lines in `user_files` count."""

    def __init__(self, metadata: Metadata, user_files: Container[str]) -> None:
        self._metadata = metadata
        self._user_files = user_files

    def _file(self, scope: Node) -> str:
        file = self._metadata.follow(scope, "file")
        return file.string("filename") if file else ""

    def definition(self, function: int) -> Location | None:
        node = self._metadata[function]
        file = self._file(node)
        return Location(file, node.integer("line")) if file in self._user_files else None

    def look_up(self, place: int) -> tuple[Location, str] | None:
        """The innermost line that is the user's, and the function that it was inlined into."""
        follow, found = self._metadata.follow, None
        location: Node | None = self._metadata[place]
        while location:
            scope = follow(location, "scope") or Node()
            file = self._file(scope)
            if found is None and file in self._user_files and location.integer("line"):
                found = Location(file, location.integer("line"), location.integer("column"))
            location = follow(location, "inlinedAt")
        while scope.kind != "DISubprogram" and (outer := follow(scope, "scope")):
            scope = outer
        if found is None:
            if file not in self._user_files:
                return None
            found = Location(file, scope.integer("line"), 0)
        return found, scope.string("name").partition("<")[0]
