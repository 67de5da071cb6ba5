"""The third stage, for each device: its cores' programs, and the writes that configure it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from tilewright import ir
from tilewright.backends import CoreProgram
from tilewright.compiler.layout import Routed, backend_of
from tilewright.compiler.steps import Steps
from tilewright.files import read_bytes
from tilewright.formats.pdi import write_pdi
from tilewright.frozen import frozen
from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.passes.configuration import Configuration, Segment, configure, elf_segments
from tilewright.target import Tile


@frozen
class DeviceImage:
    """`programs` has the code of each core that names no ELF file."""

    device: aie.DeviceOp
    programs: Mapping[Tile, CoreProgram]
    segments: Mapping[Tile, list[Segment]]
    configuration: Configuration

    @cached_property
    def pdi(self) -> bytes:
        return write_pdi(self.configuration.writes())

    @cached_property
    def without_overlay(self) -> Configuration:
        """For control packets, which must not reconfigure the routes that they travel on."""
        return configure(self.device, self.segments, skip_overlay=True)


def image_of(routed: Routed, device: aie.DeviceOp, steps: Steps) -> DeviceImage:
    cores, programs = children(device, aie.CoreOp), {}
    if compiled := [core for core in cores if not core.elf_file]:
        with steps.step("compile the cores"):
            made = backend_of(device, routed.options).compile(compiled)
        programs = {core.position: code for core, code in zip(compiled, made, strict=True)}
        steps.warnings.extend(warning for code in made for warning in code.warnings)
    segments = {
        tile: elf_segments(code.elf, "core") if code.elf else [Segment(0, code.image)]
        for tile, code in programs.items()
    }
    for core in cores:
        if core.elf_file:
            paths = [folder / core.elf_file for folder in routed.options.search_dirs]
            if (path := next(filter(Path.is_file, paths), None)) is None:
                raise ir.error(core, f"cannot find this core's ELF file '{core.elf_file}'")
            segments[core.position] = elf_segments(read_bytes(path), str(path))
    with steps.step("configure"):
        return DeviceImage(device, programs, segments, configure(device, segments))
