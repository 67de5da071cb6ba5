"""Finds hazards in machine code, and commands in lit tests that work on only some machines."""

from __future__ import annotations

import argparse
import codecs
import linecache
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.kernels.objects import is_portable
from tilewright.progress import activity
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


def _is_machine_code(path: Path, arch: str | None) -> bool:
    """Assembly, or anything that is not text. Whatever has RUN lines is a lit test."""
    from tilewright.inspection import machine_code

    if path.is_dir():
        return False
    data = files.read_bytes(path)
    if machine_code.has_cores(data) or is_portable(data):
        return True
    text = files.decode_text(data)
    named = arch is not None or path.suffix.lower() in machine_code.ASSEMBLY_SUFFIXES
    return not lint.is_lit_test(text) and (named or "\0" in text)


@activity("checking machine code")
def _check_code(path: Path, options: argparse.Namespace) -> int:
    from tilewright.inspection.machine_code import machine_code

    found = []
    for program in machine_code(str(path), options.arch):
        bounded = program.with_loop(*options.loop) if options.loop else program
        found += bounded.diagnostics(str(path), options.stack_size)
    for diagnostic in found:
        print(diagnostic, file=sys.stderr)
    return sum(diagnostic.severity != "remark" for diagnostic in found)


def _size(text: str) -> int:
    if not re.fullmatch(r"0x[0-9a-fA-F]{1,8}|\d{1,9}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of bytes")
    return int(text, 16 if text.startswith("0x") else 10)


def main(argv: list[str]) -> int:
    from tilewright.isa import ARCHITECTURES

    parser = argparse.ArgumentParser(prog="tilewright lint", description=__doc__)
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="an xclbin, ELF, object, assembly or raw code; or a lit test, or a folder of them",
    )
    parser.add_argument("--fix", action="store_true", help="rewrite what is safe to, in lit tests")
    parser.add_argument("--arch", choices=ARCHITECTURES, help="where the file does not say")
    parser.add_argument("--stack-size", type=_size, metavar="BYTES", help="the room for the stack")
    parser.add_argument(
        "--loop",
        type=_size,
        nargs=2,
        metavar=("START", "END"),
        help="the first and last bundle of the loop in unlinked bytes, which set ls and le to 0",
    )
    options = parser.parse_args(argv)
    code = [path for path in options.paths if _is_machine_code(path, options.arch)]
    tests = [test for given in options.paths if given not in code for test in _tests(given)]
    problems = sum(_check(test, options.fix) for test in tests)
    problems += sum(_check_code(path, options) for path in code)
    return int(problems > 0)
