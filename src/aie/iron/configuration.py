"""One setting of the whole array, with the sequences that run on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aie._errors import misuse, wrong_type
from aie.dialects._aiex_ops_gen import ConfigureOp
from aie.dialects._array import device as device_op
from aie.helpers.util import array_type, flatten_fn_args, mlir_type_to_np_dtype
from aie.ir import InsertionPoint, MemRefType, Module, Type
from aie.ir._graph import Record, enclosing_ops, located
from aie.iron._host.task import active_sequence
from aie.iron._parts import DeviceResources, Traceable
from aie.iron.dataflow.objectfifo import ObjectFifoHandle
from aie.iron.device import Device, Tile
from aie.iron.runtime import Runtime
from aie.iron.worker import Worker
from tilewright.diagnostics import Note, caller_location


class DeviceConfiguration(DeviceResources, Traceable):
    """It becomes one `aie.device`. `Program.compose` puts several into one design."""

    def __init__(
        self,
        name: str | Device | None = None,
        device: Device | None = None,
        *,
        workers: Sequence[Worker] = (),
        runtimes: Sequence[Runtime] = (),
    ) -> None:
        DeviceResources.__init__(self)
        Traceable.__init__(self)
        if isinstance(name, Device) and device is None:
            name, device = None, name
        if isinstance(name, Device) or not isinstance(device, Device):
            raise wrong_type(
                "a DeviceConfiguration takes one device, after its name if it has one",
                help="pass iron.get_current_device(), or one such as NPU2()",
            )
        if name == "":
            raise misuse("the name of a DeviceConfiguration cannot be empty")
        self.location = caller_location()
        self.name, self.device, self.runtimes = name, device, list(runtimes)
        self._given_workers = list(flatten_fn_args(workers))
        if not all(isinstance(worker, Worker) for worker in self._given_workers):
            raise wrong_type("a Program's workers must all be Workers")
        if not all(isinstance(runtime, Runtime) for runtime in self.runtimes):
            raise wrong_type("a Program's runtimes must all be Runtimes")

    @staticmethod
    def from_module(name: str, module: Module) -> DeviceConfiguration:
        """The one device of a finished module, with a Runtime to call for each of its sequences."""
        return _Prebuilt(name, module)

    @property
    def workers(self) -> list[Worker]:
        started = (worker for runtime in self.runtimes for worker in runtime.workers)
        return list(dict.fromkeys([*self._given_workers, *started]))

    @contextmanager
    def configure(self) -> Iterator[DeviceConfiguration]:
        """In a sequence: sets the array up anew, so that the block can `call` these runtimes."""
        active_sequence()
        if any(op.name == "aiex.configure" for op in enclosing_ops()):
            raise misuse("one configure() is inside another", help="end the first block before")
        if self.name is None:
            raise misuse("this configuration is not among those given to Program.compose")
        op = ConfigureOp(self.name)
        vars(op)["runtimes"] = self.runtimes
        with InsertionPoint(op.body.blocks.append()):
            yield self

    def ends(self) -> list[ObjectFifoHandle]:
        users: list[Runtime | Worker] = [*self.runtimes, *self.workers]
        ends = (end for user in users for end in user.fifos)
        return sorted(dict.fromkeys(ends), key=lambda end: end.name)

    def check_workers(self) -> None:
        workers, cores = self.workers, len(self.device.get_compute_tiles())
        if len(workers) > cores:
            raise misuse(
                f"the design has {len(workers)} workers, but {self.device} has {cores} cores",
                Note("the Program is made here", self.location),
                help="use fewer workers, or a device with more columns",
                at=workers[cores].location,
            )
        for end in self.ends():
            for user in end.all_of_endpoints():
                if isinstance(user, Worker) and user not in workers:
                    raise misuse(
                        f"this worker uses '{end.name}', but is not part of the Program",
                        help="list it in workers=[...]",
                        at=user.location,
                    )

    def declare(self, module: Module, name: str, has_placer: bool = False) -> Any:
        """Makes the device's op, at the end of `module`."""
        with located(self.location):
            device_op(self.device.resolve(), name)(lambda: self._fill(has_placer))
        return module.body.operations[-1]

    def _added(self, kind: str) -> list[Any]:
        return [part for owner in (self, *self.runtimes) for part in getattr(owner, kind)]

    def _tiles(self) -> Iterator[Tile]:
        """In this order, since the placer takes them as they come."""
        for worker in self.workers:
            yield worker.tile
            for arg in worker.flat_fn_args:
                yield from arg.tiles() if hasattr(type(arg), "tiles") else ()
        for fifo in dict.fromkeys(end.fifo for end in self.ends()):
            yield from filter(None, [*fifo.tiles(), fifo.delegate_tile])
        for part in (*self._added("flows"), *self._added("tile_dmas")):
            yield from part.all_tiles()

    def _fill(self, has_placer: bool) -> None:
        workers, tile_dmas = self.workers, self._added("tile_dmas")
        arguments = [arg for worker in workers for arg in worker.flat_fn_args]
        parts = [
            *self._tiles(),
            *dict.fromkeys(end.fifo for end in self.ends()),
            *self._added("flows"),
            *self._added("locks"),
            *(buffer for dma in tile_dmas for buffer in dma.all_buffers_and_locks()[0]),
            *{id(arg): arg for arg in arguments if _has_ops(arg)}.values(),
            *workers,
            *(cascade for worker in workers for cascade in worker._outgoing_cascades),
            *tile_dmas,
        ]
        with located(None):
            for part in parts:
                part.resolve()
        start_trace = self._declare_trace(has_placer)
        for runtime in self.runtimes:
            runtime.resolve(start_trace)

    def _declare_trace(self, has_placer: bool) -> Callable[[], None]:
        """Sets up the trace units, and gives the function that starts them."""
        asked = (self._trace, *(runtime.trace_options for runtime in self.runtimes))
        options = dict(next(filter(None, asked), {}))
        size, chosen = options.pop("trace_size", None), options.pop("workers", None)
        if not size:
            return lambda: None
        from aie.utils import trace

        if chosen is None:
            chosen = [worker for worker in self.workers if worker.trace is not None]
        places = ("reuse_output_buffer", "egress_shim_col", "ddr_id")
        destination = {key: options.pop(key) for key in places if key in options}
        tiles = [worker.tile.op for worker in chosen]
        trace.configure_trace(tiles, **options)

        def start() -> None:
            if has_placer:
                trace.setup.spell_out_events(tiles, **options)
            trace.start_trace(size, **destination)

        return start


def _has_ops(arg: object) -> bool:
    """Whether an argument of a worker adds to the device. A path has a `resolve` too."""
    return hasattr(type(arg), "resolve") and not (
        isinstance(arg, ObjectFifoHandle) or hasattr(arg, "__fspath__")
    )


def sequences_of(device: Record) -> dict[str, Record]:
    ops = (op for op in device.body.blocks[0] if op.name == "aie.runtime_sequence")
    return {op.attributes.get("sym_name") or "sequence": op for op in ops}


def _numpy_type(type_: Type) -> Any:
    if isinstance(type_, MemRefType):
        return array_type(type_.shape, mlir_type_to_np_dtype(type_.element_type))
    return mlir_type_to_np_dtype(type_)


class _Prebuilt(DeviceConfiguration):
    """It keeps the module as text, so that each Program gets a copy of its own."""

    def __init__(self, name: str, module: Module) -> None:
        devices = [op for op in module.body.operations if op.name == "aie.device"]
        if len(devices) != 1:
            raise misuse(f"from_module takes a module with one device, not {len(devices)}")
        runtimes = []
        for symbol, sequence in sequences_of(devices[0]).items():
            types = [_numpy_type(value.type) for value in sequence.body.blocks[0].arguments]
            runtimes.append(Runtime(lambda *_: None, types, name=symbol))
        super().__init__(name, Device(devices[0].device), runtimes=runtimes)
        self._text = module.operation.get_asm(enable_debug_info=True)
        self._kernels = list(module.kernels)

    def declare(self, module: Module, name: str, has_placer: bool = False) -> Any:
        if self._trace or self.flows or self.locks or self.tile_dmas:
            message = f"'{name}' comes from a finished module, so it takes no trace or other part"
            raise misuse(message, help="add it to the Program that made it", at=self.location)
        module.kernels += self._kernels
        known = {op.attributes.get("sym_name") for op in module.body.operations}
        for op in list(Module.parse(self._text).body.operations):
            if op.name == "aie.device":
                device = op
            elif op.attributes.get("sym_name") not in known:  # Devices share their parameters.
                module.body.append(op)
        for op in device.walk():
            if op.name == "aiex.npu.load_pdi" and op.attributes.get("device_ref"):
                op.attributes["device_ref"] = name
        device.sym_name = name
        module.body.append(device)
        return device
