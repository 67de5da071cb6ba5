"""The register writes that set up the array for a placed and routed design."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation

from tilewright.formats import core_elf
from tilewright.ir import error, fitting
from tilewright.ir.builder import children, descendants
from tilewright.ir.chains import Channel, Step, channels_of
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.attributes import Dim
from tilewright.ir.types import contents_of
from tilewright.passes import descriptors
from tilewright.passes.routing.emit import OVERLAY_MARK
from tilewright.target import (
    BufferDescriptor,
    Bundle,
    Direction,
    Port,
    RegisterWrite,
    Tile,
    TileWriter,
)


class Segment(NamedTuple):
    """Bytes of a core's image, at an address as the core sees it: its program starts at 0."""

    address: int
    content: bytes


Images = Mapping[Tile, list[Segment]]
Sourced = tuple[Operation, RegisterWrite]


def elf_segments(elf: bytes, name: str) -> list[Segment]:
    """What an ELF file loads. Memory that the file does not fill, as for statics, is zeroed."""
    return [Segment(*each) for each in core_elf.loaded_segments(elf, name)]


@dataclass
class Configuration:
    """Three phases, each a list of writes with the op that asked for them."""

    load: list[Sourced]
    initialize: list[Sourced]
    enable: list[Sourced]

    def sourced(self) -> list[Sourced]:
        return [*self.load, *self.initialize, *self.enable]

    def writes(self) -> list[RegisterWrite]:
        return [write for _, write in self.sourced()]


def configure(device: aie.DeviceOp, images: Images, *, skip_overlay: bool = False) -> Configuration:
    """With `skip_overlay`, the routes of the control overlay are taken to be there already."""
    if not device.target.is_npu:
        raise error(device, f"only NPUs can be configured; {device.device} is a Versal device")
    maker = _Maker(device, skip_overlay)
    order = {tile.position: number for number, tile in enumerate(children(device, aie.TileOp))}
    cores = sorted(children(device, aie.CoreOp), key=lambda core: order[core.position])
    return Configuration(
        [(core, write) for core in cores for write in maker.load(core, images.get(core.position))],
        list(maker.initialize(cores)),
        [(core, maker.on(core).enable_core()) for core in cores],
    )


class _Maker:
    def __init__(self, device: aie.DeviceOp, skip_overlay: bool) -> None:
        self.device, self.target, self.skip_overlay = device, device.target, skip_overlay

    def on(self, op: aie.OnTile) -> TileWriter:
        return TileWriter(self.target, op.position)

    def load(self, core: aie.CoreOp, image: list[Segment] | None) -> Iterator[RegisterWrite]:
        if image is None:
            return
        writer, limits = self.on(core), self.target.limits(core.position)
        yield writer.enable_core(False)
        yield from writer.reset_channels(True)
        windows = dict(enumerate(self.target.windows(core.position), 4))
        for address, content in filter(lambda segment: segment.content, image):
            window, offset = divmod(address, limits.memory_size)
            if not window and address + len(content) > limits.program_size:
                message = (
                    f"the program of the core on {core.position} takes {address + len(content)} "
                    f"bytes, but program memory has {limits.program_size}"
                )
                raise error(core, message, help="unroll less, or share the work between cores")
            if not window:
                yield writer.program(content, address)
            elif (owner := windows.get(window)) and offset + len(content) <= limits.memory_size:
                yield TileWriter(self.target, owner).data(offset, content)
            else:
                raise error(core, f"this core's ELF file has data at {address:#x}, outside memory")
        yield from writer.reset_channels(False)

    def initialize(self, cores: list[aie.CoreOp]) -> Iterator[Sourced]:
        ops: list[Operation] = [*cores]
        for kind in (aie.LockOp, aie.BufferOp):
            ops += descendants(self.device, kind)
        for part in (
            *(aie.MemOp, aie.MemTileDMAOp, aie.ShimDMAOp),
            *(aie.SwitchboxOp, aie.ShimMuxOp, aie.ConfigureCascadeOp),
        ):
            ops += children(self.device, part)
        for op in ops:
            try:
                yield from self._writes_of(op)
            except ValueError as failure:  # The register tables refuse what no field can hold.
                raise error(op, str(failure)) from None

    def _writes_of(self, op: Operation) -> Iterable[Sourced]:
        if isinstance(op, aie.TileDMA):
            return self._program(op)
        if isinstance(op, aie.SwitchboxOp):
            return self._switch(op)
        assert isinstance(op, aie.OnTile)
        return [(op, write) for write in self._simple(op, self.on(op))]

    def _simple(self, op: Operation, writer: TileWriter) -> Iterator[RegisterWrite]:
        if isinstance(op, aie.CoreOp):
            yield from (writer.reset_core(True), writer.reset_core(False))
            yield from (writer.set_lock(lock, 0) for lock in range(writer.limits.locks))
        elif isinstance(op, aie.LockOp) and op.lockID is not None and op.init is not None:
            yield writer.set_lock(op.lockID, op.init)
        elif isinstance(op, aie.BufferOp) and op.initial_value is not None:
            if op.address is None:
                raise ValueError("this buffer has no address yet")
            yield writer.data(op.address, contents_of(op.initial_value))
        elif isinstance(op, aie.ConfigureCascadeOp):
            yield writer.cascade(op.inputDir, op.outputDir)
        elif isinstance(op, aie.ShimMuxOp):
            for connect in children(op, aie.ConnectOp):
                if connect.source_bundle is Bundle.NORTH:
                    yield writer.shim_mux(Direction.S2MM, connect.source_channel)
                if connect.dest_bundle is Bundle.NORTH:
                    yield writer.shim_mux(Direction.MM2S, connect.dest_channel)

    def _program(self, program: aie.TileDMA) -> Iterator[Sourced]:
        writer, channels = self.on(program), channels_of(program)
        steps = {step.bd: step for channel in channels for step in channel.steps}
        for bd, step in steps.items():
            if bd.bd_id is None:
                raise error(bd, "this descriptor has no id yet", help="run --aie-assign-bd-ids")
            yield bd, writer.descriptor(bd.bd_id, resident_descriptor(step, program.position))
        for channel in filter(lambda channel: channel.steps, channels):
            yield from ((channel.op, write) for write in self._start(channel, writer))

    def _start(self, channel: Channel, writer: TileWriter) -> Iterator[RegisterWrite]:
        op, direction, index, head = (
            channel.op,
            channel.direction,
            channel.index,
            channel.steps[0].bd,
        )
        tile = Tile(*writer.tile)
        if op.pad_value:
            yield writer.pad_value(index, op.pad_value & 0xFFFFFFFF)
        yield writer.push_task(
            direction,
            index,
            head.bd_id or 0,
            repeat_count=fitting.Fitter(op, self.target, tile, 32).repeat_count(op.repeat_count),
            issue_token=not tile.row and direction is Direction.S2MM,
        )
        yield writer.enable_channel(direction, index)

    def _switch(self, switch: aie.SwitchboxOp) -> Iterator[Sourced]:
        writer = self.on(switch)

        def wanted(op: Operation) -> bool:
            return not (self.skip_overlay and OVERLAY_MARK in op.attributes)

        for op in filter(wanted, children(switch, aie.ConnectOp)):
            source, dest = (
                Port(op.source_bundle, op.source_channel),
                Port(op.dest_bundle, op.dest_channel),
            )
            yield from ((op, write) for write in writer.connect(source, dest))
        for master in filter(wanted, children(switch, aie.MasterSetOp)):
            selects = [
                value.owner for value in master.amsels if isinstance(value.owner, aie.AMSelOp)
            ]
            port, msels = Port(master.dest_bundle, master.dest_channel), [s.msel for s in selects]
            arbiter = selects[0].arbiterID if selects else 0
            yield master, writer.packet_master(port, arbiter, msels, master.keep_pkt_header)
        for table in filter(wanted, children(switch, aie.PacketRulesOp)):
            port = Port(table.source_bundle, table.source_channel)
            for slot, rule in enumerate(children(table, aie.PacketRuleOp)):
                select = rule.amsel.owner
                assert isinstance(select, aie.AMSelOp)
                writes = writer.packet_rule(
                    port,
                    slot,
                    mask=rule.mask,
                    value=rule.value,
                    arbiter=select.arbiterID,
                    msel=select.msel,
                )
                yield from ((rule, write) for write in writes)


def resident_descriptor(step: Step, tile: Tile) -> BufferDescriptor:
    """A descriptor that is written once, when the array is configured."""
    bd = step.bd
    fit = descriptors.fitter_for(bd, tile)
    dims = fitting.dims_of(bd, bd.sizes, bd.strides)
    if (
        dims
        and dims[-1].size * fit.bits % 32
        and fitting.is_contiguous(dims)
        and not bd.pad_dimensions
    ):
        dims = []  # Runs of part words do no harm if each follows the last.
    fields = fit.pattern(dims, bd.pad_dimensions)
    if bd.iteration and (advance := fit.iteration(Dim(bd.iteration.size, bd.iteration.stride))):
        fields |= advance | {"iteration_current": bd.iteration.current}
    length = fit.length(fitting.length_of(bd))
    if step.packet and not length:
        raise error(bd, "a descriptor with a packet header must move at least one word")
    return BufferDescriptor(
        address=descriptors.buffer_address(bd, tile),
        length=length,
        use_next=bd.next_bd_id is not None,
        next_id=bd.next_bd_id or 0,
        **fields,
        **fit.burst(bd.burst_length),
        **descriptors.packet_fields(step.packet),
        **descriptors.lock_fields(step, tile),
    )
