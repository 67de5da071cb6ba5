"""`--aie-objectfifo-liveness`: one kind of deadlock that shows in the FIFOs' depths alone.

A broadcast moves only when all its consumers have room, so they hold its producer back. If data is
sent again and again along such a loop, each consumer keeps an object of every round outstanding,
and the two ends together have room for only twice the depth.
"""

from __future__ import annotations

import re
from collections import defaultdict

from xdsl.ir import SSAValue

from tilewright.ir import error
from tilewright.ir.builder import children
from tilewright.ir.dialects import aie


def _reach(edges: dict[SSAValue, set[SSAValue]], start: SSAValue) -> set[SSAValue]:
    seen, pending = {start}, [start]
    while pending:
        fresh = edges[pending.pop()] - seen
        seen |= fresh
        pending += fresh
    return seen


def check_liveness(device: aie.DeviceOp) -> None:
    """Refuses broadcasts that are too shallow for the repeats that they are coupled to."""
    fifos = children(device, aie.ObjectFifoOp)
    edges: dict[SSAValue, set[SSAValue]] = defaultdict(set)
    families: dict[object, list[aie.ObjectFifoOp]] = defaultdict(list)
    for fifo in fifos:
        edges[fifo.producerTile].update(fifo.consumerTiles)
        if len(fifo.consumerTiles) > 1:
            families[re.sub(r"[_\d]+$", "", fifo.sym_name), fifo.elemType].append(fifo)
            for consumer in fifo.consumerTiles:
                edges[consumer].add(fifo.producerTile)
    for family in families.values():
        starts = {fifo.producerTile for fifo in family}
        loop = {t for s in starts for t in _reach(edges, s) if s in _reach(edges, t)}
        rounds = max(fifo.repeat_count or 1 for fifo in fifos if fifo.producerTile in loop)
        outstanding = rounds * sum(len(fifo.consumerTiles) for fifo in family)
        shallowest = min(family, key=lambda fifo: fifo.depth())
        if rounds > 1 and 0 < 2 * shallowest.depth() < outstanding:
            raise error(
                shallowest,
                f"'{shallowest.sym_name}' is {shallowest.depth()} deep, but with {rounds} repeats "
                f"its broadcast can have {outstanding} objects outstanding",
                help=f"give it a depth of at least {-(-outstanding // 2)}",
            )
