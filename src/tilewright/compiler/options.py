"""What can be chosen about a build, and the `aiecc` flags that choose it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tilewright.diagnostics import InputError

BACKENDS = ("host", "native", "peano")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def _default_backend() -> str:
    backend = os.environ.get("TILEWRIGHT_BACKEND") or "host"
    if backend not in BACKENDS:
        raise InputError(f"TILEWRIGHT_BACKEND is '{backend}', not one of {', '.join(BACKENDS)}")
    return backend


@dataclass(frozen=True)
class Options:
    search_dirs: tuple[Path, ...] = (Path(),)
    """Where to look for kernel objects and ELF files."""
    backend: str = field(default_factory=_default_backend)
    allow_missing_kernels: bool = False
    jobs: int = 1
    """How many cores an external compiler works on at once; 0 leaves it to Python's thread pool."""
    kernel_name: str = "MLIR_AIE"
    instance_name: str = "MLIRAIE"
    kernel_id: int = 0x901
    cores_per_col: int = -1
    alloc_scheme: str = ""
    dynamic_objfifos: bool = True
    packet_sw_objfifos: bool = False
    ctrl_pkt_overlay: bool = False
    expand_load_pdis: bool = False
    load_pdi_to_ctrl_pkt: bool = False
    materialize: bool = True
    fold_ddr_addr_offset: bool = True

    @staticmethod
    def from_flags(flags: Sequence[str], **given: Any) -> Options:
        """Reads flags as `aiecc` does; those that only choose its outputs have no effect here."""
        from tilewright.compiler.flags import parse_flags

        return Options.from_namespace(parse_flags(flags)[0], **given)

    @staticmethod
    def from_namespace(flags: argparse.Namespace, **given: Any) -> Options:
        chosen = {f.name: getattr(flags, f.name, None) for f in fields(Options)}
        return Options(**{key: value for key, value in chosen.items() if value is not None} | given)


def truth(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise argparse.ArgumentTypeError(f"'{text}' is neither true nor false")
    return _TRUTH[text.lower()]
