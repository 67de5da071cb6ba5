"""Adds channels to the tiles' DMA programs, beside those that the design wrote itself."""

from __future__ import annotations

from xdsl.ir import Block, Operation

from tilewright.ir import error
from tilewright.ir.builder import Builder, body_of, children
from tilewright.ir.dialects import aie
from tilewright.passes.tiles import Tiles
from tilewright.target import Direction, Tile, TileKind

_PROGRAM_OF = {TileKind.CORE: aie.MemOp, TileKind.MEMORY: aie.MemTileDMAOp}


class Programs:
    def __init__(self, device: aie.DeviceOp, tiles: Tiles) -> None:
        self._device, self._tiles = device, tiles
        self._by_tile = {program.position: program for program in children(device, aie.TileDMA)}

    def _program(self, tile: Tile, origin: Operation) -> aie.TileDMA:
        if tile not in self._by_tile:
            kind = _PROGRAM_OF.get(self._device.target.kind(tile), aie.ShimDMAOp)
            at = Builder.at_end(body_of(self._device), origin)
            program = self._by_tile[tile] = at(kind(self._tiles[tile]))
            Builder.at_end(program.body.block, origin)(aie.EndOp())
        if children(self._by_tile[tile], aie.DMAOp):
            message = f"tile {tile} has a FIFO, so write its own channels with aie.dma_start"
            raise error(self._by_tile[tile], message)
        return self._by_tile[tile]

    def add(
        self,
        tile: Tile,
        direction: Direction,
        channel: int | None,
        chain: list[Block],
        origin: Operation,
        repeats: int = 0,
        pad_value: int = 0,
    ) -> None:
        """Puts a channel's start and its chain at the end of a tile's list of channels."""
        body = self._program(tile, origin).body
        last: aie.DMAStartOp | None = None
        finish = body.blocks[0]
        while isinstance(finish.last_op, aie.DMAStartOp):
            last, finish = finish.last_op, finish.last_op.chain
        start = Block()
        body.insert_block_before([start, *chain], finish)
        Builder.at_end(start, origin)(
            aie.DMAStartOp(direction, channel, chain[0], finish, repeats, pad_value)
        )
        if last is not None:
            last.successors[1] = start
