"""The cores that are modelled, by the name that a device or the flags of an ELF give."""

from __future__ import annotations

from tilewright.diagnostics import DesignError
from tilewright.isa.aie2 import AIE2
from tilewright.isa.target import CoreTarget

ARCHITECTURES = ("aie2", "aie2p")
CORES = {core.name: core for core in (AIE2,)}
#: What a command takes text to be written for, without `--arch`.
DEFAULT_ARCHITECTURE = AIE2.name


def core_target(architecture: str) -> CoreTarget:
    if architecture not in CORES:
        raise DesignError(
            f"{architecture.upper()} machine code is not modelled",
            kind="unmodelled",
            help="only AIE2, the core of npu1, has an instruction table",
        )
    return CORES[architecture]
