"""The constant tables through which a running check names a line of the user's source."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Mapping

from tilewright.diagnostics import Location
from tilewright.llvmir import reader

_FIELD = re.compile(r'(\w+): (?:!(\d+)|"([^"]*)"|(\d+))')


class Places:
    """For a core's body, whose `!dbg` numbers are sites. Collects the constants of a module."""

    def __init__(self) -> None:
        self._constants: dict[str, str] = {}

    def constant(self, typed_value: str) -> str:
        return self._constants.setdefault(typed_value, f"@tw.c{len(self._constants)}")

    def string(self, text: str) -> str:
        size = len(text.encode(errors="surrogateescape")) + 1
        return self.constant(f'[{size} x i8] c"{reader.escape(text)}\\00"')

    def definitions(self) -> list[str]:
        return [f"{name} = private constant {value}" for value, name in self._constants.items()]

    def _record(
        self, file: str, function: str, line: int, column: int, source: str = "null"
    ) -> str:
        fields = f"ptr {file}, ptr {function}, i32 {line}, i32 {column}, ptr {source}"
        return self.constant(f"{{ptr, ptr, i32, i32, ptr}} {{{fields}}}")

    def record(self, place: int | None) -> str:
        """A pointer to the `tw_place`."""
        return "null" if place is None else self._record("null", "null", place, 0)

    def position(self, place: int | None) -> str:
        """The arguments of `tw.at`."""
        return f"ptr null, i32 {-1 if place is None else place}"

    def is_known(self, place: int | None) -> bool:
        return place is not None


class Lines:
    """Reads a module's debug locations."""

    def __init__(self, metadata: dict[int, str], user_files: Container[str]) -> None:
        self._metadata = metadata
        self._user_files = user_files

    def _fields(self, node: str | int) -> dict[str, str]:
        return {key: a or b or c for key, a, b, c in _FIELD.findall(self._metadata[int(node)])}

    def definition(self, function: int) -> Location | None:
        fields = self._fields(function)
        file = reader.unescape(self._fields(fields["file"])["filename"])
        return Location(file, int(fields.get("line", 0))) if file in self._user_files else None

    def look_up(self, place: int) -> tuple[Location, str] | None:
        """The innermost line that is the user's, and the function that it was inlined into."""
        found = None
        location = self._fields(place)
        while True:
            scope = self._fields(location["scope"])
            file = reader.unescape(self._fields(scope["file"])["filename"])
            if found is None and file in self._user_files and location["line"] != "0":
                found = file, int(location["line"]), int(location.get("column", 0))
            if "inlinedAt" not in location:
                break
            location = self._fields(location["inlinedAt"])
        while "spFlags" not in self._metadata[int(location["scope"])] and "scope" in scope:
            location = {"scope": scope["scope"]}
            scope = self._fields(scope["scope"])
        if found is None:
            if file not in self._user_files:
                return None
            found = file, int(scope.get("line", 0)), 0
        return Location(*found), reader.unescape(scope.get("name", "")).partition("<")[0]


class KernelPlaces(Places):
    """For a kernel, whose `!dbg` numbers are debug locations."""

    def __init__(self, metadata: dict[int, str], user_files: Mapping[str, str]) -> None:
        super().__init__()
        self._lines = Lines(metadata, user_files)
        self._user_files = user_files
        self._records: dict[int | None, str] = {None: "null"}

    def _look_up(self, place: int) -> str:
        if (found := self._lines.look_up(place)) is None:
            return "null"
        (file, line, column), name = found
        source = "null" if os.path.isabs(file) else self.string(self._user_files[file])
        return self._record(self.string(file), self.string(name), line, column, source)

    def record(self, place: int | None) -> str:
        if place is not None and place not in self._records:
            self._records[place] = self._look_up(place)
        return self._records[place]

    def position(self, place: int | None) -> str:
        return f"ptr {self.record(place)}, i32 -1"

    def is_known(self, place: int | None) -> bool:
        return self.record(place) != "null"
