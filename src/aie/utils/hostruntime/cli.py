"""The `main` of a design script: print its MLIR, compile it, or run it, as the options say."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from aie._errors import misuse
from aie.iron.device import Device, from_name
from aie.utils.hostruntime.defaults import get_current_device
from aie.utils.hostruntime.selection import set_current_device

_Action = Callable[[Any], object]
_OUTPUT_OPTIONS = {
    "xclbin_path": "xclbin_path",
    "insts_path": "inst_path",
    "elf_path": "elf_path",
    "pdi_path": "pdi_path",
    "full_elf_path": "full_elf_path",
}


def _choose_device(opts: Any, device: Device | Callable[[Any], Device | None] | None) -> Device:
    if device is not None and not callable(device):
        return device
    if getattr(opts, "dev", None) is None:
        if getattr(opts, "emit_mlir", False):
            sys.exit("--emit-mlir requires an explicit target: add --dev")
        if device is None and not hasattr(opts, "dev"):
            raise misuse("run_design_cli needs a device, or options with 'dev'")
        present = get_current_device()
        if hasattr(opts, "dev") and present is not None:
            opts.dev = "npu2" if present.arch.name == "AIE2p" else "npu"
    chosen = from_name(opts.dev) if device is None else device(opts)
    if chosen is None:
        raise misuse("the function given as 'device' returned None")
    return chosen


def _outputs(opts: Any) -> dict[str, Any]:
    """The arguments for `compile`; none if the design is to run."""
    paths = {
        key: path for name, key in _OUTPUT_OPTIONS.items() if (path := getattr(opts, name, ""))
    }
    if "xclbin_path" in paths and "inst_path" not in paths:
        sys.exit("--xclbin-path requires --insts-path")
    if "xclbin_path" in paths and "full_elf_path" in paths:
        sys.exit("--full-elf-path and --xclbin-path are mutually exclusive")
    return paths if paths.keys() & {"xclbin_path", "full_elf_path"} else {}


def run_design_cli(
    design: Any,
    opts: Any,
    *,
    compile_kwargs: Mapping[str, Any] | Callable[[Any], Mapping[str, Any]],
    run_and_verify: _Action | None = None,
    device: Device | Callable[[Any], Device | None] | None = None,
    emit_mlir: _Action | None = None,
    validate: _Action | None = None,
) -> None:
    """Every callable here receives `opts`, once the device has been made current."""

    def specialized() -> Any:
        return design.specialize(
            **(compile_kwargs(opts) if callable(compile_kwargs) else compile_kwargs)
        )

    outputs = _outputs(opts)
    set_current_device(_choose_device(opts, device))
    if validate is not None:
        validate(opts)
    if getattr(opts, "emit_mlir", False):
        if emit_mlir is None:
            print(specialized().as_mlir())
        else:
            emit_mlir(opts)
    elif outputs:
        specialized().compile(**outputs)
    elif run_and_verify is None:
        sys.exit("this design can only be compiled: add --xclbin-path and --insts-path")
    else:
        run_and_verify(opts)
