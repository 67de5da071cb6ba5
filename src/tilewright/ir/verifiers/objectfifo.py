"""Rules for ObjectFifos, their links, and their use in cores."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType

from tilewright.ir.builder import ancestor, children
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import Dim, FifoPort, ObjectFifoSubviewType
from tilewright.ir.locations import error, note
from tilewright.ir.types import byte_size, element_count
from tilewright.ir.verifiers.array import KIND_WORDS, SHIMS
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import TileKind

_MOST_PASSES = 256


def _kinds(op: aie.ObjectFifoOp) -> list[TileKind]:
    tiles = [value.owner for value in op.operands]
    if not all(isinstance(tile, aie.AnyTile) for tile in tiles) or len(tiles) < 2:
        raise error(op, f"'{op.sym_name}' needs a producer tile and at least one consumer tile")
    return [tile.kind for tile in tiles if isinstance(tile, aie.AnyTile)]


@rule(aie.ObjectFifoOp)
def _fifo(op: aie.ObjectFifoOp, scope: Scope) -> None:
    kinds, name = _kinds(op), op.sym_name
    if not op.elemType.has_static_shape() or not byte_size(op.elemType):
        raise error(op, f"the objects of '{name}' must have a fixed shape and at least one element")
    if not isinstance(op.elemNumber, int) and len(op.elemNumber) != len(kinds):
        raise error(op, f"'{name}' has {len(kinds)} ends, but {len(op.elemNumber)} depths")
    for end, kind in enumerate(kinds):
        if kind in SHIMS and (op.dims_from_stream(end - 1) if end else op.dimensionsToStream):
            hint = "give the sizes and strides to the fill or drain instead"
            raise error(op, f"the shim end of '{name}' cannot change the layout", help=hint)
    for setting in ("repeat_count", "initValues"):
        if kinds[0] in SHIMS and getattr(op, setting) is not None:
            raise error(op, f"'{name}' starts on a shim, which has no objects for its {setting}")
    if op.initValues is not None:
        if len(op.initValues) != op.depth():
            raise error(
                op,
                f"'{name}' has {op.depth()} objects, and initial values for {len(op.initValues)}",
            )
        if any(len(values) != op.elemType.element_count() for values in op.initValues):
            raise error(op, f"each initial value of '{name}' must have the size of an object")
    if op.padValue and op.padDimensions is None:
        raise error(op, f"'{name}' has a pad value, but no padding")
    if op.padValue and not aie.target_of(op).has_pad_value:
        raise error(op, f"{aie.target_of(op).name} can pad only with zeros")
    if op.iter_count is not None and not 1 <= op.iter_count <= _MOST_PASSES:
        raise error(op, f"iter_count is {op.iter_count}, but must be from 1 to {_MOST_PASSES}")
    if op.iter_count is not None and TileKind.MEMORY not in kinds:
        raise error(op, f"iter_count is for memory tiles, and '{name}' touches none")


@rule(aie.ObjectFifoOp)
def _unequal_objects(op: aie.ObjectFifoOp, scope: Scope) -> None:
    if (received := op.consumerElemType) is None:
        return
    if received.element_type != op.elemType.element_type:
        raise error(op, f"the two ends of '{op.sym_name}' must have the same element type")
    sent, taken = (element_count(type_) or 0 for type_ in (op.elemType, received))
    if not taken or sent % taken:
        raise error(
            op,
            f"a produced object of {sent} elements cannot be cut into consumed ones of {taken}",
        )


@rule(aie.ObjectFifoOp)
def _stream_ends(op: aie.ObjectFifoOp, scope: Scope) -> None:
    if (op.aie_stream is None) != (op.aie_stream_port is None):
        raise error(op, "aie_stream and aie_stream_port must be given together")
    if op.aie_stream is None:
        return
    if len(op.consumerTiles) > 1:
        raise error(op, "a FIFO on a core's stream port can have only one consumer")
    producer_only = (op.repeat_count, op.initValues, op.iter_count, op.dimensionsToStream)
    for end, kind in enumerate(_kinds(op)):
        if op.aie_stream in (end, 2) and kind is not TileKind.CORE:
            raise error(op, f"only a core has a stream port, and this end is {KIND_WORDS[kind]}")
        if op.aie_stream in (end, 2) and (
            op.dims_from_stream(0) or (not end and any(producer_only))
        ):
            raise error(
                op, "a stream port has no DMA, so no repeats, initial values or layout change"
            )


@rule(aie.ObjectFifoAllocateOp)
def _allocate(op: aie.ObjectFifoAllocateOp, scope: Scope) -> None:
    fifo = scope.symbols(op).need(op, op.objFifo_name, aie.ObjectFifoOp)
    aie.tile_op(op.delegateTile)
    if len(fifo.consumerTiles) > 1:
        raise error(op, f"'{fifo.sym_name}' is a broadcast, so its ends cannot share one memory")
    if fifo.via_DMA or fifo.repeat_count or fifo.dimensionsToStream or fifo.aie_stream is not None:
        raise error(
            op, f"'{fifo.sym_name}' needs a DMA or a stream, so its ends cannot share one memory"
        )


@rule(aie.ObjectFifoRegisterExternalBuffersOp)
def _external(op: aie.ObjectFifoRegisterExternalBuffersOp, scope: Scope) -> None:
    scope.symbols(op).need(op, op.objFifo_name, aie.ObjectFifoOp)
    if aie.tile_op(op.tile).kind is not TileKind.SHIM:
        raise error(op, "external buffers belong to a shim with a DMA")


@rule(aie.DeviceOp)
def _one_link_each(device: aie.DeviceOp, scope: Scope) -> None:
    first: dict[str, aie.ObjectFifoLinkOp] = {}
    fifos = {fifo.sym_name: fifo for fifo in children(device, aie.ObjectFifoOp)}
    for link in children(device, aie.ObjectFifoLinkOp):
        for name in (*link.fifoIns, *link.fifoOuts):
            if name in fifos and first.setdefault(name, link) is not link:
                raise error(
                    fifos[name], f"'{name}' is in two links", note(link, "this is the second")
                )


@rule(aie.ObjectFifoLinkOp)
def _link(op: aie.ObjectFifoLinkOp, scope: Scope) -> None:
    ins, outs = (
        [scope.symbols(op).need(op, n, aie.ObjectFifoOp) for n in names]
        for names in (op.fifoIns, op.fifoOuts)
    )
    if not ins or not outs or (len(ins) > 1 and len(outs) > 1):
        raise error(
            op, "a link joins several FIFOs into one, splits one into several, or forwards one"
        )
    tile = outs[0].producerTile
    if any(fifo.producerTile is not tile for fifo in outs) or any(
        tile not in fifo.consumerTiles for fifo in ins
    ):
        raise error(op, "the FIFOs of a link must meet on one tile")
    if len(ins) == len(outs):
        if op.src_offsets and op.dst_offsets:
            raise error(op, "a link that only forwards has no offsets")
        return
    if (kind := aie.tile_op(tile).kind) is not TileKind.MEMORY:
        raise error(op, f"joining and splitting need a memory tile, and this is {KIND_WORDS[kind]}")
    if (len(op.src_offsets), len(op.dst_offsets)) != tuple(
        len(side) * (len(side) > 1) for side in (ins, outs)
    ):
        what = "a join needs a source" if len(ins) > 1 else "a split needs a destination"
        raise error(
            op, f"{what} offset for each of its {max(len(ins), len(outs))} parts, and no others"
        )
    if len({fifo.repeat_count for fifo in outs}) > 1:
        raise error(op, "the parts of a split must all have the same repeat count")
    if len(ins) > 1:
        _check_parts(op, outs[0], op.src_offsets, outs[0].dimensionsToStream)
    else:
        _check_parts(
            op, ins[0], op.dst_offsets, ins[0].dims_from_stream(ins[0].consumerTiles.index(tile))
        )


def _check_parts(
    op: aie.ObjectFifoLinkOp, whole: aie.ObjectFifoOp, offsets: Sequence[int], dims: Sequence[Dim]
) -> None:
    """The whole object's layout change is applied to each part by itself."""
    stops = (*offsets[1:], whole.elemType.element_count())
    shortest = min(stop - start for start, stop in zip(offsets, stops, strict=True))
    if dims and (last := sum(stride * (size - 1) for size, stride in dims)) >= shortest:
        raise error(
            op,
            f"the layout of '{whole.sym_name}' reaches element {last} of a part of {shortest}",
        )


@rule(aie.FifoAccess)
def _access(op: aie.FifoAccess, scope: Scope) -> None:
    if (core := ancestor(op, aie.CoreOp)) is None:
        raise error(op, "only a core can acquire or release objects")
    if end := scope.symbols(op).find(op.objFifo_name, aie.CoreEndpointOp):
        if end.tile is not core.tile or end.role is not op.port:
            raise error(op, f"'{end.sym_name}' is for another core, or for the other direction")
        _check_objects(op, end.access_type(scope.symbols(op).need(end, end.pool, aie.PoolOp)))
        return
    fifo = scope.symbols(op).need(op, op.objFifo_name, aie.ObjectFifoOp)
    produces = op.port is FifoPort.Produce
    if core.tile not in ((fifo.producerTile,) if produces else fifo.consumerTiles):
        role = "the producer" if produces else "a consumer"
        raise error(
            core,
            f"this core is not {role} of '{fifo.sym_name}'",
            note(op, "but is used as one here"),
        )
    _check_objects(op, (None if produces else fifo.consumerElemType) or fifo.elemType)


def _check_objects(op: aie.FifoAccess, wanted: MemRefType) -> None:
    if isinstance(op, aie.ObjectFifoAcquireOp) and op.result.type != ObjectFifoSubviewType(wanted):
        raise error(
            op, f"the objects of '{op.objFifo_name}' are {wanted}, but this gives {op.result.type}"
        )


@rule(aie.ObjectFifoSubviewAccessOp)
def _subview(op: aie.ObjectFifoSubviewAccessOp, scope: Scope) -> None:
    acquire = op.subview.owner
    if not isinstance(acquire, aie.ObjectFifoAcquireOp):
        raise error(op, "objects must be taken straight from an aie.objectfifo.acquire")
    if op.index >= acquire.size:
        raise error(op, f"this takes object {op.index}, but only {acquire.size} were acquired")
    if ObjectFifoSubviewType(op.result.type) != op.subview.type:
        raise error(op, f"the objects of '{acquire.objFifo_name}' are not {op.result.type}")


@rule(aie.ObjectFifoRearmBindingOp)
def _binding(op: aie.ObjectFifoRearmBindingOp, scope: Scope) -> None:
    lists = (op.channel_dirs, op.channel_indices, op.head_bd_ids, op.repeat_counts)
    if any(entries is not None and len(entries) != len(op.channel_tiles) for entries in lists):
        raise error(op, f"each list about channels must have {len(op.channel_tiles)} entries")
    if len(op.lock_inits) != len(op.locks) or (op.head_bd_ids is None) != (
        op.repeat_counts is None
    ):
        raise error(
            op, "this needs a value for each lock, and repeat_counts along with head_bd_ids"
        )
    if not set(op.channel_dirs) <= {0, 1}:
        raise error(op, "a channel's direction is 0 for S2MM or 1 for MM2S")
    if not all(isinstance(tile.owner, aie.TileOp) and tile.owner.row for tile in op.channel_tiles):
        raise error(op, "the channels to start again must be on core tiles or memory tiles")
    if not all(isinstance(lock.owner, aie.LockOp) for lock in op.locks):
        raise error(op, "the locks to set again must be aie.lock values")
