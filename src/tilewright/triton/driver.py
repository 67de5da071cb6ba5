"""The driver that Triton sees, and the module names under which Triton-XDNA's scripts seek it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase, decompose_descriptor

from tilewright.diagnostics import InputError, caller_location
from tilewright.settings import current_settings
from tilewright.triton import clock
from tilewright.triton.chain import Chain
from tilewright.triton.compiler import NAME, Backend
from tilewright.triton.torch_memory import storage_bytes

# `do_bench` repeats a call until 100 ms have passed, counting the clearing of caches. A simulated
# launch takes the same time at every repeat, so this keeps the repeats few.
_CLEARING_NS = 25_000_000
dispatched: ContextVar[Any] = ContextVar("dispatched_triton_kernel", default=None)


class _Array:
    """A NumPy array, with the members by which Triton knows a tensor."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array, self.dtype = array, array.dtype

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)


def _as_array(name: str, tensor: Any) -> np.ndarray[Any, Any]:
    """An array that starts where the tensor does, in the same storage, with elements as large."""
    size = None
    if isinstance(tensor, sys.modules["triton"].TensorWrapper):
        tensor, size = tensor.base, max(1, tensor.dtype.primitive_bitwidth // 8)
    if isinstance(tensor, _Array):
        return tensor.array
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor) or tensor.device.type != "cpu":
        raise InputError(
            f"'{name}' must be a PyTorch tensor on the CPU or a NumPy array", caller_location()
        )
    storage = storage_bytes(tensor.untyped_storage())
    start = tensor.storage_offset() * tensor.element_size() if storage.size else 0
    return np.ndarray((0,), f"i{size or tensor.element_size()}", storage, start)


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The arguments in the TTIR that stand for one of the kernel's."""
    if isinstance(kind, tuple):
        for n, pair in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{n}]", *pair)
    elif kind.startswith("tensordesc"):
        base, *numbers = decompose_descriptor(value)
        yield name, _as_array(name, base)
        yield from ((f"{name}.{n}", number) for n, number in enumerate(numbers))
    elif kind != "constexpr":
        yield name, _as_array(name, value) if kind.startswith("*") else value


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature: dict[str, Any] = source.signature
        self._function = source.fn

    def __call__(self, x: int, y: int, z: int, stream: None, ttir: str, *rest: Any) -> None:
        from tilewright.triton.launch import launch

        arguments: dict[str, Any] = {}
        _metadata, _launch_metadata, _enter_hook, _exit_hook, *values = rest
        for (name, kind), value in zip(self._signature.items(), values, strict=True):
            arguments.update(_flattened(name, kind, value))
        launch(ttir, (x, y, z), arguments)
        dispatched.set(self._function)


class _Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        """For sizing a grid. Registers and warps are nominal, and limit no kernel."""
        import aie.iron as iron
        from tilewright.target.device import device_named
        from tilewright.target.kinds import TileKind
        from tilewright.triton.layout import ROOM_BYTES

        array = iron.get_current_device()
        assert array is not None
        return {
            "multiprocessor_count": len([*device_named(array.kind.name).tiles(TileKind.CORE)]),
            "max_shared_mem": ROOM_BYTES,
            "max_num_regs": 64,
            "warpSize": 1,
        }

    def load_binary(self, name: str, text: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """A module, a function, registers, spills, and the most threads."""
        return name, text.decode(), 1, 0, sys.maxsize

    def unload_module(self, module: str) -> None:
        """Loading took nothing that needs giving back."""


class _Interface:
    """What stands for `torch.cuda` in code that serves several devices."""

    Event = clock.Event
    synchronize = staticmethod(clock.synchronize)

    def get_device_properties(self, device: object = None) -> SimpleNamespace:
        cores = _Utilities().get_device_properties(0)["multiprocessor_count"]
        return SimpleNamespace(name=NAME, multi_processor_count=cores)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        """Below every GPU's, so that a test for one of their features fails."""
        return 0, 0


class NPUDriver(DriverBase):  # type: ignore[misc]
    launcher_cls = _Launcher
    utils = _Utilities()

    def __init__(self) -> None:
        import triton

        _accept_arrays()
        if not any(backend.driver.is_active() for backend in triton.backends.backends.values()):
            triton.runtime.driver._default = self  # Or `reset_active` would find nothing.

    @classmethod
    def is_active(cls) -> bool:
        """Only on request, so that installing Tilewright takes no kernel away from a GPU."""
        return current_settings().triton_backend == NAME

    def get_current_target(self) -> Any:
        return GPUTarget(NAME, "npu", 1)

    def get_current_device(self) -> str:
        """Triton keeps compiled kernels under this key, which must differ from a GPU's number."""
        return NAME

    def get_current_stream(self, device: object = None) -> None:
        return None

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., Any]:
        return clock.measure

    def get_device_interface(self) -> _Interface:
        return _Interface()

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        clock.advance(_CLEARING_NS)

    def map_python_to_cpp_type(self, ty: str) -> str:
        raise InputError("Triton's ahead-of-time compiler is not supported on the NPU")


@functools.cache
def _accept_arrays() -> None:
    """Triton refuses NumPy arrays before any back end sees them, so they are wrapped earlier."""
    import triton

    run = triton.JITFunction.run

    def wrap(value: Any) -> Any:
        return _Array(value) if isinstance(value, np.ndarray) else value

    @functools.wraps(run)
    def run_with_arrays(self: Any, *args: Any, **named: Any) -> Any:
        if not isinstance(triton.runtime.driver.active, NPUDriver):
            return run(self, *args, **named)
        return run(self, *map(wrap, args), **{key: wrap(value) for key, value in named.items()})

    triton.JITFunction.run = run_with_arrays


def activate() -> None:
    import triton

    # Triton can be told to ignore entry points.
    triton.backends.backends.setdefault(NAME, triton.backends.Backend(Backend, NPUDriver))
    triton.runtime.driver.set_active(NPUDriver())


@contextlib.contextmanager
def active() -> Iterator[None]:
    """Runs the block's kernels on the NPU, and then goes back to the driver from before."""
    import triton

    before = triton.runtime.driver._active
    activate()
    try:
        yield
    finally:
        triton.runtime.driver.set_active(before)


class _Dispatched:
    """Triton-XDNA's handle on a kernel that has run, by which its models launch it again."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def launch(self, x: int, y: int, z: int, *rest: Any) -> None:
        _metadata, _launch_metadata, _enter_hook, _exit_hook, *values = rest
        with active():
            self._kernel[x, y, z](*values)


def _xdna_attribute(name: str) -> _Dispatched | None:
    if name != "_last_dispatched_module":
        raise AttributeError(name)
    return None if dispatched.get() is None else _Dispatched(dispatched.get())


def _refuse_cpu_driver() -> None:
    raise InputError(
        "triton-shared's CPU back end is not part of Tilewright",
        caller_location(),
        help="use NPUDriver, or TRITON_INTERPRET=1",
    )


def _offer(package: str, **modules: dict[str, object]) -> None:
    """Makes modules of `triton.backends.<package>` importable, unless the real one is installed."""
    folders = sys.modules["triton.backends"].__path__
    name = f"triton.backends.{package}"
    if name in sys.modules or any(os.path.isdir(os.path.join(f, package)) for f in folders):
        return
    parent = sys.modules[name] = ModuleType(name)
    parent.__path__ = []
    for child, members in modules.items():
        module = sys.modules[f"{name}.{child}"] = ModuleType(f"{name}.{child}")
        vars(module).update(members)
        setattr(parent, child, module)


_offer(
    "amd_triton_npu",
    driver={"NPUDriver": NPUDriver, "__getattr__": _xdna_attribute},
    multilaunch={"NPUChain": functools.partial(Chain, active)},
)
_offer("triton_shared", driver={"CPUDriver": _refuse_cpu_driver})
