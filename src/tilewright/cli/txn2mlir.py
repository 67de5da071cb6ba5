"""`txn2mlir`: a file of instructions, back as a runtime sequence."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from tilewright import ir
from tilewright.entry import run_command
from tilewright.files import read_bytes, read_stream
from tilewright.passes.sequence.decode import module_from_transaction
from tilewright.progress import activity


def _convert(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="txn2mlir", description=__doc__)
    parser.add_argument(
        "-f", "-file", "--file", help="the instructions; by default, standard input"
    )
    path = parser.parse_args(argv).file
    data = read_bytes(path) if path else read_stream(sys.stdin.buffer)
    with activity("decoding the instructions"):
        text = ir.print_module(module_from_transaction(data))
    print(text)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_convert, argv)
