"""Runs lit tests with the NPU's features and substitutions."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tilewright.diagnostics import InputError


def _test_paths(arguments: list[str]) -> list[str]:
    """Only lit's own parser can tell a test from the value of one of its flags."""
    import lit.cl_arguments

    saved, sys.argv = sys.argv, ["tilewright test", *arguments]
    try:
        return list(lit.cl_arguments.parse_args().test_paths)
    finally:
        sys.argv = saved


def main(argv: list[str]) -> int:
    from tilewright.testing.suites import runnable_path
    from tilewright.testing.wrapper import FAMILIES

    parser = argparse.ArgumentParser(
        prog="tilewright test",
        usage="%(prog)s [--device NPU] [--work-dir DIR] [LIT FLAGS] PATH...",
        description=__doc__,
        epilog="Other flags go to lit: -j, -v, --filter, --num-shards, --xunit-xml-output, ...",
        allow_abbrev=False,
    )
    parser.add_argument("--device", choices=FAMILIES, help="instead of TILEWRIGHT_DEVICE")
    parser.add_argument("--work-dir", type=Path, help="run here, and keep what the tests write")
    options, arguments = parser.parse_known_args(argv)
    tests = _test_paths(arguments)
    for test in tests:
        if not os.path.exists(test):
            raise InputError(f"there is no test or folder '{test}'")
    variables = os.environ | ({"TILEWRIGHT_DEVICE": options.device} if options.device else {})
    with tempfile.TemporaryDirectory(prefix="tilewright-", ignore_cleanup_errors=True) as scratch:
        work = (options.work_dir or Path(scratch)).absolute()
        for test in tests:
            position = len(arguments) - 1 - arguments[::-1].index(test)
            arguments[position] = str(runnable_path(Path(test), work))
        lit = [sys.executable, "-P", "-c", "import lit.main; lit.main.main()"]
        return subprocess.call([*lit, *arguments], env=variables)
