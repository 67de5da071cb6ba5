"""The compilers under test. Each turns cases into objects, from which a case's entry is linked."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Protocol

from tilewright.backends.native.link import units
from tilewright.backends.native.link.linker import ProgramTooLargeError, link
from tilewright.diagnostics import DesignError, InputError
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ObjectFile
from tilewright.fuzz.cases import Case, file_name, unit
from tilewright.isa.target import CoreTarget
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.sources import gather
from tilewright.settings import current_settings

_PEANO_FLAGS = ("-O2", "-w", "-ffunction-sections", "-fdata-sections", "-fno-strict-aliasing")


def entry_of(number: int) -> str:
    return f"k{number}_run"


def _statics(target: CoreTarget) -> range:
    """The upper half of the core's own memory. The stack has the lower."""
    return target.memory.own[len(target.memory.own) // 2 :]


def _source(cases: dict[int, Case]) -> str:
    return unit(list(cases.values()), [f"k{number}_" for number in cases])


def _for_size(case: Case) -> bool:
    return case.seed % 8 < 2


class Compiler(Protocol):
    """Made for a batch of cases."""

    def executable(self, number: int) -> ObjectFile: ...


class Native:
    """A quarter of the seeds are compiled for size, and so is any other that would not fit."""

    def __init__(self, target: CoreTarget, cases: list[Case]) -> None:
        self._target = target
        self._cases = dict(enumerate(cases))
        self._kernels = {
            compact: self._kernel([n for n, case in enumerate(cases) if _for_size(case) == compact])
            for compact in {*map(_for_size, cases)}
        }

    def _kernel(self, numbers: list[int]) -> KernelObject:
        text = _source({number: self._cases[number] for number in numbers})
        return gather(text=text, name=file_name(self._cases.values()), arch=self._target.name)

    def _link(self, kernel: KernelObject, compact: bool, number: int) -> ObjectFile:
        gatherer = units.Gatherer(
            self._target, [units.kernel_unit(kernel, compact, is_checked=True)]
        )
        gatherer.find(entry_of(number))
        return link(self._target, gatherer.finish(), entry_of(number), data=_statics(self._target))

    def executable(self, number: int) -> ObjectFile:
        compact = _for_size(self._cases[number])
        try:
            return self._link(self._kernels[compact], compact, number)
        except ProgramTooLargeError:
            return self._link(self._kernel([number]), True, number)


def peano_clang() -> Path:
    from tilewright.backends.peano.backend import peano_home

    tools = peano_home(current_settings()) / "bin"
    if clang := shutil.which("clang", path=tools):
        return Path(clang)
    raise InputError(f"Peano's 'clang' is missing from '{tools}'")


class Peano:
    """Its own libraries supply division and the like, or else our runtime does."""

    def __init__(self, target: CoreTarget, cases: list[Case]) -> None:
        self._target = target
        clang, triple = peano_clang(), f"{target.name}-none-unknown-elf"
        with tempfile.TemporaryDirectory() as name:
            (Path(name) / "cases.c").write_text(_source(dict(enumerate(cases))), "utf-8")
            command = [
                str(clang),
                f"--target={triple}",
                *_PEANO_FLAGS,
                "-c",
                "cases.c",
                "-o",
                "cases.o",
            ]
            result = subprocess.run(
                command, cwd=name, capture_output=True, errors="replace", check=False
            )
            if result.returncode:
                raise DesignError(f"Peano's clang failed:\n{result.stderr.strip()}")
            self._object = core_elf.read((Path(name) / "cases.o").read_bytes(), "Peano's object")
        wanted = (f"**/{triple}/{each}.a" for each in ("libclang_rt.builtins", "libc"))
        paths = [path for pattern in wanted for path in (clang.parents[1] / "lib").glob(pattern)]
        self._libraries = [core_elf.read_archive(path.read_bytes(), path.name) for path in paths]

    def executable(self, number: int) -> ObjectFile:
        objects = (
            [self._object] if self._libraries else units.with_runtime(self._target, [self._object])
        )
        return link(
            self._target,
            objects,
            entry_of(number),
            data=_statics(self._target),
            libraries=self._libraries,
        )


COMPILERS: dict[str, type[Native] | type[Peano]] = {"native": Native, "peano": Peano}
