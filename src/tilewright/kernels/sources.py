"""Gathers a kernel's source, the headers that it includes and its flags into a kernel object."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.kernels.flags import Flags, read_flags
from tilewright.kernels.objects import ARCHITECTURES, KernelObject, SourceFile
from tilewright.kernels.toolchain import INCLUDE_DIR

StrPath = str | os.PathLike[str]

# These describe the machine, so they always come from the release that compiles the object.
_PLATFORM_HEADER = re.compile(r"(aie_api|tilewright)/|(aiev2intrin|aie2pintrin|adf)\.h$")
_HEADER = r"""(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>|(?P<macro>[A-Za-z_]\w*))"""
_INCLUDE = re.compile(
    rf"(?P<lead>^[ \t]*\#[ \t]*include(?!\w)[ \t]*|__has_include[ \t]*\([ \t]*){_HEADER}", re.M
)
_HEADER_MACRO = re.compile(r"""^[ \t]*\#[ \t]*define[ \t]+(\w+)[ \t]+("[^"\n]+"|<[^>\n]+>)""", re.M)


class _Gatherer:
    """Follows every include that names a user's file, whatever `#if` it stands under."""

    def __init__(self, folders: Sequence[Path], macros: str) -> None:
        self._folders = folders
        self._header_macros = dict(_HEADER_MACRO.findall(macros))
        self._indices: dict[str, int] = {}
        self.sources: list[SourceFile] = []

    def add_text(self, label: str, text: str, folder: Path) -> int:
        index = len(self.sources)
        self.sources.append(SourceFile(label, ""))
        for name, header in _HEADER_MACRO.findall(text):
            self._header_macros.setdefault(name, header)
        self.sources[index] = SourceFile(label, self.redirect_includes(text, folder))
        return index

    def add_file(self, path: Path) -> int:
        identity = os.path.realpath(path)
        if identity not in self._indices:
            self._indices[identity] = len(self.sources)
            self.add_text(os.path.abspath(path), files.read_text(path), path.parent)
        return self._indices[identity]

    def redirect_includes(self, text: str, folder: Path) -> str:
        def redirect(match: re.Match[str]) -> str:
            through_macro = self._header_macros.get(match["macro"], "")
            name = match["quoted"] or match["angled"] or through_macro[1:-1]
            if not name or _PLATFORM_HEADER.match(name):
                return match[0]
            for candidate in self._folders if match["angled"] else (folder, *self._folders):
                if os.path.isfile(candidate / name):
                    return f'{match["lead"]}"{self.add_file(candidate / name)}.h"'
            return match[0]

        return _INCLUDE.sub(redirect, text)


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
    """Makes the object of the file `source`, or of `text`, without running the compiler."""
    if arch not in ARCHITECTURES:
        raise InputError(f"kernels compile for aie2 and aie2p, not for '{arch}'")
    options = flags if isinstance(flags, Flags) else read_flags(flags)
    if options is not flags and options.inputs:
        raise InputError(f"unknown compiler flag '{options.inputs[0]}'")
    library = [INCLUDE_DIR, INCLUDE_DIR / "aie_runtime_lib" / arch.upper()]
    library += [INCLUDE_DIR / "aie_kernels", INCLUDE_DIR / "aie_kernels" / arch]
    macros = "\n".join(options.macros)
    gatherer = _Gatherer([*map(Path, include_dirs), *options.folders, *library], macros)
    if text is not None:
        gatherer.add_text(name, files.decode_text(text.encode(errors="replace")), Path.cwd())
    elif source is not None:
        gatherer.add_file(Path(source))
    else:
        raise InputError("a kernel needs a source file or source text")
    forced = "".join(f'#include "{header}"\n' for header in options.forced_includes)
    preamble = f'{macros}\n{gatherer.redirect_includes(forced, Path.cwd())}#include "0.h"\n'
    language = options.language or ("c" if gatherer.sources[0].path.endswith(".c") else "c++")
    return KernelObject(arch, language, tuple(gatherer.sources), preamble, (), symbol_prefix or "")
