"""`--aie-create-pathfinder-flows`: from flow ops to nets, and from their routes to switchboxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from tilewright.ir import error, note
from tilewright.ir.builder import Builder, body_of, children, erase
from tilewright.ir.dialects import aie
from tilewright.passes.routing import packets
from tilewright.passes.routing.search import Net, Pin, Reserved, Routes, Unroutable, across, route
from tilewright.passes.tiles import Tiles
from tilewright.target import Bundle, Device, Direction, Port, Tile, TileKind
from tilewright.target.ports import MAX_PACKET_ID, SHIM_DMA_PORTS

OVERLAY_MARK = "is_ctrl_pkt_overlay"
_BEHIND_THE_MUX = (Bundle.DMA, Bundle.NOC, Bundle.PLIO)
_NOC_PORTS = {Direction.MM2S: (2, 3, 6, 7), Direction.S2MM: (2, 3, 4, 5)}


def route_flows(
    device: aie.DeviceOp, *, route_circuit: bool = True, route_packet: bool = True
) -> None:
    """Replaces circuit and packet flows by the switch settings that carry them."""
    circuits = children(device, aie.FlowOp) if route_circuit else []
    packet_flows = children(device, aie.PacketFlowOp) if route_packet else []
    router = _DeviceRouter(device)
    router.read_circuits(circuits)
    router.read_packets(packet_flows)
    routes = router.solve()
    router.emit_circuits(routes)
    router.emit_packets(routes)
    router.emit_muxes()
    for op in (*circuits, *packet_flows):
        erase(op)


def switch_port(target: Device, tile: Tile, port: Port, direction: Direction) -> Port | None:
    """The port of the switch behind a flow's end; a shim's DMA is reached through its mux."""
    if tile.row or port.bundle not in _BEHIND_THE_MUX:
        count = target.source_count if direction is Direction.MM2S else target.dest_count
        return port if port.channel < count(tile, port.bundle) else None
    if port.bundle is Bundle.PLIO:
        return switch_port(target, tile, Port(Bundle.SOUTH, port.channel), direction)
    south = (SHIM_DMA_PORTS if port.bundle is Bundle.DMA else _NOC_PORTS)[direction]
    if target.kind(tile) is not TileKind.SHIM or port.channel >= len(south):
        return None
    return Port(Bundle.SOUTH, south[port.channel])


def _overfull(op: Operation, tile: Tile, failure: packets.Overfull) -> Exception:
    hint = "give flows that go the same way ids that differ only in their low bits"
    return error(op, f"the switch of tile {tile} is overfull: {failure.reason}", help=hint)


class _DeviceRouter:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.device, self.target, self.tiles = device, device.target, Tiles(device)
        self.switches = {op.position: op for op in children(device, aie.SwitchboxOp)}
        self.nets: dict[Net, Operation] = {}
        self.keep_header: dict[Pin, bool] = {}
        self.muxed: dict[Tile, dict[tuple[Port, Port], Operation]] = defaultdict(dict)
        self.reserved = Reserved()
        self.overfull: tuple[Tile, packets.Overfull] | None = None  # In the latest round.
        self.taken_arbiters: dict[Tile, frozenset[int]] = defaultdict(frozenset)
        for tile, switch in self.switches.items():
            for connect in children(switch, aie.ConnectOp):
                self.reserved.circuits.add(
                    Pin(tile, Port(connect.dest_bundle, connect.dest_channel))
                )
            for master in children(switch, aie.MasterSetOp):
                self.reserved.packets.add(Pin(tile, Port(master.dest_bundle, master.dest_channel)))
            self.taken_arbiters[tile] = frozenset(
                op.arbiterID for op in children(switch, aie.AMSelOp)
            )

    def _pin(self, op: Operation, value: SSAValue, port: Port, direction: Direction) -> Pin:
        tile = aie.position_of(value)
        inner = switch_port(self.target, tile, port, direction)
        if inner is None:
            way = "from" if direction is Direction.MM2S else "to"
            raise error(op, f"a stream cannot go {way} {port} of tile {tile}: it has no such port")
        if inner != port and self.target.kind(tile) is TileKind.SHIM:
            north = Port(Bundle.NORTH, inner.channel)
            self.muxed[tile][(port, north) if direction is Direction.MM2S else (north, port)] = op
        return Pin(tile, inner)

    def read_circuits(self, flows: list[aie.FlowOp]) -> None:
        fed_by: dict[Pin, tuple[Pin, aie.FlowOp]] = {}
        fans: dict[Pin, dict[Pin, aie.FlowOp]] = defaultdict(dict)
        for op in flows:
            source = self._pin(
                op, op.source, Port(op.source_bundle, op.source_channel), Direction.MM2S
            )
            dest = self._pin(op, op.dest, Port(op.dest_bundle, op.dest_channel), Direction.S2MM)
            rival, first = fed_by.setdefault(dest, (source, op))
            if rival != source:
                message = (
                    f"two circuits end at {op.dest_bundle}:{op.dest_channel} of tile {dest.tile}"
                )
                raise error(op, message, note(first, "this is the other"), help="use packet flows")
            fans[source].setdefault(dest, op)
        for source, dests in fans.items():
            self.nets[Net((source,), tuple(dests))] = next(iter(dests.values()))

    def read_packets(self, flows: list[aie.PacketFlowOp]) -> None:
        fans: dict[tuple[Pin, int], dict[Pin, aie.PacketFlowOp]] = defaultdict(dict)
        for op in flows:
            if not 0 <= op.ID <= MAX_PACKET_ID:
                raise error(op, f"the packet id is {op.ID}, but ids go from 0 to {MAX_PACKET_ID}")
            for end in children(op, aie.PacketDestOp):
                dest = self._pin(op, end.tile, Port(end.bundle, end.channel), Direction.S2MM)
                if op.keep_pkt_header is not None:
                    self.keep_header[dest] = op.keep_pkt_header
                for start in children(op, aie.PacketSourceOp):
                    source = self._pin(
                        op, start.tile, Port(start.bundle, start.channel), Direction.MM2S
                    )
                    fans[source, op.ID].setdefault(dest, op)
        merging: dict[tuple[Pin | None, tuple[Pin, ...], int, bool], list[Pin]] = defaultdict(list)
        for (source, packet_id), dests in fans.items():
            priority = any(op.priority_route for op in dests.values())
            alone = source if len(dests) > 1 else None
            merging[alone, tuple(dests), packet_id, priority].append(source)
        for (_, ends, packet_id, priority), sources in merging.items():
            self.nets[Net(tuple(sources), ends, packet_id, priority)] = fans[sources[0], packet_id][
                ends[0]
            ]

    def _refuse_shared_ends(self) -> None:
        """No search can help if a circuit's end is also used by something else."""
        owners: dict[tuple[bool, Pin], Net] = {}
        for net, op in self.nets.items():
            for pin in net.dests:
                if pin in self.reserved.circuits or pin in self.reserved.packets:
                    message = f"{pin} is set by hand in a switchbox, so no flow can end there"
                    raise error(self.device, message, note(op, "this flow does"))
            for end in [
                *((True, pin) for pin in net.sources),
                *((False, pin) for pin in net.dests),
            ]:
                other = owners.setdefault(end, net)
                if (other.packet_id is None) != (net.packet_id is None):
                    message = f"{end[1]} cannot carry both a circuit and packets"
                    raise error(op, message, note(self.nets[other], "this is its other use"))

    def _overloaded(self, routes: Routes) -> Iterator[Pin]:
        self.overfull = None
        for tile, traffic in packets.traffic_of(routes).items():
            try:
                packets.set_switch(traffic, self.taken_arbiters[tile])
            except packets.Overfull as failure:
                self.overfull = self.overfull or (tile, failure)
                feeding = [across(self.target, Pin(tile, port)) for port in failure.inputs]
                leaving = {
                    Pin(tile, port)
                    for source in failure.inputs
                    for outputs in traffic.outputs[source].values()
                    for port in outputs
                }
                wires = [pin for pin in sorted(leaving) if across(self.target, pin)]
                yield from (*filter(None, feeding), *wires)

    def solve(self) -> Routes:
        self._refuse_shared_ends()
        try:
            return route(self.target, list(self.nets), self.reserved, self._overloaded)
        except Unroutable as failure:
            if self.overfull:
                raise _overfull(self.nets[failure.net], *self.overfull) from None
            raise error(
                self.device,
                f"the streams cannot all be routed: {failure.reason}",
                note(self.nets[failure.net], "this stream is one of them"),
                help="spread the design over more columns, or carry several streams as packets",
            ) from None

    def _inside_switch(self, tile: Tile, origin: Operation) -> Builder:
        if tile not in self.switches:
            at_end = Builder.at_end(body_of(self.device), origin)
            self.switches[tile] = at_end(aie.SwitchboxOp(self.tiles.op(tile, origin)))
        return Builder.at_end(body_of(self.switches[tile]), origin)

    def emit_circuits(self, routes: Routes) -> None:
        hops = [(hop, net) for net, path in routes.items() if net.packet_id is None for hop in path]
        for hop, net in sorted(hops, key=lambda entry: entry[0].tile):
            self._inside_switch(hop.tile, self.nets[net])(aie.ConnectOp(*hop.source, *hop.dest))

    def emit_packets(self, routes: Routes) -> None:
        origins = {hop.tile: self.nets[net] for net, path in routes.items() for hop in path}
        for tile, traffic in sorted(packets.traffic_of(routes).items()):
            try:
                settings = packets.set_switch(traffic, self.taken_arbiters[tile])
            except packets.Overfull as failure:
                raise _overfull(self.tiles.op(tile, origins[tile]), tile, failure) from None
            self._emit_settings(tile, settings, self._inside_switch(tile, origins[tile]))

    def _emit_settings(self, tile: Tile, settings: packets.Settings, at: Builder) -> None:
        selects = {select: at(aie.AMSelOp(*select)) for select in sorted(settings.selects.values())}
        urgent = {
            rule.select for rules in settings.rules.values() for rule in rules if rule.priority
        }
        for port, listened in settings.masters().items():
            keep = self.keep_header.get(Pin(tile, port))
            master = at(aie.MasterSetOp(*port, [selects[s] for s in sorted(listened)], keep))
            if urgent.issuperset(listened):
                master.attributes[OVERLAY_MARK] = UnitAttr()
        for port, rules in settings.rules.items():
            table = at(aie.PacketRulesOp(*port))
            for rule in rules:
                inside = Builder.at_end(table.body.block, at.origin)
                inside(aie.PacketRuleOp(rule.mask, rule.value, selects[rule.select]))
            if all(rule.priority for rule in rules):
                table.attributes[OVERLAY_MARK] = UnitAttr()

    def emit_muxes(self) -> None:
        muxes = {op.position: op for op in children(self.device, aie.ShimMuxOp)}
        for tile, connections in self.muxed.items():
            if tile not in muxes:
                muxes[tile] = Builder.after(self.switches[tile])(aie.ShimMuxOp(self.tiles[tile]))
            present = {
                ((op.source_bundle, op.source_channel), (op.dest_bundle, op.dest_channel))
                for op in children(muxes[tile], aie.ConnectOp)
            }
            for (source, dest), origin in connections.items():
                if (source, dest) not in present:
                    Builder.at_end(body_of(muxes[tile]), origin)(aie.ConnectOp(*source, *dest))
