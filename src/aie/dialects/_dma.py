"""Builders for DMA programs: channels, and chains of descriptors in blocks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aie._errors import misuse
from aie.dialects import _aie_ops_gen as ops
from aie.extras.meta import fill_region
from aie.helpers.util import mlir_type
from aie.ir import InsertionPoint, Operation, Region
from aie.ir._graph import as_value
from aie.ir._values import INDEX

_Decorator = Callable[[Callable[..., Any]], Any]


class NumberedBlocks:
    """A region's blocks under any keys, made on first use. `with blocks[k]:` builds in one."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._blocks: dict[Any, Any] = {0: region.blocks[0]}

    def __getitem__(self, key: Any) -> InsertionPoint:
        if key not in self._blocks:
            self._blocks[key] = self._region.blocks.append()
        return InsertionPoint(self._blocks[key])


@contextmanager
def bds(parent: Any) -> Iterator[NumberedBlocks]:
    """Builds inside a DMA op or a task."""
    region = (parent if isinstance(parent, Operation) else parent.owner).body
    with InsertionPoint(region.blocks[0] if region.blocks else region.blocks.append()):
        yield NumberedBlocks(region)


def _tile_dma(kind: Any) -> Callable[[Any], _Decorator]:
    def on_tile(tile: Any) -> _Decorator:
        def decorate(body: Callable[..., Any]) -> Any:
            op = kind(INDEX, tile)
            with bds(op) as blocks:
                body(*[blocks][: len(inspect.signature(body).parameters)])
            return op

        return decorate

    return on_tile


mem, memtile_dma, shim_mem = map(_tile_dma, (ops.MemOp, ops.MemTileDMAOp, ops.ShimDMAOp))


def bd_chain(*inputs: Any) -> _Decorator:
    """A named chain of descriptors. The function gets the blocks, then the chain's arguments."""

    def decorate(body: Callable[..., Any]) -> Any:
        op = ops.BDChainOp(body.__name__)
        entry = op.body.blocks.append(*map(mlir_type, inputs))
        with bds(op) as blocks:
            body(blocks, *entry.arguments)
        return op

    return decorate


def dma_start(
    channel_dir: Any, channel_index: int, *, dest: Any = None, chain: Any = None, **more: Any
) -> tuple[Any, Any]:
    """Starts a channel at the descriptor in `dest`; the program goes on in `chain`."""
    here = InsertionPoint.active().block
    ops.DMAStartOp(channel_dir, channel_index, dest or here, chain or here, **more)
    return dest or here, chain or here


def next_bd(dest: Any = None, **place: Any) -> Any:
    return ops.NextBDOp(dest or InsertionPoint.active().block, **place).dest


def dma(channel_dir: Any, channel_index: int, *, num_blocks: int = 1, **more: Any) -> _Decorator:
    """A channel whose first descriptor is the function; `another_bd` adds the others."""
    op = ops.DMAOp(channel_dir, channel_index, **more)
    op.regions += [Region(op) for _ in range(num_blocks)]
    return another_bd(op)


def another_bd(dma_op: Any) -> _Decorator:
    op = as_value(dma_op).owner

    def decorate(body: Callable[..., Any]) -> Any:
        free = [region for region in op.regions if not region.blocks]
        if not free:
            raise misuse("this channel has no descriptor left", help="raise its num_blocks")
        fill_region(free[0], body)
        return op.result

    return decorate


def bd_dim_layout(size: int, stride: int) -> tuple[int, int]:
    return size, stride


def bd_pad_layout(const_pad_before: int, const_pad_after: int) -> tuple[int, int]:
    return const_pad_before, const_pad_after


def dma_bd(
    buffer: Any,
    sizes: Sequence[Any] | None = None,
    strides: Sequence[Any] | None = None,
    offset: Any = None,
    transfer_len: Any = None,
    *,
    dimensions: Sequence[tuple[int, int]] | None = None,
    **more: Any,
) -> Any:
    """One descriptor, counted in elements. `dimensions` and `len` are the older spellings."""
    if dimensions:
        sizes, strides = zip(*dimensions, strict=True)
    return ops.DMABDOp(buffer, sizes, strides, offset, more.pop("len", transfer_len), **more)
