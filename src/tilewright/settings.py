"""What the user has chosen.

An entry point (a command, a call of a design, opening a device) asks `current_settings()` once, and
passes the answer down. The environment carries the same choices to every process of a test.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from tilewright import environment
from tilewright.diagnostics import InputError

FAMILIES = ("npu1", "npu2")
CHIP = "chip"
BACKENDS = ("host", "native", "peano")
_USEFUL_THREADS = 4  # One of them moves all data, and more would wait for it.


class Settings(NamedTuple):
    """Each field is set by the variable `TILEWRIGHT_<FIELD>`, unless it has a name of AMD's."""

    device: str = ""  # a family to simulate, or CHIP to insist on a real NPU
    backend: str = ""  # unless named, the host's; `xrt.hardware.with_backend` picks for a chip
    strict: bool = False  # warnings stop the run
    checks: bool = True  # in core code
    seed: int = 0  # 0 is the default schedule
    threads: int = 0  # the simulator's; 0 is one for each processor, up to _USEFUL_THREADS
    watchdog: float = 30.0  # seconds
    debug: bool = False  # host code is built for a debugger, and there is no watchdog
    numerics: bool = False  # host code reports new NaNs and infinities, and lossy narrowings
    timeline: bool = False
    details: bool = False  # the journal gets the array's layout and where the time went
    checksums: bool = False  # the journal gets those of each run's buffers
    journal: str = ""  # a folder that receives each run's findings and summary
    silicon_errata: bool = True  # machine code loses the stores that a chip loses
    diagnostics: str = ""  # "lines" makes --verify-diagnostics ignore the wording
    peano_dir: str = ""
    aie_api_dir: str = ""  # AMD's headers, for Peano
    context_cache_size: int = 0  # 0 is as many as the device allows
    bf16_emulation: bool = False  # Triton computes float32 in bfloat16
    triton_backend: str = ""

    @property
    def family(self) -> str:
        """Which NPU the simulator is."""
        return self.device if self.device in FAMILIES else "npu2"

    @property
    def thread_count(self) -> int:
        """A debugger follows one thread."""
        return 1 if self.debug else self.threads or min(os.cpu_count() or 1, _USEFUL_THREADS)

    def environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {
            variable: str(int(value) if isinstance(value, bool) else value)
            for variable, value, usual in zip(_VARIABLES, self, Settings(), strict=True)
            if value != usual or environment.variable(variable)
        }


_FOREIGN_VARIABLES = {
    "peano_dir": "PEANO_INSTALL_DIR",
    "aie_api_dir": "AIE_API_INCLUDE_DIR",
    "context_cache_size": "XRT_CONTEXT_CACHE_SIZE",
    "bf16_emulation": "AMD_TRITON_NPU_BF16_EMULATION",
    "triton_backend": "TRITON_DEFAULT_BACKEND",
}
_VARIABLES = tuple(_FOREIGN_VARIABLES.get(n, f"TILEWRIGHT_{n.upper()}") for n in Settings._fields)
_CHOICES = {"device": (*FAMILIES, CHIP), "backend": BACKENDS}
_configured: ContextVar[Settings | None] = ContextVar("settings", default=None)


def _checked(field: str, value: Any, label: str) -> Any:
    """`value`, which may be text, as the field's type."""
    kind = type(Settings._field_defaults[field])
    if field in _CHOICES and value not in _CHOICES[field]:
        raise InputError(f"{label} is '{value}', not one of {', '.join(_CHOICES[field])}")
    if kind is str:
        return str(value)
    with contextlib.suppress(TypeError, ValueError):
        if (number := float(value) if kind is float else int(value)) >= 0:
            return kind(number)
    raise InputError(f"{label} is '{value}', which is not a number from 0 up")


@environment.remembered
def _from_environment() -> Settings:
    return Settings(
        **{
            field: _checked(field, text, variable)
            for field, variable in zip(Settings._fields, _VARIABLES, strict=True)
            if (text := environment.variable(variable))
        }
    )


def current_settings() -> Settings:
    """Those of the innermost `configured` block, or else those of the environment."""
    return _configured.get() or _from_environment()


@contextlib.contextmanager
def configured(**changes: Any) -> Iterator[Settings]:
    """Changes settings for this thread within the block, as in `configured(device="npu1")`.

    The keywords are the names of the `TILEWRIGHT_` variables, in lower case.
    """
    if unknown := changes.keys() - set(Settings._fields):
        raise InputError(
            f"there is no setting '{min(unknown)}'",
            help=f"choose from {', '.join(Settings._fields)}",
        )
    chosen = current_settings()._replace(
        **{k: _checked(k, value, k) for k, value in changes.items()}
    )
    token = _configured.set(chosen)
    try:
        yield chosen
    finally:
        _configured.reset(token)


class CacheSettings(NamedTuple):
    """These belong to the process, since its threads share what is loaded from the cache."""

    home: str  # empty for the user's cache folder
    megabytes: int


@environment.remembered
def cache_settings() -> CacheSettings:
    home = environment.variable("NPU_CACHE_HOME")
    megabytes = environment.variable("TILEWRIGHT_CACHE_MB") or "2048"
    if not megabytes.isdecimal():
        raise InputError(f"TILEWRIGHT_CACHE_MB is '{megabytes}', but must be a whole number")
    return CacheSettings(home, int(megabytes))


def shows_progress() -> bool:
    """Logs and piped output stay the same from run to run, unless progress is asked for."""
    asked = environment.variable("TILEWRIGHT_PROGRESS")
    return bool(sys.stderr) and (asked != "0" if asked else sys.stderr.isatty())
