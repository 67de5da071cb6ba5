"""The one rule that says whether designs run on a chip or on the simulator, and what follows."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from tilewright import files
from tilewright.collector import importing
from tilewright.diagnostics import DesignError, InputError
from tilewright.settings import CHIP, Settings
from tilewright.xrt import PYXRT_FOLDER

#: What the name of a device of each family contains, in one driver or another.
MODELS = {
    "npu1": ["npu1", "Phoenix"],
    "npu2": ["npu2", "npu4", "npu5", "npu6", "Strix", "Krackan", "Gorgon Point"],
}
_SIMULATED_PYXRT = "tilewright.xrt.pyxrt"
_ARTEFACT_SUFFIXES = (".xclbin", ".elf", ".pdi")


class Choice(NamedTuple):
    """Where designs run. `xrt` is XRT's own `pyxrt`, if that is on a chip."""

    family: str
    reason: str
    xrt: Any = None

    @property
    def is_chip(self) -> bool:
        return self.xrt is not None

    @property
    def pyxrt(self) -> Any:
        with importing(_SIMULATED_PYXRT):
            return self.xrt or importlib.import_module(_SIMULATED_PYXRT)

    @property
    def name(self) -> str:
        return f"{'real' if self.is_chip else 'simulated'} {self.family}"

    def __str__(self) -> str:
        return f"{self.name}, because {self.reason}"


class _NoChip(Exception):
    """Says why XRT, which is installed, gives no NPU."""


def family_of(model: str) -> str | None:
    return next((kind for kind, names in MODELS.items() if any(n in model for n in names)), None)


def imported_xrt() -> Any:
    """XRT's own `pyxrt`, if this process has imported it."""
    module = sys.modules.get("pyxrt")
    is_shim = Path(getattr(module, "__file__", None) or "").parent == PYXRT_FOLDER
    return None if is_shim or getattr(module, "__name__", "") == _SIMULATED_PYXRT else module


def _installed_xrt() -> ModuleSpec | None:
    """Ours may come first on the path, and must not hide it."""
    return PathFinder.find_spec("pyxrt", [at for at in sys.path if Path(at) != PYXRT_FOLDER])


@functools.cache
def _load(origin: str) -> Any:
    spec = importlib.util.spec_from_file_location("pyxrt", origin)
    assert spec and spec.loader
    before = sys.modules.get("pyxrt")
    try:
        module = sys.modules["pyxrt"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return sys.modules["pyxrt"]
    except (ImportError, OSError) as error:
        sys.modules.pop("pyxrt", None)
        raise _NoChip(f"XRT's pyxrt does not load ({error})") from None
    finally:
        if before:
            sys.modules["pyxrt"] = before


def _open_chip() -> Choice | None:
    if not (xrt := imported_xrt()):
        if not (spec := _installed_xrt()) or not spec.origin:
            return None
        xrt = _load(spec.origin)
    try:
        model = xrt.device(0).get_info(xrt.xrt_info_device.name)
    except (RuntimeError, OSError, ValueError, IndexError) as error:
        raise _NoChip(f"XRT opens no device ({error})") from None
    if not (family := family_of(model)):
        raise _NoChip(f"XRT's device '{model}' is neither an npu1 nor an npu2")
    return Choice(family, f"XRT has the NPU '{model}'", xrt)


@functools.cache
def _what_is_present(insists: bool) -> Choice:
    """Asked once, so that the tensors and designs of a process cannot end up on two devices."""
    family, reason = Settings().family, "XRT's pyxrt is not installed"
    try:
        if chip := _open_chip():
            return chip
    except _NoChip as problem:
        reason = str(problem)
        if not insists:  # Whoever installed XRT expects a chip.
            print(f"note: {reason}, so designs run on a simulated {family}", file=sys.stderr)
    if insists:
        advice = "unset it, or set it to npu1 or npu2, to use the simulator"
        raise InputError(f"TILEWRIGHT_DEVICE is {CHIP}, but {reason}", help=advice)
    return Choice(family, reason)


def asks_for_simulator(settings: Settings) -> str | None:
    """The setting that does."""
    if settings.device:
        return None if settings.device == CHIP else f"TILEWRIGHT_DEVICE is {settings.device}"
    return "TILEWRIGHT_BACKEND is host" if settings.backend == "host" else None


def choose_device(settings: Settings) -> Choice:
    """The simulator if a setting asks for it, or else the chip if XRT opens one."""
    if reason := asks_for_simulator(settings):
        return Choice(settings.family, reason)
    return _what_is_present(settings.device == CHIP)


def machine_code_backend(settings: Settings) -> str:
    from tilewright.kernels.peano import find_peano

    if settings.backend in ("native", "peano"):
        return settings.backend
    return "peano" if find_peano(settings) else "native"


def with_backend(settings: Settings) -> Settings:
    """Unless a back end was named, the one whose code the chosen device runs."""
    if settings.backend:
        return settings
    is_chip = choose_device(settings).is_chip
    return settings._replace(backend=machine_code_backend(settings) if is_chip else "host")


def note_host_code(artefacts: Iterable[tuple[str | os.PathLike[str], bytes | str]]) -> None:
    """Says which of the files that were just written only the simulator can run."""
    from tilewright.hostcode.image import holds_image

    names = [f"'{at}'" for at, data in artefacts if isinstance(data, bytes) and holds_image(data)]
    if names:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        print(
            f"note: only the simulator can run {', '.join(names[:3])}{more}; for a chip, "
            "use `tilewright export` or TILEWRIGHT_BACKEND=native",
            file=sys.stderr,
        )


def refuse_host_code(path: str | os.PathLike[str]) -> None:
    """For a file on its way to a chip, whose cores would stop at once and the run time out."""
    from tilewright.hostcode.image import holds_image

    if holds_image(files.read_bytes(path)):
        raise DesignError(
            f"'{path}' holds code for this computer's processor, which a chip cannot run",
            help="build it again with TILEWRIGHT_BACKEND=native or peano, or simulate it with "
            "TILEWRIGHT_DEVICE=npu1 or npu2",
            kind="simulator-only",
        )


def refuse_host_code_among(arguments: Iterable[str]) -> None:
    """A host program talks to XRT by itself, so only its command line can be checked."""
    for word in arguments:
        for path in {word, word.partition("=")[2]}:
            if path.lower().endswith(_ARTEFACT_SUFFIXES) and os.path.isfile(path):
                refuse_host_code(path)
