"""The last stage: images and streams in the files that XRT loads, with the debug map and code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tilewright import ir
from tilewright.compiler import debug
from tilewright.compiler.images import DeviceImage
from tilewright.compiler.layout import Placed
from tilewright.compiler.sequences import Stream
from tilewright.diagnostics import DesignError
from tilewright.formats import control_elf
from tilewright.formats.debug_map import DebugMap, digest
from tilewright.formats.extras import Extras
from tilewright.formats.xclbin import FEWEST_BUFFERS, Kernel, Xclbin
from tilewright.ir.builder import body_of, children, descendants
from tilewright.ir.dialects import aie

_MOST_BUFFERS = 16  # AMD's compiler refuses more.


def _extras(placed: Placed, images: Sequence[DeviceImage], streams: Sequence[Stream]) -> Extras:
    """The devices that the compiler added itself have nothing of the user's to describe."""
    own = [image for image in images if image.device in placed.fifos]
    designs = (debug.design_map(i.device, placed.fifos[i.device], i.programs, i.pdi) for i in own)
    programs = (program for image in own for program in image.programs.values())
    blobs = {key: blob for program in programs for key, blob in program.blobs.items()}
    return Extras.of(DebugMap(tuple(designs), tuple(each.lines for each in streams)), blobs)


def xclbin(
    placed: Placed, image: DeviceImage, streams: Sequence[Stream], extend: bytes | None = None
) -> bytes:
    """With `extend`, that xclbin with this device as a further kernel."""
    options, sequences = placed.options, children(image.device, aie.RuntimeSequenceOp)
    # A device with no sequence runs the others', and may get control packets in a further buffer.
    others = [] if sequences else descendants(placed.module, aie.RuntimeSequenceOp)
    shims = children(image.device, aie.ShimDMAAllocationOp)
    packets = bool(others) and any(op.sym_name.startswith("ctrlpkt") for op in shims)
    buffers = max(
        [FEWEST_BUFFERS, *(len(body_of(op).args) + packets for op in sequences or others)]
    )
    if buffers > _MOST_BUFFERS:
        raise ir.error(
            image.device,
            f"an xclbin's kernel takes at most {_MOST_BUFFERS} host buffers, and not {buffers}",
            help="put several arrays into one buffer",
        )
    names = options.kernel_name, options.instance_name, options.kernel_id
    kernel, extras = Kernel(image.pdi, *names, buffers), _extras(placed, [image], streams)
    if extend is not None:
        return Xclbin.from_bytes(extend).with_kernel(kernel, extras).to_bytes()
    return Xclbin.for_device(image.device.target, kernel, extras).to_bytes()


def _relocatable(stream: Stream) -> Stream:
    code = control_elf.relocatable(stream.instructions)
    return replace(stream, instructions=code, lines=replace(stream.lines, digest=digest(code)))


def refuse_lost_patches(stream: Stream) -> None:
    """In an ELF, XRT patches descriptors before the run, where they stand in the instructions."""
    if (number := control_elf.unrelocatable_patch(stream.instructions)) is not None:
        raise DesignError(
            "an ELF cannot hold this address patch: no block write before it has its descriptor",
            stream.lines.location_of(number),
            help="write the descriptor with aiex.npu.writebd, or use an instruction buffer",
            kind="not-portable",
        )


def _elf_sequence(stream: Stream) -> control_elf.Sequence:
    count = len(body_of(stream.sequence).args)
    return control_elf.Sequence(
        stream.instructions,
        arguments=count - bool(stream.packets),
        control_packets=stream.packets,
        packet_argument=count - 1 if stream.packets else None,
    )


def instruction_elf(placed: Placed, stream: Stream, carried: Sequence[DeviceImage]) -> bytes:
    """`carried` are the images that the stream sends as control packets."""
    stream = _relocatable(stream)
    extras = _extras(placed, carried, [stream])
    return control_elf.ControlElf((_elf_sequence(stream),), extras=extras).to_bytes()


def full_elf(placed: Placed, images: Sequence[DeviceImage], streams: Sequence[Stream]) -> bytes:
    """A host names a sequence as `device:sequence`."""
    streams = list(map(_relocatable, streams))
    sequences = (
        replace(_elf_sequence(each), kernel=image.device.sym_name, name=each.sequence.sym_name)
        for image in images
        for each in streams
        if aie.device_of(each.sequence) is image.device
    )
    return control_elf.ControlElf(
        tuple(sequences),
        {number: image.pdi for number, image in enumerate(images, 1)},
        max(image.device.target.columns for image in images),
        _extras(placed, images, streams),
    ).to_bytes()
