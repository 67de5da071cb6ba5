"""The cores that are modelled, by the name that a device or the flags of an ELF give."""

from __future__ import annotations

from tilewright.diagnostics import DesignError
from tilewright.isa.aie2 import AIE2
from tilewright.isa.aie2p import AIE2P
from tilewright.isa.target import CoreTarget

CORES = {core.name: core for core in (AIE2, AIE2P)}
ARCHITECTURES = tuple(CORES)
#: What a command takes text to be written for, without `--arch`.
DEFAULT_ARCHITECTURE = AIE2.name


def core_target(architecture: str) -> CoreTarget:
    if architecture not in CORES:
        raise DesignError(
            f"{architecture.upper()} machine code is not modelled",
            kind="unmodelled",
            help="AIE2 and AIE2P, the cores of npu1 and npu2, are",
        )
    return CORES[architecture]
