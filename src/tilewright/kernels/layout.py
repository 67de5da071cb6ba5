"""Lays a kernel object out in a folder, for a compiler that starts from the file `unit`."""

from __future__ import annotations

import base64
import json
import os
import posixpath
import re
from pathlib import Path

from tilewright.kernels.objects import KernelObject, SourceFile


def _contents(source: SourceFile) -> bytes:
    if source.role == "data":
        return base64.b64decode(source.text)
    path = "".join(f"\\{byte:03o}" for byte in source.path.encode(errors="replace"))
    # Flag 3 makes a system header, whose warnings are not the user's concern.
    marker = f'# 1 "{path}" 3' if source.role == "library" else f'#line 1 "{path}"'
    return f"{marker}\n{source.text}\n".encode(errors="replace")


def write_sources(kernel: KernelObject, folder: Path) -> list[str]:
    """Returns the flags with which clang, run in `folder`, finds each file where it once was.

    The files get numbers for names, and their places exist only in clang's virtual file system,
    so no path in an object can lead out of `folder`.
    """
    for index, source in enumerate(kernel.sources):
        (folder / f"{index}.h").write_bytes(_contents(source))
    places = {place: n for n, source in enumerate(kernel.sources) for place in source.places}
    # Each folder lies deep enough for every `..` that climbs out of one.
    depth = max((place.split("/").count("..") for place in places), default=0)

    def virtual(place: str) -> str:
        return posixpath.normpath(re.sub(r"^(\d+)/", rf"tree/\1/{'~/' * depth}", place))

    starts = (virtual(start) if start in places else start for start in kernel.starts)
    unit = kernel.preamble + "".join(
        f"#include <{folder.absolute() / start}>\n" if '"' in start else f'#include "{start}"\n'
        for start in starts
    )
    (folder / "unit").write_bytes(unit.encode(errors="replace"))
    if not places:
        return []
    roots = {number: virtual(f"{number}/") for _, number in kernel.folders}
    entries: list[dict[str, object]] = [
        {"type": "directory", "name": os.path.abspath(folder / root), "contents": []}
        for root in roots.values()
    ]
    entries += [
        {
            "type": "file",
            "name": os.path.abspath(folder / virtual(place)),
            "external-contents": os.path.abspath(folder / f"{index}.h"),
        }
        for place, index in places.items()
    ]
    overlay = {"version": 0, "use-external-names": False, "roots": entries}
    text = json.dumps(overlay, ensure_ascii=False)
    (folder / "files.json").write_bytes(text.encode(errors="surrogateescape"))
    return [
        "-ivfsoverlay",
        "files.json",
        *(flag + roots[number] for flag, number in kernel.folders),
    ]
