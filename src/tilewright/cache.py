"""The on-disk cache: folders named by content hash, which appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilewright.diagnostics import InputError
from tilewright.progress import activity
from tilewright.settings import cache_settings, shows_progress

_LAYOUT = "tilewright-1"
_TIME_GRAIN, _LONGEST_BUILD = 150, 3600  # Seconds.
_POINTED_AT = ("installation", "cmake", "xrt")  # Shells and build folders keep paths into these.
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
#: Within an entry: the size, time and checksum of each file that it was made with.
MANIFEST = ".manifest"


def cache_home() -> Path:
    """The folder that holds every entry. It may share `NPU_CACHE_HOME` with other tools."""
    if home := cache_settings().home:
        return Path(home, _LAYOUT).absolute()
    import platformdirs

    return platformdirs.user_cache_path("tilewright", appauthor=False) / _LAYOUT


def content_key(*parts: str | bytes) -> str:
    """A hash that differs whenever any part, or any boundary between parts, differs."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:32]


def _write_manifest(folder: Path) -> None:
    rows = []
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        status, name = path.stat(), str(path.relative_to(folder))
        rows.append((name, status.st_size, status.st_mtime_ns, zlib.crc32(path.read_bytes())))
    (folder / MANIFEST).write_text(json.dumps(rows), "ascii")


def _is_whole(folder: Path) -> bool:
    """A file is read only if its time has changed, as it does when a cache is copied."""
    try:
        for name, size, changed, checksum in json.loads((folder / MANIFEST).read_bytes()):
            status = os.stat(path := os.path.join(folder, name))
            if status.st_size != size or (
                status.st_mtime_ns != changed and zlib.crc32(Path(path).read_bytes()) != checksum
            ):
                return False
    except (OSError, ValueError, TypeError):
        # Instruction streams may name code in an entry from before there were manifests.
        return folder.is_dir() and not (folder / MANIFEST).exists()
    return True


def recall(kind: str, key: str) -> Any:
    """What was last remembered under the key, or None."""
    try:
        value = json.loads((cache_home() / kind / key / "note.json").read_bytes())
    except (OSError, ValueError):
        return None
    _mark_used(cache_home() / kind / key)
    return value


def remember(kind: str, key: str, value: object) -> None:
    """Keeps a note that, unlike an entry, may be replaced, and that callers can do without."""
    folder = cache_home() / kind / key
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        staged = folder / os.urandom(4).hex()
        staged.write_text(json.dumps(value), "ascii")
        staged.replace(folder / "note.json")


def find_entry(kind: str, key: str) -> Path | None:
    """The entry's folder, unless it is missing or damaged."""
    folder = cache_home() / kind / key
    return _mark_used(folder) if _is_whole(folder) else None


def _mark_used(folder: Path) -> Path | None:
    """An entry's time of change stands for its last use, to within `_TIME_GRAIN`."""
    try:
        age = time.time() - folder.stat().st_mtime
    except OSError:
        return None
    if age > _TIME_GRAIN:
        with contextlib.suppress(OSError):  # The cache may be read-only.
            os.utime(folder)
    return folder


def size_limit() -> int:
    return cache_settings().megabytes << 20


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # Another process may be replacing it.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _remove(folder: Path) -> None:
    """It first loses its name, so that no half-removed entry is ever trusted."""
    import shutil

    doomed = folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.removed")
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(doomed), ignore_errors=True)


def clear() -> None:
    for kind in cache_home().glob("*/"):
        try:
            if kind.is_dir() and kind.name not in _POINTED_AT:
                _remove(kind)
        except OSError as error:
            raise InputError(f"cannot remove '{kind}': {error.strerror}") from None


def trim(limit: int) -> None:
    """Removes the entries unused for longest until the rest take at most `limit` bytes.

    Those used lately stay whatever their size, since a running process may still read them.
    """
    entries = []
    for folder in cache_home().glob("*/*/"):
        with contextlib.suppress(OSError):  # Another process may be trimming too.
            entries.append((folder.stat().st_mtime, bytes_in(folder), folder))
    total = sum(size for _, size, _ in entries)
    for used, size, folder in sorted(entries):
        if total <= limit or time.time() - used < 2 * _TIME_GRAIN:
            return
        if folder.parent.name not in _POINTED_AT and not _is_being_built(folder, used):
            with contextlib.suppress(OSError):
                _remove(folder)
                folder.with_suffix(".lock").unlink(missing_ok=True)
                total -= size


def _is_being_built(folder: Path, changed: float) -> bool:
    return folder.suffix == ".partial" and time.time() - changed < _LONGEST_BUILD


def _trim_now_and_then() -> None:
    stamp, limit = cache_home() / "trimmed", size_limit()
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > _TIME_GRAIN:
        stamp.touch()
        trim(limit)


def ensure_entry(
    kind: str, key: str, build: Callable[[Path], object], *, set_up: str | None = None
) -> Path:
    """Returns the entry's folder, after letting `build` fill an empty one if there is none.

    The folder gets its name only once `build` has returned, so a killed process or a full disk
    leaves nothing that a later run would trust. Of many processes, one builds and the rest wait.
    `set_up` names an entry that every design needs, and whose making the user is told of.
    """
    if found := find_entry(kind, key):
        return found
    folder = cache_home() / kind / key
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache folder '{folder.parent}': {error.strerror}",
            help="set NPU_CACHE_HOME to a folder that you can write to",
        ) from None
    if set_up and shows_progress():
        sys.stderr.write(f"tilewright: first use: compiling {set_up} ...\n")
    try:
        with activity(f"compiling {set_up}") if set_up else contextlib.nullcontext():
            _fill(folder, build)
        _trim_now_and_then()
    except OSError as error:
        if error.errno not in _UNWRITABLE:
            raise
        raise InputError(
            f"cannot write to the cache '{cache_home()}': {error.strerror}",
            help="make room with `tilewright cache clear`, or set NPU_CACHE_HOME to another folder",
        ) from None
    return folder


def _fill(folder: Path, build: Callable[[Path], object]) -> None:
    import shutil

    from filelock import FileLock

    staged = folder.with_name(f"{folder.name}.partial")
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if _is_whole(folder):
            return
        _remove(folder)
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            build(staged)
            _write_manifest(staged)
            staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
