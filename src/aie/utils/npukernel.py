"""A compiled design, named by its files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aie.utils.hostruntime.defaults import default_runtime

if TYPE_CHECKING:
    from aie.utils.hostruntime.hostruntime import KernelHandle, KernelResult
    from aie.utils.trace.config import TraceConfig


@dataclass(eq=False)
class NPUKernel:
    """An xclbin with its instructions, or a full ELF. Calling it runs it on the given tensors."""

    xclbin_path: str | Path | None = None
    insts_path: str | Path | None = None
    device_index: int = 0
    kernel_name: str | None = "MLIR_AIE"
    trace_config: TraceConfig | None = None
    num_host_bos: int | None = None
    elf_path: str | Path | None = None

    def __call__(self, *args: Any, **options: Any) -> tuple[KernelHandle, KernelResult]:
        return default_runtime().load_and_run(self, list(args), **options)
