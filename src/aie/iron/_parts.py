"""What a design can add to a device besides workers and sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from aie.dialects._aie_enum_gen import TraceMode

if TYPE_CHECKING:
    from aie.iron.worker import Worker


class DeviceResources:
    """The parts of a design that programs DMAs itself."""

    def __init__(self) -> None:
        self.flows: list[Any] = []
        self.locks: list[Any] = []
        self.tile_dmas: list[Any] = []

    def add_flow(self, flow: Any) -> None:
        self.flows.append(flow)

    def add_lock(self, lock: Any) -> None:
        self.locks.append(lock)

    def add_tile_dma(self, tile_dma: Any) -> None:
        self.tile_dmas.append(tile_dma)


class Traceable:
    def __init__(self) -> None:
        self._trace: dict[str, Any] = {}

    def enable_trace(
        self,
        trace_size: int | None = None,
        workers: Sequence[Worker] | None = None,
        reuse_output_buffer: bool = False,
        coretile_events: Sequence[Any] | None = None,
        coremem_events: Sequence[Any] | None = None,
        memtile_events: Sequence[Any] | None = None,
        shimtile_events: Sequence[Any] | None = None,
        egress_shim_col: int = 0,
        core_trace_mode: TraceMode = TraceMode.EventTime,
    ) -> None:
        """Traces `workers`, or else those made with `trace=`, into `trace_size` bytes."""
        self._trace = {name: value for name, value in locals().items() if name != "self"}
