"""Kernel objects: the portable contents of a `.o` file, and `ar` archives of them."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any

from tilewright import cache, files
from tilewright.diagnostics import InputError
from tilewright.formats.archive import is_archive, read_archive
from tilewright.frozen import frozen
from tilewright.kernels import ARCHITECTURES
from tilewright.kernels.flags import DIALECT, FOLDER_FLAGS
from tilewright.records import read_versioned

_MAGIC = b"Tilewright kernel object\n"
_TRAILER = b"\n; Tilewright kernel object: "
_VERSION = 2


@frozen
class SourceFile:
    """A file that the kernel reads. `path` is what messages call it.

    `places` are where directives find it: a folder's number and a path from there, a whole path
    that the source spells out, or "source" for a text that was in no file. In format 1 it has none,
    and includes are spelt `"<index>.h"`. `role` is "source", "library" for a copy of one of ours,
    or "data" for bytes, in base64.
    """

    path: str
    text: str
    places: tuple[str, ...] = ()
    role: str = "source"


@frozen
class Making:
    """What only the process that read the source knows. No object stores it."""

    warning_flags: tuple[str, ...]
    files: tuple[str, ...]
    absent: tuple[str, ...]  # where a new file would change the object
    is_complete: bool  # whether nothing else can


@frozen
class KernelObject:
    """A translation unit that needs none of the user's files, so any computer can compile it."""

    arch: str
    language: str
    sources: tuple[SourceFile, ...]
    preamble: str  # the command line's macros; in format 1, also the includes of `starts`
    renames: tuple[tuple[str, str], ...] = ()
    prefix: str = ""
    version: int = _VERSION  # the format that it was read from, and is written in
    starts: tuple[str, ...] = ()  # the forced includes, then the source's own place
    folders: tuple[tuple[str, int], ...] = ()  # the search path: a flag, and a folder's number
    dialect: tuple[str, ...] = ()  # the flags that shape the source's meaning
    # Those of our headers that the sources include themselves, as in "aie_api/aie.hpp". They
    # describe the machine, so they come from the release that compiles the object.
    platform_headers: tuple[str, ...] = ()
    making: Making | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.sources[0].path

    @functools.cached_property
    def digest(self) -> str:
        return cache.content_key(self.to_bytes())

    @functools.cached_property
    def source_digest(self) -> str:
        """Equal for objects that differ only in the names of their symbols."""
        return dataclasses.replace(self, renames=(), prefix="").digest

    def outer_name(self, symbol: str) -> str:
        for old, new in self.renames:
            if symbol == old:
                symbol = new
        return symbol

    def renamed(self, names: Mapping[str, str]) -> KernelObject:
        added = tuple(pair for pair in names.items() if pair not in self.renames)
        return dataclasses.replace(self, renames=self.renames + added)

    def renames_for(self, called: Iterable[str]) -> list[tuple[str, str]]:
        """Its renames in order, and then those that give the called functions their prefix."""
        mark = f"{self.prefix}_"
        prefixed = [symbol for symbol in called if self.prefix and symbol.startswith(mark)]
        return [*self.renames, *((symbol.removeprefix(mark), symbol) for symbol in prefixed)]

    def appended_to(self, ir: bytes) -> bytes:
        """A file that LLVM's tools read as `ir`, and `from_bytes` as this object."""
        trailer = _TRAILER + base64.b64encode(self.to_bytes())
        return ir + trailer + b"\n" * (-len(trailer) % 4)  # Bitcode is a whole number of words.

    def to_bytes(self) -> bytes:
        fields = {"version": self.version, **dataclasses.asdict(self)}
        del fields["making"]
        if self.version == 1:  # Programs name an object by the hash of these bytes.
            fields = {name: fields[name] for name in list(fields)[:7]}
            fields["sources"] = [{"path": s.path, "text": s.text} for s in self.sources]
        return _MAGIC + json.dumps(fields, indent=0).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes, origin: str = "the object") -> KernelObject:
        if not data.startswith(_MAGIC) and _TRAILER in data:
            with contextlib.suppress(ValueError):
                data = base64.b64decode(data.rpartition(_TRAILER)[2])
        if not data.startswith(_MAGIC):
            what = "holds machine code" if data.startswith(b"\x7fELF") else "is no kernel object"
            raise InputError(
                f"{origin} {what}, and the host back end needs an object made by Tilewright",
                help="compile the kernel again under `tilewright env`",
            )
        try:
            kernel = cls._from_fields(read_versioned(data[len(_MAGIC) :], _VERSION, origin))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{origin} is damaged") from None
        if not (
            kernel.arch in ARCHITECTURES
            and kernel.language in ("c", "c++")
            and all(map(DIALECT.fullmatch, kernel.dialect))
            and all(flag in FOLDER_FLAGS for flag, _ in kernel.folders)
        ):
            raise InputError(f"{origin} is damaged")
        if not kernel.sources:
            raise InputError(f"{origin} holds no source")
        return kernel

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> KernelObject:
        def strings(record: dict[str, Any], name: str) -> tuple[str, ...]:
            return tuple(map(str, record[name])) if fields["version"] != 1 else ()

        sources = tuple(
            SourceFile(
                str(s["path"]), str(s["text"]), strings(s, "places"), str(s.get("role", "source"))
            )
            for s in fields["sources"]
        )
        for source in sources:
            if source.role == "data":
                base64.b64decode(source.text)
        return cls(
            arch=fields["arch"],
            language=fields["language"],
            sources=sources,
            preamble=str(fields["preamble"]),
            renames=tuple((str(old), str(new)) for old, new in fields["renames"]),
            prefix=str(fields["prefix"]),
            version=int(fields["version"]),
            starts=strings(fields, "starts"),
            folders=tuple((str(flag), int(number)) for flag, number in fields.get("folders", ())),
            dialect=strings(fields, "dialect"),
            platform_headers=strings(fields, "platform_headers"),
        )


def is_portable(data: bytes) -> bool:
    """Whether this is one of our objects or an archive of them, rather than machine code."""
    return not data.startswith(b"\x7fELF") and (_MAGIC in data or _TRAILER in data)


def is_machine_code(data: bytes) -> bool:
    return (
        (data.startswith(b"\x7fELF") or is_archive(data))
        and b"\x7fELF" in data
        and not is_portable(data)
    )


def read_objects(path: str | os.PathLike[str]) -> list[KernelObject]:
    """The object in a `.o` file, or those in an archive."""
    return parse_objects(files.read_bytes(path), os.fspath(path))


def parse_objects(data: bytes, path: str) -> list[KernelObject]:
    if not is_archive(data):
        return [KernelObject.from_bytes(data, f"'{path}'")]
    members = read_archive(data, f"'{path}'")
    return [KernelObject.from_bytes(body, f"'{name}' in '{path}'") for name, body in members]
