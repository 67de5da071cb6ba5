"""AMD's wheel in the same environment, where both want the package `aie` and the same commands."""

from __future__ import annotations

import importlib.util
from importlib import metadata
from pathlib import Path

from tilewright.diagnostics import InputError

_WHEELS = ("mlir_aie", "mlir_aie_no_rtti")
_TWO_ENVIRONMENTS = "to have both, give each a virtual environment of its own"


def refuse_second_aie() -> None:
    for wheel in _WHEELS:
        for found in metadata.distributions(name=wheel):
            raise InputError(
                f"{wheel} {found.version} is installed too, and both provide the package 'aie' "
                "and commands such as aiecc, so one has replaced parts of the other",
                help=f"run `pip uninstall {wheel}`, then `pip install --force-reinstall "
                f"--no-deps tilewright`; {_TWO_ENVIRONMENTS}",
            )
    spec, ours = importlib.util.find_spec("aie"), Path(__file__).resolve().parents[2] / "aie"
    if spec and spec.origin and Path(spec.origin).resolve().parent != ours:
        raise InputError(
            f"`import aie` finds '{Path(spec.origin).parent}', which is not Tilewright's",
            help="take its folder off PYTHONPATH, where mlir-aie's env_setup.sh puts it; "
            + _TWO_ENVIRONMENTS,
        )
