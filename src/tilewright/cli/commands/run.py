"""Runs a script, a host program, or a compiled design, on the simulator or a chip."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from tilewright import journal
from tilewright.cli.running import binding, run_script
from tilewright.diagnostics import InputError, TilewrightError
from tilewright.environment import exported, inherited
from tilewright.settings import CHIP, FAMILIES, Settings, current_settings
from tilewright.xrt import PYXRT_FOLDER
from tilewright.xrt.hardware import choose_device, refuse_host_code_among

_DESIGN_SUFFIXES = (".mlir", ".xclbin", ".elf")
_SIMULATOR_OPTIONS = ("schedules", "seed", "json", "report", "perfetto", "profile", "cert")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 up")
    return int(text)


def _parser(rest: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tilewright run",
        description=__doc__,
        epilog="Options go before a script or a program; what follows it is its own.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="a .py, an executable, a .mlir, an .xclbin or a full .elf")
    if rest:
        add("arguments", nargs=argparse.REMAINDER, metavar="ARGS")
    add("--device", choices=(*FAMILIES, CHIP), help="instead of TILEWRIGHT_DEVICE")
    add("-v", "--verbose", action="store_true", help="say which device is used, and why")
    add("--strict", action="store_true", help="treat warnings as errors")
    add("--numerics", action="store_true", help="find where NaNs and overflows first arise")
    add("--no-checks", action="store_true", help="leave the checks out of core code")
    add(
        "--silicon-errata",
        action=argparse.BooleanOptionalAction,
        default=current_settings().silicon_errata,
        help="whether machine code loses the stores that a chip is known to lose",
    )
    add("--watchdog", type=float, metavar="SECONDS", help="how long a core may compute alone")
    add("--schedules", type=_count, metavar="N", help="run again under N other timings and compare")
    add("--seed", type=_count, help="run under one such timing")
    add("--json", metavar="FILE", help="write the findings and a summary of each run")
    add("--report", metavar="FILE", help="write a page with the array, timeline and findings")
    add("--perfetto", metavar="FILE", help="write the timeline for Perfetto")
    add("--profile", action="store_true", help="print the estimated time and the bottleneck")
    add = parser.add_argument_group("for a design without a host program").add_argument
    add("--insts", type=Path, metavar="FILE", help="the instructions of an xclbin")
    add("--kernel", metavar="NAME", help="a kernel's name, or DEVICE:SEQUENCE")
    add("--cert", action="store_true", help="drive the array by CERT control code (a .mlir only)")
    for flag, name, verb in (("--in", "inputs", "fill"), ("--out", "outputs", "save")):
        add(
            flag,
            dest=name,
            type=binding,
            action="append",
            default=[],
            metavar="K=FILE.npy",
            help=f"{verb} argument K, counted from 0",
        )
    return parser


def _parse(argv: list[str]) -> argparse.Namespace:
    options = _parser(rest=True).parse_args(argv)
    if _is_design(options.file):
        options = _parser(rest=False).parse_args(argv)
    if options.cert and not options.file.lower().endswith(".mlir"):
        raise InputError("--cert is for a .mlir")
    if _is_design(options.file):
        return options
    if options.insts or options.kernel or options.inputs or options.outputs:
        raise InputError("--insts, --kernel, --in and --out are for a .mlir, an .xclbin or an .elf")
    return options


def _is_design(file: str) -> bool:
    return file.lower().endswith(_DESIGN_SUFFIXES)


def _run_program(file: str, arguments: list[str]) -> int:
    import subprocess

    try:
        status = subprocess.call(
            [os.path.abspath(file) if os.path.exists(file) else file, *arguments]
        )
    except OSError as error:
        raise InputError(f"cannot run '{file}': {error.strerror}") from None
    return status if status >= 0 else 128 - status


def _run_design(options: argparse.Namespace) -> int:
    from tilewright.xrt import launch

    inputs = {number: launch.load_array(path) for number, path in options.inputs}
    if options.cert:
        from tilewright.xrt.control_code import run_as_control_code

        results = run_as_control_code(Path(options.file), options.kernel, inputs)
    elif choose_device(current_settings()).is_chip:
        from tilewright.cli.on_chip import run_on_chip

        results = run_on_chip(Path(options.file), options.insts, options.kernel, inputs)
    else:
        design = launch.read_design(Path(options.file), options.insts, options.kernel)
        results = launch.run_design(design, inputs)
    if beyond := [number for number, _ in options.outputs if number >= len(results)]:
        raise InputError(
            f"there is no argument {beyond[0]}: the sequence has {len(results)}, counted from 0"
        )
    for number, path in options.outputs:
        launch.save_array(path, results[number])
    return 0


def _run_once(options: argparse.Namespace) -> int:
    try:
        if _is_design(options.file):
            return _run_design(options)
        if choose_device(current_settings()).is_chip:
            refuse_host_code_among(options.arguments)
        run = run_script if options.file.lower().endswith(".py") else _run_program
        return run(options.file, options.arguments)
    except TilewrightError as error:
        print(error, file=sys.stderr)
        options.failure = error
        return error.exit_status


def _device(options: argparse.Namespace) -> str:
    """The setting for the run. An option that only the simulator has asks for the simulator."""
    given = current_settings()
    given = given._replace(device=options.device or given.device)
    chosen, device = choose_device(given), given.device
    option = next((name for name in _SIMULATOR_OPTIONS if getattr(options, name)), None)
    if chosen.is_chip and option:
        if options.device == CHIP:
            raise InputError(f"--{option} needs the simulator", help="leave out --device")
        device = chosen.family
        print(f"note: --{option} needs the simulator, so the chip is not used", file=sys.stderr)
    elif options.verbose:
        print(f"device: {chosen}", file=sys.stderr)
    return device


def _settings(options: argparse.Namespace, folder: str) -> Settings:
    given = current_settings()
    return given._replace(
        device=_device(options),
        strict=options.strict or given.strict,
        checks=given.checks and not options.no_checks,
        numerics=options.numerics or given.numerics,
        seed=given.seed if options.seed is None else options.seed,
        watchdog=given.watchdog if options.watchdog is None else options.watchdog,
        timeline=bool(options.report or options.perfetto or options.profile),
        details=bool(options.report or options.perfetto or options.profile or options.json),
        checksums=bool(options.schedules) or given.checksums,
        journal=folder,
        silicon_errata=options.silicon_errata,
    )


def _replay_command(options: argparse.Namespace) -> list[str]:
    """The same run in a new process, with no files written."""
    command = [sys.executable, "-m", "tilewright", "run"]
    command += [
        f"--{name}={value}" for name in ("insts", "kernel") if (value := getattr(options, name))
    ]
    command += [f"--in={number}={path}" for number, path in options.inputs]
    return [*command, options.file, *getattr(options, "arguments", ())]


def main(argv: list[str]) -> int:
    import tempfile

    from tilewright.report.outputs import Results

    options = _parse(argv)
    options.failure = None
    outer = current_settings().journal
    paths = os.pathsep.join(filter(None, [str(PYXRT_FOLDER), inherited().get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        settings = _settings(options, folder)
        with exported({"PYTHONPATH": paths} | settings.environment()):
            results = Results.read(folder, _run_once(options), options.failure)
            if options.schedules and results.status != InputError.exit_status:
                from tilewright.cli.schedules import compare_schedules

                results = compare_schedules(_replay_command(options), options.schedules, results)
    if outer:
        for record in (*results.runs, *results.findings):
            journal.append(outer, record)
    results.write(options.file, options.json, options.report, options.perfetto, options.profile)
    return results.status
