"""The first two stages: giving everything its place in the array, and routing the streams.

Passes change a module in place, so each stage takes over the module of the value that it is given.
"""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from tilewright.backends import Backend, ObjectFinder, backend_for
from tilewright.compiler.options import Options
from tilewright.compiler.steps import Steps
from tilewright.frozen import frozen
from tilewright.ir.builder import children, contains
from tilewright.ir.dialects import aie
from tilewright.passes.objectfifo import usage
from tilewright.passes.objectfifo.emit import Lowered, lower_objectfifos

_TRACE_PASSES = (
    *("aie-insert-trace-flows", "aie-trace-to-config"),
    *("aie-trace-pack-reg-writes", "aie-inline-trace-config"),
)
_NUMBERING_PASSES = (
    *("aie-assign-lock-ids", "aie-assign-bd-ids", "aie-lower-cascade-flows"),
    *("aie-lower-broadcast-packet", "aie-lower-multicast", "aie-assign-tile-controller-ids"),
)


@frozen
class Placed:
    """Tiles have positions, FIFOs are buffers, locks and DMA programs, and those are numbered."""

    module: ModuleOp
    options: Options
    fifos: Mapping[aie.DeviceOp, Lowered]


@frozen
class Routed(Placed):
    """Its flows have become the settings of switches."""


def backend_of(device: aie.DeviceOp, options: Options, allow_missing: bool = False) -> Backend:
    finder = ObjectFinder(options.search_dirs, {}, allow_missing or options.allow_missing_kernels)
    return backend_for(device, finder, options.settings, options.jobs)


def place(module: ModuleOp, options: Options, steps: Steps) -> Placed:
    steps.run(module, "aie-canonicalize-device")
    for device in children(module, aie.DeviceOp) if options.default_stack_size > 0 else ():
        for core in children(device, aie.CoreOp):
            core.stack_size = core.stack_size or options.default_stack_size
    steps.run(module, "aie-place-tiles", cores_per_col=options.cores_per_col)
    for device in children(module, aie.DeviceOp):
        steps.warnings.extend(usage.likely_deadlocks(device))
    if contains(module, aie.TraceOp, aie.TraceConfigOp):
        steps.run(module, *_TRACE_PASSES)
    steps.run(module, "aie-lower-scratchpad-parameters")
    overlay = options.ctrl_pkt_overlay or options.load_pdi_to_ctrl_pkt
    if overlay:
        steps.run(
            module,
            "aie-generate-column-control-overlay",
            route_shim_to_tile_ctrl=True,
            emit_standalone_overlay=options.load_pdi_to_ctrl_pkt,
        )
    with steps.step("aie-objectFifo-stateful-transform"):
        fifos = {
            device: lower_objectfifos(device, packet_sw_objFifos=options.packet_sw_objfifos)
            for device in children(module, aie.DeviceOp)
        }
    steps.warnings.extend(each for made in fifos.values() for each in usage.cut_depths(made.plan))
    # Our own back ends do without: their optimiser is quicker, and the code shorter.
    if options.settings.backend == "peano":
        steps.run(module, "aie-objectFifo-unroll", default_dynamic=options.dynamic_objfifos)
    steps.run(module, *_NUMBERING_PASSES)
    if not overlay:
        steps.run(module, "aie-generate-column-control-overlay")
    with steps.step("size the stacks"):
        for device in fifos:
            _size_stacks(device, options)
    steps.run(module, "aie-assign-buffer-addresses", alloc_scheme=options.alloc_scheme)
    return Placed(module, options, fifos)


def _size_stacks(device: aie.DeviceOp, options: Options) -> None:
    """Instructions can be made before the kernels are, so a missing object is no error yet."""
    cores = [op for op in children(device, aie.CoreOp) if not (op.elf_file or op.stack_size)]
    if cores:
        backend = backend_of(device, options, allow_missing=True)
        for core in cores:
            if size := backend.stack_size(core):
                core.stack_size = size


def route(placed: Placed, steps: Steps) -> Routed:
    steps.run(placed.module, "aie-create-pathfinder-flows")
    return Routed(placed.module, placed.options, placed.fifos)
