"""The constant tables through which a running check names a line of the user's source."""

from __future__ import annotations

import os
from collections.abc import Mapping

from tilewright.llvmir import Aggregate, Int, Metadata, SourceLines, Value, Variable
from tilewright.llvmir.types import I32, POINTER, structure
from tilewright.llvmir.values import NULL, c_string, symbol

_PLACE = structure(POINTER, POINTER, I32, I32, POINTER)


class Places:
    """For a core's body, whose `!dbg` numbers are sites. Collects the constants of a module."""

    def __init__(self) -> None:
        self._names: dict[Value, str] = {}

    def constant(self, value: Value) -> Value:
        """The address of a variable that holds it."""
        return symbol(self._names.setdefault(value, f"tw.c{len(self._names)}"))

    def string(self, text: str) -> Value:
        return self.constant(c_string(text))

    def definitions(self) -> list[Variable]:
        return [
            Variable(name, "constant", value.type, value, linkage="private")
            for value, name in self._names.items()
        ]

    def _record(
        self, file: Value, function: Value, line: int, column: int, source: Value = NULL
    ) -> Value:
        fields = file, function, Int(I32, line), Int(I32, column), source
        return self.constant(Aggregate(_PLACE, fields))

    def record(self, place: int | None) -> Value:
        """A pointer to the `tw_place`."""
        return NULL if place is None else self._record(NULL, NULL, place, 0)

    def position(self, place: int | None) -> tuple[Value, Value]:
        """The arguments of `tw.at`."""
        return NULL, Int(I32, -1 if place is None else place)

    def is_known(self, place: int | None) -> bool:
        return place is not None


class KernelPlaces(Places):
    """For a kernel, whose `!dbg` numbers are debug locations."""

    def __init__(self, metadata: Metadata, user_files: Mapping[str, str]) -> None:
        super().__init__()
        self._lines = SourceLines(metadata, user_files)
        self._user_files = user_files
        self._records: dict[int | None, Value] = {None: NULL}
        self._strings: dict[str, Value] = {}

    def string(self, text: str) -> Value:
        """Every line's record asks for the whole of its file."""
        if text not in self._strings:
            self._strings[text] = super().string(text)
        return self._strings[text]

    def _look_up(self, place: int) -> Value:
        if (found := self._lines.look_up(place)) is None:
            return NULL
        (file, line, column), name = found
        source = NULL if os.path.isabs(file) else self.string(self._user_files[file])
        return self._record(self.string(file), self.string(name), line, column, source)

    def record(self, place: int | None) -> Value:
        if place is not None and place not in self._records:
            self._records[place] = self._look_up(place)
        return self._records[place]

    def position(self, place: int | None) -> tuple[Value, Value]:
        return self.record(place), Int(I32, -1)

    def is_known(self, place: int | None) -> bool:
        return self.record(place) != NULL
