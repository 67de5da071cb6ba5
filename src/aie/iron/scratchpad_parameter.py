"""A number that the host can change between runs without touching the instructions."""

from __future__ import annotations

from typing import Any

from aie.dialects._aiex_ops_gen import ReadScratchpadParameterOp, ScratchpadParameterOp
from aie.helpers.util import NpuDType, np_dtype_to_mlir_type
from aie.ir._declared import Declared
from aie.ir._graph import Record


class ScratchpadParameter(Declared):
    """A worker reads it, or a transfer takes it as `offset_parameter`."""

    scope_name = "builtin.module"

    def __init__(self, name: str, dtype: NpuDType) -> None:
        super().__init__()
        self.name, self.dtype = name, dtype

    def _declare(self, scope: Record) -> Any:
        return ScratchpadParameterOp(self.name, np_dtype_to_mlir_type(self.dtype))

    def read(self) -> Any:
        return ReadScratchpadParameterOp(np_dtype_to_mlir_type(self.dtype), self).result
