"""A design that compiles and runs when it is called with tensors."""

from __future__ import annotations

import math
import os
import stat
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from aie._errors import misuse, wrong_type
from aie.ir import FloatType, IndexType, IntegerType, MemRefType, Type
from aie.ir._types import numpy_dtype
from aie.utils.compile import build
from aie.utils.compile.jit.compilabledesign import CompilableDesign, Compiled, stops_at_design
from aie.utils.compile.jit.context import compile_arguments
from aie.utils.compile.jit.snapshot import snapshot
from aie.utils.hostruntime.defaults import default_runtime, get_current_device
from aie.utils.hostruntime.foreign import hand_back, stage
from aie.utils.hostruntime.hostruntime import KernelHandle, KernelResult
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.npukernel import NPUKernel
from aie.utils.recording import Argument, Call, obstacle_in, recorder_of
from aie.utils.trace.config import TraceConfig
from tilewright.delivery import Printer
from tilewright.diagnostics import caller_location
from tilewright.settings import cache_settings, current_settings

_MOST_REMEMBERED = 64
_CLOCK_TICK_NS = 20_000_000


def _version(path: str) -> tuple[int, ...] | None:
    """What tells a file from its other versions, ending in the times of its last change."""
    try:
        status = os.stat(path)
        # Windows has no time of change that a program cannot set back.
        unsure = os.name == "nt" and stat.S_ISREG(status.st_mode)
        mark = hash(Path(path).read_bytes()) if unsure else status.st_ino
    except (OSError, ValueError):
        return None
    return mark, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _versions(paths: Iterable[str]) -> list[tuple[int, ...] | None]:
    return list(map(_version, paths))


@dataclass(eq=False, repr=False)
class _Remembered:
    """A compiled design, which stands while its inputs and its own folder are untouched."""

    compiled: Compiled
    paths: Sequence[str]
    versions: list[tuple[int, ...] | None]


@lru_cache(maxsize=1024)
def _misfit(given_type: Any, given_count: int, wanted: Type, exact: bool) -> tuple[str, str] | None:
    """What is wrong and what to do. Shapes may differ; so may types, for bytes and integers."""
    if not (isinstance(wanted, MemRefType) and wanted.has_static_shape):
        return None
    if isinstance(wanted.element_type, IndexType) and np.dtype(given_type).itemsize == 8:
        problem = "has elements of 64 bits, but np.uint64 declares an `index`, which has 32"
        return problem, "declare the data as np.int64"
    if not isinstance(wanted.element_type, IntegerType | FloatType):
        return None
    count, dtype, given = (
        math.prod(wanted.shape),
        numpy_dtype(wanted.element_type),
        np.dtype(given_type),
    )
    missing = count * dtype.itemsize - given_count * given.itemsize
    is_bytes = any(each.kind in "iub" and each.itemsize == 1 for each in (given, dtype))
    mixed = given != dtype and not is_bytes and not {given.kind, dtype.kind} <= set("iub")
    if missing <= 0 and not (count and ((exact and missing) or mixed)):
        return None
    spelling = f"np.{dtype}".replace("np.bfloat16", "bfloat16")
    return (
        f"has {given_count} elements of {given}, but the design takes {count} of {dtype}",
        f"pass a tensor like iron.zeros({tuple(wanted.shape)}, dtype={spelling}), "
        "or change the types given to the Runtime",
    )


def _misshapen(shape: tuple[int, ...], wanted: Type) -> tuple[str, str] | None:
    """An array of another rank is taken as flattened or folded. One of the same rank must agree."""
    if not (isinstance(wanted, MemRefType) and wanted.has_static_shape):
        return None
    if len(shape) < 2 or len(shape) != len(wanted.shape) or shape == tuple(wanted.shape):
        return None
    problem = f"has the shape {shape}, but the design takes {tuple(wanted.shape)}"
    return problem, "transpose or reshape it, or change the types given to the Runtime"


class CallableDesign:
    """Tensors go by position and compile-time values by name.

    A function with no `In`, `Out` or `CompileTime` annotation is of the older kind: it receives
    the call's arguments as they are, and the tensors among them go to the device.
    """

    def __init__(
        self,
        mlir_generator: Callable[..., Any] | Path | CompilableDesign,
        *,
        trace_config: TraceConfig | None = None,
        **config: Any,
    ) -> None:
        if not isinstance(mlir_generator, CompilableDesign):
            mlir_generator = CompilableDesign(mlir_generator, **config)
        self.compilable, self.trace_config = mlir_generator, trace_config
        self._kernel_cache: dict[Hashable, _Remembered] = {}
        self._lock, self._printer = threading.Lock(), Printer()

    def _identity(self) -> tuple[object, ...]:
        return (self.compilable,)

    def _direct_call(self, args: Any, named: Any) -> Callable[[], Any] | None:
        design = self.compilable
        if design.tensor_params or design.compile_params or not design.scalar_params:
            return None
        assert callable(design.mlir_generator)
        return partial(design.mlir_generator, *args, **named)

    def _split(
        self, args: Sequence[Any], named: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The tensors in the design's order, and the compile-time values of this call."""
        design = self.compilable
        names = design.tensor_params
        tensors = [arg for arg in args if not callable(arg)]
        values = {key: value for key, value in named.items() if key not in names}
        tensors += [named[name] for name in names[len(tensors) :] if name in named]
        given = len(tensors) + len(values) - len(named)
        if callable(design.mlir_generator) and (len(tensors) != len(names) or given > len(args)):
            raise wrong_type(
                f"'{design.generator_name}' takes {len(names)} tensors ({', '.join(names)}), "
                f"but got {len(tensors)} positional arguments",
                help="pass CompileTime values by name" if design.compile_params else None,
            )
        if self.trace_config and "trace_size" in design.compile_params:
            bound = design.compile_kwargs.get("trace_size", self.trace_config.trace_size)
            values.setdefault("trace_size", bound)
        return tensors, values

    def _wanted(self, is_traced: bool) -> list[str]:
        """A trace is read with the help of the design's MLIR."""
        return [*self.compilable.usual_artefacts(), *[build.ADDRESSED_MLIR] * is_traced]

    def _compiled(self, values: dict[str, Any], is_traced: bool) -> Compiled:
        design, device = self.compilable, get_current_device()
        seen = snapshot(
            design.mlir_generator, {**design.compile_kwargs, **values}, compile_arguments()
        )
        settings = current_settings(), cache_settings(), os.getcwd(), device and device.kind
        key = (seen, design.options(), settings, is_traced) if design.use_cache and seen else None
        known = None if stops_at_design() else self._kernel_cache.get(key)
        if known is not None and known.versions == _versions(known.paths):
            return known.compiled
        settled = time.time_ns() - _CLOCK_TICK_NS
        compiled = (design.specialize(**values) if values else design).build(
            self._wanted(is_traced)
        )
        if compiled.inputs is None:
            return compiled
        paths = [*compiled.inputs, str(compiled.folder)]
        versions = _versions(paths)
        # A file that changed about when it was read could change again under the same times.
        if key is not None and all(max(times[2:]) < settled for times in versions[:-1] if times):
            with self._lock:
                self._kernel_cache[key] = _Remembered(compiled, paths, versions)
                if len(self._kernel_cache) > _MOST_REMEMBERED:
                    del self._kernel_cache[next(iter(self._kernel_cache))]
        return compiled

    def __call__(self, *args: Any, **named: Any) -> tuple[KernelHandle, KernelResult]:
        design, call = self.compilable, self._direct_call(args, named)
        trace = self.trace_config or {**design.compile_kwargs, **named}.get("trace_config")
        if call is None:
            tensors, values = self._split(args, named)
            compiled = self._compiled(values, trace is not None)
        else:
            tensors = [arg for arg in (*args, *named.values()) if isinstance(arg, NpuTensor)]
            values, compiled = {}, design.build(self._wanted(trace is not None), call=call)
        if compiled.warnings:
            self._printer.report(compiled.warnings, current_settings())
        staged = stage(tensors, self._tensor_name)
        for n, (tensor, type_) in enumerate(zip(tensors, compiled.argument_types, strict=False)):
            problem = _misshapen(tensor.shape, type_) if n in staged else None
            if isinstance(tensor, NpuTensor) and (
                problem := problem or _misfit(tensor.dtype, tensor.numel(), type_, call is None)
            ):
                message = f"the tensor {self._tensor_name(n)} {problem[0]}"
                raise misuse(message, help=problem[1], kind="wrong-type")
        kernel = self._kernel(compiled, trace)
        calls = recorder_of(design.generator_name)
        before = [] if calls is None else [np.asarray(tensor).tobytes() for tensor in tensors]
        ended = kernel(*tensors)
        if calls is not None:
            calls.append(self._recorded(compiled, values, call, tensors, before, trace is not None))
        if staged:
            hand_back(staged.values())
        return ended

    def _tensor_name(self, position: int) -> str:
        names = self.compilable.tensor_params
        return f"'{names[position]}'" if names else f"at position {position}"

    def _recorded(
        self,
        compiled: Compiled,
        values: dict[str, Any],
        call: Callable[[], Any] | None,
        tensors: list[NpuTensor],
        before: list[bytes],
        is_traced: bool,
    ) -> Call:
        design = self.compilable.specialize(**values)
        names = design.tensor_params or map(str, range(len(tensors)))
        arguments = [
            Argument(name, str(np.dtype(t.dtype)), tuple(t.shape), data, t.numpy().tobytes())
            for name, t, data in zip(names, tensors, before, strict=True)
        ]
        return Call(
            design.generator_name,
            caller_location(),
            default_runtime().npu_str,
            *design.sources(design.full_elf, call=call),
            [build.FULL_ELF] if compiled.is_full_elf else design.usual_artefacts(),
            compiled.flags,
            compiled.kernel_name,
            arguments,
            obstacle_in(tensors, is_traced),
        )

    def _kernel(self, compiled: Compiled, trace: TraceConfig | None) -> NPUKernel:
        folder = str(compiled.folder) + os.sep
        kernel = NPUKernel(folder + build.XCLBIN, folder + build.INSTRUCTIONS, trace_config=trace)
        if compiled.is_full_elf:
            kernel = NPUKernel(
                None, None, 0, compiled.kernel_name, trace, None, folder + build.FULL_ELF
            )
        if trace is not None:
            trace.physical_mlir_path = folder + build.ADDRESSED_MLIR
            if compiled.trace_argument is not None:
                trace.ddr_id = compiled.trace_argument
            kernel.num_host_bos = max(
                len(compiled.argument_types), (compiled.trace_argument or 0) + 1
            )
        return kernel

    def specialize(self, **overrides: Any) -> CallableDesign:
        trace = overrides.get("trace_config", self.trace_config)
        if "trace_config" not in self.compilable.compile_params:
            overrides.pop("trace_config", None)
        return CallableDesign(self.compilable.specialize(**overrides), trace_config=trace)

    def compile(self, *paths: Any, **named_paths: Any) -> tuple[Path, Path | None]:
        """See `CompilableDesign.compile`."""
        return self.compilable.compile(*paths, **named_paths)

    def get_pdi_path(self, device_name: str | None = None) -> Path | None:
        return self.compilable.get_pdi_path(device_name)

    def get_pdi_paths(self) -> list[Path]:
        return self.compilable.get_pdi_paths()

    def as_mlir(self, *args: Any, **named: Any) -> str:
        """The design for these arguments as text. Tensors may be left out."""
        design = self.compilable
        values = {name: value for name, value in named.items() if name in design.compile_params}
        return str(design.specialize(**values).generate_mlir(self._direct_call(args, named)))

    def _repr_html_(self) -> str | None:
        return None if self._direct_call((), {}) else self.compilable._repr_html_()

    def __repr__(self) -> str:
        return f"CallableDesign({self.compilable!r})"
