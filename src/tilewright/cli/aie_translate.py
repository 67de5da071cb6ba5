"""`aie-translate`: lowered MLIR as instructions, configuration, C++, JSON or a linker script."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from tilewright import __version__, ir
from tilewright.cli.command_line import CommandLine, help_rows, read_command_line
from tilewright.compiler.build import choose
from tilewright.diagnostics import DesignError, Diagnostic, InputError
from tilewright.entry import run_command
from tilewright.files import write_whole
from tilewright.formats.cert.printer import assembly
from tilewright.formats.cert.separate import separated
from tilewright.formats.transaction import Transaction
from tilewright.ir.builder import children
from tilewright.ir.dialects import aie
from tilewright.passes import Pass
from tilewright.passes.cert.encode import control_code_of
from tilewright.passes.configuration import configure
from tilewright.passes.sequence.control_packets import packet_bytes
from tilewright.passes.sequence.encode import instructions_of
from tilewright.passes.to_sequence import prebuilt_images
from tilewright.progress import activity
from tilewright.translate.cdo import cdo_files, cdo_listing
from tilewright.translate.cpp import sequences_to_cpp
from tilewright.translate.linker import linker_script
from tilewright.translate.locations import instruction_locations
from tilewright.translate.routes import flows_to_json

_FLAGS = {
    "o=FILE": "write the result here",
    "aie-device-name=NAME": "which device, if there are several",
    "aie-sequence-name=NAME": "which runtime sequence, if there are several",
    "aie-output-binary": "write bytes (the default); =false writes a hexadecimal word a line",
    "aie-npu-fold-ddr-addr-offset": "offset late arguments into the host window (the default)",
    "aie-npu-emit-locmap=FILE": "also write each instruction's source line, as JSON",
    "tilecol=N": "the core's column",
    "tilerow=N": "the core's row",
    "work-dir-path=DIR": "where the CDO files go, and the cores' ELF files are",
    "cdo-unified": "write one CDO file in place of three",
    "cdo-enable-cores": "start the cores (the default)",
    "cdo-debug": "list the CDO commands",
    "cert-section-dir=DIR": "where the assembly of CERT sections goes; default beside the output",
    "split-input-file": "treat the parts between '// -----' lines apart",
}


@dataclass
class _Job:
    module: ModuleOp
    line: CommandLine

    @property
    def device(self) -> aie.DeviceOp:
        name = self.line.values.get("aie-device-name")
        return choose(children(self.module, aie.DeviceOp), name, "device")

    @property
    def sequence(self) -> aie.RuntimeSequenceOp:
        sequences = children(self.device, aie.RuntimeSequenceOp)
        return choose(sequences, self.line.values.get("aie-sequence-name"), "runtime sequence")

    @property
    def fold_window(self) -> bool:
        return self.line.is_on("aie-npu-fold-ddr-addr-offset", True)

    def words(self, data: bytes) -> bytes | str:
        if self.line.is_on("aie-output-binary", True):
            return data
        return "".join(f"{word:08X}\n" for (word,) in struct.iter_unpack("<I", data))


def _instructions(job: _Job) -> bytes | str:
    """a sequence's instructions"""
    ops = [step.instruction for step in instructions_of(job.sequence, fold_window=job.fold_window)]
    if path := job.line.values.get("aie-npu-emit-locmap"):
        write_whole(path, json.dumps(instruction_locations(job.sequence), indent=2) + "\n")
    return job.words(Transaction.for_device(job.device.target, ops).to_bytes())


def _packets(job: _Job) -> bytes | str:
    """a sequence's control packets"""
    return job.words(packet_bytes(job.sequence))


def _cdo(job: _Job) -> str:
    """the configuration, as CDO files in the work folder"""
    folder = Path(job.line.values.get("work-dir-path", "."))
    settings = configure(job.device, prebuilt_images(job.device, folder))
    if not job.line.is_on("cdo-enable-cores", True):
        settings.enable.clear()
    files = cdo_files(job.device.sym_name, settings, unified=job.line.is_on("cdo-unified"))
    for name, content in files.items():
        write_whole(folder / name, content)
    return (
        "".join(f"{row}\n" for row in cdo_listing(settings)) if job.line.is_on("cdo-debug") else ""
    )


def _cpp(job: _Job) -> str:
    """C++ functions that build each sequence's instructions at run time"""
    Pass("canonicalize").run(job.module)
    return sequences_to_cpp(job.module, fold_window=job.fold_window)


def _routes(job: _Job) -> str:
    """the routed streams, as JSON"""
    return flows_to_json(job.device)


def _linker_script(job: _Job) -> str:
    """the linker script of one core"""
    place = tuple(job.line.values.get(key, "0") for key in ("tilecol", "tilerow"))
    for core in children(job.device, aie.CoreOp):
        if tuple(map(str, core.position)) == place:
            return linker_script(core)
    raise InputError(
        f"tile ({', '.join(place)}) has no core", help="name one with --tilecol and --tilerow"
    )


def _control_code(job: _Job) -> str:
    """CERT control code, as assembly"""
    values = job.line.values
    code = separated(control_code_of(job.device), Path(values.get("o", "-")).stem)
    text, sections = assembly(code)
    folder = Path(values.get("cert-section-dir") or Path(values.get("o", "-")).parent)
    for name, content in sections.items():
        write_whole(folder / name, content.encode())
    return text


def _architecture(job: _Job) -> str:
    """the name of the device's architecture"""
    return job.device.target.arch.upper().replace("2P", "2p") + "\n"


_TRANSLATIONS: dict[str, Callable[[_Job], bytes | str]] = {
    "aie-npu-to-binary": _instructions,
    "aie-ctrlpkt-to-bin": _packets,
    "aie-generate-cdo": _cdo,
    "aie-npu-to-cpp": _cpp,
    "aie-cert-to-asm": _control_code,
    "aie-flows-to-json": _routes,
    "aie-generate-ldscript": _linker_script,
    "aie-generate-target-arch": _architecture,
}


def _translate(argv: list[str]) -> int:
    line = read_command_line("aie-translate", argv, _FLAGS, _TRANSLATIONS)
    if "version" in line.values:
        print(f"aie-translate (Tilewright) {__version__}")
        return 0
    if "help" in line.values:
        kinds = help_rows(
            {name: function.__doc__ or "" for name, function in _TRANSLATIONS.items()}
        )
        print("usage: aie-translate --KIND [FLAGS] [FILE]")
        print(f"\nkinds:\n{kinds}\n\nflags:\n{help_rows(_FLAGS)}")
        return 0
    if len(line.actions) != 1:
        raise InputError(
            "aie-translate makes one kind of output", help="aie-translate --help lists them"
        )
    text, first_line, outputs = line.read(), 1, []
    failures: list[Diagnostic] = []
    for part in re.split("// -----(?![-/])", text) if line.is_on("split-input-file") else [text]:
        try:
            with activity("translating"):
                module = ir.parse_module(part, line.source_name, first_line=first_line)
                ir.verify(module)
                output = _TRANSLATIONS[line.actions[0][0]](_Job(module, line))
            outputs.append(output.encode() if isinstance(output, str) else output)
        except DesignError as failure:
            failures += failure.diagnostics
        first_line += part.count("\n")
    if failures:
        raise DesignError(failures[0], further=tuple(failures[1:]))
    line.write(b"// -----\n".join(outputs))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_translate, argv)
