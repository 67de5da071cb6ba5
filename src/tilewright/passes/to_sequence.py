"""A device's configuration as part of a sequence, in place of a PDI."""

from __future__ import annotations

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from tilewright.files import read_bytes
from tilewright.ir.builder import Builder, body_of, children, detached
from tilewright.ir.dialects import aie
from tilewright.ir.dialects.aiex.cert import GENERATED_CONFIGURATION
from tilewright.passes.configuration import Configuration, Images, Sourced, configure, elf_segments
from tilewright.passes.sequence.decode import insert_control_packets, insert_writes
from tilewright.passes.sequence.devices import expand_loads
from tilewright.target import BlockWrite


def prebuilt_images(device: aie.DeviceOp, folder: Path) -> Images:
    """The programs of those cores that name an ELF file."""
    cores = [core for core in children(device, aie.CoreOp) if core.elf_file]
    paths = {core.position: folder / str(core.elf_file) for core in cores}
    return {tile: elf_segments(read_bytes(path), str(path)) for tile, path in paths.items()}


def merged(writes: list[Sourced]) -> list[Sourced]:
    """Joins block writes that carry on where the one before them ended."""
    joined: list[Sourced] = []
    for origin, write in writes:
        if (
            joined
            and isinstance(write, BlockWrite)
            and isinstance(last := joined[-1][1], BlockWrite)
        ):
            if last.address + 4 * len(last.words) == write.address:
                origin, write = joined.pop()[0], BlockWrite(last.address, last.words + write.words)
        joined.append((origin, write))
    return joined


def insert_configuration(
    device: aie.DeviceOp, settings: Configuration, *, as_packets: bool
) -> aie.RuntimeSequenceOp:
    """Puts the writes in a new sequence named `configure`, ahead of the device's other ones."""
    taken = {sequence.sym_name for sequence in children(device, aie.RuntimeSequenceOp)}
    name = next(
        n
        for n in ("configure", *(f"configure{k}" for k in range(len(taken) + 1)))
        if n not in taken
    )
    sequence = Builder.at_end(body_of(device), device)(aie.RuntimeSequenceOp(name))
    if name != "configure":
        Builder.before(children(device, aie.RuntimeSequenceOp)[0]).place(detached(sequence))
        sequence.attributes[GENERATED_CONFIGURATION] = UnitAttr()
    at = Builder.at_end(body_of(sequence), device)
    if as_packets:
        insert_control_packets(at, settings.sourced())
    else:
        insert_writes(at, merged(settings.sourced()), "config_blockwrite_data")
    return sequence


def _convert(device: aie.DeviceOp, elf_dir: str, device_name: str, as_packets: bool) -> None:
    if device_name in ("", device.sym_name):
        settings = configure(device, prebuilt_images(device, Path(elf_dir)))
        insert_configuration(device, settings, as_packets=as_packets)


def convert_to_transaction(
    device: aie.DeviceOp, *, elf_dir: str = "", device_name: str = ""
) -> None:
    """Adds a sequence that configures the device by register writes."""
    _convert(device, elf_dir, device_name, as_packets=False)


def convert_to_control_packets(
    device: aie.DeviceOp, *, elf_dir: str = "", device_name: str = ""
) -> None:
    """Adds a sequence that configures the device by control packets."""
    _convert(device, elf_dir, device_name, as_packets=True)


def expand_load_pdi(module: ModuleOp, *, ctrl_pkt: bool = False) -> None:
    """Replaces each load of a design by a reset, and its writes or control packets."""

    def settings(device: aie.DeviceOp, skip_overlay: bool) -> Configuration:
        return configure(device, prebuilt_images(device, Path()), skip_overlay=skip_overlay)

    expand_loads(module, settings, "ctrlpkt" if ctrl_pkt else "write32")
