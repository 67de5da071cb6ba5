"""What makes each op valid beyond its shape. Importing a module here registers its rules."""

from tilewright.ir.verifiers import (
    array,
    control_code,
    dma,
    objectfifo,
    pools,
    sequence,
    streams,
    trace,
)
from tilewright.ir.verifiers.registry import Scope, check

__all__ = [
    "Scope",
    "array",
    "check",
    "control_code",
    "dma",
    "objectfifo",
    "pools",
    "sequence",
    "streams",
    "trace",
]
