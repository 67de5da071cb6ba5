"""Shows the cache's size, or clears it."""

from __future__ import annotations

import argparse
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tilewright.cache import cache_home
from tilewright.diagnostics import InputError

# Shells set up by `tilewright env` point into these, and they are small.
_KEPT = ("installation", "cmake", "xrt")


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Another process may be replacing it.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _remove(entry: Path) -> None:
    """It first loses its name, so that no half-removed entry is ever trusted."""
    doomed = entry.with_name(f"{entry.name}.{os.urandom(4).hex()}.removed")
    try:
        entry.rename(doomed)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot remove '{entry}': {error.strerror}") from None
    shutil.rmtree(doomed, ignore_errors=True)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright cache", description=__doc__)
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    parser.add_argument("--clear", dest="clear", action="store_true", help="the same as 'clear'")
    options = parser.parse_args(argv)
    home = cache_home()
    kinds = sorted(path for path in home.glob("*") if path.is_dir())
    if options.clear or options.action == "clear":
        before = _bytes_in(home)
        for kind in kinds:
            if kind.name not in _KEPT:
                _remove(kind)
        print(f"freed {(before - _bytes_in(home)) / 1e6:.1f} MB in {home}")
        return 0
    print(f"{home}: {_bytes_in(home) / 1e6:.1f} MB")
    for kind in kinds:
        entries = sum(path.is_dir() for path in kind.iterdir())
        print(f"  {kind.name:<16}{entries:>6} entries{_bytes_in(kind) / 1e6:>10.1f} MB")
    return 0
