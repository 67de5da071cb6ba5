"""Names the state of our own code, so that nothing which older code put in the cache is used.

A version number alone would miss an install from git, or an edit.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

from tilewright.cache import content_key

_ROOT = os.path.dirname(os.path.abspath(__file__))

#: For each folder that fills the cache, the folders whose files shape what it makes. A test holds
#: this against the imports. `include` is read by clang, and so appears in no import.
DEPENDENCIES: dict[str, tuple[str, ...]] = {
    "target": (),
    "include": (),
    "llvmir": (),
    "formats": ("target",),
    "isa": ("formats",),
    "kernels": ("include", "isa"),
    "hostcode": ("kernels", "llvmir"),
    "ir": ("target",),
    "passes": ("formats", "ir"),
    "translate": ("passes",),
    "backends": ("hostcode", "translate"),
    "compiler": ("backends",),
    "sim": ("hostcode",),
    "xrt/sdk": (),
}


def _stamps(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir():
            status = entry.stat()
            yield f"{entry.name} {status.st_size} {status.st_mtime_ns}"
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


def folder_key(folder: str) -> str:
    return content_key(*_stamps(folder))


@functools.cache
def code_key(name: str) -> str:
    """Changes with any file in that folder of the package, or in one that it depends on."""
    return content_key(folder_key(os.path.join(_ROOT, name)), *map(code_key, DEPENDENCIES[name]))
