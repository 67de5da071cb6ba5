"""Starts the array's cores that hold machine code, and attends to what they report."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.diagnostics import DesignError, Diagnostic, Location
from tilewright.isa.cores import core_target
from tilewright.isa.step_codes import Fault
from tilewright.settings import Settings
from tilewright.sim.emulator import faults
from tilewright.sim.emulator.state import Area, Machine, shared_program
from tilewright.sim.findings.names import Names
from tilewright.target import DEVICES, Device, Tile

#: What a program may end with: the high bytes of a bundle, and delay slots of AIE2P's nops.
_TRAILING_ZEROS = 32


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


def _check_architecture(device: Device, tile: Tile, code: bytes, location: Location | None) -> None:
    from tilewright.isa.code import core_that_decodes

    found = core_that_decodes({0: code})
    if found is not None and found.name != device.arch:
        family = next(d.family for d in DEVICES.values() if d.is_npu and d.arch == found.name)
        raise DesignError(
            f"the core on tile {tile} holds {found.name.upper()} machine code, which is for "
            f"{family}, and the simulated device is {device.family}",
            location,
            help=f"set TILEWRIGHT_DEVICE to {family}",
        )


def make_machine(
    names: Names, tile: Tile, memory: bytes, settings: Settings, counts_work: bool
) -> Machine:
    """The core on `tile` as a reset leaves it, with `memory` as its program."""
    device, info = names.device, names.core_info(tile)
    target, code = core_target(device.arch), memory.rstrip(b"\0") + bytes(_TRAILING_ZEROS)
    if code[0] % 2 != target.short_bundle_bit:
        _check_architecture(device, tile, code, info.location)
    owners = filter(None, device.windows(tile))
    windows = sorted(device.memory_base(tile, owner) or 0 for owner in owners)
    is_mapped = settings.checks and names.is_loaded(info)
    areas = _buffers(names, tile) if is_mapped else _transferred(names, tile)
    machine = Machine(
        shared_program(target, code, counts_work),
        windows,
        areas if settings.checks else (),
        info.pools if is_mapped else (),
        settings.silicon_errata,
        settings.checks,
    )
    machine.write(target.registers.core_id, (tile.column << 16 | tile.row).to_bytes(4, "little"))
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
        lambda site: names.site(tile, site),
    )


def attend(names: Names, tile: Tile, fault_address: int) -> Diagnostic | None:
    """The finding that a core reports, unless it only asks for its program to be translated."""
    machine, report = names.machines[tile], faults.Report.read(fault_address)
    if report.kind == Fault.HOT:
        machine.program.translate(whole=False)
        return None
    return faults.explain(report, machine, context_of(names, tile))
