"""Reads a command line of clang's, for every tool and function that takes one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tilewright.diagnostics import InputError

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")

_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_VALUE_FLAGS = (
    *_FOLDER_FLAGS,
    *("-D", "-U", "-include", "-x", "-o", "-target", "--target=", "-MF", "-MT", "-MQ"),
    *("-mllvm", "-Xclang"),
)
# Warnings, tuning and the dialect change nothing that a correct kernel computes.
_SWITCH = re.compile(r"-[WOfgmMR]|--?std=|-(pedantic|nostd)|-([wvcS]|pipe|pthread|emit-llvm)$")


@dataclass
class Flags:
    inputs: list[str] = field(default_factory=list)
    macros: list[str] = field(default_factory=list)
    """As lines for the preprocessor."""
    folders: list[Path] = field(default_factory=list)
    forced_includes: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """The last value of each other flag that takes one."""
    switches: list[str] = field(default_factory=list)

    @property
    def language(self) -> str | None:
        return {"": None, "c": "c"}.get(self.values.get("-x", ""), "c++")

    @property
    def arch(self) -> str:
        return self.values.get("-target", "").partition("-")[0]

    def is_source(self, path: str) -> bool:
        return bool(self.language) or path.endswith(SOURCE_SUFFIXES)

    def _take(self, name: str, value: str) -> None:
        if name in ("-D", "-U"):
            macro, equals, text = value.replace("\n", " ").partition("=")
            self.macros.append(f"#undef {macro.partition('(')[0]}")
            if name == "-D":
                self.macros.append(f"#define {macro} {text if equals else 1}")
        elif name == "-include":
            self.forced_includes.append(value)
        elif name in _FOLDER_FLAGS:
            self.folders.append(Path(value))
        else:
            self.values["-target" if name == "--target=" else name] = value


def _words(given: Iterable[object]) -> Iterator[str]:
    """Python programs often pass a flag and its value as one string."""
    for word in map(str, given):
        yield from shlex.split(word) if re.match(r"-\w+ +\S", word) else filter(None, [word])


def read_flags(given: Iterable[object]) -> Flags:
    flags, words = Flags(), _words(given)
    for word in words:
        if name := next(filter(word.startswith, _VALUE_FLAGS), None):
            if not (value := word[len(name) :] or next(words, "")):
                raise InputError(f"the compiler flag '{name}' needs a value")
            flags._take(name, value)
        elif _SWITCH.match(word):
            flags.switches.append(word)
        elif word.startswith("-"):
            raise InputError(f"unknown compiler flag '{word}'")
        else:
            flags.inputs.append(word)
    return flags
