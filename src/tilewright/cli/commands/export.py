"""Writes a folder that takes a design to a chip, once its machine code has passed the checks."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright.cli.running import binding, run_script
from tilewright.diagnostics import DesignError, InputError
from tilewright.environment import exported
from tilewright.settings import FAMILIES, current_settings
from tilewright.xrt.hardware import choose_device, machine_code_backend

if TYPE_CHECKING:
    from aie.utils.recording import Call


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tilewright export",
        usage="%(prog)s FILE -o DIR [OPTIONS] [-- ARGS]",
        description=__doc__,
        epilog="What follows -- goes to the script.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a script that calls a jitted design, or a .mlir")
    add("-o", dest="folder", type=Path, required=True, metavar="DIR", help="a new folder")
    add("--device", choices=FAMILIES, help="the chip that it is for")
    add("--backend", choices=("native", "peano"), help="default: Peano, if it is installed")
    add("--design", metavar="NAME", help="which one, if the script calls several")
    add(
        "--in",
        dest="inputs",
        type=binding,
        action="append",
        default=[],
        metavar="K=FILE.npy",
        help="for a .mlir: fill argument K, counted from 0",
    )
    cut = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:cut])
    options.arguments, suffix = argv[cut + 1 :], options.file.suffix.lower()
    if suffix not in (".py", ".mlir"):
        raise InputError(f"'{options.file}' is neither a .py nor a .mlir")
    if suffix == ".py" and options.inputs:
        raise InputError("--in is for a .mlir; a script brings its own data")
    if suffix == ".mlir" and (options.arguments or options.design):
        raise InputError("--design and arguments after -- are for a script")
    return options


def _call_in_script(options: argparse.Namespace, family: str) -> Call:
    """The script runs to its end, so that its own checks vouch for what is recorded."""
    from aie.utils.recording import recording_calls

    variables = {"TILEWRIGHT_DEVICE": family, "TILEWRIGHT_BACKEND": "host"}
    with exported(variables), recording_calls() as calls:
        if status := run_script(str(options.file), options.arguments):
            raise DesignError(f"'{options.file}' ended with status {status}, so it is not exported")
    if not calls:
        raise InputError(
            f"'{options.file}' calls no design with @iron.jit",
            help="give it its arguments after --, or export the .mlir that it prints",
        )
    chosen = [call for call in calls if options.design in (None, call.name)]
    if len(chosen) != 1:
        names = ", ".join(f"'{call.name}'" for call in calls)
        raise InputError(f"'{options.file}' calls {names}", help="choose one with --design")
    return chosen[0]


def _call_of_mlir(options: argparse.Namespace) -> Call:
    """The design names its own device, and becomes a full ELF if it configures the array itself."""
    from ml_dtypes import bfloat16

    from aie.utils.callabledesign import CallableDesign
    from aie.utils.recording import recording_calls
    from aie.utils.tensor_factory import tensor
    from tilewright.settings import configured
    from tilewright.xrt import launch

    inputs = {number: launch.load_array(path) for number, path in options.inputs}
    with configured(backend="host"):
        design = launch.read_design(options.file, None, None)
    family = launch.family_of(design)
    if options.device not in (None, family):
        raise InputError(f"'{options.file}' is a design for {family}, not for {options.device}")
    with configured(device=family, backend="host"), recording_calls() as calls:
        arrays = launch.arguments_of(design, inputs)
        # A .npy file keeps bfloat16 as pairs of plain bytes.
        tensors = [tensor(a.view(bfloat16) if a.dtype == "V2" else a) for a in arrays]
        CallableDesign(options.file, full_elf=design.code is None)(*tensors)
    if not inputs:
        print("note: with no --in, every argument starts as zeros", file=sys.stderr)
    return calls[0]


def main(argv: list[str]) -> int:
    options, settings = _parse(argv), current_settings()
    from tilewright.shipping.package import check_destination, export_call

    folder = options.folder.absolute()  # The script may change the current folder.
    check_destination(folder)
    if options.file.suffix.lower() == ".py":
        call = _call_in_script(options, options.device or choose_device(settings).family)
    else:
        call = _call_of_mlir(options)
    made = export_call(call, folder, options.backend or machine_code_backend(settings))
    print(
        f"exported '{call.name}' to '{options.folder}', for {made.device}, "
        f"by the {made.backend} back end\n"
        "  its machine code is lint-clean, and in the emulator agrees with the host code\n"
        f"  recorded outputs: {', '.join(made.outputs) or 'none, as the run changed no buffer'}\n"
        "  on a chip, run host.py in that folder"
    )
    return 0
