"""`--aie-place-tiles`: reading the placement problem from the IR, and applying the answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from tilewright.diagnostics import InputError
from tilewright.ir import error
from tilewright.ir.builder import Builder, children, descendants, replace, walk
from tilewright.ir.dialects import aie
from tilewright.ir.types import byte_size
from tilewright.passes.objectfifo.plan import could_share_memory
from tilewright.passes.placement.plan import Node, Problem, Stream, Touch, Unplaceable, place
from tilewright.passes.tiles import Tiles
from tilewright.target import Bundle, TileKind

_PLACERS = ("sequential_placer", "sa_placer")


def place_tiles(
    device: aie.DeviceOp,
    *,
    placer: str = "sequential_placer",
    cores_per_col: int = -1,
    merge_logical_tiles: bool = True,
    sa_seed: int = 1,
) -> None:
    """Gives each logical tile a place. There is one search, whatever the `placer` and seed."""
    if placer not in _PLACERS:
        raise InputError(f"there is no placer '{placer}'; try {' or '.join(_PLACERS)}")
    if not children(device, aie.LogicalTileOp):
        return
    target = device.target
    if cores_per_col > (rows := target.rows - target.memory_rows - 1):
        raise error(device, f"cores-per-col is {cores_per_col}, but a column has {rows} cores")
    ops, problem = read_problem(device)
    problem.cores_per_column = cores_per_col if cores_per_col > 0 else None
    problem.merge = merge_logical_tiles
    try:
        positions = place(problem)
    except Unplaceable as failure:
        op = ops[min(failure.node, len(ops) - 1)]
        what = {TileKind.CORE: "core", TileKind.MEMORY: "memory tile"}.get(op.kind, "shim")
        raise error(
            op,
            f"this {what} cannot be placed: {failure.reason}",
            help="use fewer workers or FIFOs, combine FIFOs with join or split, or fix fewer tiles",
        ) from None
    tiles = Tiles(device)
    for op, position in zip(ops, positions, strict=False):
        if isinstance(op, aie.LogicalTileOp):
            if position not in tiles.ops:
                tiles.ops[position] = Builder.before(op)(aie.TileOp(*position))
            tile = tiles.ops[position]
            tile.allocation_scheme = tile.allocation_scheme or op.allocation_scheme
            tile.attributes = op.attributes | tile.attributes
            replace(op, tile.result)
    tiles.gather()


def read_problem(device: aie.DeviceOp) -> tuple[list[aie.AnyTile], Problem]:
    ops = [op for op in children(device, Operation) if isinstance(op, aie.AnyTile)]
    number: dict[SSAValue, int] = {op.result: position for position, op in enumerate(ops)}
    memory, descriptors = _loads(device)
    nodes = [Node(op.kind, op.col, op.row, memory[op.result], descriptors[op.result]) for op in ops]
    streams = [*_fifo_streams(device, number), *_flow_streams(device, number)]
    touches = list(dict.fromkeys(_touches(device, number)))
    for settings in descendants(device, aie.TraceHostConfigOp)[:1]:
        if settings.egress_shim_col < device.target.columns:  # Keep a channel for the traces.
            streams.append(Stream(len(nodes), (len(nodes),), (False, True)))
            nodes.append(Node(TileKind.SHIM, settings.egress_shim_col, 0))
    return ops, Problem(device.target, nodes, streams, touches)


def _loads(device: aie.DeviceOp) -> tuple[Counter[SSAValue], Counter[SSAValue]]:
    """Roughly the bytes and descriptors that each tile needs."""
    memory: Counter[SSAValue] = Counter()
    descriptors: Counter[SSAValue] = Counter()
    links = children(device, aie.ObjectFifoLinkOp)
    sharing = {
        name for link in links for name in (link.fifoIns if link.src_offsets else link.fifoOuts)
    }
    parts = {
        name: len(link.fifoIns) * len(link.fifoOuts)
        for link in links
        for name in (link.fifoOuts if link.src_offsets else link.fifoIns)
    }
    arriving = {name for link in links for name in link.fifoIns}
    for fifo in children(device, aie.ObjectFifoOp):
        name = fifo.sym_name
        for end, tile in enumerate((fifo.producerTile, *fifo.consumerTiles)):
            linked_here = (name in arriving) == (end > 0)
            if not (linked_here and name in sharing):
                memory[tile] += fifo.depth(end) * byte_size(fifo.elemType)
            copies = 1 if end else fifo.repeat_count or 1
            descriptors[tile] += (
                fifo.depth(end) * copies * (parts.get(name, 1) if linked_here else 1)
            )
    for buffer in children(device, aie.BufferOp):
        memory[buffer.tile] += byte_size(buffer.result.type)
    return memory, descriptors


def _fifo_streams(device: aie.DeviceOp, number: dict[SSAValue, int]) -> Iterator[Stream]:
    links = children(device, aie.ObjectFifoLinkOp)
    linked = {name for link in links for name in (*link.fifoIns, *link.fifoOuts)}
    delegated = {op.objFifo_name for op in children(device, aie.ObjectFifoAllocateOp)}
    for fifo in children(device, aie.ObjectFifoOp):
        tiles = (fifo.producerTile, *fifo.consumerTiles)
        source, *dests = (number[tile] for tile in tiles)
        cores = all(aie.tile_op(tile).kind is TileKind.CORE for tile in tiles)
        by_dma = (fifo.aie_stream not in (0, 2), fifo.aie_stream not in (1, 2))
        if fifo.sym_name in delegated:
            by_dma = (False, False)
        shareable = cores and could_share_memory(fifo) and fifo.sym_name not in linked
        yield Stream(source, tuple(dests), by_dma, shareable)


def _flow_streams(device: aie.DeviceOp, number: dict[SSAValue, int]) -> Iterator[Stream]:
    """Flows that begin or end on one channel of a tile need it only once."""
    seen: set[tuple[bool, SSAValue, int]] = set()

    def is_new_channel(outward: bool, tile: SSAValue, bundle: Bundle, channel: int) -> bool:
        new = bundle is Bundle.DMA and (outward, tile, channel) not in seen
        if new:
            seen.add((outward, tile, channel))
        return new

    pairs = [
        ((f.source, f.source_bundle, f.source_channel), (f.dest, f.dest_bundle, f.dest_channel))
        for f in children(device, aie.FlowOp)
    ]
    for flow in children(device, aie.PacketFlowOp):
        pairs += [
            ((source.tile, source.bundle, source.channel), (dest.tile, dest.bundle, dest.channel))
            for source in children(flow, aie.PacketSourceOp)
            for dest in children(flow, aie.PacketDestOp)
        ]
    for start, stop in pairs:
        by_dma = is_new_channel(True, *start), is_new_channel(False, *stop)
        yield Stream(number[start[0]], (number[stop[0]],), by_dma)


def _touches(device: aie.DeviceOp, number: dict[SSAValue, int]) -> Iterator[Touch]:
    for cascade in children(device, aie.CascadeFlowOp):
        yield Touch(number[cascade.source_tile], number[cascade.dest_tile], cascade=True)
    for core in children(device, aie.CoreOp):
        for owner in (value.owner for op in walk(core) for value in op.operands):
            if isinstance(owner, aie.BufferOp | aie.LockOp) and owner.tile is not core.tile:
                yield Touch(number[core.tile], number[owner.tile])
    fifos = {fifo.sym_name: fifo for fifo in children(device, aie.ObjectFifoOp)}
    for allocate in children(device, aie.ObjectFifoAllocateOp):
        fifo = fifos[allocate.objFifo_name]
        for tile in (fifo.producerTile, *fifo.consumerTiles):
            if tile is not allocate.delegateTile:
                yield Touch(number[tile], number[allocate.delegateTile])
