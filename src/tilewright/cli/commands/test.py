"""Runs lit tests with the NPU's features and substitutions."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tilewright.environment import inherited
from tilewright.settings import CHIP, FAMILIES


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tilewright test",
        usage="%(prog)s [--device NPU] [--work-dir DIR] [--in-process] [LIT FLAGS] PATH...",
        description=__doc__,
        epilog="Other flags go to lit: -j, -v, --filter, --num-shards, --xunit-xml-output, ...",
        allow_abbrev=False,
    )
    parser.add_argument("--device", choices=(*FAMILIES, CHIP), help="instead of TILEWRIGHT_DEVICE")
    parser.add_argument("--work-dir", type=Path, help="run here, and keep what the tests write")
    parser.add_argument(
        "--in-process",
        action="store_true",
        help="run pipes of aie-opt, aie-translate and FileCheck without starting them",
    )
    options, arguments = parser.parse_known_args(argv)
    if options.in_process:
        arguments.insert(0, "--param=in_process")
    variables = inherited() | ({"TILEWRIGHT_DEVICE": options.device} if options.device else {})
    with tempfile.TemporaryDirectory(prefix="tilewright-", ignore_cleanup_errors=True) as scratch:
        work = (options.work_dir or Path(scratch)).absolute()
        lit = [sys.executable, "-P", "-m", "tilewright.testing.lit_main", str(work)]
        return subprocess.call([*lit, *arguments], env=variables)
