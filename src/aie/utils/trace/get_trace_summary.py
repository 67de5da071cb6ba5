"""Prints the cycles of the kernel calls in a decoded trace."""

from __future__ import annotations

import argparse
import sys

from aie.utils.trace.utils import print_cycles_summary
from tilewright.entry import run_command


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", required=True, help="the JSON file that parse.py wrote")
    print_cycles_summary(parser.parse_args(argv).input)
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, None))
