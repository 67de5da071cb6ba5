"""Finding or making the object file behind each `link_with` of a module."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from aie._errors import misuse
from aie.dialects._target_model import TargetModel
from aie.ir import Module, Operation
from tilewright import files
from tilewright.diagnostics import DesignError, Diagnostic, InputError, Note
from tilewright.progress import activity

if TYPE_CHECKING:
    from aie.iron.kernel import ExternalFunction
    from tilewright.kernels.objects import KernelObject, Making


def kernel_object(
    function: ExternalFunction, arch: str, folders: Sequence[Path] = (), flags: Sequence[str] = ()
) -> KernelObject:
    """Reads the function's source and headers. Nothing is compiled."""
    from tilewright.kernels.sources import gather

    recipe = function.recipe
    try:
        return gather(
            recipe.source_file,
            text=recipe.source_string,
            name=f"{function.source_name}.cc",
            arch=arch,
            include_dirs=[*recipe.include_dirs, *folders],
            flags=[*recipe.compile_flags, *flags],
            symbol_prefix=function.symbol_prefix,
        )
    except InputError as error:
        raise misuse(error.diagnostic.message, at=function.location) from None


def _linked_names(device: Operation) -> Iterator[tuple[str, Operation]]:
    for op in device.body.blocks[0].operations:
        fields = op.attributes
        for name in filter(None, (fields.get("link_with"), *(fields.get("link_files") or ()))):
            yield name, op


@dataclass(eq=False, repr=False)
class ObjectSet:
    """`contents` is each object by its name in the module. `inputs` is every file read for them."""

    functions: Sequence[ExternalFunction] = ()
    search: Sequence[Path] = ()
    include_dirs: Sequence[Path] = ()
    flags: Sequence[str] = ()
    contents: dict[str, bytes] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)
    compiled: list[tuple[ExternalFunction, KernelObject]] = field(default_factory=list)
    has_strangers: bool = False  # objects of functions that the design did not make or call

    def collect(self, module: Module) -> None:
        for device in module.body.operations:
            if device.name == "aie.device":
                arch = TargetModel(device.device).tables.arch.value
                for name, op in _linked_names(device):
                    if name not in self.contents:
                        self._add(name, op, arch, module.kernels)

    def _add(
        self, name: str, user: Operation, arch: str, called: Sequence[ExternalFunction]
    ) -> None:
        from aie.iron.kernel import ExternalFunction

        makers = [f for f in called if f.object_file_name == name]
        makers = makers or [f for f in self.functions if f.object_file_name == name][-1:]
        if not makers and self._add_file(name, user):
            return
        if not makers and name in ExternalFunction._instances.by_object:
            makers, self.has_strangers = [ExternalFunction._instances.by_object[name]], True
        if makers:
            self._add_made(name, makers, arch)

    def _add_file(self, name: str, user: Operation) -> bool:
        """An object that is not found is the compiler's to report, if a core needs it."""
        beside_design = [Path(user.location.file).parent] if user.location else []
        for folder in (*self.search, *beside_design):
            self.inputs.add(os.path.abspath(folder / name))
            if (folder / name).is_file():
                self.contents[name] = files.read_bytes(folder / name)
                return True
        return False

    def _add_made(self, name: str, makers: list[ExternalFunction], arch: str) -> None:
        first = makers[0]
        made = kernel_object(first, arch, self.include_dirs, self.flags)
        for other in makers[1:]:
            if other.recipe != first.recipe:
                raise misuse(
                    f"two kernels with different sources or flags are both built into '{name}'",
                    Note("the other one is made here", first.location),
                    help="give one another object_file_name",
                    at=other.location,
                )
            if other.symbol_prefix not in (None, first.symbol_prefix):
                made = made.renamed({other.source_name: other.name})
        self.contents[name] = made.to_bytes()
        assert made.making is not None
        self.inputs.update(made.making.files, made.making.absent)
        self.compiled.append((first, made))

    def knows_all_inputs(self) -> bool:
        return not self.has_strangers and all(making.is_complete for making in self.makings())

    def makings(self) -> list[Making]:
        return [made.making for _, made in self.compiled if made.making]

    @contextmanager
    def checking_sources(self) -> Iterator[Callable[[], list[Diagnostic]]]:
        """Compiles the kernels beside the block, which gets a function that waits for warnings."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = [pool.submit(_check_source, *pair) for pair in self.compiled]
            yield lambda: [warning for job in jobs for warning in job.result()]

    def check_sources(self) -> list[Diagnostic]:
        """Compiles the kernels, for their warnings. A failure names the line that asked for one."""
        with self.checking_sources() as warnings:
            return warnings()


def _check_source(function: ExternalFunction, made: KernelObject) -> list[Diagnostic]:
    from tilewright.hostcode.units import source_warnings

    try:
        with activity(f"the kernel '{made.name}'"):
            return source_warnings(made)
    except DesignError as error:
        problem = error.diagnostic
        notes = (
            *problem.notes,
            Note(f"the kernel '{function.name}' is made here", function.location),
        )
        raise DesignError(
            problem.message,
            problem.location,
            notes=notes,
            help=problem.help,
            kind=problem.kind,
            further=error.diagnostics[1:],
        ) from None
