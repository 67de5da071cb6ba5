"""Starts the array's cores that hold machine code, and attends to what they report."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tilewright.diagnostics import DesignError, Diagnostic, Location
from tilewright.settings import Settings
from tilewright.sim.emulator import faults, layout
from tilewright.sim.emulator.state import Area, Machine, shared_program
from tilewright.sim.findings.names import Names
from tilewright.target import Tile

#: Start-up code that decodes as AIE2 this far, with a jump in it, is taken to be AIE2.
_TELLING_BUNDLES = 24


def _buffers(names: Names, tile: Tile) -> Iterator[Area]:
    info = names.core_info(tile)
    objects = {address: (pool, position) for address, _, pool, position in info.ranges}
    yield from (Area(address, size) for address, size in info.statics)
    for owner in filter(None, names.device.windows(tile)):
        for buffer in names.buffers_in(owner):
            address = (names.device.memory_base(tile, owner) or 0) + buffer.address
            yield Area(address, buffer.size, True, *objects.get(address, ()))


def _transferred(names: Names, tile: Tile) -> Iterator[Area]:
    """Without a debug map, only the tile's descriptors show which memory is in use."""
    base = names.device.memory_base(tile, tile) or 0
    for number in range(names.device.limits(tile).descriptors):
        descriptor = names.engine.descriptor(tile, number)
        if descriptor.valid and descriptor.length:
            yield Area(base + descriptor.address, 4)


def _other_architecture(tile: Tile, memory: bytes, location: Location | None) -> DesignError:
    from tilewright.isa import DecodeError, instruction_set

    holds = f"the core on tile {tile} holds"
    try:
        bundles = list(islice(instruction_set("aie2").disassemble(memory), _TELLING_BUNDLES))
    except DecodeError:
        bundles = []
    if any(each.form.delay_slots for bundle in bundles for each in bundle.work):
        message = f"{holds} AIE2 machine code, which is for npu1, and the simulated device is npu2"
        return DesignError(message, location, help="set TILEWRIGHT_DEVICE to npu1")
    return DesignError(
        f"{holds} AIE2P machine code, which the emulator does not model",
        location,
        help="compile the design with Tilewright's host back end, or for npu1",
        kind="unmodelled",
    )


def make_machine(names: Names, tile: Tile, memory: bytes, settings: Settings) -> Machine:
    """The core on `tile` as a reset leaves it, with `memory` as its program."""
    device, info = names.device, names.core_info(tile)
    if device.family != "npu1":
        raise _other_architecture(tile, memory, info.location)
    owners = filter(None, device.windows(tile))
    windows = sorted(device.memory_base(tile, owner) or 0 for owner in owners)
    is_mapped = settings.checks and names.is_loaded(info)
    areas = _buffers(names, tile) if is_mapped else _transferred(names, tile)
    machine = Machine(
        shared_program(memory.rstrip(b"\0")),
        windows,
        areas if settings.checks else (),
        info.pools if is_mapped else (),
        settings.silicon_errata,
    )
    machine.write("CORE_ID", (tile.column << 16 | tile.row).to_bytes(4, "little"))
    return machine


def context_of(names: Names, tile: Tile) -> faults.Context:
    def buffer(address: int) -> str | None:
        found = names.buffer_at(tile, address)
        return found.name if found else None

    def own_line(address: int) -> Location | None:
        code = names.code_at(tile, address)
        if code is None or code.site < 0:
            return code.location if code else None
        return code.location or names.site(tile, code.site).location

    return faults.Context(
        names.core(tile),
        lambda site: names.site(tile, site).location,
        own_line,
        lambda address: code.function if (code := names.code_at(tile, address)) else "",
        buffer,
    )


def attend(names: Names, tile: Tile, fault_address: int) -> Diagnostic | None:
    """The finding that a core reports, unless it only asks for its program to be translated."""
    machine, report = names.machines[tile], faults.Report.read(fault_address)
    if report.kind == layout.Fault.HOT:
        machine.program.translate()
        return None
    return faults.explain(report, machine, context_of(names, tile))
