"""The on-disk cache: folders named by content hash, which appear whole or not at all."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tilewright.diagnostics import InputError

_LAYOUT = "tilewright-1"


def cache_home() -> Path:
    """The folder that holds every entry. It may share `NPU_CACHE_HOME` with other tools."""
    if home := os.environ.get("NPU_CACHE_HOME"):
        return Path(home).absolute() / _LAYOUT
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


def find_entry(kind: str, key: str) -> Path | None:
    folder = cache_home() / kind / key
    return folder if folder.is_dir() else None


def ensure_entry(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """Returns the entry's folder, after letting `build` fill an empty one if there is none.

    The folder gets its name only once `build` has returned, so a killed process or a full disk
    leaves nothing that a later run would trust. Of many processes, one builds and the rest wait.
    """
    folder = cache_home() / kind / key
    if folder.is_dir():
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache folder '{folder.parent}': {error.strerror}",
            help="set NPU_CACHE_HOME to a folder that you can write to",
        ) from None
    staged = folder.with_name(f"{key}.partial")
    with FileLock(folder.with_name(f"{key}.lock")):
        if not folder.is_dir():
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
            try:
                build(staged)
                staged.rename(folder)
            finally:
                shutil.rmtree(staged, ignore_errors=True)
    return folder
