"""Finding and adding the tiles of a device, and what stands on them."""

from __future__ import annotations

from itertools import pairwise

from xdsl.ir import Operation, SSAValue

from tilewright.ir.builder import Builder, body_of, children
from tilewright.ir.dialects import aie
from tilewright.target import Tile


class Tiles:
    """A device's `aie.tile` ops by position."""

    def __init__(self, device: aie.DeviceOp) -> None:
        self.device = device
        self.ops = {op.position: op for op in reversed(children(device, aie.TileOp))}

    def op(self, position: Tile, origin: Operation | None = None) -> aie.TileOp:
        """The tile's op. A new one goes first, where it dominates everything."""
        if position not in self.ops:
            builder = Builder.at_start(body_of(self.device), origin or self.device)
            self.ops[position] = builder(aie.TileOp(*position))
        return self.ops[position]

    def __getitem__(self, position: Tile) -> SSAValue:
        return self.op(position).result

    def gather(self) -> None:
        """Moves all tiles up to the first, so that whatever follows can use any of them."""
        tiles = children(self.device, aie.TileOp)
        for previous, op in pairwise(tiles):
            if previous.next_op is not op:
                Builder.after(previous).place(body_of(self.device).detach_op(op))

    def after_last(self, origin: Operation) -> Builder:
        block = body_of(self.device)
        last = next((op for op in reversed(block.ops) if isinstance(op, aie.TileOp)), None)
        return Builder.after(last, origin) if last else Builder.at_start(block, origin)
