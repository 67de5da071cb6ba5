"""`--canonicalize`: general folding, and the simplest forms of the device's own ops."""

from __future__ import annotations

import math

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from tilewright.ir import fitting
from tilewright.ir.builder import Builder, children, erase, walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.dialects.attributes import Dim
from tilewright.passes.canonicalize import simplify
from tilewright.passes.sequence.devices import drop_repeated_loads
from tilewright.target import TileKind


def canonicalize(root: Operation) -> None:
    """Folds constants, drops unused values, and writes contiguous transfers as one dimension."""
    simplify(root)
    for op in list(walk(root)):
        if isinstance(op, aie.DMABDOp):
            _simplify_descriptor(op)
        elif isinstance(op, aiex.NpuDmaMemcpyNdOp):
            _simplify_memcpy(op)
        elif (
            isinstance(op, aie.UseLockOp)
            and op.value == 0
            and op.action.name == "AcquireGreaterEqual"
        ):
            if not isinstance(op.parent_op(), aie.TileDMA | aie.DMAOp | aiex.DMAConfigureTaskOp):
                erase(op)
    drop_repeated_loads(root)
    simplify(root)


def _known_dims(op: aie.DMABDOp | aiex.NpuDmaMemcpyNdOp) -> list[Dim] | None:
    if not all(isinstance(entry, int) for entry in (*op.sizes, *op.strides)):
        return None
    return fitting.dims_of(op, op.sizes, op.strides)


def _on_shim(bd: aie.DMABDOp) -> bool:
    owner = bd.parent_op()
    if isinstance(owner, aiex.DMAConfigureTaskOp):
        return aie.tile_op(owner.tile).kind is TileKind.SHIM
    return isinstance(owner, aiex.DMAConfigureTaskForOp | aie.ShimDMAOp)


def _simplify_descriptor(bd: aie.DMABDOp) -> None:
    bd.offset, bd.len, bd.sizes, bd.strides = bd.offset, bd.len, bd.sizes, bd.strides
    dims = _known_dims(bd)
    if dims and _on_shim(bd) and fitting.is_contiguous(dims):
        if bd.len in (None, total := math.prod(dim.size for dim in dims)):
            bd.len, bd.sizes, bd.strides = total, (), ()


def _simplify_memcpy(op: aiex.NpuDmaMemcpyNdOp) -> None:
    dims = _known_dims(op)
    offsets = [offset for offset in op.offsets if isinstance(offset, int)]
    if (
        dims
        and len(offsets) == len(dims)
        and fitting.is_contiguous(dims[1:])
        and dims[3].stride == 1
    ):
        start = sum(offset * dim.stride for offset, dim in zip(offsets[1:], dims[1:], strict=True))
        op.offsets = (offsets[0], 0, 0, start)
        op.sizes = (dims[0].size, 1, 1, math.prod(dim.size for dim in dims[1:]))
        op.strides = (dims[0].stride, 0, 0, 1)


def wrap_in_device(module: ModuleOp) -> None:
    """Puts the ops of a module that has no device into one for the first Versal part."""
    block = module.body.block
    if not children(module, aie.DeviceOp) and children(module, aie.TileOp):
        ops = [block.detach_op(op) for op in list(block.ops)]
        Builder.at_end(block, ops[0])(aie.DeviceOp("xcvc1902", body=ops))
