"""Finds what is wrong with a design without its data or its kernels."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.settings import current_settings

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from tilewright.compiler import Build
    from tilewright.ir.dialects import aie

# With kernels left out and inputs of zeros, these would say nothing about the real design.
_NEED_DATA = ("uninitialized", "stale-host-buffer")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tilewright check", description=__doc__)
    parser.add_argument("design", type=Path, metavar="FILE", help="MLIR, or a script that makes it")
    parser.add_argument("arguments", nargs="*", metavar="ARGS", help="the script's, after --")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    options = parser.parse_args(argv)
    findings = []
    for module in _designs(options.design, options.arguments):
        findings += _check(module, options.design)
    for finding in findings:
        print(finding, file=sys.stderr)
    failing = ("error", "warning") if options.strict else ("error",)
    failed = any(finding.severity in failing for finding in findings)
    if not findings:
        print(f"{options.design}: nothing found")
    return int(failed)


def _designs(path: Path, arguments: list[str]) -> list[ModuleOp]:
    from tilewright import ir

    if path.suffix.lower() != ".py":
        return [ir.read_design(path)]
    from tilewright.cli.scripts import designs_of

    return designs_of(path, arguments)


def _check(module: ModuleOp, path: Path) -> list[Diagnostic]:
    from tilewright.compiler import Options, compile_module
    from tilewright.compiler.budget import budget, budget_table
    from tilewright.ir.builder import children, contains
    from tilewright.ir.dialects import aie, aiex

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
        if contains(device, aiex.cert.JobOp, aiex.cert.GroupOp):
            findings += _run_jobs(build, device)
    return [*build.warnings, *findings]


def _run_jobs(build: Build, device: aie.DeviceOp) -> list[Diagnostic]:
    """Runs the control code as if the array gave every token at once."""
    from tilewright.compiler.control_code import control_code
    from tilewright.sim.control_code.buses import IdealBus
    from tilewright.sim.control_code.jobs import run_control_code

    try:
        code = control_code(build, device.sym_name, with_sequence=False)
        run_control_code(code, device.target, IdealBus())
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
