"""A design function, or an MLIR file, with all that is needed to compile it."""

from __future__ import annotations

import inspect
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from aie._errors import DesignTypeError, misuse, wrong_type
from aie.extras.context import mlir_mod_ctx
from aie.ir import Module, Type
from aie.utils.compile import build
from aie.utils.compile.jit.context import Build, building, compile_context
from aie.utils.compile.jit.markers import split_params
from aie.utils.compile.objects import ObjectSet
from tilewright import delivery, files
from tilewright.collector import collecting_seldom
from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.progress import activity
from tilewright.settings import current_settings
from tilewright.xrt.hardware import note_host_code

StrPath = str | os.PathLike[str]
CONFIG_NAMES = (
    *("use_cache", "compile_flags", "source_files", "include_paths"),
    *("aiecc_flags", "object_files", "full_elf"),
)
_OPTIONS = operator.attrgetter(*CONFIG_NAMES)


class _TensorParameter:
    """Stands for a tensor while the design is built, since a design must not depend on one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *unused: object) -> NoReturn:
        raise misuse(
            f"'{self._name}' is a runtime tensor, so the design cannot look at it while compiling",
            help="pass its size or type as a parameter annotated CompileTime[...]",
            error=DesignError,
        )

    __getitem__ = __len__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        self._refuse()


class Compiled(NamedTuple):
    """A design's folder of artefacts, what its sequence takes, and the files that went into it."""

    folder: Path
    kernel_name: str
    argument_types: tuple[Type, ...]
    trace_argument: int | None
    inputs: tuple[str, ...] | None  # None if they are not all known
    warnings: tuple[Diagnostic, ...]
    is_full_elf: bool
    flags: tuple[str, ...]


class DesignMade(BaseException):
    """Ends a script, past its handlers of errors, where it would compile `module`."""

    def __init__(self, module: Module) -> None:
        self.module = module


_stops: ContextVar[bool] = ContextVar("stops_at_design", default=False)


@contextmanager
def stopping_at_design() -> Iterator[None]:
    token = _stops.set(True)
    try:
        yield
    finally:
        _stops.reset(token)


def stops_at_design() -> bool:
    """Whether the caller wants a design's module, which no remembered build can give."""
    return _stops.get()


class CompilableDesign:
    """`compile_flags` and `include_paths` apply to every kernel; `object_files` are prebuilt ones.

    The function returns its module, or else makes ops directly, as inside `mlir_mod_ctx`.
    """

    def __init__(
        self,
        mlir_generator: Callable[..., Any] | StrPath,
        *,
        use_cache: bool = True,
        compile_kwargs: Mapping[str, Any] | None = None,
        compile_flags: Sequence[str] | None = None,
        source_files: Sequence[StrPath] | None = None,
        include_paths: Sequence[StrPath] | None = None,
        aiecc_flags: Sequence[str] | None = None,
        object_files: Sequence[StrPath] | None = None,
        full_elf: bool = False,
    ) -> None:
        source = mlir_generator if callable(mlir_generator) else Path(mlir_generator)
        self.mlir_generator, self.use_cache, self.full_elf = source, use_cache, full_elf
        self.generator_name: str = getattr(source, "__name__", str(source))
        self.compile_kwargs = MappingProxyType(dict(compile_kwargs or {}))
        self.compile_flags, self.aiecc_flags = tuple(compile_flags or ()), tuple(aiecc_flags or ())
        self.source_files, self.include_paths, self.object_files = (
            tuple(map(Path, paths or ())) for paths in (source_files, include_paths, object_files)
        )
        groups = split_params(source) if callable(source) else ([], [], [])
        self.compile_params, self.tensor_params, self.scalar_params = groups
        self._folder: Path | None = None
        self._artifacts: tuple[Path, Path] | None = None

    def _identity(self) -> tuple[object, ...]:
        return self.mlir_generator, self.compile_kwargs, self.options()

    def options(self) -> tuple[object, ...]:
        return _OPTIONS(self)

    def _config(self) -> dict[str, Any]:
        return dict(zip(CONFIG_NAMES, self.options(), strict=True))

    def specialize(self, **overrides: Any) -> CompilableDesign:
        """A copy with further compile-time values, or other options."""
        config = {name: overrides.pop(name, value) for name, value in self._config().items()}
        values = {**self.compile_kwargs, **overrides}
        return type(self)(self.mlir_generator, compile_kwargs=values, **config)

    def _arguments(self, generator: Callable[..., Any]) -> dict[str, Any]:
        parameters = inspect.signature(generator).parameters
        unknown = [name for name in self.compile_kwargs if name not in self.compile_params]
        required = (n for n in self.compile_params if parameters[n].default is parameters[n].empty)
        missing = [name for name in required if name not in self.compile_kwargs]
        if unknown or missing:
            problem = f"'{missing[0]}' has no value" if missing else f"'{unknown[0]}' is not one"
            raise wrong_type(
                f"the compile_kwargs do not match the CompileTime parameters of "
                f"'{self.generator_name}': {problem}",
                help=f"pass values by name for: {', '.join(self.compile_params) or 'none'}",
            )
        return {name: _TensorParameter(name) for name in self.tensor_params} | self.compile_kwargs

    def _generate(
        self, full_elf: bool, call: Callable[[], Any] | None, *, rolled: bool = False
    ) -> tuple[Module, list[Any]]:
        """The module, and the ExternalFunctions made along the way."""
        from aie.iron._naming import repeatable_names
        from aie.iron.kernel import collecting_functions

        if isinstance(self.mlir_generator, Path):
            text = files.read_text(self.mlir_generator)
            return Module.parse(text, filename=self.generator_name, rolled=rolled), []
        call = call or partial(self.mlir_generator, **self._arguments(self.mlir_generator))
        with (
            activity(f"running '{self.generator_name}' to record its design"),
            collecting_seldom(),
            building(Build(full_elf)),
            compile_context(**self.compile_kwargs),
            repeatable_names(),
            collecting_functions() as functions,
            mlir_mod_ctx() as context,
        ):
            returned = call()
        module = Module.parse(returned, rolled=rolled) if isinstance(returned, str) else returned
        if not isinstance(module, Module):
            module = context.module
        if build.chosen_device(module, ()) is None:
            advice = "end it with `return Program(...).resolve_program()`"
            raise misuse(f"'{self.generator_name}' made no design", help=advice)
        return module, functions

    def generate_mlir(self, call: Callable[[], Any] | None = None) -> Module:
        module = self._generate(self.full_elf, call)[0]
        module.operation.verify()
        return module

    def usual_artefacts(self) -> list[str]:
        return [build.FULL_ELF] if self.full_elf else [build.XCLBIN, build.INSTRUCTIONS]

    def _own_file(self) -> list[Path]:
        return [self.mlir_generator] if isinstance(self.mlir_generator, Path) else []

    def sources(
        self, full_elf: bool, search: Sequence[Path] = (), call: Callable[[], Any] | None = None
    ) -> tuple[Module, ObjectSet]:
        """Runs the function, or `call` in its place, and reads the kernels that it names."""
        from aie.iron.kernel import ExternalFunction

        module, functions = self._generate(full_elf, call, rolled=True)
        if _stops.get():
            raise DesignMade(module)
        units = (path for path in self.source_files if path.suffix in (".c", ".cc", ".cpp"))
        functions[:0] = [ExternalFunction(path.stem, source_file=path) for path in units]
        beside = (path.parent for path in (*self.object_files, *self._own_file()))
        folders = [*beside, Path(), *search]
        objects = ObjectSet(functions, folders, self.include_paths, self.compile_flags)
        objects.collect(module)
        return module, objects

    def build(
        self,
        wanted: Sequence[str] = (),
        search: Sequence[Path] = (),
        call: Callable[[], Any] | None = None,
    ) -> Compiled:
        """Compiles what the cache lacks. Of several configurations it makes a full ELF."""
        wanted = wanted or self.usual_artefacts()
        module, objects = self.sources(build.FULL_ELF in wanted, search, call)
        if build.needs_full_elf(module):
            wanted = [build.FULL_ELF, *{build.ADDRESSED_MLIR}.intersection(wanted)]
        flags = (*self.aiecc_flags, *build.flags_of(module))
        self._folder = build.build(module, objects, wanted, flags, self.use_cache)
        device = build.chosen_device(module, flags)
        sequence = build.chosen_sequence(module, device)
        entry = sequence.body.blocks[0] if sequence else None
        traces = [op for op in entry or () if op.name == "aie.trace.host_config"]
        types = tuple(value.type for value in entry.arguments) if entry else ()
        places = (op.arg_idx or len(types) for op in traces if not op.reuse_output_buffer)
        flag_files = build.files_named_by(self.aiecc_flags)
        inputs = (*objects.inputs, *map(str, (*self._own_file(), *self.source_files)), *flag_files)
        return Compiled(
            self._folder,
            f"{device.sym_name or 'main'}:{sequence.sym_name if sequence else 'sequence'}",
            types,
            next(places, None),
            inputs if objects.knows_all_inputs() else None,
            build.warnings_in(self._folder),
            build.FULL_ELF in wanted,
            flags,
        )

    def compile(
        self,
        xclbin_path: StrPath | None = None,
        inst_path: StrPath | None = None,
        elf_path: StrPath | None = None,
        full_elf_path: StrPath | None = None,
        pdi_path: StrPath | None = None,
    ) -> tuple[Path, Path | None]:
        """Gives the xclbin and the instructions, or the full ELF and None.

        They are in the cache unless paths are given; then `<name>.prj` gets the other files.
        """
        paths = {build.XCLBIN: xclbin_path, build.INSTRUCTIONS: inst_path}
        if self.full_elf or full_elf_path is not None:
            paths = {build.FULL_ELF: full_elf_path}
        elif (xclbin_path is None) != (inst_path is None):
            raise misuse("xclbin_path and inst_path must be set together")
        elif xclbin_path is None and (elf_path or pdi_path):
            raise misuse("elf_path and pdi_path require explicit xclbin_path and inst_path")
        elif elf_path is not None:
            paths[build.INSTRUCTION_ELF] = elf_path
        outputs = {name: Path(path).absolute() for name, path in paths.items() if path}
        project = next((path.with_suffix(".prj") for path in outputs.values()), None)
        wanted = [*paths, *[build.ADDRESSED_MLIR] * bool(project)]
        compiled = self.build(wanted, [project, project.parent] if project else [])
        if compiled.is_full_elf and build.FULL_ELF not in paths:
            if outputs:
                message = "an xclbin holds one configuration, and this design has several"
                raise misuse(message, help="pass full_elf_path instead")
            paths = {build.FULL_ELF: None}
        delivery.report(compiled.warnings, current_settings())
        folder = compiled.folder
        if project is not None:
            build.export(folder, project, {**outputs, ".pdi": pdi_path})
            self._folder = project
        image, *others = (outputs.get(name, folder / name) for name in paths)
        if project is None:
            note_host_code([(image, files.read_bytes(image))])
        self._artifacts = (image, others[0]) if others else None
        return self._artifacts or (image, None)

    def get_artifacts(self) -> tuple[Path, Path] | None:
        return self._artifacts

    def get_pdi_paths(self) -> list[Path]:
        return sorted(self._folder.glob("*.pdi")) if self._folder else []

    def get_pdi_path(self, device_name: str | None = None) -> Path | None:
        return next((pdi for pdi in self.get_pdi_paths() if device_name in (None, pdi.stem)), None)

    def to_json(self) -> str:
        """All but the function. Compile-time values that JSON lacks become strings."""
        named = {"version": 1, "generator_name": self.generator_name}
        fields = {**named, "compile_kwargs": dict(self.compile_kwargs), **self._config()}
        return json.dumps(fields, default=lambda v: v.as_posix() if isinstance(v, Path) else str(v))

    @classmethod
    def from_json(
        cls, json_str: str, generator: Callable[..., Any] | None = None
    ) -> CompilableDesign:
        if generator is None:
            raise misuse("the generator must be supplied, because JSON cannot hold a function")
        fields = json.loads(json_str)
        kept = fields.keys() & {*CONFIG_NAMES, "compile_kwargs"}
        return cls(generator, **{name: fields[name] for name in kept})

    def _repr_html_(self) -> str | None:
        """In a notebook, the placed and routed array; nothing while a value is still missing."""
        from tilewright.report.picture import design_picture
        from tilewright.sim.describe import describe_design

        try:
            compiled = self.build([build.XCLBIN, build.INSTRUCTIONS])
        except DesignTypeError:
            return None
        if compiled.is_full_elf:
            return None
        return design_picture(describe_design(files.read_bytes(compiled.folder / build.XCLBIN)))

    def __repr__(self) -> str:
        return f"CompilableDesign({self.generator_name!r}, {dict(self.compile_kwargs)})"
