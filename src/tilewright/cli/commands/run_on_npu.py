"""Runs a command on an NPU of the given kind, and returns its status."""

from __future__ import annotations

import argparse

from tilewright.settings import FAMILIES


def main(argv: list[str]) -> int:
    from tilewright.testing.wrapper import run_on_npu

    parser = argparse.ArgumentParser(prog="tilewright run-on-npu", description=__doc__)
    parser.add_argument("kind", choices=FAMILIES)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    options = parser.parse_args(argv)
    return run_on_npu(options.kind, options.command)
