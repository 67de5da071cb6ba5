"""`tilewright.run_kernel`: one call of one kernel, on a core of the simulated array."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import aie.iron as iron
from aie._errors import misuse, wrong_type
from aie.helpers.util import array_type, is_array_type
from aie.iron import Buffer, In, Kernel, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils.hostruntime.defaults import default_runtime
from aie.utils.hostruntime.foreign import Borrowed, hand_back
from aie.utils.hostruntime.selection import chosen, set_current_device
from tilewright import delivery
from tilewright.diagnostics import Diagnostic
from tilewright.frozen import frozen
from tilewright.settings import configured, current_settings
from tilewright.sim.engine.protocol import Slot
from tilewright.sim.findings.names import Names
from tilewright.sim.observation import Observer, observing
from tilewright.sim.state import read_buffer


@frozen
class KernelRun:
    """`cycles` are those for which the core was busy."""

    cycles: int
    findings: list[Diagnostic]


class _Bench(Observer):
    """Puts the arrays into the core's buffers and takes them out, so that one build suits any
    data, and a kernel can have more arguments than a tile has channels."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self.arrays, self.cycles = arrays, 0

    def began(self, names: Names) -> None:
        for info in names.design.buffers:
            if info.name in self.arrays:
                names.engine.overwrite(info.tile, info.address, self.arrays[info.name].tobytes())

    def ended(self, names: Names, cycles: int) -> None:
        for info in names.design.buffers:
            if (given := self.arrays.get(info.name)) is not None:
                result = read_buffer(names, info).reshape(-1)
                self.arrays[info.name] = result.view(given.dtype).reshape(given.shape)
        core = names.engine.agent(names.design.cores[0].tile, Slot.CORE)
        self.cycles = names.engine.state(core).busy


def _design(kernel: Kernel, arguments: Sequence[Any], stack_size: int | None) -> Any:
    """Each argument is a scalar, or the name of a buffer."""

    def alone(start: In, end: Out) -> Any:
        word = array_type((1,), np.int32)
        go, done = ObjectFifo(word, depth=1, name="go"), ObjectFifo(word, depth=1, name="done")
        buffers: dict[str, Buffer] = {}
        for n, name in enumerate(arguments):
            if isinstance(name, str) and name not in buffers:
                zeros = np.zeros(kernel.arg_shape(n), kernel.arg_dtype(n))
                buffers[name] = Buffer(initial_value=zeros, name=name)

        def run_kernel(go: Any, done: Any, *_: Any) -> None:
            go.acquire(1)
            kernel(*(buffers[each] if isinstance(each, str) else each for each in arguments))
            done.acquire(1)[0] = 0
            go.release(1)
            done.release(1)

        def sequence(start: Any, end: Any, go: Any, done: Any) -> None:
            go.fill(start)
            done.drain(end, wait=True)

        held = [go.cons(), done.prod(), kernel, *buffers.values()]
        worker = Worker(run_kernel, held, stack_size=stack_size)
        runtime = Runtime(sequence, [word, word, go.prod(), done.cons()])
        return Program(iron.get_current_device(), runtime, [worker]).resolve_program()

    return iron.jit(alone)


def _borrow(kernel: Kernel, position: int, given: Any) -> Borrowed:
    shape, dtype = kernel.arg_shape(position), kernel.arg_dtype(position)
    takes = f"argument {position} of '{kernel.name}' takes {dtype} of shape {shape}"
    if not hasattr(given, "__dlpack__"):
        raise wrong_type(f"{takes}, but got a {type(given).__name__}", "pass an array")
    borrowed = Borrowed(given, f"at position {position}")
    array = borrowed.array
    fits = array.shape == shape or (array.ndim != len(shape) and array.size == np.prod(shape))
    if array.dtype != dtype or not fits:
        raise misuse(f"{takes}, but got {array.dtype} of shape {array.shape}", kind="wrong-type")
    return borrowed


@contextlib.contextmanager
def _simulated(device: str | None, backend: str | None) -> Iterator[None]:
    settings, before = current_settings(), chosen().device
    with configured(
        device=device or settings.family, backend=backend or settings.backend or "host"
    ):
        set_current_device(None)
        try:
            yield
        finally:
            set_current_device(before)


def run_kernel(
    kernel: Kernel,
    *arguments: Any,
    backend: str | None = None,
    device: str | None = None,
    stack_size: int | None = None,
) -> KernelRun:
    """Calls a kernel once on a fresh core, with all checks. The arrays are changed in place."""
    if not isinstance(kernel, Kernel):
        raise wrong_type(f"run_kernel takes an ExternalFunction or a Kernel, not {kernel!r}")
    if len(arguments) != len(types := kernel.arg_types()):
        raise wrong_type(f"'{kernel.name}' takes {len(types)} arguments, but got {len(arguments)}")
    borrowed: dict[str, Borrowed] = {}
    passed = list(arguments)
    for n, (given, type_) in enumerate(zip(arguments, types, strict=True)):
        if is_array_type(type_):  # An array that is given twice is one buffer.
            passed[n] = f"argument_{next(k for k, a in enumerate(arguments) if a is given)}"
            borrowed[passed[n]] = _borrow(kernel, n, given)
        elif np.ndim(given) or isinstance(given, str) or given is None:
            raise wrong_type(f"argument {n} of '{kernel.name}' takes a number")
    bench, findings = _Bench({name: each.array for name, each in borrowed.items()}), []  # type: ignore[var-annotated]
    with _simulated(device, backend), delivery.listening(findings), observing(bench):
        words = iron.zeros(1, dtype=np.int32), iron.zeros(1, dtype=np.int32)
        handle, _ = _design(kernel, tuple(passed), stack_size)(*words)
        # The next call must find the kernel's statics and the core's modes as a reset leaves them.
        default_runtime().evict_context(handle.source.xclbin_path)
    hand_back((each, bench.arrays[name]) for name, each in borrowed.items())
    return KernelRun(bench.cycles, findings)
