"""The fourth and fifth stages: runtime sequences become register writes, and those become bytes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp

from tilewright import ir
from tilewright.compiler import debug
from tilewright.compiler.images import DeviceImage
from tilewright.compiler.layout import Routed
from tilewright.compiler.steps import Steps
from tilewright.formats.debug_map import SequenceMap
from tilewright.formats.transaction import TRANSLATED_ARGUMENTS, Transaction
from tilewright.frozen import frozen
from tilewright.ir.builder import Builder, body_of, children, descendants, host_ops
from tilewright.ir.dialects import aie, aiex
from tilewright.passes.configuration import Configuration
from tilewright.passes.sequence import control_packets, devices
from tilewright.passes.sequence.decode import insert_control_packets
from tilewright.passes.sequence.encode import stream_of

Packets = Mapping[aie.RuntimeSequenceOp, bytes]

_SEQUENCE_PASSES = (
    *("aie-decompose-large-dma-bd", "aie-lower-dynamic-bd-pool"),
    *("aie-assign-runtime-sequence-bd-ids", "aie-dma-tasks-to-npu", "aie-lower-dma-channel-reset"),
    *("aie-dma-to-npu", "aie-lower-set-lock", "aie-lower-core-reset"),
)


@frozen
class LoweredSequences:
    """Each op of a sequence is one instruction. `packets` are those that a sequence sends."""

    module: ModuleOp
    packets: Packets


@frozen
class Stream:
    """A sequence as the controller reads it, and the user's line for each instruction."""

    sequence: aie.RuntimeSequenceOp
    instructions: bytes
    lines: SequenceMap
    packets: bytes

    @property
    def depends_on_folding(self) -> bool:
        return Transaction.from_bytes(self.instructions).arguments > TRANSLATED_ARGUMENTS


def lower_sequences(
    routed: Routed,
    image: Callable[[aie.DeviceOp], DeviceImage],
    steps: Steps,
    sent_as_packets: Sequence[str] = (),
) -> LoweredSequences:
    """`image` is asked only for the devices whose configuration a sequence holds.

    The sequences of the devices `sent_as_packets` begin by sending that as control packets.
    """
    module, options = routed.module, routed.options
    packets: dict[aie.RuntimeSequenceOp, bytes] = {}
    for device in children(module, aie.DeviceOp):
        if device.sym_name in sent_as_packets:
            _begin_with_packets(image(device))
            packets |= _send_packets(module, steps)
    if configures := host_ops(module, aiex.ConfigureOp):
        # Inlining copies declarations, which must not be configured.
        for owner in filter(None, map(aie.device_of, configures)):
            image(owner)
        if options.materialize:
            steps.run(module, "aie-materialize-runtime-sequences")
            devices.drop_repeated_loads(module)

    def configuration(device: aie.DeviceOp, skip_overlay: bool = False) -> Configuration:
        return image(device).without_overlay if skip_overlay else image(device).configuration

    modes = (("ctrlpkt", options.load_pdi_to_ctrl_pkt), ("write32", options.expand_load_pdis))
    with steps.step("aie-expand-load-pdi"):
        devices.expand_loads(module, configuration, next((m for m, on in modes if on), "none"))
    _number_loads(module)
    if options.load_pdi_to_ctrl_pkt:
        packets |= _send_packets(module, steps)
    steps.run(module, "aie-materialize-bd-chains", "aie-substitute-shim-dma-allocations")
    steps.run(module, "aie-unroll-runtime-sequence-loops", rolled=True)
    steps.run(module, *_SEQUENCE_PASSES)
    return LoweredSequences(module, packets)


def _begin_with_packets(image: DeviceImage) -> None:
    device, writes = image.device, image.configuration.sourced()
    if not children(device, aie.RuntimeSequenceOp):
        Builder.at_end(body_of(device), device)(aie.RuntimeSequenceOp("configure"))
    for sequence in children(device, aie.RuntimeSequenceOp):
        insert_control_packets(Builder.at_start(body_of(sequence), sequence), writes)


def _send_packets(module: ModuleOp, steps: Steps) -> dict[aie.RuntimeSequenceOp, bytes]:
    steps.run(module, "aie-legalize-ctrl-packet", "aie-ctrl-packet-infer-tiles")
    sequences = descendants(module, aie.RuntimeSequenceOp)
    packets = {op: data for op in sequences if (data := control_packets.packet_bytes(op))}
    steps.run(module, "aie-ctrl-packet-to-dma")
    return packets


def _number_loads(module: ModuleOp) -> None:
    numbers = {op.sym_name: n for n, op in enumerate(children(module, aie.DeviceOp), 1)}
    for load in host_ops(module, aiex.NpuLoadPdiOp):
        if load.device_ref is not None:
            if load.device_ref not in numbers:
                raise ir.error(load, f"there is no device '{load.device_ref}'")
            load.id = numbers[load.device_ref]


def has_fixed_instructions(sequence: aie.RuntimeSequenceOp) -> bool:
    """Whether the sequence uses none of its scalar arguments, if it has any."""
    scalars = (a for a in body_of(sequence).args if isinstance(a.type, IntegerType | IndexType))
    return not any(argument.first_use for argument in scalars)


def encode(
    lowered: LoweredSequences, sequence: aie.RuntimeSequenceOp, fold_window: bool, steps: Steps
) -> Stream:
    with steps.step("encode"):
        ops, lines = stream_of(sequence, fold_window)
        data = Transaction.for_device(aie.target_of(sequence), ops).to_bytes()
        arguments, where = debug.argument_infos(sequence), ir.location_of(sequence)
        mapped = SequenceMap.of(sequence.sym_name, data, lines, arguments, where)
    return Stream(sequence, data, mapped, lowered.packets.get(sequence, b""))
