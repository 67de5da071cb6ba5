"""The programs that a test or a Makefile may start, each by `python -m` of this and its name."""

from __future__ import annotations

import functools
import importlib
import subprocess
import sys

from tilewright.diagnostics import InputError
from tilewright.entry import run_command

COMMANDS = {
    "aiecc": "tilewright.installation.aiecc",
    "aiecc.py": "tilewright.installation.aiecc",
    "aie-opt": "tilewright.cli.aie_opt",
    "aie-translate": "tilewright.cli.aie_translate",
    "txn2mlir": "tilewright.cli.txn2mlir",
    "txn2mlir.py": "tilewright.cli.txn2mlir",
    "tilewright": "tilewright.cli",
    "xrt-smi": "tilewright.xrt.smi",
    "FileCheck": "tilewright.testing.filecheck",
}
CORE_TOOLS = ("clang", "clang++", "llvm-ar", "llvm-nm", "llvm-objcopy", "xchesscc_wrapper")


def _negated(argv: list[str]) -> int:
    """Succeeds if the command fails. A crash counts only with `--crash`."""
    from tilewright.installation.host import resolve_program

    wants_crash = argv[:1] == ["--crash"]
    status = subprocess.call(resolve_program(argv[wants_crash:]))
    return int(not (status < 0 if wants_crash else status > 0))


def run_tool(name: str, argv: list[str]) -> int:
    """`clang` compiles for the host unless it is given an AIE target, as the real one would."""
    if name in COMMANDS:
        return int(importlib.import_module(COMMANDS[name]).main(argv) or 0)
    if name == "not":
        return _negated(argv)
    for_core = any(arg.startswith(("--target=aie", "aie2")) for arg in argv if "." not in arg)
    if name in ("cc", "c++") or (name.startswith("clang") and not for_core):
        from tilewright.installation.host import host_compiler

        return subprocess.call([*host_compiler("c" if name == "cc" else "c++"), *argv])
    if name in CORE_TOOLS:
        return int(importlib.import_module("tilewright.installation.core_tools").main(name, argv))
    raise InputError(f"there is no tool '{name}'")


if __name__ == "__main__":
    sys.exit(run_command(functools.partial(run_tool, sys.argv[1]), sys.argv[2:]))
