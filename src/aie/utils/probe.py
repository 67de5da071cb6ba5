"""Whether designs can run here, stage by stage. The simulator counts as an NPU, and says so."""

from __future__ import annotations

import platform
import shutil
from collections.abc import Callable
from typing import Any

from tilewright import __version__
from tilewright.diagnostics import TilewrightError
from tilewright.frozen import frozen
from tilewright.installation.neighbours import refuse_second_aie
from tilewright.settings import current_settings
from tilewright.xrt.hardware import choose_device, with_backend


@frozen
class Check:
    """`ok` is None for what could not be found out."""

    name: str
    ok: bool | None
    detail: str
    remedy: str | None = None
    exc: BaseException | None = None

    @property
    def failed(self) -> bool:
        return self.ok is False

    def _explained(self) -> str:
        return "; ".join(filter(None, [self.detail, None if self.ok else self.remedy]))

    def __str__(self) -> str:
        state = "failed" if self.failed else "ok" if self.ok else "unknown"
        return f"{self.name:<10}{state:<8}{self._explained()}"


def _stage(name: str, describe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, describe())
    except TilewrightError as error:
        return Check(name, False, error.diagnostic.message, error.diagnostic.help, error)


def _part_of_xrt(name: str, part: str) -> Check:
    """XRT has opened the chip if it is chosen, so all of XRT's parts work."""

    def describe() -> str:
        is_chip = choose_device(current_settings()).is_chip
        return f"XRT's own {part}" if is_chip else f"Tilewright's simulated {part}"

    return _stage(name, describe)


def check_platform() -> Check:
    python = f"Python {platform.python_version()}"
    return Check("platform", True, f"{python} on {platform.system()} {platform.machine()}")


def check_hardware() -> Check:
    return _stage("hardware", lambda: str(choose_device(current_settings())))


def check_driver() -> Check:
    return _part_of_xrt("driver", "driver")


def check_runtime() -> Check:
    return _part_of_xrt("runtime", "runtime")


def check_bindings() -> Check:
    return _part_of_xrt("bindings", "pyxrt")


def _toolchain() -> str:
    refuse_second_aie()
    settings = with_backend(current_settings())
    if settings.backend == "peano":
        from tilewright.backends.peano.backend import checked_tools

        checked_tools(settings)
    return f"Tilewright {__version__}, with the back end '{settings.backend}'"


def check_toolchain() -> Check:
    return _stage("toolchain", _toolchain)


def xrt_smi_path() -> str | None:
    """The one on PATH."""
    return shutil.which("xrt-smi")


def probe(include_deferred: bool = True) -> list[Check]:
    """Each stage before those that depend on it. `bindings` is the deferred one."""
    below = check_platform, check_hardware, check_driver, check_runtime
    return [stage() for stage in (*below, *[check_bindings] * include_deferred, check_toolchain)]


def failures(include_deferred: bool = True) -> list[Check]:
    return [check for check in probe(include_deferred) if check.failed]


def first_actionable(include_deferred: bool = True) -> Check | None:
    return next(iter(failures(include_deferred)), None)


def npu_unavailable_reason() -> str | None:
    """None if designs can run."""
    first = first_actionable()
    return first._explained() if first else None


def summary() -> str:
    first = first_actionable()
    verdict = f"Designs cannot run: mend '{first.name}' first." if first else "Designs can run."
    return "\n".join([*map(str, probe()), verdict])


def as_dict() -> dict[str, Any]:
    """In a form that JSON keeps."""
    checks, kept = probe(), ("name", "ok", "detail", "remedy")
    rows = [{field: getattr(check, field) for field in kept} for check in checks]
    return {"checks": rows, "usable": not any(check.failed for check in checks)}
