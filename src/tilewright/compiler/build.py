"""One design on its way to artefacts. Each stage runs once, when an artefact first needs it."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp
from xdsl.ir import Attribute

from tilewright import ir
from tilewright.compiler import debug
from tilewright.compiler.options import Options
from tilewright.diagnostics import DesignError, Diagnostic, InputError, Location
from tilewright.files import read_bytes
from tilewright.formats import control_elf, debug_map, elf32
from tilewright.formats.extras import Extras
from tilewright.formats.pdi import write_pdi
from tilewright.formats.transaction import Op as Instruction
from tilewright.formats.transaction import Transaction
from tilewright.formats.xclbin import FEWEST_BUFFERS, Kernel, Xclbin
from tilewright.ir.builder import Builder, body_of, children, contains, descendants, symbol_name
from tilewright.ir.dialects import aie, aiex
from tilewright.passes import Pass, to_sequence
from tilewright.passes.configuration import Configuration, Segment, configure, elf_segments
from tilewright.passes.objectfifo.emit import Lowered, lower_objectfifos
from tilewright.passes.sequence import control_packets, devices
from tilewright.passes.sequence.decode import insert_control_packets
from tilewright.passes.sequence.encode import instructions_of
from tilewright.passes.sequence.parameters import parameters_text
from tilewright.target import Tile

if TYPE_CHECKING:
    from tilewright.backends import CoreProgram

Watcher = Callable[[str], AbstractContextManager[object]]
"""Is told the name of each step, and wraps it."""
Named = TypeVar("Named", aie.DeviceOp, aie.RuntimeSequenceOp)
_Stream = tuple[bytes, debug_map.SequenceMap]

_TRACE_PASSES = (
    *("aie-insert-trace-flows", "aie-trace-to-config"),
    *("aie-trace-pack-reg-writes", "aie-inline-trace-config"),
)
_NUMBERING_PASSES = (
    *("aie-assign-lock-ids", "aie-assign-bd-ids", "aie-lower-cascade-flows"),
    *("aie-lower-broadcast-packet", "aie-lower-multicast", "aie-assign-tile-controller-ids"),
)
_SEQUENCE_PASSES = (
    *("aie-decompose-large-dma-bd", "aie-lower-dynamic-bd-pool"),
    *("aie-assign-runtime-sequence-bd-ids", "aie-dma-tasks-to-npu", "aie-lower-dma-channel-reset"),
    *("aie-dma-to-npu", "aie-lower-set-lock", "aie-lower-core-reset"),
)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """IR is many small objects that mostly stay alive, so frequent collection only costs time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], _OBJECTS_BETWEEN_COLLECTIONS) if thresholds[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _encoded(sequence: aie.RuntimeSequenceOp, fold_window: bool) -> _Stream:
    lines: list[Location | None] = []
    distinct: dict[Location | None, Location | None] = {}

    def instructions() -> Iterator[Instruction]:
        for instruction, _, location in instructions_of(sequence, fold_window=fold_window):
            lines.append(distinct.setdefault(location, location))
            yield instruction

    stream = Transaction.for_device(aie.target_of(sequence), instructions()).to_bytes()
    arguments = debug.argument_infos(sequence)
    return stream, debug_map.SequenceMap.of(
        sequence.sym_name, stream, lines, arguments, ir.location_of(sequence)
    )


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
    module: ModuleOp,
    options: Options | None = None,
    watcher: Watcher | None = None,
    *,
    is_verified: bool = False,
) -> Build:
    """Verifies, places and lays out `module`, which from then on belongs to the result."""
    watcher = watcher or (lambda _: nullcontext())
    if not is_verified:
        with watcher("verify"), collecting_seldom():
            ir.verify(module)
    return Build(module, options or Options(), watcher)


class Build:
    def __init__(self, module: ModuleOp, options: Options, watcher: Watcher) -> None:
        self.module, self.options, self._watcher = module, options, watcher
        self.warnings: list[Diagnostic] = []
        self._fifos: dict[str, Lowered] = {}
        self._programs: dict[aie.DeviceOp, dict[Any, CoreProgram]] = {}
        self._configurations: dict[tuple[aie.DeviceOp, bool], Configuration] = {}
        self._packets: dict[aie.RuntimeSequenceOp, bytes] = {}
        self._streams: dict[tuple[aie.RuntimeSequenceOp, bool], _Stream] = {}
        self._lay_out()

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        with self._watcher(name), collecting_seldom():
            yield

    def _run(self, *names: str, **options: Any) -> None:
        for name in names:
            with self._step(name):
                self.warnings += Pass(name, options).run(self.module)

    def _lay_out(self) -> None:
        options = self.options
        self._run("aie-canonicalize-device")
        self._run("aie-place-tiles", cores_per_col=options.cores_per_col)
        if contains(self.module, aie.TraceOp, aie.TraceConfigOp):
            self._run(*_TRACE_PASSES)
        self._run("aie-lower-scratchpad-parameters")
        overlay = options.ctrl_pkt_overlay or options.load_pdi_to_ctrl_pkt
        if overlay:
            self._run(
                "aie-generate-column-control-overlay",
                route_shim_to_tile_ctrl=True,
                emit_standalone_overlay=options.load_pdi_to_ctrl_pkt,
            )
        with self._step("aie-objectFifo-stateful-transform"):
            for device in self.devices():
                lowered = lower_objectfifos(device, packet_sw_objFifos=options.packet_sw_objfifos)
                self._fifos[device.sym_name] = lowered
        # Our own back ends do without: their optimiser is quicker, and the code shorter.
        if options.backend == "peano":
            self._run("aie-objectFifo-unroll", default_dynamic=options.dynamic_objfifos)
        self._run(*_NUMBERING_PASSES)
        if not overlay:
            self._run("aie-generate-column-control-overlay")
        for device in self.devices():
            if self._backend(device) == "native":
                from tilewright.backends import size_stacks

                with self._step("size the stacks"):
                    size_stacks(device, options.search_dirs)
        self._run("aie-assign-buffer-addresses", alloc_scheme=options.alloc_scheme)

    def _backend(self, device: aie.DeviceOp) -> str:
        if not children(device, aie.CoreOp):
            return self.options.backend
        from tilewright.backends import backend_for

        return backend_for(device, self.options.search_dirs, self.options.backend)

    def devices(self) -> list[aie.DeviceOp]:
        return children(self.module, aie.DeviceOp)

    def device(self, name: str | None = None) -> aie.DeviceOp:
        return choose(self.devices(), name, "device")

    def sequence(self, device: str | None = None, name: str | None = None) -> aie.RuntimeSequenceOp:
        return choose(
            children(self.device(device), aie.RuntimeSequenceOp), name, "runtime sequence"
        )

    def arguments(self, device: str | None = None, sequence: str | None = None) -> list[Attribute]:
        return list(body_of(self.sequence(device, sequence)).arg_types)

    def addressed_mlir(self) -> str:
        """The design as it now stands: before any other artefact, with its flows still in it."""
        return ir.print_module(self.module)

    def parameters_text(self) -> str:
        return parameters_text(self.module)

    @cached_property
    def _routed(self) -> bool:
        self._run("aie-create-pathfinder-flows")
        return True

    def routed_mlir(self) -> str:
        assert self._routed
        return ir.print_module(self.module)

    def programs(self, device: aie.DeviceOp) -> dict[Any, CoreProgram]:
        """The compiled code of each core that does not name an ELF file."""
        if device not in self._programs:
            self._programs[device] = {}
            if any(not core.elf_file for core in children(device, aie.CoreOp)):
                from tilewright.backends import compile_cores

                with self._step("compile the cores"):
                    self._programs[device] = compile_cores(
                        device,
                        self.options.search_dirs,
                        backend=self._backend(device),
                        allow_missing=self.options.allow_missing_kernels,
                        jobs=self.options.jobs,
                    )
        return self._programs[device]

    def core_elfs(self, device: aie.DeviceOp) -> dict[Any, bytes]:
        """Each core's program as a file that `elf_file` can name."""
        flags = elf32.ALLOC | elf32.EXECUTE
        return {
            tile: code.elf
            or elf32.write_elf(
                [
                    elf32.Section("", 0),
                    elf32.Section(".shstrtab", elf32.STRTAB),
                    elf32.Section(".text", elf32.PROGBITS, code.image, flags),
                ],
                0,
                0,
            )
            for tile, code in self.programs(device).items()
        }

    def _images(self, device: aie.DeviceOp) -> dict[Tile, list[Segment]]:
        images = {
            Tile(*tile): elf_segments(code.elf, "core") if code.elf else [Segment(0, code.image)]
            for tile, code in self.programs(device).items()
        }
        for core in children(device, aie.CoreOp):
            if core.elf_file:
                paths = [folder / core.elf_file for folder in self.options.search_dirs]
                path = next(filter(Path.is_file, paths), None)
                if path is None:
                    raise ir.error(core, f"cannot find this core's ELF file '{core.elf_file}'")
                images[core.position] = elf_segments(read_bytes(path), str(path))
        return images

    def configuration(self, device: aie.DeviceOp, skip_overlay: bool = False) -> Configuration:
        if (device, skip_overlay) not in self._configurations:
            assert self._routed
            images = self._images(device)
            with self._step("configure"):
                settings = configure(device, images, skip_overlay=skip_overlay)
            self._configurations[device, skip_overlay] = settings
        return self._configurations[device, skip_overlay]

    def pdi(self, device: str | None = None) -> bytes:
        return write_pdi(self.configuration(self.device(device)).writes())

    def transaction_mlir(self, device: str | None = None) -> str:
        """The design with a further sequence, `configure`, that sets the array up."""
        settings = self.configuration(self.device(device))
        copy = self.module.clone()
        twin = choose(children(copy, aie.DeviceOp), device, "device")
        to_sequence.insert_configuration(twin, settings, as_packets=False)
        return ir.print_module(copy)

    @cached_property
    def _sequences_lowered(self) -> bool:
        options = self.options
        assert self._routed
        if configures := descendants(self.module, aiex.ConfigureOp):
            for op in configures:  # Inlining copies declarations, which must not be configured.
                self.configuration(aie.device_of(op) or self.device())
            if options.materialize:
                self._run("aie-materialize-runtime-sequences")
                devices.drop_repeated_loads(self.module)
        modes = (("ctrlpkt", options.load_pdi_to_ctrl_pkt), ("write32", options.expand_load_pdis))
        with self._step("aie-expand-load-pdi"):
            mode = next((mode for mode, wanted in modes if wanted), "none")
            devices.expand_loads(self.module, self.configuration, mode)
        numbers = {device.sym_name: number for number, device in enumerate(self.devices(), 1)}
        for load in descendants(self.module, aiex.NpuLoadPdiOp):
            if load.device_ref is not None:
                if load.device_ref not in numbers:
                    raise ir.error(load, f"there is no device '{load.device_ref}'")
                load.id = numbers[load.device_ref]
        if options.load_pdi_to_ctrl_pkt:
            self._send_packets()
        self._run("aie-materialize-bd-chains", "aie-substitute-shim-dma-allocations")
        self._run("aie-unroll-runtime-sequence-loops", rolled=True)
        self._run(*_SEQUENCE_PASSES)
        return True

    def _send_packets(self) -> None:
        self._run("aie-legalize-ctrl-packet", "aie-ctrl-packet-infer-tiles")
        for sequence in descendants(self.module, aie.RuntimeSequenceOp):
            if packets := control_packets.packet_bytes(sequence):
                self._packets[sequence] = packets
        self._run("aie-ctrl-packet-to-dma")

    def configure_by_packets(self, device: str | None = None) -> None:
        """Makes the device's sequences begin by sending its configuration as control packets."""
        target = self.device(device)
        writes = self.configuration(target).sourced()
        if not children(target, aie.RuntimeSequenceOp):
            Builder.at_end(body_of(target), target)(aie.RuntimeSequenceOp("configure"))
        for sequence in children(target, aie.RuntimeSequenceOp):
            insert_control_packets(Builder.at_start(body_of(sequence), sequence), writes)
        self._send_packets()

    def control_packets(self, device: str | None = None, sequence: str | None = None) -> bytes:
        assert self._sequences_lowered
        return self._packets.get(self.sequence(device, sequence), b"")

    def lowered(self) -> ModuleOp:
        assert self._sequences_lowered
        return self.module

    def lowered_mlir(self) -> str:
        return ir.print_module(self.lowered())

    def _encode(self, sequence: aie.RuntimeSequenceOp, fold_window: bool) -> _Stream:
        assert self._sequences_lowered
        if (sequence, fold_window) not in self._streams:
            with self._step("encode"):
                self._streams[sequence, fold_window] = _encoded(sequence, fold_window)
        return self._streams[sequence, fold_window]

    def instructions(self, device: str | None = None, sequence: str | None = None) -> bytes:
        return self._encode(self.sequence(device, sequence), self.options.fold_ddr_addr_offset)[0]

    def _extras(
        self, devices: Sequence[aie.DeviceOp], sequences: Sequence[debug_map.SequenceMap]
    ) -> Extras:
        designs = []
        blobs: dict[str, bytes] = {}
        for device in devices:
            if device.sym_name in self._fifos:
                programs, pdi = self.programs(device), self.pdi(device.sym_name)
                designs.append(
                    debug.design_map(device, self._fifos[device.sym_name], programs, pdi)
                )
                blobs |= {
                    key: blob for code in programs.values() for key, blob in code.blobs.items()
                }
        return Extras.of(debug_map.DebugMap(tuple(designs), tuple(sequences)), blobs)

    @staticmethod
    def has_fixed_instructions(sequence: aie.RuntimeSequenceOp) -> bool:
        """Whether the sequence uses none of its scalar arguments, if it has any."""
        scalars = (a for a in body_of(sequence).args if isinstance(a.type, IntegerType | IndexType))
        return not any(argument.first_use for argument in scalars)

    def _sequence_maps(self, device: aie.DeviceOp) -> Iterator[debug_map.SequenceMap]:
        """Of the sequences that have fixed instructions: an xclbin is whole without the others."""
        for sequence in children(device, aie.RuntimeSequenceOp):
            if self.has_fixed_instructions(sequence):
                yield self._encode(sequence, self.options.fold_ddr_addr_offset)[1]

    def xclbin(self, device: str | None = None, *, extend: bytes | None = None) -> bytes:
        """With `extend`, that xclbin with this device as a further kernel."""
        target, options = self.device(device), self.options
        pdi = self.pdi(device)
        maps = list(self._sequence_maps(target))
        counts = (len(body_of(op).args) for op in children(target, aie.RuntimeSequenceOp))
        buffers = max(FEWEST_BUFFERS, *counts, 0)
        kernel = Kernel(pdi, options.kernel_name, options.instance_name, options.kernel_id, buffers)
        extras = self._extras([target], maps)
        if extend is not None:
            return Xclbin.from_bytes(extend).with_kernel(kernel, extras).to_bytes()
        return Xclbin.for_device(target.target, kernel, extras).to_bytes()

    def _elf_sequence(
        self, op: aie.RuntimeSequenceOp, **names: Any
    ) -> tuple[control_elf.Sequence, debug_map.SequenceMap]:
        stream, lines = self._encode(op, False)
        count, packets = len(body_of(op).args), self._packets.get(op, b"")
        packed = control_elf.Sequence(
            stream,
            arguments=count - bool(packets),
            control_packets=packets,
            packet_argument=count - 1 if packets else None,
            **names,
        )
        return packed, lines

    def instruction_elf(self, device: str | None = None, sequence: str | None = None) -> bytes:
        op = self.sequence(device, sequence)
        packed, lines = self._elf_sequence(op)
        carried = [self.device(device)] if op in self._packets else []
        return control_elf.ControlElf((packed,), extras=self._extras(carried, [lines])).to_bytes()

    def full_elf(self) -> bytes:
        """Every device and every sequence; a host names one as `device:sequence`."""
        assert self._sequences_lowered
        everything = self.devices() or [self.device()]
        pairs = [
            self._elf_sequence(op, kernel=device.sym_name, name=op.sym_name)
            for device in everything
            for op in children(device, aie.RuntimeSequenceOp)
        ]
        return control_elf.ControlElf(
            tuple(packed for packed, _ in pairs),
            {number: self.pdi(device.sym_name) for number, device in enumerate(everything, 1)},
            max(device.target.columns for device in everything),
            self._extras(everything, [lines for _, lines in pairs]),
        ).to_bytes()
