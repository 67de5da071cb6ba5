"""Estimates the cycles that an AIE core would spend on each block of a function."""

from __future__ import annotations

from tilewright.hostcode.llvm import Function


def estimate(function: Function, arch: str) -> list[list[int]]:
    return [
        [int(i.opcode in ("load", "store", "br")) for i in b.instructions] for b in function.blocks
    ]
