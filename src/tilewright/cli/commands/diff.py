"""Compares the device's times in two files of `tilewright run --json`."""

from __future__ import annotations

import argparse

from tilewright.files import read_text
from tilewright.report.comparison import comparison_text, read_designs


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright diff", description=__doc__)
    parser.add_argument("before", metavar="A.json")
    parser.add_argument("after", metavar="B.json")
    options = parser.parse_args(argv)
    designs = (read_designs(read_text(path), path) for path in (options.before, options.after))
    print(comparison_text(*designs))
    return 0
