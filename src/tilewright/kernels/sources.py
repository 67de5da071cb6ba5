"""Gathers a kernel's source, the files that it reads and its flags into a kernel object."""

from __future__ import annotations

import base64
import os
import posixpath
import re
from collections.abc import Iterable, Sequence

from tilewright import files, origins
from tilewright.diagnostics import InputError
from tilewright.kernels import ARCHITECTURES
from tilewright.kernels.flags import Flags, read_flags
from tilewright.kernels.includes import MARK, Reading, Request, files_read, marked, our_name
from tilewright.kernels.objects import KernelObject, Making, SourceFile
from tilewright.kernels.toolchain import INCLUDE_DIR
from tilewright.settings import current_settings

StrPath = str | os.PathLike[str]

_MAY_READ_FILES = re.compile(r"include|import|embed|\\\s*\n|\?\?/")


def _search_path(arch: str, given: Sequence[tuple[str, StrPath]]) -> list[tuple[str, str]]:
    """Our `include` comes last even if a flag names it, so that a user's own `aie_api` wins."""
    api = current_settings().aie_api_dir
    theirs = [*([("-I", api)] if api else []), *given]
    library = [INCLUDE_DIR, INCLUDE_DIR / "aie_runtime_lib" / arch.upper()]
    library += [INCLUDE_DIR / "aie_kernels", INCLUDE_DIR / "aie_kernels" / arch]
    folders = [(flag, folder) for flag, folder in theirs if our_name(os.fspath(folder)) != "."]
    folders += [("-idirafter", folder) for folder in library]
    return list(dict.fromkeys((flag, marked(folder)) for flag, folder in folders))


def _spelt(path: StrPath) -> str:
    return marked(os.path.dirname(os.path.abspath(path))) + os.path.basename(path)


def _directive(name: str) -> str:
    return f"#include <{name}>\n" if '"' in name else f'#include "{name}"\n'


class _Tree:
    """The files of an object. A folder that they were found from is known by a number alone."""

    def __init__(self) -> None:
        self.roots: list[str] = []
        self.paths: list[str] = []
        self._files: dict[str, tuple[str, str, str]] = {}
        self._places: dict[str, dict[str, None]] = {}

    def place(self, path: str) -> str:
        folder, mark, name = path.partition(MARK)
        if not mark:  # The source spells the whole path.
            return posixpath.normpath(path)
        if folder + MARK not in self.roots:
            self.roots.append(folder + MARK)
        return f"{self.roots.index(folder + MARK)}/{posixpath.normpath(name)}"

    def add_text(self, label: str, text: str) -> str:
        self._files[""], self._places[""] = (label, text, "source"), {"source": None}
        return "source"

    def add(self, path: str, is_data: bool = False) -> str:
        identity = os.path.realpath(path)
        if identity not in self._files:
            ours = our_name(path)
            name = ours or posixpath.normpath(path.partition(MARK)[2] or os.path.basename(path))
            while any(name == label for label, _, _ in self._files.values()):
                name = f"{len(self._files)}/{name}"
            if is_data:
                self._files[identity] = (
                    name,
                    base64.b64encode(files.read_bytes(path)).decode(),
                    "data",
                )
            else:
                text = files.read_text(path)
                self._files[identity] = name, text, "library" if ours else "source"
                origins.note(os.path.abspath(path), text)
            self.paths.append(os.path.abspath(path))
        self._places.setdefault(identity, {})[self.place(path)] = None
        return self.place(path)

    def sources(self) -> tuple[SourceFile, ...]:
        return tuple(
            SourceFile(label, text, tuple(self._places[identity]), role)
            for identity, (label, text, role) in self._files.items()
        )


def _check_standard(name: str, dialect: Sequence[str], reading: Reading) -> None:
    old = [flag for flag in dialect if re.fullmatch(r"-std=\w+\+\+[019]\w", flag)]
    if old and any(header.startswith("aie_api/") for header in reading.platform_headers):
        message = f"'{name}' includes the AIE API, which needs C++20, but is compiled with {old[0]}"
        raise InputError(message, help="pass -std=c++20")


def gather(
    source: StrPath | None = None,
    *,
    text: str | None = None,
    name: str = "kernel.cc",
    arch: str,
    include_dirs: Iterable[StrPath] = (),
    flags: Flags | Iterable[str] = (),
    symbol_prefix: str | None = None,
) -> KernelObject:
    """Makes the object of the file `source`, or of `text`. At most the preprocessor runs."""
    if arch not in ARCHITECTURES:
        raise InputError(f"kernels compile for aie2 and aie2p, not for '{arch}'")
    options = flags if isinstance(flags, Flags) else read_flags(flags)
    if options is not flags and options.inputs:
        raise InputError(f"unknown compiler flag '{options.inputs[0]}'")
    given = [*(("-I", folder) for folder in include_dirs), *options.folders]
    tree = _Tree()
    if text is not None:
        text = files.decode_text(text.encode(errors="replace"))
        start, given = tree.add_text(name, text), [("-iquote", "."), ("--embed-dir=", "."), *given]
    elif source is not None:
        files.read_bytes(source)  # So that an error spells the path as the user did.
        tree.add(start := _spelt(source))
    else:
        raise InputError("a kernel needs a source file or source text")
    main = tree.sources()[0]
    language = options.language or ("c" if main.path.endswith(".c") else "c++")
    dialect, macros = options.dialect_of(language), "".join(f"{m}\n" for m in options.macros)
    starts = [*(_spelt(p) if os.path.isfile(p) else p for p in options.forced_includes), start]
    reading, folders = Reading([], [], [], [], is_complete=True), []
    if options.forced_includes or _MAY_READ_FILES.search(macros + main.text):
        folders = _search_path(arch, given)
        unit = macros + "".join(map(_directive, starts))
        reading = files_read(Request(arch, language, dialect, tuple(folders), unit, text))
    _check_standard(main.path, dialect, reading)
    for path in (*reading.sources, *reading.data):
        tree.add(path, is_data=path in reading.data)
    watched = (*reading.absent, *(p for p in options.forced_includes if not os.path.isfile(p)))
    return KernelObject(
        arch,
        language,
        tree.sources(),
        macros,
        prefix=symbol_prefix or "",
        starts=tuple(tree.place(path) for path in starts),
        folders=tuple((flag, tree.roots.index(at)) for flag, at in folders if at in tree.roots),
        dialect=dialect,
        platform_headers=tuple(reading.platform_headers),
        making=Making(tuple(options.warnings), tuple(tree.paths), watched, reading.is_complete),
    )
