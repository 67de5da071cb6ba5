"""From a recorded call of a design to a folder whose machine code repeats that call."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from aie.utils.callabledesign import CallableDesign
from aie.utils.compile import build
from aie.utils.hostruntime.defaults import get_current_device
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.xrtruntime.tensor import XRTTensor
from aie.utils.recording import Call, recording_calls
from tilewright import __version__, files, ir
from tilewright.diagnostics import DesignError, InputError, Note
from tilewright.formats.xclbin import Xclbin
from tilewright.frozen import frozen
from tilewright.inspection.machine_code import programs
from tilewright.ir.builder import symbol_name
from tilewright.settings import configured, current_settings
from tilewright.shipping import host
from tilewright.shipping.makefile import MLIR, rebuilding
from tilewright.shipping.sources import plain_name
from tilewright.xrt import pyxrt
from tilewright.xrt.hardware import choose_device, machine_code_backend, refuse_host_code


@frozen
class Exported:
    """What was written. `outputs` are the arguments that the recorded call changed."""

    folder: Path
    device: str
    backend: str
    files: tuple[str, ...]
    outputs: tuple[str, ...]


def export(
    design: CallableDesign, folder: str | os.PathLike[str], /, *args: Any, **named: Any
) -> Exported:
    """Exports the call `design(*args, **named)`. It runs on copies of the tensors or arrays."""
    if not isinstance(design, CallableDesign):
        kind = type(design).__name__
        raise InputError(f"export takes a function with @iron.jit, and not a {kind}")
    check_destination(Path(folder))
    settings, chosen = current_settings(), get_current_device(probe_runtime=False)
    family = choose_device(settings).family
    if chosen is not None:
        family = "npu2" if chosen.arch.name == "AIE2p" else "npu1"
    copies: dict[int, NpuTensor] = {}

    def copied(value: Any) -> Any:
        if not isinstance(value, NpuTensor | np.ndarray):
            return value
        return copies.setdefault(id(value), XRTTensor(np.array(value)))

    with configured(device=family, backend="host"), recording_calls() as calls:
        constants = design.compilable.compile_params
        design(
            *map(copied, args), **{k: v if k in constants else copied(v) for k, v in named.items()}
        )
    return export_call(calls[0], Path(folder), machine_code_backend(settings))


def check_destination(folder: Path) -> None:
    """Only an earlier export is written over."""
    try:
        if not folder.exists() or not any(folder.iterdir()):
            return
    except OSError as error:
        raise InputError(f"cannot export to '{folder}': {error.strerror}") from None
    manifest = folder / host.MANIFEST
    if not (manifest.is_file() and b'"tilewright":' in files.read_bytes(manifest)):
        raise InputError(
            f"'{folder}' holds files, and is not an earlier export", help="name a new folder"
        )


def export_call(call: Call, folder: Path, backend: str) -> Exported:
    """Nothing is written unless the machine code is lint-clean and gives the call's results."""
    if call.obstacle:
        raise DesignError(
            f"this call of '{call.name}' cannot be exported: {call.obstacle}", call.at
        )
    with configured(device=call.family, backend=backend):
        built = build.build(call.module, call.objects, call.artefacts, call.flags)
        contents = {name: files.read_bytes(built / name) for name in call.artefacts}
        for name in call.artefacts:
            refuse_host_code(built / name)
        _lint(contents)
        contents |= _sources(call) | _recording(call, contents, backend)
        _compare(call, contents, backend)
    with _replacing(folder) as staging:
        _write(contents, staging)
    changed = tuple(each.name for each in call.arguments if each.before != each.after)
    return Exported(folder, call.family, backend, tuple(contents), changed)


def _lint(artefacts: Mapping[str, bytes]) -> None:
    findings = [
        finding
        for name, data in artefacts.items()
        for program in programs(data, name)
        for finding in program.diagnostics(name)
        if finding.severity != "remark"
    ]
    if findings:
        raise DesignError(
            "the machine code has hazards, so it is not exported", further=(*findings,)
        )


def _sources(call: Call) -> dict[str, bytes]:
    names: dict[str, str] = {}
    for name in call.objects.contents:
        plain = plain_name(name)
        while plain.lower() in map(str.lower, names.values()):
            plain = f"_{plain}"
        names[name] = plain
    program = call.module.to_xdsl()
    build.rename_objects(program, names)
    called = [symbol_name(op) or "" for op in program.walk() if op.name == "func.func"]
    objects = {names[name]: data for name, data in call.objects.contents.items()}
    return {
        MLIR: ir.print_module(program).encode(),
        **rebuilding(call.artefacts, objects, called, call.flags),
    }


def _recording(call: Call, artefacts: Mapping[str, bytes], backend: str) -> dict[str, bytes]:
    """The host, its data, and last the manifest that names them."""
    contents, arguments = {"host.py": files.read_bytes(host.__file__)}, []
    for number, each in enumerate(call.arguments):
        before = f"data/{number}.before.bin"
        after = before if each.after == each.before else f"data/{number}.after.bin"
        contents |= {before: each.before, after: each.after}
        described = {"name": each.name, "dtype": each.dtype, "shape": each.shape}
        arguments.append(described | {"before": before, "after": after})
    image, *others = call.artefacts
    manifest = {
        "tilewright": __version__,
        "design": call.name,
        "device": call.family,
        "backend": backend,
        "image": image,
        "instructions": others[0] if others else None,
        "kernel": Xclbin.from_bytes(artefacts[image]).kernels[0].name if others else call.kernel,
        "arguments": arguments,
    }
    return contents | {host.MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}


def _compare(call: Call, contents: Mapping[str, bytes], backend: str) -> None:
    """The very host that is shipped runs the very files, on the emulator."""
    with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
        _write(contents, Path(scratch))
        problems = host.check(pyxrt, Path(scratch), Path(scratch))
    if problems:
        raise DesignError(
            f"as machine code from the {backend} back end, '{call.name}' gives other results "
            "than as host code, so it is not exported",
            call.at,
            notes=tuple(map(Note, problems)),
            help="look for undefined behaviour in a kernel, or for a race with `tilewright run "
            "--schedules 8`; if there is neither, the compiler is at fault",
            kind="mismatch",
        )


def _write(contents: Mapping[str, bytes], folder: Path) -> None:
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Gives a folder to fill, whose files then move. A full disk so leaves `folder` as it was."""
    is_new = not folder.exists()
    staging = (folder.parent if is_new else folder) / f".export.{os.urandom(4).hex()}.tmp"
    try:
        staging.mkdir(parents=True)
        yield staging
        if is_new:
            staging.rename(folder)
            return
        for path in [path for path in staging.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    except OSError as error:
        raise InputError(f"cannot write to '{folder}': {error.strerror}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
