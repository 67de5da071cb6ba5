"""Stream routes, for designs that program DMAs themselves. Add them with `Runtime.add_flow`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aie._errors import misuse
from aie.dialects._aie_enum_gen import DMAChannelDir, WireBundle
from aie.dialects._aie_ops_gen import ShimDMAAllocationOp
from aie.dialects._array import flow, packetflow
from aie.ir._declared import Declared
from aie.ir._graph import Record
from aie.iron.device import Tile


@dataclass
class PacketDest:
    tile: Tile
    port: WireBundle = WireBundle.DMA
    channel: int = 0


class Flow(Declared):
    """A route of its own. `shim_symbol` names its shim end, for transfers to refer to."""

    def __init__(
        self,
        src: Tile,
        dst: Tile,
        *,
        src_port: WireBundle = WireBundle.DMA,
        src_channel: int = 0,
        dst_port: WireBundle = WireBundle.DMA,
        dst_channel: int = 0,
        shim_symbol: str | None = None,
    ) -> None:
        super().__init__()
        self.src, self.dst, self._shim_symbol = src, dst, shim_symbol
        self._ends = [
            PacketDest(src, src_port, src_channel),
            PacketDest(dst, dst_port, dst_channel),
        ]

    def all_tiles(self) -> list[Tile]:
        return [end.tile for end in self._ends]

    def _route(self, start: PacketDest, ends: list[PacketDest]) -> Any:
        return flow(start.tile, start.port, start.channel, self.dst, ends[0].port, ends[0].channel)

    def _declare(self, scope: Record) -> Any:
        op = self._route(self._ends[0], self._ends[1:])
        if self._shim_symbol is None:
            return op
        for end, direction in zip(
            self._ends, (DMAChannelDir.MM2S, DMAChannelDir.S2MM), strict=False
        ):
            if end.tile.op.is_shim_tile():
                ShimDMAAllocationOp(self._shim_symbol, end.tile, direction, end.channel)
                return op
        raise misuse("a flow with a shim_symbol must start or end at a shim tile", at=self.location)


class PacketFlow(Flow):
    """A route for the packets with one id, which may share wires with other such routes."""

    def __init__(
        self,
        pkt_id: int,
        src: Tile,
        dst: Tile,
        *,
        extra_dsts: Sequence[PacketDest] = (),
        keep_pkt_header: bool = False,
        **ports: Any,
    ) -> None:
        super().__init__(src, dst, **ports)
        self.pkt_id, self._keep_pkt_header = pkt_id, keep_pkt_header
        self._ends += extra_dsts

    def _route(self, start: PacketDest, ends: list[PacketDest]) -> Any:
        dests = [{"dest": end.tile, "port": end.port, "channel": end.channel} for end in ends]
        source = start.tile, start.port, start.channel
        return packetflow(self.pkt_id, *source, dests, self._keep_pkt_header)
