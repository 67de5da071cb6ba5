"""Shows the cache's size, or clears it."""

from __future__ import annotations

import argparse

from tilewright import cache


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright cache", description=__doc__)
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    parser.add_argument("--clear", dest="clear", action="store_true", help="the same as 'clear'")
    options = parser.parse_args(argv)
    home = cache.cache_home()
    total = cache.bytes_in(home)
    if options.clear or options.action == "clear":
        cache.clear()
        print(f"freed {(total - cache.bytes_in(home)) / 1e6:.1f} MB in {home}")
        return 0
    print(f"{home}: {total / 1e6:.1f} MB (TILEWRIGHT_CACHE_MB={cache.size_limit() >> 20})")
    for kind in sorted(path for path in home.glob("*") if path.is_dir()):
        entries = sum(path.is_dir() for path in kind.iterdir())
        print(f"  {kind.name:<16}{entries:>6} entries{cache.bytes_in(kind) / 1e6:>10.1f} MB")
    return 0
