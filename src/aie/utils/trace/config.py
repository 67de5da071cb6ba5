"""Where a run's trace goes."""

from __future__ import annotations

import json
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from aie._errors import misuse
from aie.utils.trace.words import read_trace_words
from tilewright import files


@dataclass(eq=False)
class TraceConfig:
    """The trace gets a buffer after the design's own, or with `ddr_id` that argument.

    With `reuse_output_buffer` (once `ddr_id=-1`) it follows the data in the last buffer instead.
    """

    DEFAULT_TRACE_FILE: ClassVar[str] = "trace.txt"
    DEFAULT_TRACE_BUFFER_INDEX: ClassVar[int] = 4

    trace_size: int
    trace_file: str = DEFAULT_TRACE_FILE
    reuse_output_buffer: bool = False
    enable_ctrl_pkts: bool = False
    last_tensor_shape: tuple[int, ...] | None = field(default=None, repr=False)
    last_tensor_dtype: Any = field(default=None, repr=False)
    _: KW_ONLY
    ddr_id: int | None = None
    trace_after_last_tensor: InitVar[bool | None] = None
    physical_mlir_path: str | None = field(default=None, repr=False)

    def __post_init__(self, trace_after_last_tensor: bool | None) -> None:
        if self.trace_size <= 0:
            raise misuse(f"the trace size is {self.trace_size}, but must be a count of bytes")
        if trace_after_last_tensor is False and self.ddr_id is None:
            self.ddr_id = self.DEFAULT_TRACE_BUFFER_INDEX
        self.reuse_output_buffer |= bool(trace_after_last_tensor) or self.ddr_id == -1

    def _identity(self) -> tuple[object, ...]:
        return self.trace_size, self.reuse_output_buffer, self.enable_ctrl_pkts, self.ddr_id

    def write_trace(self, trace: Any) -> None:
        words = np.trim_zeros(np.asarray(trace), "b").tolist()
        files.write_whole(self.trace_file, "\n".join(f"{word:08x}" for word in words))

    def read_trace(self) -> NDArray[np.uint32]:
        words = read_trace_words(self.trace_file)
        return np.pad(words, (0, max(0, self.trace_size // 4 - words.size)))

    def trace_to_json(self, mlir_file: str, output_name: str = "trace.json") -> None:
        """Writes the events in the format that Perfetto opens."""
        from aie.utils.trace.parse import parse_trace

        events = parse_trace(self.read_trace(), files.read_text(mlir_file))
        files.write_whole(output_name, json.dumps(events, indent=2))
