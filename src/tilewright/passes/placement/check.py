"""An independent check of a placement.

A placement is right if each node is on a tile of its kind that agrees with what the user fixed,
no free core shares its tile, every touch is between suitable neighbours, and no tile has more
DMA streams than channels. This recounts all of that from the problem alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from tilewright.passes.placement.plan import Problem
from tilewright.target import Tile, TileKind


def placement_faults(problem: Problem, tiles: Sequence[Tile]) -> Iterator[str]:
    device = problem.device
    for node, tile in zip(problem.nodes, tiles, strict=True):
        if not device.contains(tile) or device.kind(tile) is not node.kind:
            yield f"{tile} is not a {node.kind} tile"
        if node.column not in (None, tile.column) or node.row not in (None, tile.row):
            yield f"a node fixed at ({node.column}, {node.row}) is on {tile}"
        if node.kind is TileKind.CORE and not node.is_fixed and tiles.count(tile) > 1:
            yield f"two cores are on {tile}"
    for touch in problem.touches:
        user, other = tiles[touch.user], tiles[touch.other]
        step = other.column - user.column, other.row - user.row
        if not (step in ((1, 0), (0, -1)) if touch.cascade else other in device.windows(user)):
            yield f"{user} does not touch {other}"
    used: Counter[tuple[Tile, str]] = Counter()
    for stream in problem.streams:
        source, dests = tiles[stream.source], [tiles[dest] for dest in stream.dests]
        adjacent = source in device.windows(dests[0]) or dests[0] in device.windows(source)
        if not (stream.can_share_memory and adjacent):
            used[source, "out"] += stream.dma_ends[0]
            used.update((dest, "in") for dest in dests if stream.dma_ends[1])
    for (tile, way), count in used.items():
        if count > device.limits(tile).channels:
            yield f"{tile} needs {count} channels {way}"
