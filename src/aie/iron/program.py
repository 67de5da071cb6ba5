"""A whole design: workers and a runtime sequence on a device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from aie._errors import misuse, wrong_type
from aie.dialects._aie_enum_gen import TraceMode
from aie.dialects._aiex_ops_gen import NpuLoadPdiOp
from aie.dialects._array import device
from aie.extras.context import mlir_mod_ctx
from aie.helpers.util import flatten_fn_args
from aie.ir import Module
from aie.ir._graph import located
from aie.iron.dataflow.objectfifo import ObjectFifoHandle
from aie.iron.device import Device, Tile
from aie.iron.runtime import Runtime
from aie.iron.worker import Worker
from aie.utils.compile.jit.context import current_build
from tilewright.diagnostics import Note, caller_location


class Program:
    def __init__(
        self, device: Device | None, rt: Runtime, workers: Sequence[Worker] | None = None
    ) -> None:
        if not isinstance(device, Device):
            raise misuse(
                f"a Program requires a device, but got {device!r}",
                help="pass iron.get_current_device(), or one such as NPU2()",
            )
        self.location = caller_location()
        self._device, self._rt = device, rt
        self._given_workers = list(flatten_fn_args(workers or ()))
        if not all(isinstance(worker, Worker) for worker in self._given_workers):
            raise wrong_type("a Program's workers must all be Workers")
        self._trace: dict[str, Any] = {}
        self._has_placer = False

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

    @property
    def _workers(self) -> list[Worker]:
        return list(dict.fromkeys([*self._given_workers, *self._rt.workers]))

    def _ends(self) -> list[ObjectFifoHandle]:
        ends = [*self._rt.fifos, *(end for worker in self._workers for end in worker.fifos)]
        return sorted(dict.fromkeys(ends), key=lambda end: end.name)

    def resolve_program(self, placer: Any = None, device_name: str = "main") -> Module:
        """The design's module. The first argument may also be the device's name."""
        if isinstance(placer, str):
            placer, device_name = None, placer
        self._check_workers()
        self._has_placer = placer is not None
        if placer is not None:
            placer.make_placement(self._device, self._rt, self._workers, self._ends())
        with mlir_mod_ctx() as context, located(self.location):
            device(self._device.resolve(), device_name)(lambda: self._fill_device(device_name))
        if current_build() is None:  # A build verifies when it compiles, and not on a cache hit.
            context.module.operation.verify()
        return context.module

    def _check_workers(self) -> None:
        workers, cores = self._workers, len(self._device.get_compute_tiles())
        if len(workers) > cores:
            raise misuse(
                f"the design has {len(workers)} workers, but {self._device} has {cores} cores",
                Note("the Program is made here", self.location),
                help="use fewer workers, or a device with more columns",
                at=workers[cores].location,
            )
        for end in self._ends():
            for user in end.all_of_endpoints():
                if isinstance(user, Worker) and user not in workers:
                    raise misuse(
                        f"this worker uses '{end.name}', but is not part of the Program",
                        help="list it in Program(..., workers=[...])",
                        at=user.location,
                    )

    def _tiles(self) -> Iterator[Tile]:
        """In this order, since the placer takes them as they come."""
        for worker in self._workers:
            yield worker.tile
            for arg in worker.flat_fn_args:
                yield from arg.tiles() if hasattr(type(arg), "tiles") else ()
        for fifo in dict.fromkeys(end.fifo for end in self._ends()):
            yield from filter(None, [*fifo.tiles(), fifo.delegate_tile])
        for part in (*self._rt.flows, *self._rt.tile_dmas):
            yield from part.all_tiles()

    def _fill_device(self, name: str) -> None:
        rt, workers = self._rt, self._workers
        arguments = [arg for worker in workers for arg in worker.flat_fn_args]
        parts = [
            *self._tiles(),
            *dict.fromkeys(end.fifo for end in self._ends()),
            *rt.flows,
            *rt.locks,
            *(buffer for dma in rt.tile_dmas for buffer in dma.all_buffers_and_locks()[0]),
            *{id(arg): arg for arg in arguments if _has_ops(arg)}.values(),
            *workers,
            *(cascade for worker in workers for cascade in worker._outgoing_cascades),
            *rt.tile_dmas,
        ]
        with located(None):
            for part in parts:
                part.resolve()
        start_trace = self._declare_trace()

        def prologue() -> None:
            build = current_build()
            if build is not None and build.full_elf:
                NpuLoadPdiOp(name)
            start_trace()

        rt.resolve(prologue)

    def _declare_trace(self) -> Any:
        """Sets up the trace units, and gives the function that starts them."""
        options = dict(self._trace or self._rt.trace_options)
        size, chosen = options.pop("trace_size", None), options.pop("workers", None)
        if not size:
            return lambda: None
        from aie.utils import trace

        if chosen is None:
            chosen = [worker for worker in self._workers if worker.trace is not None]
        places = ("reuse_output_buffer", "egress_shim_col", "ddr_id")
        destination = {key: options.pop(key) for key in places if key in options}
        tiles = [worker.tile.op for worker in chosen]
        trace.configure_trace(tiles, **options)

        def start() -> None:
            if self._has_placer:
                trace.setup.spell_out_events(tiles, **options)
            trace.start_trace(size, **destination)

        return start


def _has_ops(arg: object) -> bool:
    """Whether an argument of a worker adds to the device. A path has a `resolve` too."""
    return hasattr(type(arg), "resolve") and not (
        isinstance(arg, ObjectFifoHandle) or hasattr(arg, "__fspath__")
    )
