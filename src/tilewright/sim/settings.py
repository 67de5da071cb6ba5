"""How the simulator is asked to run. The environment carries this to every process of a test."""

from __future__ import annotations

import os
from typing import NamedTuple

from tilewright.diagnostics import InputError

FAMILIES = ("npu1", "npu2")


class Settings(NamedTuple):
    strict: bool = False  # warnings stop the run
    checks: bool = True  # in core code
    seed: int = 0  # 0 is the default schedule
    watchdog: float = 30.0  # seconds
    timeline: bool = False
    details: bool = False  # the journal gets the array's layout and where the time went
    checksums: bool = False  # the journal gets those of each run's buffers
    journal: str = ""  # a folder that receives each run's findings and summary
    silicon_errata: bool = False  # machine code loses the stores that a chip loses

    @staticmethod
    def from_environment() -> Settings:
        values = []
        for name, default in Settings._field_defaults.items():
            text = os.environ.get(f"TILEWRIGHT_{name.upper()}", "")
            try:
                values.append(_parsed(text, default) if text else default)
            except ValueError:
                raise InputError(
                    f"TILEWRIGHT_{name.upper()} is '{text}', which is not a number from 0 up"
                ) from None
        return Settings(*values)  # type: ignore[arg-type]

    def environment(self) -> dict[str, str]:
        return {
            f"TILEWRIGHT_{name.upper()}": str(int(value) if isinstance(value, bool) else value)
            for name, value in self._asdict().items()
        }


def _parsed(text: str, default: object) -> object:
    if isinstance(default, str):
        return text
    number = float(text) if isinstance(default, float) else int(text)
    if not number >= 0:
        raise ValueError(text)
    return bool(number) if isinstance(default, bool) else number


def simulated_family() -> str:
    """Which NPU this computer is taken to have."""
    family = os.environ.get("TILEWRIGHT_DEVICE") or "npu2"
    if family not in FAMILIES:
        raise InputError(f"TILEWRIGHT_DEVICE is '{family}'", help="set it to npu1 or npu2")
    return family
