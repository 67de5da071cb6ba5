"""Flows between tiles, and the stream switch settings that carry them."""

from __future__ import annotations

from xdsl.ir import OpResult, Region, SSAValue

from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, I8, I32, NATURAL
from tilewright.ir.dialects.aie.array import OnTile, index
from tilewright.ir.dialects.attributes import BUNDLE
from tilewright.ir.fields import attribute, operand, operands, region, result
from tilewright.ir.op import Op
from tilewright.target import Bundle


class FlowOp(Op):
    """A circuit-switched stream from one port to another, for the router to lay."""

    name = "aie.flow"
    source: SSAValue = operand(index)
    source_bundle: Bundle = attribute(BUNDLE)
    source_channel: int = attribute(NATURAL)
    dest: SSAValue = operand(index)
    dest_bundle: Bundle = attribute(BUNDLE)
    dest_channel: int = attribute(NATURAL)
    syntax = (
        "($source, $source_bundle : $source_channel, $dest, $dest_bundle : $dest_channel)$attrs"
    )


class PacketFlowOp(Op):
    """Packets with one id, from each of its sources to all of its destinations."""

    name = "aie.packet_flow"
    ID: int = attribute(I8)
    keep_pkt_header: bool | None = attribute(BOOL, default=None)
    priority_route: bool | None = attribute(BOOL, default=None)
    body: Region = region()
    syntax = "($ID) $body$attrs"
    implicit_end = True


class PortOp(OnTile):
    """An op that names one port of a tile."""

    bundle: Bundle = attribute(BUNDLE)
    channel: int = attribute(NATURAL)
    syntax = "<$tile, $bundle : $channel>$attrs"


class PacketSourceOp(PortOp):
    name = "aie.packet_source"
    parents = (PacketFlowOp.name,)


class PacketDestOp(PortOp):
    name = "aie.packet_dest"
    parents = (PacketFlowOp.name,)


class Interconnect(OnTile):
    body: Region = region()
    result: OpResult = result(index)
    syntax = "($tile) $body$attrs"
    implicit_end = True


class SwitchboxOp(Interconnect):
    """The settings of a tile's stream switch."""

    name = "aie.switchbox"


class ShimMuxOp(Interconnect):
    """The multiplexers between a shim's stream switch and its DMA, the NoC and the fabric."""

    name = "aie.shim_mux"


class ConnectOp(Op):
    """A circuit from an input of a switch to an output."""

    name = "aie.connect"
    source_bundle: Bundle = attribute(BUNDLE)
    source_channel: int = attribute(NATURAL)
    dest_bundle: Bundle = attribute(BUNDLE)
    dest_channel: int = attribute(NATURAL)
    syntax = "<$source_bundle : $source_channel, $dest_bundle : $dest_channel>$attrs"
    parents = (SwitchboxOp.name, ShimMuxOp.name)


class AMSelOp(Op):
    """An arbiter and one of its select values: the link from packet rules to outputs."""

    name = "aie.amsel"
    arbiterID: int = attribute(codecs.integer(8, low=0, high=5))
    msel: int = attribute(codecs.integer(8, low=0, high=3))
    result: OpResult = result(index)
    syntax = "<$arbiterID> ($msel)$attrs"
    parents = (SwitchboxOp.name,)


class MasterSetOp(Op):
    """An output of a switch that takes the packets of some select values of one arbiter."""

    name = "aie.masterset"
    dest_bundle: Bundle = attribute(BUNDLE)
    dest_channel: int = attribute(NATURAL)
    amsels: tuple[SSAValue, ...] = operands(index)
    keep_pkt_header: bool | None = attribute(BOOL, default=None)
    result: OpResult = result(index)
    syntax = "($dest_bundle : $dest_channel, $amsels)$attrs"
    parents = (SwitchboxOp.name,)


class PacketRulesOp(Op):
    """The rules of one input of a switch. The first that matches a packet's id wins."""

    name = "aie.packet_rules"
    source_bundle: Bundle = attribute(BUNDLE)
    source_channel: int = attribute(NATURAL)
    body: Region = region()
    syntax = "($source_bundle : $source_channel) $body$attrs"
    implicit_end = True


class PacketRuleOp(Op):
    """Matches the packets whose id equals `value` in the bits of `mask`."""

    name = "aie.rule"
    mask: int = attribute(I8)
    value: int = attribute(I8)
    amsel: SSAValue = operand(index)
    syntax = "($mask, $value, $amsel)$attrs"
    parents = (PacketRulesOp.name,)


class WireOp(Op):
    """Documents that two components are wired together."""

    name = "aie.wire"
    source: SSAValue = operand(index)
    source_bundle: Bundle = attribute(BUNDLE)
    dest: SSAValue = operand(index)
    dest_bundle: Bundle = attribute(BUNDLE)
    syntax = "($source : $source_bundle, $dest : $dest_bundle)$attrs"


class PLIOOp(Op):
    """A column's interface to the programmable fabric of a Versal device."""

    name = "aie.plio"
    col: int = attribute(I32)
    result: OpResult = result(index)
    syntax = "($col)$attrs"
