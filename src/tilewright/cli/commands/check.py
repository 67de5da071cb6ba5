"""Finds what is wrong with a design without its data or its kernels."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright.diagnostics import DesignError, Diagnostic, InputError
from tilewright.settings import current_settings

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from tilewright.compiler import Build
    from tilewright.ir.dialects import aie

# With kernels left out and inputs of zeros, these would say nothing about the real design.
_NEED_DATA = ("uninitialized", "stale-host-buffer")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright check", description=__doc__)
    parser.add_argument("design", type=Path, metavar="FILE", help="MLIR, a script, or control code")
    parser.add_argument("arguments", nargs="*", metavar="ARGS", help="the script's, after --")
    parser.add_argument(
        "-I", dest="folders", type=Path, action="append", default=[], help="for .include"
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    options = parser.parse_args(argv)
    if options.design.suffix.lower() in (".asm", ".elf"):
        findings = _check_control_code(options.design, options.folders)
    else:
        modules = _designs(options.design, options.arguments)
        findings = [found for module in modules for found in _check(module, options.design)]
    for finding in findings:
        print(finding, file=sys.stderr)
    failing = ("error", "warning") if options.strict else ("error",)
    failed = any(finding.severity in failing for finding in findings)
    if not findings:
        print(f"{options.design}: nothing found")
    return int(failed)


def _check_control_code(path: Path, folders: list[Path]) -> list[Diagnostic]:
    """Of its assembly, or its ELF."""
    from tilewright.files import read_bytes
    from tilewright.formats.cert import assembler, elf, parser
    from tilewright.sim.control_code.check import check_control_code
    from tilewright.target import control_code, device_named

    findings: list[Diagnostic] = []
    try:
        if path.suffix.lower() == ".asm":
            source = assembler.with_stand_ins(parser.parse(path, None, folders))
            codes = [assembler.assemble(source, findings)]
        elif elf.is_cert_elf(data := read_bytes(path)):
            codes = elf.read_elf(data)
        else:
            raise InputError(f"'{path}' is not CERT control code", help="try 'run' or 'lint'")
        for code in codes:
            check_control_code(code, device_named(control_code.DEVICE_NAMES[code.target.name]))
    except DesignError as failure:
        findings += failure.diagnostics
    return findings


def _designs(path: Path, arguments: list[str]) -> list[ModuleOp]:
    from tilewright import ir

    if path.suffix.lower() != ".py":
        return [ir.read_design(path)]
    from tilewright.cli.scripts import designs_of

    return designs_of(path, arguments)


def _check(module: ModuleOp, path: Path) -> list[Diagnostic]:
    from tilewright.compiler import Options, compile_module
    from tilewright.compiler.budget import budget, budget_table
    from tilewright.ir.builder import children
    from tilewright.ir.dialects import aie

    settings = Options(current_settings(), (Path(), path.parent), allow_missing_kernels=True)
    build = compile_module(module, settings)
    rows = {device: budget(device) for device in build.devices()}
    lowered = build.lowered.module
    findings: list[Diagnostic] = []
    for device in filter(rows.__contains__, children(lowered, aie.DeviceOp)):
        for tile, row in budget(device).items():  # Only now are the sequences' descriptors known.
            rows[device].setdefault(tile, row)["descriptors"] = row["descriptors"]
        print(f"{device.sym_name} on {device.device}\n{budget_table(rows[device])}")
        for sequence in children(device, aie.RuntimeSequenceOp) if device.target.is_npu else ():
            findings += _dry_run(build, device, sequence)
        findings += _run_jobs(build, device)
    return list(dict.fromkeys([*build.warnings, *findings]))


def _run_jobs(build: Build, device: aie.DeviceOp) -> list[Diagnostic]:
    """Runs the control code as if the array gave every token at once.

    That takes in the sequences only where control code is the way in which they run.
    """
    from tilewright.compiler.control_code import control_code, executable, parameter_arguments
    from tilewright.compiler.sequences import has_fixed_instructions
    from tilewright.ir.builder import children, contains
    from tilewright.ir.dialects import aie, aiex
    from tilewright.sim.control_code.check import check_control_code
    from tilewright.target.control_code import target_of

    sequences = children(device, aie.RuntimeSequenceOp) if target_of(device.target).name else []
    names: list[str | None] = [op.sym_name for op in sequences if has_fixed_instructions(op)]
    if not names and contains(device, aiex.cert.JobOp, aiex.cert.GroupOp):
        names = [None]
    try:
        for name in names:
            code = control_code(build, device.sym_name, name, with_sequence=name is not None)
            scalars = parameter_arguments(build, device.sym_name, name) if name else ()
            check_control_code(executable(code, build.warnings), device.target, scalars)
    except DesignError as failure:
        return list(failure.diagnostics)
    return []


def _dry_run(
    build: Build, device: aie.DeviceOp, sequence: aie.RuntimeSequenceOp
) -> list[Diagnostic]:
    """Runs the sequence on zeros; a kernel whose object is missing does nothing."""
    from tilewright.compiler.sequences import has_fixed_instructions
    from tilewright.delivery import collect_findings
    from tilewright.formats.control_elf import ControlElf
    from tilewright.formats.xclbin import Xclbin
    from tilewright.ir.builder import contains
    from tilewright.ir.dialects import aiex
    from tilewright.xrt.launch import Design, run_design

    if not has_fixed_instructions(sequence):
        print(f"'{sequence.sym_name}' takes run-time values, so it was not run")
        return []
    if contains(sequence, aiex.NpuLoadPdiOp):
        name = f"{device.sym_name}:{sequence.sym_name}"
        design = Design(ControlElf.from_bytes(build.full_elf()), None, name)
    else:
        data = build.instruction_elf(device.sym_name, sequence.sym_name, for_xrt=False)
        code = ControlElf.from_bytes(data)
        design = Design(
            Xclbin.from_bytes(build.xclbin(device.sym_name)), code, build.options.kernel_name
        )
    with collect_findings() as found:
        try:
            run_design(design, {})
        except DesignError as failure:
            found += [error for error in failure.diagnostics if error not in found]
    return [finding for finding in found if finding.kind not in _NEED_DATA]
