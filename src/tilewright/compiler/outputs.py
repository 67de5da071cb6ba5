"""The files that `aiecc`'s flags ask for, by name, all made before any is written."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from tilewright import ir
from tilewright.backends import CoreProgram
from tilewright.compiler.build import Build, choose
from tilewright.compiler.control_code import cert_elf, control_code
from tilewright.files import name_part, read_bytes
from tilewright.formats import elf32
from tilewright.formats.cert.printer import assembly
from tilewright.formats.cert.separate import separated
from tilewright.ir.builder import children, erase
from tilewright.ir.dialects import aie
from tilewright.passes import Pass
from tilewright.passes.sequence.parameters import parameters_text
from tilewright.passes.to_sequence import insert_configuration
from tilewright.translate.cdo import cdo_files
from tilewright.translate.cpp import dispatch_shim, sequences_to_cpp
from tilewright.translate.locations import instruction_locations

Files = Iterator[tuple[str, bytes | str]]


def _named(pattern: str, name: str, what: str = "device") -> str:
    return pattern.replace("{0}", name_part(name, what)) if "{0}" in pattern else pattern


def _core_elf(program: CoreProgram) -> bytes:
    """A file that a core's `elf_file` can name."""
    text = elf32.Section(".text", elf32.PROGBITS, program.image, elf32.ALLOC | elf32.EXECUTE)
    sections = [elf32.Section("", 0), elf32.Section(".shstrtab", elf32.STRTAB), text]
    return program.elf or elf32.write_elf(sections, 0, 0)


class Outputs:
    """A file name with `{0}` in it is made for every device or sequence; others for just one."""

    def __init__(self, build: Build, flags: argparse.Namespace, project: Path) -> None:
        self.build, self.flags, self.project = build, flags, project
        self.wanted = set(flags.outputs or ())

    def files(self) -> dict[Path, bytes | str]:
        folder, build = Path(self.flags.output_dir), self.build
        addressed = ir.print_module(build.module)
        files: dict[Path, bytes | str] = {self.project / "input_with_addresses.mlir": addressed}
        if "input-with-addresses" in self.wanted:
            files[folder / "input_with_addresses.mlir"] = addressed
        if self.flags.dump_intermediates:
            older = [_named("{0}_physical_with_elfs.mlir", name) for name in self._devices()]
            paths = (self.project / name for name in ("input_physical.mlir", *older))
            files |= dict.fromkeys(paths, ir.print_module(build.routed.module))
        files |= {folder / name: content for name, content in self._artefacts()}
        if self.flags.dump_intermediates:
            files[self.project / "npu_lowered.mlir"] = ir.print_module(build.lowered.module)
        return files

    def _devices(self, pattern: str = "{0}") -> list[str]:
        everything = self.build.devices()
        if "{0}" in pattern and not self.flags.device_name and everything:
            return [device.sym_name for device in everything]
        return [choose(everything, self.flags.device_name, "device").sym_name]

    def _per_device(self, pattern: str, make: Callable[[str], bytes | str]) -> Files:
        return ((_named(pattern, name), make(name)) for name in self._devices(pattern))

    def _per_sequence(self, pattern: str, make: Callable[[str, str], bytes | str]) -> Files:
        pairs = [
            (device, sequence.sym_name)
            for device in self._devices()
            for sequence in children(self.build.device(device), aie.RuntimeSequenceOp)
            if self.flags.sequence_name in (None, sequence.sym_name)
        ]
        if len(pairs) != 1 and ("{0}" not in pattern or not pairs):
            (device,) = self._devices("")
            pairs = [(device, self.build.sequence(device, self.flags.sequence_name).sym_name)]
        return ((_named(pattern, "_".join(pair), "sequence"), make(*pair)) for pair in pairs)

    def _artefacts(self) -> Files:
        build, flags, wanted = self.build, self.flags, self.wanted
        if not wanted - {
            "input-with-addresses",
            "input-with-symbols",
            "scratchpad-parameters",
            "host",
        }:
            for device in self._devices() if not wanted else ():
                build.image(build.device(device))
        if "scratchpad-parameters" in wanted:
            yield "params.txt", parameters_text(build.module)
        yield from self._configurations()
        if "ctrlpkt" in wanted:
            yield from self._control_packets()
        if "npu-insts" in wanted:
            yield from self._per_sequence(flags.npu_insts_name, build.instructions)
        if "npu-cpp" in wanted:
            yield from self._per_sequence(flags.npu_cpp_name, self._cpp)
        if "locmap" in wanted:
            yield from self._per_sequence(f"{flags.npu_insts_name}.locmap.json", self._locations)
        if "elf" in wanted:
            yield from self._per_sequence(flags.elf_name, build.instruction_elf)
        if "xclbin" in wanted:
            extend = read_bytes(flags.xclbin_input) if flags.xclbin_input else None
            yield from self._per_device(flags.xclbin_name, lambda d: build.xclbin(d, extend=extend))
        if wanted & {"cert-asm", "cert-elf"}:
            yield from self._control_code()
        if "full-elf" in wanted:
            yield flags.full_elf_name, build.full_elf()

    def _control_code(self) -> Files:
        flags = self.flags
        code = control_code(self.build, flags.device_name, flags.sequence_name)
        if "cert-asm" in self.wanted:
            main = Path(flags.cert_asm_name)
            text, sections = assembly(separated(code, main.stem))
            yield flags.cert_asm_name, text
            yield from ((str(main.parent / name), content) for name, content in sections.items())
        if "cert-elf" in self.wanted:
            yield flags.cert_elf_name, cert_elf(code, self.build.warnings)

    def _configurations(self) -> Files:
        build, flags, wanted = self.build, self.flags, self.wanted
        for name in self._devices() if wanted & {"cdo", "core-elfs"} else ():
            image = build.image(build.device(name))
            files = cdo_files(name, image.configuration)
            if "cdo" in wanted:
                yield from ((f"cdo_{name}/{file}", content) for file, content in files.items())
            if "core-elfs" in wanted:
                for (column, row), program in image.programs.items():
                    yield f"elfs_{name}_core_{column}_{row}.elf", _core_elf(program)
        if "pdi" in wanted:
            yield from self._per_device(flags.pdi_name, build.pdi)
        if "txn" in wanted:
            yield from self._per_device(flags.txn_name, self._transaction)

    def _transaction(self, name: str) -> str:
        """The design with a further sequence, `configure`, that sets the array up."""
        configuration = self.build.image(self.build.device(name)).configuration
        copy = self.build.module.clone()
        twin = choose(children(copy, aie.DeviceOp), name, "device")
        insert_configuration(twin, configuration, as_packets=False)
        return ir.print_module(copy)

    def _control_packets(self) -> Files:
        build, flags = self.build, self.flags
        if not build.options.load_pdi_to_ctrl_pkt:
            build.send_as_packets(self._devices(flags.ctrlpkt_name))
        sent = build.lowered.packets
        for device in self._devices(flags.ctrlpkt_name):
            sequences = children(build.device(device), aie.RuntimeSequenceOp)
            name = flags.sequence_name or (sequences[0].sym_name if sequences else None)
            if sequences and (packets := sent.get(build.sequence(device, name))):
                yield _named(flags.ctrlpkt_name, device), packets
                yield (
                    _named(flags.ctrlpkt_dma_seq_name, device),
                    build.instructions(device, name),
                )

    def _cpp(self, device: str, sequence: str) -> str:
        copy = self.build.lowered.module.clone()
        for twin in children(copy, aie.DeviceOp):
            for op in children(twin, aie.RuntimeSequenceOp):
                if (twin.sym_name, op.sym_name) != (device, sequence):
                    erase(op)
        Pass("canonicalize").run(copy)
        text = sequences_to_cpp(copy, fold_window=self.build.options.fold_ddr_addr_offset)
        return text + dispatch_shim(copy) if self.flags.dispatch_shim else text

    def _locations(self, device: str, sequence: str) -> str:
        self.build.instructions(device, sequence)
        return (
            json.dumps(instruction_locations(self.build.sequence(device, sequence)), indent=2)
            + "\n"
        )
