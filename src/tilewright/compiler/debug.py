"""The debug map: the user's names and lines for what the simulator knows only by number."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerType, MemRefType, Signedness, StringAttr
from xdsl.ir import Attribute, Operation

from tilewright.formats import debug_map
from tilewright.ir import location_of
from tilewright.ir.builder import body_of, children
from tilewright.ir.dialects import aie
from tilewright.ir.types import byte_size, element_count
from tilewright.passes.objectfifo.emit import Lowered
from tilewright.passes.objectfifo.plan import Fifo
from tilewright.target import Port, Tile

if TYPE_CHECKING:
    from tilewright.backends import CoreProgram

_FLOAT_NAMES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64"}


def design_map(
    device: aie.DeviceOp,
    fifos: Lowered,
    programs: Mapping[Tile, CoreProgram],
    pdi: bytes,
) -> debug_map.DesignMap:
    owner: dict[Operation, tuple[str, str | None]] = {}
    for pool, storage in fifos.storage.items():
        name = pool.fifo.sym_name
        owner |= {value.owner: (name, None) for value in storage.objects}  # type: ignore[misc]
        for pair in storage.locks:
            owner |= {v.owner: (name, role) for v, role in zip(pair, ("free", "full"), strict=True)}  # type: ignore[misc]
    nobody = (None, None)
    return debug_map.DesignMap(
        device.sym_name,
        device.target.name,
        debug_map.digest(pdi),
        tuple(_fifo(fifo, fifos) for fifo in fifos.plan.fifos.values()),
        tuple(
            debug_map.BufferInfo(
                op.sym_name or "",
                op.position,
                op.address or 0,
                byte_size(op.result.type),
                owner.get(op, nobody)[0],
                location_of(op),
                *_array_type(op.result.type),
            )
            for op in children(device, aie.BufferOp)
        ),
        tuple(
            debug_map.LockInfo(
                op.sym_name or "",
                op.position,
                op.lockID or 0,
                owner.get(op, nobody)[0],
                owner.get(op, nobody)[1],
                location_of(op),
            )
            for op in children(device, aie.LockOp)
        ),
        tuple(_channels(device, fifos)),
        tuple(_core(core, programs.get(core.position)) for core in children(device, aie.CoreOp)),
        tuple(_rules(device)),
        tuple(_chains(device)),
    )


def _fifo(fifo: Fifo, fifos: Lowered) -> debug_map.FifoInfo:
    op, links = fifo.op, (each.link for each in fifos.plan.fifos.values() if each.link)
    link = next((link for link in links if op.sym_name in link.fifoOuts), None)
    sources = tuple(link.fifoIns) if link else ()
    writers = (
        debug_map.SiteInfo("call", each.callee.root_reference.data, location_of(each))
        if isinstance(each, func.CallOp)
        else debug_map.SiteInfo("store", "", location_of(each))
        for each in fifos.writers.get(op.sym_name, ())
    )
    return debug_map.FifoInfo(
        op.sym_name,
        op.depth(),
        byte_size(op.elemType),
        location_of(op),
        tuple(end.tile for end in fifo.ends),
        _tap(fifo, fifos, sources),
        tuple(dict.fromkeys(writers)),
        sources,
    )


def _tap(fifo: Fifo, fifos: Lowered, sources: tuple[str, ...]) -> debug_map.TapInfo | None:
    """Objects are seen as a worker releases them, or else as the first consumer gets them."""
    producer, *consumers = fifo.ends
    is_worked = fifo.op.sym_name in fifos.writers and not fifo.op.initValues
    for end in fifo.ends if is_worked else (*consumers, producer):
        if not (pool := end.pool) or not end.tile.row or not fifos.storage[pool].locks:
            continue
        storage = fifos.storage[pool]
        element = byte_size(pool.type) // (element_count(pool.type) or 1)
        is_joined = end is producer and len(sources) == len(end.segments)
        parts = (
            debug_map.PartInfo(
                cast(aie.LockOp, storage.locks[number][1].owner).lockID or 0,
                pool.segments[number].offset * element,
                pool.segments[number].length * element,
                sources[position] if is_joined else "",
            )
            for position, number in enumerate(end.segments)
        )
        buffers = tuple(cast(aie.BufferOp, each.owner).sym_name or "" for each in storage.objects)
        return debug_map.TapInfo(
            pool.tile,
            buffers,
            tuple(parts),
            *_array_type(end.type),
            pool.repeat,
            len(pool.contents),
        )
    return None


def _channels(device: aie.DeviceOp, fifos: Lowered) -> Iterator[debug_map.ChannelInfo]:
    named = set()
    for end in fifos.plan.dma_ends():
        named.add(place := (end.tile, int(end.direction), end.channel or 0))
        yield debug_map.ChannelInfo(end.fifo.sym_name, *place, location_of(end.fifo))
    for op in children(device, aie.ShimDMAAllocationOp):
        if (
            place := (aie.position_of(op.tile), int(op.channel_dir), op.channel_index)
        ) not in named:
            yield debug_map.ChannelInfo(op.sym_name, *place, location_of(op))


def _chains(device: aie.DeviceOp) -> Iterator[debug_map.ChannelInfo]:
    for program in children(device, aie.TileDMA):
        for op in (op for block in program.body.blocks for op in block.ops):
            if isinstance(op, aie.DMAStartOp | aie.DMAOp):
                place = program.position, int(op.channel_dir), op.channel_index
                yield debug_map.ChannelInfo("", *place, location_of(op))


def _core(core: aie.CoreOp, program: CoreProgram | None) -> debug_map.CoreInfo:
    name = core.attributes.get("worker_name")
    sites = program.sites if program else ()
    info = debug_map.CoreInfo(
        core.position,
        name.data if isinstance(name, StringAttr) else "",
        core.stack_bytes,
        debug_map.digest(program.image) if program else "",
        tuple(debug_map.SiteInfo(site.kind, site.name, site.location) for site in sites),
        location_of(core),
        carried=program.carried if program else (),
    )
    if program is None or not program.code:
        return info
    return replace(
        info,
        program_size=len(program.image),
        code=program.code,
        loops=program.loops,
        statics=program.statics,
        ranges=program.ranges,
        pools=program.pools,
    )


def _rules(device: aie.DeviceOp) -> Iterator[debug_map.RuleInfo]:
    for switch in children(device, aie.SwitchboxOp):
        for table in children(switch, aie.PacketRulesOp):
            ports = device.target.source_ports(switch.position)
            port = ports.index(Port(table.source_bundle, table.source_channel))
            for slot, rule in enumerate(children(table, aie.PacketRuleOp)):
                yield debug_map.RuleInfo(switch.position, port, slot, location_of(rule))


def _dtype_name(element: Attribute) -> str:
    if isinstance(element, IntegerType):
        unsigned = element.signedness.data is Signedness.UNSIGNED
        return f"{'u' * unsigned}int{element.bitwidth}"
    return _FLOAT_NAMES.get(str(element), "")


def _array_type(type_: Attribute) -> tuple[str, tuple[int, ...]]:
    if not isinstance(type_, MemRefType):
        return "", ()
    return _dtype_name(type_.element_type), type_.get_shape() if type_.has_static_shape() else ()


def argument_infos(sequence: aie.RuntimeSequenceOp) -> tuple[debug_map.ArgumentInfo, ...]:
    return tuple(
        debug_map.ArgumentInfo(argument.name_hint or "", *_array_type(argument.type))
        for argument in body_of(sequence).args
    )
