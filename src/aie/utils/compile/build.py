"""From a module to a cache entry that holds its artefacts, named by all that they depend on."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import aie.ir
from aie.ir import Module
from aie.utils.compile.objects import ObjectSet
from tilewright import cache, files, origins
from tilewright.collector import collecting_seldom, importing
from tilewright.diagnostics import Diagnostic
from tilewright.fingerprint import code_key, folder_key
from tilewright.progress import activity
from tilewright.records import from_json, to_json
from tilewright.settings import Settings, current_settings
from tilewright.xrt.hardware import note_host_code, with_backend

XCLBIN, INSTRUCTIONS, INSTRUCTION_ELF, FULL_ELF = (
    "final.xclbin",
    "insts.bin",
    "insts.elf",
    "design.elf",
)
ADDRESSED_MLIR = "input_with_addresses.mlir"
#: Attributes of a module: the sequence that the host runs, as `device:sequence`, and flags.
ENTRY = "iron.entry"
FLAG_ATTRIBUTES = {
    "iron.expand_load_pdis": "--expand-load-pdis",
    "iron.load_pdi_to_ctrl_pkt": "--load-pdi-to-ctrl-pkt",
}
_KIND, _WARNINGS, _SOURCES = "designs", ".warnings", ".sources"
_CORES, _PARAMETERS = ".cores", "params.txt"
_LATEST = "latest-build"  # For a design, its entry with the kernels that it had last.


@functools.cache
def _compiler_identity() -> str:
    return cache.content_key(code_key("compiler"), folder_key(os.path.dirname(aie.ir.__file__)))


def files_named_by(flags: Sequence[str]) -> list[str]:
    return [path for flag in flags if os.path.isfile(path := flag.rpartition("=")[2])]


def _entry(module: Module) -> tuple[str, str]:
    device, _, sequence = module.operation.attributes.get(ENTRY, "main:").rpartition(":")
    return device, sequence


def flags_of(module: Module) -> list[str]:
    return [flag for name, flag in FLAG_ATTRIBUTES.items() if module.operation.attributes.get(name)]


def needs_full_elf(module: Module) -> bool:
    """Whether it is composed of several configurations, of which an xclbin holds but one."""
    devices = sum(op.name == "aie.device" for op in module.body.operations)
    return ENTRY in module.operation.attributes and devices > 1


def chosen_sequence(module: Module, device: Any) -> Any:
    """The module's entry if the device has it, or else the first, or else None."""
    sequences = [op for op in device.body.blocks[0] if op.name == "aie.runtime_sequence"]
    named = (op for op in sequences if op.sym_name == _entry(module)[1])
    return next(named, sequences[0]) if sequences else None


def chosen_device(module: Module, flags: Sequence[str]) -> Any:
    """The device that `--device-name` picks, or else the entry's, or "main", or else the first."""
    devices = [op for op in module.body.operations if op.name == "aie.device"]
    wanted = [flag.partition("=")[2] for flag in flags if flag.startswith("--device-name=")]
    named = {op.sym_name or "main": op for op in devices}
    return named.get(wanted[-1] if wanted else _entry(module)[0], next(iter(devices), None))


def build(
    module: Module,
    objects: ObjectSet,
    wanted: Collection[str],
    flags: Sequence[str] = (),
    use_cache: bool = True,
) -> Path:
    """The folder with the `wanted` artefacts, the PDI and the objects.

    `objects` have been collected for `module`.
    """
    settings = with_backend(current_settings())
    how = settings.backend, settings.peano_dir, sorted(wanted), list(flags), list(objects.contents)
    design = cache.content_key(
        _compiler_identity(),
        _SOURCES,
        module.digest(),
        repr(how),
        *map(files.read_bytes, files_named_by(flags)),
        b"" if use_cache else os.urandom(16),
    )
    makings = [(making.warning_flags, making.files) for making in objects.makings()]
    key = cache.content_key(design, repr(makings), *objects.contents.values())

    def fill(folder: Path) -> None:
        with activity("compiling the design"), collecting_seldom():
            earlier = cache.recall(_LATEST, design)
            if not (earlier and _relink(cache.find_entry(_KIND, earlier), objects, folder)):
                _compile(module, objects, wanted, flags, settings, folder)
        if use_cache and (folder / _CORES).exists():
            cache.remember(_LATEST, design, key)

    entry = cache.ensure_entry(_KIND, key, fill)
    _vouch_for_sources(entry)
    return entry


def _vouch_for_sources(entry: Path) -> list[str]:
    """The key holds every op's file and line, so an edit elsewhere in a script leaves them true."""
    sources: dict[str, str] = json.loads((entry / _SOURCES).read_bytes())
    for name, path in sources.items():
        origins.vouch(name, path)
    return list(sources.values())


def _write_sources(paths: Iterable[str], folder: Path) -> None:
    sources = {origins.portable(path): path for path in sorted(paths) if os.path.isabs(path)}
    (folder / _SOURCES).write_text(json.dumps(sources), "ascii")


def _write_warnings(warnings: Sequence[Diagnostic], folder: Path) -> None:
    if warnings:
        (folder / _WARNINGS).write_text(to_json(warnings), "ascii")


def _compile(
    module: Module,
    objects: ObjectSet,
    wanted: Collection[str],
    flags: Sequence[str],
    settings: Settings,
    folder: Path,
) -> None:
    with objects.checking_sources() as source_warnings:  # Clang works while Python imports.
        with importing("tilewright.compiler"):
            from aie.ir._convert import verified
            from tilewright.compiler import compile_module
            from tilewright.compiler.flags import options_from, parse_flags
            from tilewright.ir import location_of, print_module
            from tilewright.ir.builder import discard, walk
            from tilewright.passes.sequence.parameters import parameters_text

        program = verified(module.operation, rolled=True)
        ops = (program, *walk(program))
        _write_sources({at.file for op in ops if (at := location_of(op))}, folder)
        warnings = source_warnings()
    rename_objects(program, _stage_objects(objects.contents, folder)[0])
    options = options_from(parse_flags(flags)[0], settings, (folder,))
    built = compile_module(program, options, is_verified=True)
    device = chosen_device(module, flags).sym_name or "main"
    entry_device, entry = _entry(module)
    sequence = entry if entry and entry_device == device else None
    makers: dict[str, Any] = {
        ADDRESSED_MLIR: lambda: print_module(built.module).encode(),
        XCLBIN: functools.partial(built.xclbin, device),
        INSTRUCTIONS: functools.partial(built.instructions, device, sequence),
        INSTRUCTION_ELF: functools.partial(built.instruction_elf, device, sequence),
        FULL_ELF: built.full_elf,
    }
    for name in sorted(wanted, key=lambda name: name != ADDRESSED_MLIR):  # The rest lower it.
        (folder / name).write_bytes(makers[name]())
    (folder / f"{files.name_part(device, 'device')}.pdi").write_bytes(built.pdi(device))
    files.write_whole(folder / _PARAMETERS, parameters_text(built.module))
    _write_warnings([*warnings, *built.warnings], folder)
    if objects.contents and {*wanted} - {ADDRESSED_MLIR} == {XCLBIN, INSTRUCTIONS}:
        if (record := built.relinkable()) is not None:
            (folder / _CORES).write_text(to_json(record), "ascii")
    discard(program)


def _relink(earlier: Path | None, objects: ObjectSet, folder: Path) -> bool:
    """Fills `folder` from the entry of the same design with other kernels, if that can be done."""
    if earlier is None:
        return False
    from tilewright.formats.xclbin import Xclbin
    from tilewright.hostcode.relink import Relinkable, plain_objects, relink

    record = from_json(Relinkable, json.loads((earlier / _CORES).read_bytes()))
    _, contents = _stage_objects(objects.contents, folder)
    if (kernels := plain_objects(record.cores, contents)) is None:
        return False
    warnings, sources = objects.check_sources(), _vouch_for_sources(earlier)
    made = relink(Xclbin.from_bytes((earlier / XCLBIN).read_bytes()), record.cores, kernels)
    _write_sources(sources, folder)
    _write_warnings([*warnings, *record.warnings, *made.warnings], folder)
    (folder / _CORES).write_text(to_json(replace(record, cores=made.cores)), "ascii")
    (folder / XCLBIN).write_bytes(made.xclbin.to_bytes())
    (folder / f"{record.device}.pdi").write_bytes(made.xclbin.kernels[0].pdi)
    for name in (INSTRUCTIONS, ADDRESSED_MLIR, _PARAMETERS):
        if (earlier / name).exists():
            (folder / name).write_bytes((earlier / name).read_bytes())
    return True


def warnings_in(entry: Path) -> tuple[Diagnostic, ...]:
    """What the compilers said when the entry was made."""
    if not (entry / _WARNINGS).exists():
        return ()
    return tuple(from_json(tuple[Diagnostic, ...], json.loads((entry / _WARNINGS).read_bytes())))


def _stage_objects(
    contents: Mapping[str, bytes], folder: Path
) -> tuple[dict[str, str], dict[str, bytes]]:
    """The compiler gets the very bytes that were hashed, under names that stay in `folder`.

    Gives each object's new name, and the bytes by that name.
    """
    staged = {}
    for number, (name, data) in enumerate(contents.items()):
        plain = re.sub(r".*[/\\:]", "", name, flags=re.DOTALL)
        staged[name] = plain if plain == name else f"{number}_{plain}"
        (folder / staged[name]).write_bytes(data)
    return staged, {staged[name]: data for name, data in contents.items()}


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
        set(entry.iterdir()) - {entry / n for n in (cache.MANIFEST, _WARNINGS, _SOURCES, _CORES)}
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
