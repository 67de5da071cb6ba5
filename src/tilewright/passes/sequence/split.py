"""`--aie-decompose-large-dma-bd`: transfers too large for a descriptor's fields, made to fit.

A size that is too large is first written as the product of two dimensions, if one is spare.
Failing that, the transfer is cut into several that follow each other. Data keeps its order.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from xdsl.ir import Block, SSAValue

from tilewright.diagnostics import DesignError
from tilewright.ir import fitting
from tilewright.ir.builder import Builder, Symbols, children, descendants, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Dim
from tilewright.ir.fitting import Fitter
from tilewright.ir.types import element_bits
from tilewright.passes import descriptors
from tilewright.passes.sequence.dynamic import is_dynamic
from tilewright.target import Direction, Tile

Dims = tuple[Dim, ...]


class Piece(NamedTuple):
    offset: int
    dims: Dims  # Three, outermost first.


def _fits(fit: Fitter, dims: Dims) -> bool:
    try:
        fit.runtime_pattern(dims)
    except DesignError:
        return False
    return True


def _padded(dims: Dims) -> Dims:
    return (Dim(1, 0),) * (3 - len(dims)) + dims


def _factored(dims: Dims, fits: Callable[[Dims], bool], most: int) -> Dims | None:
    if len(dims) <= 3 and fits(_padded(dims)):
        return _padded(dims)
    for level, (size, stride) in enumerate(dims if len(dims) < 3 else ()):
        for inner in range(min(most, size - 1), 1, -1) if size > most // 4 else ():
            if size % inner == 0:
                pair = (Dim(size // inner, stride * inner), Dim(inner, stride))
                trial = (*dims[:level], *pair, *dims[level + 1 :])
                if fits(_padded(trial)):
                    return _padded(trial)
    return None


def pieces_of(dims: Dims, fits: Callable[[Dims], bool], most: int, room: int) -> list[Piece] | None:
    """At most `room` patterns that fit and together are `dims`. `most` bounds any one size."""
    dims = tuple(dim for dim in dims[:-1] if dim.size > 1) + dims[-1:]
    if whole := _factored(dims, fits, most):
        return [Piece(0, whole)]
    (size, stride), inner = dims[0], dims[1:]
    chunk = next(
        (n for n in range(min(size - 1, most), 1, -1) if fits(_padded((Dim(n, stride), *inner)))), 1
    )
    if (chunk == 1 and not inner) or -(-size // chunk) > room:
        return None
    pieces: list[Piece] = []
    for start in range(0, size, chunk):
        count = min(chunk, size - start)
        part = (Dim(count, stride), *inner) if count > 1 or not inner else inner
        if (parts := pieces_of(part, fits, most, room - len(pieces))) is None:
            return None
        pieces += [Piece(start * stride + offset, shape) for offset, shape in parts]
    return pieces if len(pieces) <= room else None


def _plan(fit: Fitter, dims: Dims) -> list[Piece] | None:
    """None if the transfer fits as it is, or cannot be made to; lowering then says why."""
    if not dims or len(dims) > 4 or min(dim.size for dim in dims) < 1 or _fits(fit, dims):
        return None
    fit.check_strides(dims)
    limits = fit.target.limits(fit.tile)
    most = limits.max_wrap * max(1, 32 // fit.bits)
    repeats = dims[0] if len(dims) == 4 else Dim(1, 0)
    return pieces_of(
        dims[-3:], lambda inner: _fits(fit, (repeats, *inner)), most, limits.descriptors
    )


def split_large_transfers(device: aie.DeviceOp) -> None:
    """Rewrites transfers whose sizes no descriptor can hold."""
    symbols = Symbols(device)
    for sequence in children(device, aie.RuntimeSequenceOp):
        transfers = descendants(sequence, aiex.NpuDmaMemcpyNdOp)
        channels = {op: symbols.find(op.metadata, aie.ShimDMAAllocationOp) for op in transfers}
        taken: dict[SSAValue, set[int]] = defaultdict(set)
        for op, channel in channels.items():
            if channel:
                taken[channel.tile].add(op.id)
        for op, channel in channels.items():
            if channel and _is_placed(channel):
                if not is_dynamic(*op.offsets, *op.sizes, *op.strides):
                    _split_memcpy(op, channel, taken[channel.tile])
        for bd in descendants(sequence, aie.DMABDOp):
            task = bd.parent_op()
            named = (
                symbols.find(task.alloc, aie.ShimDMAAllocationOp)
                if isinstance(task, aiex.DMAConfigureTaskForOp)
                else task
            )
            if isinstance(named, aie.ShimDMAAllocationOp | aiex.DMAConfigureTaskOp) and _is_placed(
                named
            ):
                if (
                    not is_dynamic(bd.offset, bd.len, *bd.sizes, *bd.strides)
                    and not bd.pad_dimensions
                ):
                    _split_descriptor(bd, aie.position_of(named.tile))


def _is_placed(channel: aie.ShimDMAAllocationOp | aiex.DMAConfigureTaskOp) -> bool:
    return isinstance(channel.tile.owner, aie.TileOp)


def _split_descriptor(bd: aie.DMABDOp, tile: Tile) -> None:
    dims = tuple(fitting.dims_of(bd, bd.sizes, bd.strides))
    block = bd.parent
    assert block is not None and block.parent is not None
    pieces = _plan(descriptors.fitter_for(bd, tile), dims)
    alone = block.first_op is bd and bd.next_op is block.last_op and bd.bd_id is None
    if pieces is None or (len(pieces) > 1 and not alone):
        return
    start, repeats = fitting.known(bd, "the offset", bd.offset or 0), dims[:-3] or (Dim(1, 0),)
    for position, piece in enumerate(pieces):
        part = bd.clone() if position < len(pieces) - 1 else bd
        part.offset, part.len = start + piece.offset, math.prod(dim.size for dim in piece.dims)
        part.sizes, part.strides = zip(*repeats, *piece.dims, strict=True)
        if part is not bd:  # The chain's last block stays last, with whatever follows it.
            earlier = Block([part])
            block.parent.insert_block_before(earlier, block)
            for use in list(block.uses):
                use.operation.successors[use.index] = earlier
            Builder.at_end(earlier, bd)(aie.NextBDOp(block))


def _split_memcpy(
    op: aiex.NpuDmaMemcpyNdOp, channel: aie.ShimDMAAllocationOp, taken: set[int]
) -> None:
    """`taken` holds the descriptors that the sequence's transfers use on this shim."""
    dims = tuple(fitting.dims_of(op, op.sizes, op.strides))
    tile = aie.position_of(channel.tile)
    fit = Fitter(op, aie.target_of(op), tile, element_bits(op.memref.type))
    if (pieces := _plan(fit, dims)) is None:
        return
    start = sum(
        fitting.known(op, "an offset", n) * dim.stride
        for n, dim in zip(op.offsets, dims, strict=True)
    )
    ids = [op.id, *(n for n in range(fit.target.limits(tile).descriptors) if n not in taken)]
    if len(pieces) > len(ids) or (len(pieces) > 1 and dims[0].size > 1):
        return
    for position, (piece, bd_id) in enumerate(zip(pieces, ids, strict=False)):
        part = Builder.before(op)(op.clone())
        part.id, part.offsets = bd_id, (0, 0, 0, (start + piece.offset) // piece.dims[2].stride)
        part.sizes, part.strides = zip(dims[0], *piece.dims, strict=True)
        taken.add(bd_id)
        if position < len(pieces) - 1:
            part.issue_token = False
            if channel.channel_dir is Direction.S2MM:  # Such a transfer always gives a token.
                Builder.before(op)(aiex.NpuDmaWaitOp(op.metadata))
    erase(op)
