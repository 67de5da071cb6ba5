"""`--aie-flows-to-json`: the routed streams, for pictures of the array."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.passes.routing.follow import Network
from tilewright.target import Bundle, Port, Tile
from tilewright.target.kinds import SIDES


def flows_to_json(device: aie.DeviceOp) -> str:
    """A route lists each switch that it crosses, with the sides by which it leaves there."""
    network = Network(device)
    routes = []
    starts: Counter[Tile] = Counter()
    ends: Counter[Tile] = Counter()
    wires: set[tuple[Tile, Port]] = set()
    for source in network.sources():
        paths = list(network.follow(source))
        outputs = dict.fromkeys(step for path in paths for step in path.tiles)
        sides: dict[Tile, list[str]] = {}
        for tile, port in outputs:
            sides.setdefault(tile, []).append(port.bundle.value)
        routes.append([*([list(tile), names] for tile, names in sides.items()), []])
        starts[source[0]] += 1
        ends.update(tile for tile, _ in {path.dest for path in paths})
        wires.update(step for step in outputs if step[1].bundle in SIDES)
    crossing = Counter((tile, port.bundle) for tile, port in wires)
    entries: dict[str, Any] = {}
    for tile in (switch.position for switch in children(device, aie.SwitchboxOp)):
        counts = {
            f"{side.lower()}bound": crossing[tile, side]
            for side in (Bundle.NORTH, Bundle.EAST, Bundle.SOUTH, Bundle.WEST)
        }
        place = {
            "col": tile.column,
            "row": tile.row,
            "source_count": starts[tile],
            "destination_count": ends[tile],
        }
        entries[f"switchbox{tile.column}{tile.row}"] = place | counts
    entries["total_path_length"] = sum(
        1 for tile, port in wires if device.target.neighbour(tile, port.bundle)
    )
    rows = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    rows += [f'"route{n}": [ {json.dumps(route)[1:-1]} ]' for n, route in enumerate(routes)]
    return "{\n" + ",\n".join([*rows, '"route_all": []', '"end json": 0']) + "\n}\n"
