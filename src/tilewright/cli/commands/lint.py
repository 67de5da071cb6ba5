"""Finds commands in lit tests that work on only some machines."""

from __future__ import annotations

import argparse
import codecs
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path

from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.testing import lint

_TEST_SUFFIXES = (".lit", ".mlir", ".py", ".test", ".cc", ".cpp")


def _read(path: Path) -> tuple[str, str]:
    """The text, and the encoding that gives exactly its bytes back."""
    data = files.read_bytes(path)
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(data[:2], "utf-8")
    try:
        return data.decode(encoding, "surrogateescape"), encoding
    except UnicodeDecodeError:
        raise InputError(f"'{path}' is not text") from None


def _tests(given: Path) -> Iterator[Path]:
    if given.is_dir():
        found = (p for p in sorted(given.rglob("*")) if p.suffix in _TEST_SUFFIXES and p.is_file())
        yield from (path for path in found if lint.is_lit_test(_read(path)[0]))
    elif lint.is_lit_test(_read(given)[0]):
        yield given
    else:
        raise InputError(f"'{given}' has no RUN line, so it is not a lit test")


def _check(path: Path, fix: bool) -> int:
    text, encoding = _read(path)
    problems = lint.find_problems(text, str(path))
    if fix and (better := lint.mended(text, problems)) != text:
        mode = path.stat().st_mode
        files.write_whole(path.resolve(), better.encode(encoding, "surrogateescape"))
        path.chmod(mode)
        linecache.checkcache(str(path))
        remaining = lint.find_problems(better, str(path))
        print(f"{path}: fixed {len(problems) - len(remaining)}")
        problems = remaining
    for problem in problems:
        print(problem.diagnostic, file=sys.stderr)
    return len(problems)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright lint", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="a test, or a folder")
    parser.add_argument("--fix", action="store_true", help="rewrite what can be rewritten safely")
    options = parser.parse_args(argv)
    tests = [test for given in options.paths for test in _tests(given)]
    return int(sum(_check(test, options.fix) for test in tests) > 0)
