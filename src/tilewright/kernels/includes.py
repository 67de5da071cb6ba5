"""Asks clang's preprocessor which files a source reads, and remembers the answer in the cache.

Each folder goes to clang with `/.` appended. A path that comes back then shows which folder it was
found from, even where one folder lies inside another.
"""

from __future__ import annotations

import codecs
import functools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilewright import cache, files
from tilewright.frozen import frozen
from tilewright.kernels import toolchain
from tilewright.kernels.clang import preprocessor_flags
from tilewright.kernels.toolchain import INCLUDE_DIR

MARK = "/./"

# Ours, but users' code to the compiler: an object holds a copy of these.
_LIBRARIES = ("aie_kernels/", "aie_runtime_lib/")
_ENTERED = re.compile(r"^(\.+) (.+)$", re.M)
_PREREQUISITE = re.compile(r"(?:\\[ #]|[^ \n])+")
# Clang does not tell of a test that fails, so the names that such tests ask for are watched.
_TEST = re.compile(
    rb'(defined[\s(]*|def\s+)?__has_(?:include_next|include|embed)\b(?:\s*\(\s*["<]([^">\n]+))?'
)


@frozen
class Request:
    """`unit` is the text to start from, and `text` that of the file `source` beside it."""

    arch: str
    language: str
    dialect: tuple[str, ...]
    folders: tuple[tuple[str, str], ...]
    unit: str
    text: str | None


@frozen
class Reading:
    """Paths are as clang spells them. `data` are the files that are embedded or tested for."""

    sources: list[str]
    data: list[str]
    platform_headers: list[str]
    absent: list[str]
    """Where a new file would change the outcome."""
    is_complete: bool
    """Whether `absent` has every such place."""


def marked(folder: str | os.PathLike[str]) -> str:
    return Path(os.path.abspath(folder)).as_posix().rstrip("/") + MARK


def our_name(path: str) -> str | None:
    """The name of a file or folder of ours within `include`, or within a copy of that."""
    real = Path(os.path.realpath(path))
    copies = Path(os.path.realpath(cache.cache_home() / "installation"))
    if real.is_relative_to(copies) and (parts := real.relative_to(copies).parts)[1:2] == (
        "include",
    ):
        return Path(*parts[2:]).as_posix()
    ours = os.path.realpath(INCLUDE_DIR)
    return real.relative_to(ours).as_posix() if real.is_relative_to(ours) else None


def _is_copied(path: str) -> bool:
    if path.startswith(toolchain.zig_home().as_posix()):
        return False
    name = our_name(path)
    return name is None or name.startswith(_LIBRARIES)


def _preprocess(request: Request, folder: Path, decoded: Sequence[str]) -> tuple[str, str, bool]:
    """The rule for `make`, the tree of includes, and whether all went well."""
    (folder / "unit").write_bytes(request.unit.encode(errors="replace"))
    (folder / "source").write_bytes((request.text or "").encode(errors="replace"))
    flags = [flag + place[:-1] for flag, place in request.folders]
    flags += preprocessor_flags(request.arch, request.language, request.dialect)
    for number, path in enumerate(decoded):
        (folder / f"{number}.utf8").write_bytes(files.read_text(path).encode())
        flags += ["-Xclang", "-remap-file", "-Xclang", f"{path};{number}.utf8"]
    listing = ("-M", "-MG", "-MT", "unit", "-H", "-fshow-skipped-includes")
    result = toolchain.run_zig(
        "clang", *flags, *listing, "-x", request.language, "unit", cwd=folder
    )
    return result.stdout, result.stderr, not result.returncode


def _slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def _inclusions(tree: str) -> Iterator[tuple[str, str]]:
    """Each file that includes another, with that other."""
    stack = [""]
    for dots, escaped in _ENTERED.findall(tree):
        stack[len(dots) :] = [_slashed(re.sub(r"\\(.)", r"\1", escaped))]
        yield stack[-2], stack[-1]


def _is_utf16(path: str) -> bool:
    return files.read_bytes(path).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _ask_clang(request: Request) -> Reading:
    import tempfile

    is_copied = functools.cache(lambda path: os.path.isabs(path) and _is_copied(path))
    decoded: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        while True:  # Clang stops at a file in UTF-16, and is then given it in UTF-8.
            rule, tree, succeeded = _preprocess(request, Path(scratch), decoded)
            named = (
                [] if succeeded else re.findall(r"byte order mark detected in '(.+)', but", tree)
            )
            if not (more := [p for p in named if p not in decoded and _is_utf16(p)]):
                break
            decoded += more
    pairs = list(_inclusions(tree))
    sources = list(dict.fromkeys(path for _, path in pairs if is_copied(path)))
    words = _PREREQUISITE.findall(rule.replace("\\\n", " "))[2:]
    listed = [_slashed(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words]
    missing = [p for p in listed if not os.path.isabs(p) and p != "source"]
    entered = {path for _, path in pairs}
    data = [p for p in listed if p not in entered and is_copied(p) and os.path.isfile(p)]
    data = [name for path in data for name in _spellings(path, request, sources)]
    direct = [(by, path) for by, path in pairs if not os.path.isabs(by) or is_copied(by)]
    platform = {our_name(p) for _, p in direct if os.path.isabs(p) and not is_copied(p)}
    absent, is_complete = _looked_in_vain(request, direct, sources, data)
    headers = sorted(filter(None, platform))
    return Reading(sources, data, headers, absent, is_complete and succeeded and not missing)


def _spellings(path: str, request: Request, sources: list[str]) -> list[str]:
    """Clang gives the real path of an embedded file, which hides where it was found from."""
    if MARK in path:
        return [path]
    starts = {os.path.dirname(source) + "/" for source in sources}
    starts |= {place for flag, place in request.folders if flag == "--embed-dir="}
    real = {start: _slashed(os.path.realpath(start)) + "/" for start in sorted(starts)}
    found = [start + path.removeprefix(at) for start, at in real.items() if path.startswith(at)]
    texts = (request.unit, request.text or "", *map(files.read_text, sources))
    return [*found, path] if not found or any(path in text for text in texts) else found


def _name_of(path: str) -> str:
    """What a directive called the file, if it was found by way of a folder."""
    if MARK in path:
        return path.partition(MARK)[2]
    return re.sub(r".*/(include|libc)/", "", path)


def _looked_in_vain(
    request: Request, direct: list[tuple[str, str]], sources: list[str], data: list[str]
) -> tuple[list[str], bool]:
    folders = [place for _, place in request.folders]
    asked = {(os.path.dirname(by), _name_of(path)) for by, path in direct if os.path.isabs(path)}
    asked |= {(os.path.dirname(by), _name_of(path)) for by in ("", *sources) for path in data}
    texts = [("", (request.unit + (request.text or "")).encode(errors="replace"))]
    texts += [(os.path.dirname(path), files.read_text(path).encode()) for path in sources]
    is_complete = True
    for beside, text in texts:
        for is_mention, name in _TEST.findall(text):
            if name:
                asked.add((beside, os.fsdecode(name)))
            elif not is_mention:  # A macro supplies the name.
                is_complete = False
    theirs = {place for place in {*folders, *(b for b, _ in asked)} if os.path.isabs(place)}
    theirs = {place for place in theirs if our_name(place) is None}
    places = {
        os.path.join(place, name)
        for beside, name in asked
        for place in (beside, *folders)
        if place in theirs
    }
    return sorted({_first_gap(path) for path in places if not os.path.exists(path)}), is_complete


def _first_gap(path: str) -> str:
    """One missing folder stands for all the files that are missing from it."""
    while (parent := os.path.dirname(path)) != path and not os.path.exists(parent):
        path = parent
    return path


def _state(reading: Reading) -> str | None:
    paths = (*reading.sources, *reading.data)
    if any(map(os.path.exists, reading.absent)) or not all(map(os.path.isfile, paths)):
        return None
    return cache.content_key(*map(files.read_bytes, paths))


def files_read(request: Request) -> Reading:
    """A fault in the source is left for the compiler to report."""
    key = cache.content_key(
        toolchain.build_key("kernels"), str(INCLUDE_DIR), json.dumps(vars(request))
    )
    if known := cache.recall("includes", key):
        state, fields = known
        if state == _state(reading := Reading(**fields)):
            return reading
    reading = _ask_clang(request)
    if reading.is_complete and (state := _state(reading)):
        cache.remember("includes", key, [state, vars(reading)])
    return reading
