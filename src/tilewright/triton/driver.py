"""The driver that Triton sees, and the module names under which Triton-XDNA's scripts seek it."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from tilewright.diagnostics import InputError, caller_location
from tilewright.settings import current_settings
from tilewright.triton.compiler import NAME, Backend


class _Array:
    """A NumPy array, with the members by which Triton knows a tensor."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array, self.dtype = array, array.dtype

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)


def _as_array(name: str, tensor: Any) -> np.ndarray[Any, Any]:
    """An array on the same memory. Only the size of its elements matters."""
    if isinstance(tensor, _Array):
        return tensor.array
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor) or tensor.device.type != "cpu":
        raise InputError(
            f"'{name}' must be a PyTorch tensor on the CPU or a NumPy array", caller_location()
        )
    bits = getattr(torch, f"int{8 * tensor.element_size()}")
    return np.asarray(tensor.detach().view(bits).numpy())


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature: dict[str, Any] = source.signature

    def __call__(self, x: int, y: int, z: int, stream: None, ttir: str, *rest: Any) -> None:
        from tilewright.triton.launch import launch

        arguments = {}
        _metadata, _launch_metadata, _enter_hook, _exit_hook, *values = rest
        for (name, kind), value in zip(self._signature.items(), values, strict=True):
            if not isinstance(kind, str):
                raise InputError(f"'{name}' is a tuple, which a kernel on the NPU cannot take")
            if kind != "constexpr":
                arguments[name] = _as_array(name, value) if kind.startswith("*") else value
        launch(ttir, (x, y, z), arguments)


class _Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        return {"max_shared_mem": 0}

    def load_binary(self, name: str, text: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """A module, a function, registers, spills, and the most threads."""
        return name, text.decode(), 0, 0, sys.maxsize

    def unload_module(self, module: str) -> None:
        """Loading took nothing that needs giving back."""


def _time(call: Callable[[], object], quantiles: Sequence[float] | None = None, **_: Any) -> Any:
    """Milliseconds on this computer's clock, for the autotuner."""
    call()
    start = time.perf_counter()
    call()
    elapsed = (time.perf_counter() - start) * 1e3
    return elapsed if quantiles is None else [elapsed] * len(quantiles)


class NPUDriver(DriverBase):  # type: ignore[misc]
    launcher_cls = _Launcher
    utils = _Utilities()

    def __init__(self) -> None:
        _accept_arrays()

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
        return _time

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


def _refuse_cpu_driver() -> None:
    raise InputError(
        "triton-shared's CPU back end is not part of Tilewright",
        caller_location(),
        help="use NPUDriver, or TRITON_INTERPRET=1",
    )


def _offer(package: str, **members: object) -> None:
    """Makes `triton.backends.<package>.driver` importable, unless the real one is installed."""
    folders = sys.modules["triton.backends"].__path__
    name = f"triton.backends.{package}"
    if name in sys.modules or any(os.path.isdir(os.path.join(f, package)) for f in folders):
        return
    parent, module = ModuleType(name), ModuleType(f"{name}.driver")
    vars(module).update(members)
    vars(parent).update(__path__=[], driver=module)
    sys.modules.update({name: parent, module.__name__: module})


_offer("amd_triton_npu", NPUDriver=NPUDriver)
_offer("triton_shared", CPUDriver=_refuse_cpu_driver)
