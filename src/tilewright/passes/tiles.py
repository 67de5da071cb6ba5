"""Finding and adding the tiles of a device, and what stands on them."""

from __future__ import annotations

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
        """Moves all tiles ahead of the ops between them, so that any op can use any tile."""
        block = body_of(self.device)
        first = next((op for op in block.ops if not isinstance(op, aie.TileOp)), None)
        late = False
        for op in list(block.ops):
            late = late or op is first
            if late and isinstance(op, aie.TileOp):
                Builder(block, first, op).place(block.detach_op(op))

    def after_last(self, origin: Operation) -> Builder:
        block = body_of(self.device)
        last = next((op for op in reversed(block.ops) if isinstance(op, aie.TileOp)), None)
        return Builder.after(last, origin) if last else Builder.at_start(block, origin)
