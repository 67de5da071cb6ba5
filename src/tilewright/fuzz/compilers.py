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
from tilewright.fuzz.cases import Case, unit
from tilewright.kernels.objects import KernelObject
from tilewright.kernels.sources import gather
from tilewright.settings import current_settings

STATICS = range(0x78000, 0x80000)
_PEANO_TARGET = "aie2-none-unknown-elf"
_PEANO_FLAGS = ("-O2", "-w", "-ffunction-sections", "-fdata-sections", "-fno-strict-aliasing")


def entry_of(number: int) -> str:
    return f"k{number}_run"


def _source(cases: dict[int, Case]) -> str:
    return unit(list(cases.values()), [f"k{number}_" for number in cases])


class Compiler(Protocol):
    """Made for a batch of cases."""

    def executable(self, number: int) -> ObjectFile: ...


class Native:
    """Odd seeds are compiled for size, and so is any other that would not fit."""

    def __init__(self, cases: list[Case]) -> None:
        self._cases = dict(enumerate(cases))
        self._halves = [
            self._kernel([n for n, case in self._cases.items() if case.seed % 2 == parity])
            for parity in (0, 1)
        ]

    def _kernel(self, numbers: list[int]) -> KernelObject:
        text = _source({number: self._cases[number] for number in numbers})
        return gather(text=text, name="cases.c", arch="aie2")

    @staticmethod
    def _link(kernel: KernelObject, compact: bool, number: int) -> ObjectFile:
        gatherer = units.Gatherer([units.kernel_unit(kernel, compact)])
        gatherer.find(entry_of(number))
        return link(gatherer.finish(), entry_of(number), data=STATICS)

    def executable(self, number: int) -> ObjectFile:
        parity = self._cases[number].seed % 2
        try:
            return self._link(self._halves[parity], bool(parity), number)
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

    def __init__(self, cases: list[Case]) -> None:
        clang = peano_clang()
        with tempfile.TemporaryDirectory() as name:
            (Path(name) / "cases.c").write_text(_source(dict(enumerate(cases))), "utf-8")
            command = [
                str(clang),
                f"--target={_PEANO_TARGET}",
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
        wanted = (f"**/{_PEANO_TARGET}/{each}.a" for each in ("libclang_rt.builtins", "libc"))
        paths = [path for pattern in wanted for path in (clang.parents[1] / "lib").glob(pattern)]
        self._libraries = [core_elf.read_archive(path.read_bytes(), path.name) for path in paths]

    def executable(self, number: int) -> ObjectFile:
        objects = [self._object] if self._libraries else units.with_runtime([self._object])
        return link(objects, entry_of(number), data=STATICS, libraries=self._libraries)


COMPILERS: dict[str, type[Native] | type[Peano]] = {"native": Native, "peano": Peano}
