"""Unrolls a short vector loop whole, so that the loop around it can be pipelined instead.

A loop fills and drains the pipeline each time that it runs, which a short one does not repay.
"""

from __future__ import annotations

from dataclasses import replace

from tilewright.backends.native import flow
from tilewright.backends.native.aliases import Sums
from tilewright.backends.native.code import Block, Function, Op, Operand, Value
from tilewright.backends.native.flow import Loop
from tilewright.backends.native.select.loops import Rewriter, simple_loops
from tilewright.backends.native.words import Builder

_MOST_VECTOR_OPS = 420
# A loop with none around it is unrolled only if it would not even fill the pipeline.
_MOST_ALONE = 32


def cloned(b: Builder, op: Op, args: list[Operand]) -> list[Operand]:
    if op.code == "padd":
        return [b.offset(*args)]
    if op.code in ("add", "sub", "mul", "shift", "and", "or"):
        return [b.binary(op.code, *args)]
    copy = replace(op, args=args, memory=op.memory and replace(op.memory, own_iteration=None))
    copy.results = [replace(r, op=copy) if isinstance(r, Value) else r for r in op.results]
    b.ops.append(copy)
    return list(copy.results)


def _unroll(function: Function, loop: Loop, iterations: int) -> None:
    block, b = loop.header, Builder([])
    now: dict[Operand, Operand] = {}
    source = loop.entries[0]
    for _ in range(iterations):
        now = {phi: now.get(each[source], each[source]) for phi, each in block.phis.items()}
        source = block
        for op in block.ops[:-1]:
            b.location = op.location
            results = cloned(b, op, [now.get(word, word) for word in op.args])
            now.update(zip(op.results, results, strict=True))
    block.ops = [*b.ops, Op("jump", [], [], block.ops[-1].location, effect=True)]
    block.phis, block.least_iterations, block.holds_unrolled_loop = {}, 1, True
    block.targets.remove(block)
    function.replace({old: new for old, new in now.items() if isinstance(old, Value)})


def _size(blocks: set[Block]) -> int:
    return sum(op.rule is not None for block in blocks for op in block.ops)


def _worth_unrolling(function: Function, loop: Loop, sums: Sums) -> int | None:
    """Its number of iterations, if so."""
    block = loop.header
    if (
        len(loop.blocks) > 1
        or not block.has_vectors
        or block.scopes
        or any(op.wraps for op in block.ops)
        or block.ops[-1].code != "branch"
    ):
        return None
    iterations = Rewriter(function, loop, sums).iterations()
    if (
        not isinstance(iterations, int)
        or not 0 < iterations * len(block.ops) < 3 * _MOST_VECTOR_OPS
    ):
        return None
    grown = iterations * _size(loop.blocks)
    around = [each for each in flow.find_loops(function) if loop.blocks < each.blocks]
    if grown <= _MOST_ALONE:
        return iterations
    if not around or around[-1].calls:
        return None
    others = around[-1].blocks - loop.blocks
    is_straight = sum(len(each.targets) > 1 for each in others) == 1
    return iterations if is_straight and grown + _size(others) <= _MOST_VECTOR_OPS else None


def unroll_short_loops(function: Function) -> None:
    while any(block.has_vectors for block in function.blocks):
        sums = Sums(function)
        for loop in simple_loops(function):
            if iterations := _worth_unrolling(function, loop, sums):
                _unroll(function, loop, iterations)
                break
        else:
            break
        flow.join_blocks(function)
        flow.remove_dead_code(function)
