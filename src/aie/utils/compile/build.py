"""From a module to a cache entry that holds its artefacts, named by all that they depend on."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import aie.ir
from aie.ir import Module
from aie.utils.compile.objects import ObjectSet
from tilewright import cache, files, origins
from tilewright.diagnostics import Diagnostic
from tilewright.fingerprint import code_key, folder_key
from tilewright.settings import Settings, current_settings
from tilewright.xrt.hardware import note_host_code, with_backend

XCLBIN, INSTRUCTIONS, INSTRUCTION_ELF, FULL_ELF = (
    "final.xclbin",
    "insts.bin",
    "insts.elf",
    "design.elf",
)
ADDRESSED_MLIR = "input_with_addresses.mlir"
_KIND, _WARNINGS, _SOURCES = "designs", ".warnings", ".sources"


@functools.cache
def _compiler_identity() -> str:
    return cache.content_key(code_key("compiler"), folder_key(os.path.dirname(aie.ir.__file__)))


def files_named_by(flags: Sequence[str]) -> list[str]:
    return [path for flag in flags if os.path.isfile(path := flag.rpartition("=")[2])]


def chosen_device(module: Module, flags: Sequence[str]) -> Any:
    """The device that `--device-name` picks, or else "main", or else the first."""
    devices = [op for op in module.body.operations if op.name == "aie.device"]
    wanted = [flag.partition("=")[2] for flag in flags if flag.startswith("--device-name=")]
    named = {op.sym_name or "main": op for op in devices}
    return named.get(wanted[-1] if wanted else "main", next(iter(devices), None))


def build(
    module: Module,
    objects: ObjectSet,
    wanted: Collection[str],
    flags: Sequence[str] = (),
    use_cache: bool = True,
) -> Path:
    """The folder with the `wanted` artefacts, the PDI, the objects and the MLIR.

    `objects` have been collected for `module`.
    """
    settings = with_backend(current_settings())
    key = cache.content_key(
        _compiler_identity(),
        _SOURCES,
        module.digest(),
        repr(
            (
                settings.backend,
                settings.peano_dir,
                sorted(wanted),
                list(flags),
                list(objects.contents),
            )
        ),
        repr([(making.warning_flags, making.files) for making in objects.makings()]),
        *objects.contents.values(),
        *map(files.read_bytes, files_named_by(flags)),
        b"" if use_cache else os.urandom(16),
    )
    fill = functools.partial(_compile, module, objects, wanted, flags, settings)
    entry = cache.ensure_entry(_KIND, key, fill)
    # The key holds every op's file and line, so an edit elsewhere in a script leaves them true.
    for name, path in json.loads((entry / _SOURCES).read_bytes()).items():
        origins.vouch(name, path)
    return entry


def _compile(
    module: Module,
    objects: ObjectSet,
    wanted: Collection[str],
    flags: Sequence[str],
    settings: Settings,
    folder: Path,
) -> None:
    from aie.ir._convert import verified
    from tilewright.compiler import compile_module
    from tilewright.compiler.flags import options_from, parse_flags
    from tilewright.ir import location_of, print_module
    from tilewright.passes.sequence.parameters import parameters_text
    from tilewright.records import to_json

    program = verified(module.operation, rolled=True)
    paths = {at.file for op in program.walk() if (at := location_of(op))}
    sources = {origins.portable(path): path for path in sorted(paths) if os.path.isabs(path)}
    (folder / _SOURCES).write_text(json.dumps(sources), "ascii")
    warnings = objects.check_sources()
    _stage_objects(program, objects.contents, folder)
    options = options_from(parse_flags(flags)[0], settings, (folder,))
    built = compile_module(program, options, is_verified=True)
    files.write_whole(folder / ADDRESSED_MLIR, print_module(built.module))
    device = chosen_device(module, flags).sym_name or "main"
    makers: dict[str, Any] = {
        XCLBIN: functools.partial(built.xclbin, device),
        INSTRUCTIONS: functools.partial(built.instructions, device),
        INSTRUCTION_ELF: functools.partial(built.instruction_elf, device),
        FULL_ELF: built.full_elf,
    }
    for name in wanted:
        (folder / name).write_bytes(makers[name]())
    (folder / f"{files.name_part(device, 'device')}.pdi").write_bytes(built.pdi(device))
    files.write_whole(folder / "params.txt", parameters_text(built.module))
    if warnings := [*warnings, *built.warnings]:
        (folder / _WARNINGS).write_text(to_json(warnings), "ascii")


def warnings_in(entry: Path) -> tuple[Diagnostic, ...]:
    """What the compilers said when the entry was made."""
    if not (entry / _WARNINGS).exists():
        return ()
    from tilewright.records import from_json

    return tuple(from_json(tuple[Diagnostic, ...], json.loads((entry / _WARNINGS).read_bytes())))


def _stage_objects(program: Any, contents: Mapping[str, bytes], folder: Path) -> None:
    """The compiler gets the very bytes that were hashed, under names that stay in `folder`."""
    staged = {}
    for number, (name, data) in enumerate(contents.items()):
        plain = re.sub(r".*[/\\:]", "", name, flags=re.DOTALL)
        staged[name] = plain if plain == name else f"{number}_{plain}"
        (folder / staged[name]).write_bytes(data)
    rename_objects(program, staged)


def rename_objects(program: Any, names: Mapping[str, str]) -> None:
    from xdsl.dialects.builtin import ArrayAttr, StringAttr

    def moved(name: Any) -> Any:
        if isinstance(name, ArrayAttr):
            return ArrayAttr(map(moved, name))
        return StringAttr(names.get(name.data, name.data))

    for device in program.ops:
        for op in (op for region in device.regions for op in region.ops):
            for fields in (op.attributes, op.properties):
                for key in fields.keys() & {"link_with", "link_files"}:
                    fields[key] = moved(fields[key])


def export(entry: Path, project: Path | None, outputs: Mapping[str, Any]) -> None:
    """Copies artefacts to the paths in `outputs`, and the entry's other files into `project`."""
    asked_for: list[tuple[Path, bytes]] = []
    for path in sorted(
        set(entry.iterdir()) - {entry / n for n in (cache.MANIFEST, _WARNINGS, _SOURCES)}
    ):
        target = outputs.get(path.name) or outputs.get(path.suffix)
        targets = [Path(target)] if target else []
        asked_for += [(each, path.read_bytes()) for each in targets]
        if project is not None and path.name not in outputs:
            targets.append(project / path.name)
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
            files.write_whole(target, path.read_bytes())
    note_host_code(asked_for)
