"""A kernel object as plain files, which any compiler can build wherever the folder is moved."""

from __future__ import annotations

import base64
import posixpath
import re
from typing import NamedTuple

from tilewright.diagnostics import InputError
from tilewright.kernels.objects import KernelObject

_NUMBERED = re.compile(r"(\d+)/(.*)", re.DOTALL)
_OUTSIDE = "outside"


class Unpacked(NamedTuple):
    """`unit` is the file to compile with `flags`. It and they have only names that we chose."""

    files: dict[str, bytes]
    unit: str
    flags: list[str]


def plain_name(name: str) -> str:
    """One that means nothing to make, to a shell or as a path."""
    return re.sub(r"[^\w.+-]|^[.-]", "_", re.split(r"[/\\]", name)[-1], flags=re.ASCII) or "_"


def _path_of(place: str, kernel: KernelObject, depth: int) -> str:
    """Each folder that files were found from lies `depth` deep, for the `..` that climb out."""
    if place == "source":
        return plain_name(kernel.name)
    if found := _NUMBERED.fullmatch(place):
        return posixpath.normpath(f"{found[1]}/{'_/' * depth}" + found[2].replace("\\", "_"))
    return "/".join([_OUTSIDE, *map(plain_name, filter(None, place.split("/")))])


def _include(path: str) -> str:
    return f"#include <{path}>\n" if '"' in path else f'#include "{path}"\n'


def unpacked(kernel: KernelObject, folder: str) -> Unpacked:
    if kernel.version == 1:
        raise InputError(
            f"the object of '{kernel.name}' has format 1, whose sources only Tilewright compiles",
            help="compile the kernel again",
        )
    places = [place for source in kernel.sources for place in source.places]
    depth = max(place.split("/").count("..") for place in places)
    paths = {place: _path_of(place, kernel, depth) for place in places}
    whole = {place: path for place, path in paths.items() if path.startswith(f"{_OUTSIDE}/")}
    files: dict[str, bytes] = {}
    for source in kernel.sources:
        first, *others = (paths[place] for place in source.places)
        if source.role == "data":
            files |= dict.fromkeys([first, *others], base64.b64decode(source.text))
            continue
        text = source.text
        for place, path in whole.items():
            text = text.replace(f'"{place}"', f'"{path}"').replace(f"<{place}>", f"<{path}>")
        files[first] = text.encode(errors="replace")
        for other in others:  # A second copy would get past `#pragma once`.
            way = posixpath.relpath(first, posixpath.dirname(other) or ".")
            files.setdefault(other, _include(way).encode(errors="replace"))
    unit = "_unit.c" if kernel.language == "c" else "_unit.cc"
    starts = "".join(_include(paths.get(start, start)) for start in kernel.starts)
    files[unit] = (kernel.preamble + starts).encode(errors="replace")
    roots = [(flag, _path_of(f"{number}/", kernel, depth)) for flag, number in kernel.folders]
    # A `..` leads out of a folder only if that exists, and not every archive keeps empty ones.
    files |= {f"{root}/.keep": b"" for _, root in roots if depth}
    flags = [f"{flag}{folder}/{root}" for flag, root in roots] + [f"-I{folder}"] * bool(whole)
    return Unpacked(
        {f"{folder}/{at}": data for at, data in files.items()}, f"{folder}/{unit}", flags
    )
