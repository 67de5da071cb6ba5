"""Shorthands that stand for flows or tile settings: cascades, multicasts and packet broadcasts."""

from __future__ import annotations

from collections import defaultdict

from xdsl.ir import SSAValue

from tilewright.ir import error
from tilewright.ir.builder import Builder, body_of, children, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.target import Bundle


def lower_cascade_flows(device: aie.DeviceOp) -> None:
    """Turns cascade flows into the cascade settings of their tiles."""
    sides: dict[SSAValue, list[Bundle]] = defaultdict(lambda: [Bundle.NORTH, Bundle.SOUTH])
    origins = {}
    for flow in children(device, aie.CascadeFlowOp):
        source, dest = aie.position_of(flow.source_tile), aie.position_of(flow.dest_tile)
        if dest == (source.column + 1, source.row):
            sides[flow.source_tile][1], sides[flow.dest_tile][0] = Bundle.EAST, Bundle.WEST
        elif dest == (source.column, source.row - 1):
            sides[flow.source_tile][1], sides[flow.dest_tile][0] = Bundle.SOUTH, Bundle.NORTH
        else:
            message = f"a cascade goes only east or south, so not from {source} to {dest}"
            raise error(flow, message)
        origins[flow.source_tile] = origins[flow.dest_tile] = flow
        erase(flow)
    for tile in sorted(sides, key=aie.position_of):
        Builder.at_end(body_of(device), origins[tile])(aie.ConfigureCascadeOp(tile, *sides[tile]))


def lower_multicasts(device: aie.DeviceOp) -> None:
    """Turns each multicast into a flow for each destination."""
    for op in children(device, aiex.MulticastOp):
        for dest in children(op, aiex.MultiDestOp):
            flow = aie.FlowOp(op.tile, op.bundle, op.channel, dest.tile, dest.bundle, dest.channel)
            Builder.at_end(body_of(device), dest)(flow)
        erase(op)


def lower_broadcast_packets(device: aie.DeviceOp) -> None:
    """Turns each packet broadcast into a packet flow for each id."""
    for op in children(device, aiex.BroadcastPacketOp):
        for group in children(op, aiex.BPIDOp):
            flow = Builder.at_end(body_of(device), group)(aie.PacketFlowOp(group.ID))
            ports = Builder.at_end(flow.body.block, group)
            ports(aie.PacketSourceOp(op.tile, op.bundle, op.channel))
            for dest in children(group, aiex.BPDestOp):
                ports(aie.PacketDestOp(dest.tile, dest.bundle, dest.channel))
        erase(op)
