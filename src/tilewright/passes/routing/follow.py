"""Following streams through the switch settings: `--aie-find-flows`, and the router's checker.

Routing is right if following the settings from each flow's source, with its packet id, ends at
just the ports that the flows named, once each. Nothing here knows how the router works.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.ir.builder import Builder, body_of, children
from tilewright.ir.dialects import aie
from tilewright.passes.tiles import Tiles
from tilewright.target import Bundle, Port, Tile
from tilewright.target.kinds import SIDES
from tilewright.target.ports import MAX_PACKET_ID

End = tuple[Tile, Port]


class Path(NamedTuple):
    """One way through the array. `mask` and `value` say which packet ids take it, if any do."""

    source: End
    dest: End
    tiles: tuple[tuple[Tile, Port], ...]
    mask: int | None = None
    value: int = 0


class Network:
    def __init__(self, device: aie.DeviceOp) -> None:
        self.target = device.target
        self.circuits: dict[End, list[Port]] = defaultdict(list)
        self.rules: dict[End, list[tuple[int, int, list[Port]]]] = defaultdict(list)
        self.into_array: dict[End, Port] = {}
        self.out_of_array: dict[End, Port] = {}
        for switch in children(device, aie.SwitchboxOp):
            self._read_switch(switch)
        for mux in children(device, aie.ShimMuxOp):
            for source, dest in _connections(mux):
                if dest.bundle is Bundle.NORTH:
                    self.into_array[mux.position, source] = Port(Bundle.SOUTH, dest.channel)
                else:
                    self.out_of_array[mux.position, Port(Bundle.SOUTH, source.channel)] = dest

    def _read_switch(self, switch: aie.SwitchboxOp) -> None:
        tile, masters = switch.position, children(switch, aie.MasterSetOp)
        for source, dest in _connections(switch):
            self.circuits[tile, source].append(dest)
        for table in children(switch, aie.PacketRulesOp):
            for rule in children(table, aie.PacketRuleOp):
                outputs = [
                    Port(m.dest_bundle, m.dest_channel) for m in masters if rule.amsel in m.amsels
                ]
                source = Port(table.source_bundle, table.source_channel)
                self.rules[tile, source].append((rule.mask, rule.value, outputs))

    def sources(self) -> list[End]:
        """Where streams enter the switches from a core, a DMA, a trace unit or the outside."""
        inputs = [end for end in (*self.circuits, *self.rules) if end[1].bundle not in SIDES]
        return sorted([*inputs, *self.into_array])

    def follow(self, source: End, packet_id: int | None = None) -> Iterator[Path]:
        """Without an id, follows every rule that some id could take."""
        tile, port = source
        start = Path(
            source, source, (), None if packet_id is None else MAX_PACKET_ID, packet_id or 0
        )
        pending = [(tile, self.into_array.get(source, port), start)]
        while pending:
            tile, port, path = pending.pop()
            for output, onward in self._outputs((tile, port), path, packet_id is not None):
                if (tile, output) in path.tiles:
                    continue
                onward = onward._replace(tiles=(*path.tiles, (tile, output)))
                beyond = (
                    self.target.neighbour(tile, output.bundle) if output.bundle in SIDES else None
                )
                if beyond is None:
                    yield onward._replace(
                        dest=(tile, self.out_of_array.get((tile, output), output))
                    )
                else:
                    pending.append((beyond, Port(SIDES[output.bundle][2], output.channel), onward))

    def _outputs(self, entry: End, path: Path, exact: bool) -> Iterator[tuple[Port, Path]]:
        yield from ((output, path) for output in self.circuits.get(entry, ()))
        for mask, value, outputs in self.rules.get(entry, ()):
            known = path.mask or 0
            if not (path.value ^ value) & mask & known:
                narrowed = path._replace(mask=known | mask, value=path.value | value & mask)
                yield from ((output, narrowed) for output in outputs)
                if exact:
                    return


def _connections(switch: aie.Interconnect) -> Iterator[tuple[Port, Port]]:
    for op in children(switch, aie.ConnectOp):
        yield Port(op.source_bundle, op.source_channel), Port(op.dest_bundle, op.dest_channel)


Wanted = dict[tuple[End, int | None], set[End]]


def wanted_flows(device: aie.DeviceOp) -> Wanted:
    """What the flow ops ask for: the destinations of each source and packet id."""
    wanted: Wanted = defaultdict(set)
    for op in children(device, aie.FlowOp):
        source = aie.position_of(op.source), Port(op.source_bundle, op.source_channel)
        wanted[source, None].add((aie.position_of(op.dest), Port(op.dest_bundle, op.dest_channel)))
    for flow in children(device, aie.PacketFlowOp):
        dests = {
            (op.position, Port(op.bundle, op.channel)) for op in children(flow, aie.PacketDestOp)
        }
        for start in children(flow, aie.PacketSourceOp):
            wanted[(start.position, Port(start.bundle, start.channel)), flow.ID] |= dests
    return wanted


def routing_faults(wanted: Wanted, routed: aie.DeviceOp) -> Iterator[str]:
    network = Network(routed)
    for (source, packet_id), dests in wanted.items():
        reached = Counter(path.dest for path in network.follow(source, packet_id))
        if reached != Counter(dests):
            yield f"from {source} with id {packet_id}, wanted {sorted(dests)}, got {dict(reached)}"


def find_flows(device: aie.DeviceOp) -> None:
    """Adds a flow op for each stream that the switch settings carry."""
    network, tiles = Network(device), Tiles(device)
    at = Builder.at_end(body_of(device), device)
    declared = {
        tile: number
        for number, tile in enumerate(op.position for op in children(device, aie.TileOp))
    }
    for source in sorted(network.sources(), key=lambda each: declared.get(each[0], len(declared))):
        for path in network.follow(source):
            start = tiles[source[0]], *source[1]
            stop = tiles[path.dest[0]], *path.dest[1]
            if path.mask is None:
                at(aie.FlowOp(*start, *stop))
            else:
                ports = Builder.at_end(at(aie.PacketFlowOp(path.value)).body.block, device)
                ports(aie.PacketSourceOp(*start))
                ports(aie.PacketDestOp(*stop))
