"""`tilewright.capture`: what passed through the FIFOs of the runs inside a block."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aie.utils.hostruntime.torch_interop import as_numpy
from tilewright import delivery
from tilewright.diagnostics import Diagnostic, InputError, caller_location
from tilewright.sim.observation import observing
from tilewright.sim.state import element_type
from tilewright.workbench.mismatch import Comparison, Mismatch, explain
from tilewright.workbench.recording import Recorder, Recording

_MORE_ROOM = "name the FIFOs that you need with capture(fifos=[...]), or raise its limit="


class Capture:
    """`findings` are those of everything that was built or run in the block."""

    def __init__(self, fifos: Iterable[str] | None, limit: int) -> None:
        self.findings: list[Diagnostic] = []
        self._limit = limit
        wanted = None if fifos is None else {fifos} if isinstance(fifos, str) else set(fifos)
        self._recorder = Recorder(wanted, limit, self._say_full)

    def _say_full(self) -> None:
        message = f"the capture has reached its limit of {self._limit} bytes, and keeps no more"
        finding = Diagnostic(message, caller_location(), (), _MORE_ROOM, "capture", "warning")
        delivery.publish(finding, "")

    @property
    def cycles(self) -> int:
        """Of all the runs that finished."""
        return sum(self._recorder.run_cycles)

    @property
    def fifos(self) -> list[str]:
        return list(dict.fromkeys(each.fifo.name for each in self._recorder.recordings))

    def _recording(self, name: str) -> Recording:
        found = [each for each in self._recorder.recordings if each.fifo.name == name]
        if not found:
            known = f"it has {', '.join(self.fifos)}" if self.fifos else "it has seen no FIFO"
            raise _refusal(f"the capture has no FIFO '{name}'; {known}")
        if len(found) > 1:
            message = f"{len(found)} designs with a FIFO '{name}' ran inside the capture"
            raise _refusal(message, "give each design a capture of its own")
        return found[0]

    def _check_whole(self, recording: Recording) -> None:
        if recording.is_cut:
            name = recording.fifo.name
            message = f"the capture's limit of {self._limit} bytes left out objects of '{name}'"
            raise _refusal(message, _MORE_ROOM)

    def fifo(self, name: str) -> NDArray[Any]:
        """Every object that passed, in order: an array of shape `(objects, *shape)`."""
        self._check_whole(recording := self._recording(name))
        return _objects(recording)

    def expect(self, name: str, expected: Any, *, rtol: float = 0, atol: float = 0) -> None:
        """Raises at the first element that `np.isclose` would refuse, and names its writer.

        `expected` holds all the objects in order, in any shape.
        """
        recording, wanted = self._recording(name), np.asarray(as_numpy(expected))
        got = _objects(recording)
        shape, size = got.shape[1:], math.prod(got.shape[1:])
        if wanted.size % size:
            message = f"'{name}' has objects of shape {shape}, and {wanted.shape} is not whole ones"
            raise _refusal(message)
        wanted = wanted.reshape(-1, *shape)
        common = min(len(got), len(wanted))
        comparison = Comparison(got[:common], wanted[:common], rtol, atol)
        if comparison.wrong.any():
            raise explain(recording, comparison, caller_location())
        self._check_whole(recording)
        if len(got) != len(wanted):
            message = f"{len(got)} objects passed through '{name}', not {len(wanted)}"
            error = Mismatch(message, recording.fifo.location, kind="mismatch")
            error.fifo, error.object, error.index = name, common, ()
            raise error


def _refusal(message: str, advice: str | None = None) -> InputError:
    return InputError(message, caller_location(), help=advice)


def _objects(recording: Recording) -> NDArray[Any]:
    name, tap = recording.fifo.name, recording.fifo.tap
    if tap is None:
        message = f"the objects of '{name}' cannot be captured: no tile holds them under a lock"
        raise _refusal(message, "if an earlier release built the design, build it again")
    pairs = list(zip(tap.parts, recording.parts, strict=True))
    count = min(len(data) // part.size for part, data in pairs)
    columns = [np.frombuffer(d, np.uint8, count * p.size).reshape(count, p.size) for p, d in pairs]
    octets = np.concatenate(columns, axis=1).reshape(-1)
    dtype, shape = element_type(tap.dtype), tap.shape
    if dtype is None:
        dtype, shape = np.dtype(np.uint8), (recording.fifo.object_bytes,)
    whole = octets.size - octets.size % (math.prod(shape) * dtype.itemsize)
    return octets[:whole].view(dtype).reshape(-1, *shape)


@contextlib.contextmanager
def capture(fifos: Iterable[str] | None = None, *, limit: int = 256 << 20) -> Iterator[Capture]:
    """Records the simulated runs of this thread: all FIFOs or those named, up to `limit` bytes."""
    run = Capture(fifos, limit)
    with delivery.listening(run.findings), observing(run._recorder):
        yield run
