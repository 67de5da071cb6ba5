"""How hard clang may work on checked code. Several of its passes are quadratic in straight code."""

from __future__ import annotations

import itertools

from tilewright.llvmir import Block, Call, Module

# Unrolled vector kernels stay far below these, since their accesses share checks.
_MOST_CHECKS_IN_A_BLOCK, _MOST_CHECKS = 256, 1000
_LONGEST_BLOCK = 4000


def _checks(block: Block) -> list[Call]:
    calls = (each for each in block.instructions if isinstance(each, Call))
    return [call for call in calls if call.callee_name.startswith("tw.check")]


def limit_effort(module: Module) -> list[str]:
    """Gives the flags that keep the time in step with the code, which is optimised already.

    In a function with very many checks, they stay calls. None is left out.
    """
    flags = []
    for function in module.functions.values():
        checks = list(map(_checks, function.blocks))
        counts = [0, *map(len, checks)]
        if max(counts) > _MOST_CHECKS_IN_A_BLOCK or sum(counts) > _MOST_CHECKS:
            for check in itertools.chain(*checks):
                check.function_attributes = ("noinline",)
            flags = ["-O0"]
        elif not flags and any(len(b.instructions) > _LONGEST_BLOCK for b in function.blocks):
            flags = ["-mllvm", "-enable-misched=false"]
    return flags
