"""The order of the stages. Each runs once, when an artefact first needs it.

module -> `Placed` -> `Routed` -> a `DeviceImage` for each device ------------> containers
                               -> `LoweredSequences` -> a `Stream` for each --^
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp

from tilewright import ir
from tilewright.compiler import containers, sequences
from tilewright.compiler.images import DeviceImage, image_of
from tilewright.compiler.layout import Placed, Routed, place, route
from tilewright.compiler.options import Options
from tilewright.compiler.steps import Steps, Watcher
from tilewright.diagnostics import DesignError, InputError
from tilewright.hostcode.image import holds_image
from tilewright.hostcode.relink import Relinkable
from tilewright.ir.builder import children, symbol_name
from tilewright.ir.dialects import aie

Named = TypeVar("Named", aie.DeviceOp, aie.RuntimeSequenceOp)


def choose(candidates: Sequence[Named], name: str | None, what: str) -> Named:
    """The one named, or else the only one, or else the one with the default name."""
    default = "main" if what == "device" else "sequence"
    found = [op for op in candidates if symbol_name(op) == (name or default)]
    if found or (not name and len(candidates) == 1):
        return (found or candidates)[0]
    if not candidates:
        raise DesignError(f"the design has no {what}")
    names = ", ".join(f"'{op.sym_name}'" for op in candidates)
    problem = f"there is no {what} '{name}'" if name else f"say which {what} is meant"
    raise InputError(f"{problem}; the design has {names}")


def compile_module(
    module: ModuleOp, options: Options, watcher: Watcher = nullcontext, *, is_verified: bool = False
) -> Build:
    """Verifies and places `module`, which from then on belongs to the result."""
    steps = Steps(watcher)
    if not is_verified:
        with steps.step("verify"):
            ir.verify(module)
    return Build(place(module, options, steps), steps)


class Build:
    """Remembers the value of each stage, so that instructions alone compile no core."""

    def __init__(self, placed: Placed, steps: Steps) -> None:
        self.placed, self.steps = placed, steps
        self._sent_as_packets: Sequence[str] = ()
        self.module, self.options, self.warnings = placed.module, placed.options, steps.warnings
        self._images: dict[aie.DeviceOp, DeviceImage] = {}
        self._streams: dict[tuple[aie.RuntimeSequenceOp, bool], sequences.Stream] = {}

    def image(self, device: aie.DeviceOp) -> DeviceImage:
        if device not in self._images:
            self._images[device] = image_of(self.routed, device, self.steps)
        return self._images[device]

    def stream(self, op: aie.RuntimeSequenceOp, fold: bool) -> sequences.Stream:
        if (op, fold) not in self._streams:
            stream = self._streams.get((op, not fold))
            if stream is None or stream.depends_on_folding:
                stream = sequences.encode(self.lowered, op, fold, self.steps)
            self._streams[op, fold] = stream
        return self._streams[op, fold]

    @cached_property
    def routed(self) -> Routed:
        return route(self.placed, self.steps)

    @cached_property
    def lowered(self) -> sequences.LoweredSequences:
        return sequences.lower_sequences(self.routed, self.image, self.steps, self._sent_as_packets)

    def send_as_packets(self, devices: Sequence[str]) -> None:
        """Has those devices configured by their own sequences. It comes before any lowering."""
        assert "lowered" not in vars(self)
        self._sent_as_packets = devices

    def devices(self) -> list[aie.DeviceOp]:
        return children(self.module, aie.DeviceOp)

    def device(self, name: str | None = None) -> aie.DeviceOp:
        return choose(self.devices(), name, "device")

    def sequence(self, device: str | None = None, name: str | None = None) -> aie.RuntimeSequenceOp:
        candidates = children(self.device(device), aie.RuntimeSequenceOp)
        return choose(candidates, name, "runtime sequence")

    def pdi(self, device: str | None = None) -> bytes:
        return self.image(self.device(device)).pdi

    def instructions(self, device: str | None = None, sequence: str | None = None) -> bytes:
        op = self.sequence(device, sequence)
        return self.stream(op, self.options.fold_ddr_addr_offset).instructions

    def relinkable(self) -> Relinkable | None:
        """What it takes to put other kernels into the xclbin, if only its PDI names host code."""
        if len(self.devices()) != 1 or holds_image(self.instructions()):
            return None
        image = self.image(device := self.device())
        cores = tuple(code.host for code in image.programs.values() if code.host)
        if not 0 < len(cores) == len(children(device, aie.CoreOp)):
            return None
        of_kernels = [each for code in image.programs.values() for each in code.warnings]
        others = tuple(each for each in self.warnings if each not in of_kernels)
        return Relinkable(device.sym_name, cores, others)

    def xclbin(self, device: str | None = None, *, extend: bytes | None = None) -> bytes:
        """It is whole without the sequences whose instructions depend on run-time values."""
        image, fold = self.image(self.device(device)), self.options.fold_ddr_addr_offset
        ops = children(image.device, aie.RuntimeSequenceOp)
        streams = [self.stream(op, fold) for op in ops if sequences.has_fixed_instructions(op)]
        return containers.xclbin(self.placed, image, streams, extend)

    def instruction_elf(
        self, device: str | None = None, sequence: str | None = None, *, for_xrt: bool = True
    ) -> bytes:
        """Unless it is `for_xrt`, it only carries instructions and their lines to a run here."""
        stream = self.stream(self.sequence(device, sequence), False)
        if for_xrt:
            containers.refuse_lost_patches(stream)
        carried = [self.image(self.device(device))] if stream.packets else []
        return containers.instruction_elf(self.placed, stream, carried)

    def full_elf(self) -> bytes:
        devices = children(self.lowered.module, aie.DeviceOp) or [self.device()]
        ops = (op for device in devices for op in children(device, aie.RuntimeSequenceOp))
        streams = [self.stream(op, False) for op in ops]
        for stream in streams:
            containers.refuse_lost_patches(stream)
        return containers.full_elf(self.placed, list(map(self.image, devices)), streams)
