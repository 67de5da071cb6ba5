"""Decorators that turn a function's body into the region of an op."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from aie.helpers.util import mlir_type
from aie.ir import InsertionPoint, Operation, Region
from tilewright.collector import collecting_seldom


@collecting_seldom()
def fill_region(region: Region, body: Callable[..., Any], terminator: Any = None) -> None:
    """Runs `body` in the region's block. Its annotated parameters are the block's arguments."""
    if not region.blocks:
        parameters = inspect.signature(body, eval_str=True).parameters.values()
        annotated = (p.annotation for p in parameters if p.annotation is not p.empty)
        region.blocks.append(*map(mlir_type, annotated))
    block = region.blocks[0]
    with InsertionPoint(block):
        body(*block.arguments)
        ended = block.operations and block.operations[-1].name in ("aie.end", "aie.next_bd")
        if terminator is not None and not ended:
            terminator()


def region_op(make: Callable[..., Operation], terminator: Any = None) -> Callable[..., Any]:
    """`@region_op(make)(...)` builds the op, and replaces the function by its result or itself."""

    def with_arguments(*args: Any, **named: Any) -> Callable[[Callable[..., Any]], Any]:
        op = make(*args, **named)

        def decorate(body: Callable[..., Any]) -> Any:
            fill_region(op.body, body, terminator)
            return op.result if op.results else op

        return decorate

    return with_arguments
