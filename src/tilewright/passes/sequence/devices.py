"""Sequences that reconfigure the array: `aiex.configure`, `aiex.run` and `load_pdi`."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from tilewright.ir import error, note
from tilewright.ir.builder import (
    Builder,
    Symbols,
    body_of,
    children,
    descendants,
    erase,
    host_ops,
    walk,
)
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.fields import AttributeField
from tilewright.ir.op import Op
from tilewright.passes.canonicalize import hoist_constants
from tilewright.passes.configuration import Configuration
from tilewright.passes.overlay import OVERLAY_DEVICE
from tilewright.passes.sequence.decode import insert_control_packets, insert_writes
from tilewright.passes.tiles import Tiles

Configure = Callable[[aie.DeviceOp, bool], Configuration]
"""Gives a device's configuration; the flag leaves out the control overlay."""


def materialize_sequences(module: ModuleOp) -> None:
    """Replaces each `aiex.configure` by a `load_pdi`, followed by the sequences that it runs."""
    inliner = _Inliner(module)
    for sequence in descendants(module, aie.RuntimeSequenceOp):
        inliner.flatten(sequence)


class _Inliner:
    def __init__(self, module: ModuleOp) -> None:
        self.devices = Symbols(module)
        self.finished: dict[aie.RuntimeSequenceOp, bool] = {}
        self.importers: dict[aie.DeviceOp, _Importer] = {}

    def flatten(self, sequence: aie.RuntimeSequenceOp) -> None:
        if sequence in self.finished:
            if not self.finished[sequence]:
                outermost = next(op for op, done in self.finished.items() if not done)
                message = (
                    f"this runs the sequence '{sequence.sym_name}', which ends up running itself"
                )
                raise error(outermost, message, note(sequence, "it is defined here"))
            return
        self.finished[sequence] = False
        configures = children(sequence, aiex.ConfigureOp)
        for op in configures:
            device = self.devices.need(op, op.symbol, aie.DeviceOp)
            for run in children(op, aiex.RunOp):
                self._inline(
                    run,
                    Symbols(device).need(run, run.runtime_sequence_symbol, aie.RuntimeSequenceOp),
                )
            at, body = Builder.before(op), body_of(op)
            if not isinstance(body.first_op, aiex.NpuLoadPdiOp):
                at(aiex.NpuLoadPdiOp(op.symbol, expand_mode=op.expand_mode))
            for inner in list(body.ops):
                at.place(body.detach_op(inner))
            erase(op)
        pads = children(sequence, aiex.NpuCreateScratchpadOp) if configures else []
        for pad in pads:  # A run has one scratchpad, which must exist before any load.
            if pad.size != pads[0].size:
                raise error(pad, "the sequences run here make scratchpads of different sizes")
            erase(pad)
        if pads:
            Builder.at_start(body_of(sequence), pads[0])(aiex.NpuCreateScratchpadOp(pads[0].size))
        if configures:
            hoist_constants(sequence)
        self.finished[sequence] = True

    def _inline(self, run: aiex.RunOp, callee: aie.RuntimeSequenceOp) -> None:
        self.flatten(callee)
        parameters = body_of(callee).args
        given, wanted = (", ".join(str(v.type) for v in group) for group in (run.args, parameters))
        if given != wanted:
            message = f"this gives ({given}), but '{callee.sym_name}' takes ({wanted})"
            raise error(run, message, note(callee, "it is defined here"))
        home, source = aie.device_of(run), aie.device_of(callee)
        assert home is not None and source is not None
        importer = self.importers.setdefault(home, _Importer(home))
        mapping: dict[SSAValue, SSAValue] = dict(zip(parameters, run.args, strict=True))
        for op in walk(callee):
            for value in op.operands:
                if isinstance(value.owner, Operation) and value.owner.parent_op() is source:
                    mapping[value] = importer.copy(value.owner).results[0]
        at, names = Builder.before(run), Symbols(source)
        for op in body_of(callee).ops:
            copy = at.place(op.clone(mapping))
            for inner in (copy, *walk(copy)):
                importer.rename_references(inner, names)
        erase(run)


class _Importer:
    """Copies into one device the declarations of other devices that inlined sequences use."""

    def __init__(self, home: aie.DeviceOp) -> None:
        self.home, self.symbols, self.tiles = home, Symbols(home), Tiles(home)
        self.copies: dict[Operation, Operation] = {}
        self.tiles.gather()

    def copy(self, op: Operation) -> Operation:
        if op.parent_op() is self.home:
            return op
        if isinstance(op, aie.TileOp):
            if op.position not in self.tiles.ops:
                self.tiles.ops[op.position] = self.tiles.after_last(op)(aie.TileOp(*op.position))
            tile = self.tiles.ops[op.position]
            tile.attributes = op.attributes | tile.attributes
            return tile
        if op not in self.copies:
            owners = [value.owner for value in op.operands if isinstance(value.owner, Operation)]
            mapping = {owner.results[0]: self.copy(owner).results[0] for owner in owners}
            copy = self.copies[op] = op.clone(dict(mapping.items()))
            if name := getattr(copy, "sym_name", None):
                copy.sym_name = self.symbols.fresh(name, copy)  # type: ignore[attr-defined]
            Builder.before(children(self.home, aie.RuntimeSequenceOp)[0]).place(copy)
        return self.copies[op]

    def rename_references(self, op: Operation, names: Symbols) -> None:
        fields = op.fields.values() if isinstance(op, Op) else ()
        keys = [f.key for f in fields if isinstance(f, AttributeField) and f.codec is REFERENCE]
        for key in ["name"] if isinstance(op, memref.GetGlobalOp) else keys:
            if key in op.properties and not isinstance(op, aiex.NpuLoadPdiOp):
                if declaration := names.by_name.get(REFERENCE.decode(op.properties[key])):
                    op.properties[key] = REFERENCE.encode(self.copy(declaration).sym_name)  # type: ignore[attr-defined]


def drop_repeated_loads(root: Operation) -> None:
    """Of two loads of one design with nothing between them, the first is enough."""
    for op in host_ops(root, aiex.NpuLoadPdiOp):
        if isinstance(op.prev_op, aiex.NpuLoadPdiOp) and op.prev_op.properties == op.properties:
            erase(op)


def expand_loads(module: ModuleOp, configure: Configure, default_mode: str) -> None:
    """Replaces loads of a design by the load of a blank one, and the design's own writes.

    The firmware skips the load of a PDI that it loaded last, so two blank designs take turns.
    """
    devices = Symbols(module)
    for number, op in enumerate(host_ops(module, aiex.NpuLoadPdiOp)):
        mode = op.expand_mode or default_mode
        if op.device_ref is None or mode == "none":
            continue
        design = devices.need(op, op.device_ref, aie.DeviceOp)
        by_packets = mode == "ctrlpkt"
        blank = (
            _overlay(op, devices, number % 2)
            if by_packets
            else _blank(module, design, devices, number % 2)
        )
        at = Builder.before(op)
        at(aiex.NpuLoadPdiOp(blank.sym_name, 0 if by_packets else op.id, expand_mode="none"))
        writes = configure(design, by_packets).sourced()
        if by_packets:
            insert_control_packets(at, writes)
        else:
            insert_writes(at, writes, f"loadpdi_{number}")
        erase(op)


def _blank(module: ModuleOp, design: aie.DeviceOp, devices: Symbols, turn: int) -> aie.DeviceOp:
    name = f"empty_{turn}"
    if name not in devices.by_name:
        at = Builder.at_start(module.body.block, design)
        devices.by_name[name] = at(aie.DeviceOp(design.device, name))
    return devices.need(design, name, aie.DeviceOp)


def _overlay(load: Operation, devices: Symbols, turn: int) -> aie.DeviceOp:
    overlay = devices.need(load, OVERLAY_DEVICE, aie.DeviceOp)
    name = f"{OVERLAY_DEVICE}_copy" if turn else OVERLAY_DEVICE
    if name not in devices.by_name:
        copy = devices.by_name[name] = Builder.after(overlay).place(overlay.clone())
        copy.sym_name = name
    return devices.need(load, name, aie.DeviceOp)
