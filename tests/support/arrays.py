"""Builds designs register by register, so that the simulator is tested without the compiler."""

import numpy as np

from tilewright.formats.pdi import write_pdi
from tilewright.formats.transaction import AddressPatch, Sync, Transaction
from tilewright.formats.xclbin import Kernel, Xclbin
from tilewright.target import BufferDescriptor, Bundle, Direction, Port, TileWriter, device_named
from tilewright.xrt import pyxrt

S2MM, MM2S = Direction
TO_DEVICE, FROM_DEVICE = pyxrt.xclBOSyncDirection
OWN_MEMORY, OWN_LOCKS = 0x80000, 64


def dma(n):
    return Port(Bundle.DMA, n)


def north(n):
    return Port(Bundle.NORTH, n)


def south(n):
    return Port(Bundle.SOUTH, n)


class Bench:
    """A column whose shim sends on South:3 and South:7, and receives on South:2 and South:3."""

    def __init__(self, device="npu2_1col"):
        self.device = device_named(device)
        self.shim, self.memory, self.core = (TileWriter(self.device, (0, r)) for r in range(3))
        self.config = [self.shim.shim_mux(MM2S, port) for port in (3, 7)]
        self.config += [self.shim.shim_mux(S2MM, port) for port in (2, 3)]
        self.ops = []
        self.kernel = None

    def loop_back(self):
        self.config += self.shim.connect(south(3), south(2))
        return self

    def through_memory(self, words, out=None, into=None):
        """Passes objects through one buffer of the memory tile."""
        self.config += self.shim.connect(south(3), north(0)) + self.shim.connect(north(0), south(2))
        self.config += self.memory.connect(south(0), dma(0)) + self.memory.connect(dma(0), south(0))
        self.config.append(self.memory.set_lock(0, 1))
        for number, (direction, fields) in enumerate(((S2MM, into), (MM2S, out))):
            descriptor = BufferDescriptor(
                **{"address": OWN_MEMORY, "length": words, **(fields or {})},
                acquire_enable=1,
                acquire_id=OWN_LOCKS + number,
                acquire_value=-1,
                release_id=OWN_LOCKS + 1 - number,
                release_value=1,
                use_next=1,
                next_id=number,
            )
            self.config += [
                self.memory.descriptor(number, descriptor),
                self.memory.push_task(direction, 0, number),
            ]
        return self

    def transfer(
        self,
        direction,
        argument,
        length,
        *,
        id=None,
        channel=0,
        offset=0,
        repeat=0,
        token=None,
        **fields,
    ):
        id = argument if id is None else id
        token = direction is S2MM if token is None else token
        self.ops += [
            self.shim.descriptor(id, BufferDescriptor(length=length, **fields)),
            AddressPatch(self.shim.patch_address(id), argument, offset),
            self.shim.push_task(direction, channel, id, repeat_count=repeat, issue_token=token),
        ]
        return self

    def wait(self, direction=S2MM, channel=0, row=0):
        self.ops.append(Sync(0, row, direction, channel))
        return self

    def xclbin(self, buffers=5):
        return Xclbin.for_device(
            self.device, Kernel(write_pdi(self.config), buffers=buffers)
        ).to_bytes()

    def instructions(self):
        return Transaction.for_device(self.device, self.ops).to_bytes()

    def run(self, *arrays):
        """Returns the buffers' contents afterwards. Later calls run in the same context."""
        device = pyxrt.device(0)
        if self.kernel is None:
            context = pyxrt.hw_context(
                device, device.register_xclbin(pyxrt.xclbin(self.xclbin(max(5, len(arrays)))))
            )
            self.kernel = pyxrt.kernel(context, "MLIR_AIE")
        code = buffer_of(device, np.frombuffer(self.instructions(), np.uint32))
        buffers = [buffer_of(device, array) for array in arrays]
        self.kernel(3, code, code.size(), *buffers).wait()
        return [
            contents(buffer, array.dtype) for buffer, array in zip(buffers, arrays, strict=True)
        ]


def buffer_of(device, array):
    buffer = pyxrt.bo(device, array.nbytes, pyxrt.bo.host_only, 0)
    buffer.write(array, 0)
    buffer.sync(TO_DEVICE)
    return buffer


def contents(buffer, dtype):
    buffer.sync(FROM_DEVICE)
    return buffer.read(buffer.size(), 0).view(dtype)


def ramp(count):
    return np.arange(1, count + 1, dtype=np.int32)


def zeros(count):
    return np.zeros(count, np.int32)
