"""Rules for flows and switch settings."""

from __future__ import annotations

from xdsl.ir import Operation

from tilewright.ir.builder import children
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.locations import error, note
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import Port
from tilewright.target.ports import SHIM_MUX_DESTS, SHIM_MUX_SOURCES

_CONTENTS: dict[type, tuple[type[Operation], ...]] = {
    aie.SwitchboxOp: (aie.ConnectOp, aie.AMSelOp, aie.MasterSetOp, aie.PacketRulesOp),
    aie.ShimMuxOp: (aie.ConnectOp,),
    aie.PacketRulesOp: (aie.PacketRuleOp,),
    aie.PacketFlowOp: (aie.PacketSourceOp, aie.PacketDestOp),
    aiex.MulticastOp: (aiex.MultiDestOp,),
    aiex.BroadcastPacketOp: (aiex.BPIDOp,),
}


@rule(*_CONTENTS)
def _holds_only_its_own_ops(op: Operation, scope: Scope) -> None:
    for inner in children(op, Operation):
        if not isinstance(inner, (*_CONTENTS[type(op)], aie.EndOp)):
            raise error(inner, f"{inner.name} cannot stand inside {op.name}")


@rule(aie.FlowOp)
def _flow(op: aie.FlowOp, scope: Scope) -> None:
    if not all(isinstance(end.owner, aie.AnyTile | aie.OnTile | aie.PLIOOp) for end in op.operands):
        raise error(op, "a flow goes from a tile to a tile")


@rule(aie.PacketFlowOp)
def _packet_flow(op: aie.PacketFlowOp, scope: Scope) -> None:
    for kind in (aie.PacketSourceOp, aie.PacketDestOp):
        if not children(op, kind):
            raise error(op, f"a packet flow needs at least one {kind.name}")


def _source(op: aie.ConnectOp | aie.PacketRulesOp) -> Port:
    return Port(op.source_bundle, op.source_channel)


def _dest(op: aie.ConnectOp | aie.MasterSetOp) -> Port:
    return Port(op.dest_bundle, op.dest_channel)


@rule(aie.SwitchboxOp, aie.ShimMuxOp)
def _each_port_has_one_setting(switch: aie.Interconnect, scope: Scope) -> None:
    drivers: dict[Port, Operation] = {}
    readers: dict[Port, Operation] = {}
    for op in children(switch, Operation):
        if isinstance(op, aie.ConnectOp | aie.MasterSetOp):
            if (other := drivers.setdefault(_dest(op), op)) is not op:
                raise error(
                    op, f"the output {_dest(op)} is set twice", note(other, "this is the other")
                )
        if isinstance(op, aie.ConnectOp | aie.PacketRulesOp):
            other = readers.setdefault(_source(op), op)
            if other is not op and not (
                isinstance(op, aie.ConnectOp) and isinstance(other, aie.ConnectOp)
            ):
                message = (
                    f"the input {_source(op)} has packet rules, so it can have no other setting"
                )
                raise error(op, message, note(other, "this is the other"))


@rule(aie.ShimMuxOp)
def _mux_ports_exist(mux: aie.ShimMuxOp, scope: Scope) -> None:
    for op in children(mux, aie.ConnectOp):
        for port, counts in ((_source(op), SHIM_MUX_SOURCES), (_dest(op), SHIM_MUX_DESTS)):
            if port.bundle == "DMA" and port.channel >= counts[port.bundle]:
                raise error(op, f"a shim has no port {port}")


@rule(aie.SwitchboxOp)
def _switch_is_wired_so(switch: aie.SwitchboxOp, scope: Scope) -> None:
    if not isinstance(switch.tile.owner, aie.TileOp):
        return
    target, tile = aie.target_of(switch), switch.position
    masters = children(switch, aie.MasterSetOp)
    pairs: list[tuple[Operation, Port, Port]] = []
    for op in children(switch, Operation):
        if isinstance(op, aie.ConnectOp | aie.PacketRulesOp):
            if op.source_channel >= (count := target.source_count(tile, op.source_bundle)):
                raise error(
                    op,
                    f"tile {tile} has {count} {op.source_bundle} inputs, so no {_source(op)}",
                )
        if isinstance(op, aie.ConnectOp | aie.MasterSetOp):
            if op.dest_channel >= (count := target.dest_count(tile, op.dest_bundle)):
                raise error(
                    op,
                    f"tile {tile} has {count} {op.dest_bundle} outputs, so no {_dest(op)}",
                )
        if isinstance(op, aie.ConnectOp):
            pairs.append((op, _source(op), _dest(op)))
        elif isinstance(op, aie.PacketRulesOp):
            for entry in children(op, aie.PacketRuleOp):
                select = _select(entry, entry.amsel.owner)
                pairs += [
                    (select, _source(op), _dest(m)) for m in masters if entry.amsel in m.amsels
                ]
    for master in masters:
        if len({_select(master, value.owner).arbiterID for value in master.amsels}) > 1:
            raise error(master, "an output listens to one arbiter, and these values have several")
    for op, source, dest in pairs:
        if not target.can_connect(tile, source, dest):
            raise error(op, f"the switch of tile {tile} has no wire from {source} to {dest}")


def _select(user: Operation, owner: object) -> aie.AMSelOp:
    if not isinstance(owner, aie.AMSelOp):
        raise error(user, f"{user.name} takes values made by aie.amsel")
    return owner
