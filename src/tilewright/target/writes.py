"""The register writes that make a tile do something, ready for a CDO or a transaction stream."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from tilewright.frozen import frozen
from tilewright.target import registers
from tilewright.target.descriptor import LAYOUTS, BufferDescriptor
from tilewright.target.device import AnyTile, Device
from tilewright.target.kinds import Arch, Bundle, Direction, FieldRangeError, Port, TileKind
from tilewright.target.ports import PACKET_SLOTS
from tilewright.target.registers import BLOCKS, MASTER_CONFIG, SLAVE_CONFIG, SLAVE_SLOT, Register


@frozen(slots=True)
class Write:
    address: int
    value: int


@frozen(slots=True)
class MaskWrite:
    """Changes only the bits of `mask`."""

    address: int
    value: int
    mask: int


@frozen(slots=True)
class BlockWrite:
    """Words for consecutive addresses. A transaction stream may repeat the tile beside them."""

    address: int
    words: tuple[int, ...]
    column: int = 0
    row: int = 0


RegisterWrite = Write | MaskWrite | BlockWrite


class TileWriter:
    """Knows the addresses of one tile, and words each request as writes to them."""

    def __init__(self, device: Device, tile: AnyTile) -> None:
        self.device, self.tile = device, tile
        kind = device.kind(tile)
        self.kind = TileKind.SHIM if kind is TileKind.SHIM_PL else kind
        self.limits = device.limits(self.kind)
        self._base = device.address(tile)
        self._blocks, self.descriptor_stride = BLOCKS[self.kind], registers.DESCRIPTOR_STRIDE
        if device.arch is Arch.AIE2PS and self.kind is TileKind.SHIM:
            self._blocks = registers.AIE2PS_SHIM_BLOCKS
            self.descriptor_stride = registers.AIE2PS_SHIM_DESCRIPTOR_STRIDE

    def register(self, name: str, module: str | None = None) -> Register:
        if found := registers.register_named(self.kind, name, module):
            return found
        raise ValueError(f"a {self.kind} tile has no register '{name}'")

    def write(self, name: str, module: str | None = None, /, **fields: int) -> Write:
        """Sets the named fields of a register, and clears the others."""
        register = self.register(name, module)
        return Write(self._base + register.offset, register.pack(**fields))

    def update(self, name: str, module: str | None = None, /, **fields: int) -> MaskWrite:
        """Sets the named fields of a register, and leaves the others."""
        register = self.register(name, module)
        mask = sum(register.fields[field].mask for field in fields)
        return MaskWrite(self._base + register.offset, register.pack(**fields), mask)

    # Memory

    def data(self, offset: int, content: bytes) -> BlockWrite:
        """Fills data memory from a word boundary; a last partial word ends in zeros."""
        padded = content + bytes(-len(content) % 4)
        return BlockWrite(self._base + offset, struct.unpack(f"<{len(padded) // 4}I", padded))

    def program(self, content: bytes, offset: int = 0) -> BlockWrite:
        _check("the program's end", offset + len(content), self.limits.program_size + 1)
        return self.data(registers.PROGRAM_MEMORY + offset, content)

    # Locks

    def lock_address(self, lock: int) -> int:
        _check("the lock id", lock, self.limits.locks)
        return self._base + self._blocks.locks + registers.LOCK_STRIDE * lock

    def set_lock(self, lock: int, value: int) -> Write:
        _check("the lock's value", value, self.limits.max_lock_value + 1)
        return Write(self.lock_address(lock), value)

    # DMA

    def descriptor_address(self, descriptor: int) -> int:
        _check("the descriptor id", descriptor, self.limits.descriptors)
        return self._base + self._blocks.descriptors + self.descriptor_stride * descriptor

    def patch_address(self, descriptor: int) -> int:
        """The word of a descriptor that holds the (low part of the) buffer's address."""
        return self.descriptor_address(descriptor) + 4 * LAYOUTS[self.kind].address_word

    def descriptor(self, descriptor: int, content: BufferDescriptor) -> BlockWrite:
        return BlockWrite(self.descriptor_address(descriptor), content.encode(self.kind))

    def channel_address(self, direction: Direction, channel: int) -> int:
        """A channel's control register; its queue is the next word."""
        _check("the channel", channel, self.limits.channels)
        return self._base + self._blocks.channels + 8 * (self.limits.channels * direction + channel)

    def queue(self, direction: Direction, channel: int) -> Register:
        """The fields of a channel's queue."""
        within = self.channel_address(direction, channel) - self._base - self._blocks.channels
        queue = registers.register_at(self.kind, BLOCKS[self.kind].channels + within + 4)
        assert queue is not None
        return queue

    def push_task(
        self,
        direction: Direction,
        channel: int,
        descriptor: int,
        *,
        repeat_count: int = 0,
        issue_token: bool = False,
    ) -> Write:
        """Queues a chain of descriptors, to run `repeat_count + 1` times."""
        _check("the descriptor id", descriptor, self.limits.descriptors)
        _check("the repeat count", repeat_count, self.limits.max_repeat_count + 1)
        address = self.channel_address(direction, channel) + 4
        queue = self.queue(direction, channel)
        value = queue.pack(
            Start_BD_ID=descriptor, Repeat_Count=repeat_count, Enable_Token_Issue=issue_token
        )
        return Write(address, value)

    def enable_channel(self, direction: Direction, channel: int) -> MaskWrite:
        """A push starts a channel by itself. AMD's driver adds this write, which changes no bit."""
        return MaskWrite(self.channel_address(direction, channel), 1, 0)

    def reset_channel(self, direction: Direction, channel: int, held: bool) -> MaskWrite:
        return self.update(f"DMA_{direction.name}_{channel}_Ctrl", Reset=held)

    def reset_channels(self, held: bool) -> list[MaskWrite]:
        channels = range(self.limits.channels)
        return [self.reset_channel(d, n, held) for d in reversed(Direction) for n in channels]

    def token_controller(self, direction: Direction, channel: int, packet_id: int) -> MaskWrite:
        """Gives a channel's completion tokens the packet id that leads to the controller."""
        _check("the controller id", packet_id, 32)
        return MaskWrite(self.channel_address(direction, channel), packet_id << 8, 0x1F00)

    def pad_value(self, channel: int, value: int) -> Write:
        register = self.register(f"DMA_MM2S_{channel}_Constant_Pad_Value")
        return Write(self._base + register.offset, value)

    # Stream switch

    def connect(self, source: Port, dest: Port) -> list[Write]:
        """A circuit through the switch."""
        slave = self._number(self.device.source_ports(self.tile), source)
        return [
            self._master(dest, MASTER_CONFIG.pack(Master_Enable=1, Configuration=slave)),
            self._slave(source, SLAVE_CONFIG.pack(Slave_Enable=1)),
        ]

    def packet_master(
        self, dest: Port, arbiter: int, msels: Iterable[int], keep_header: bool | None = None
    ) -> Write:
        """Lets a port take an arbiter's packets. By default, headers end where a DMA begins."""
        if keep_header is None:
            leaves_array = self.kind is TileKind.SHIM and dest.bundle is Bundle.SOUTH
            keep_header = dest.bundle is not Bundle.DMA and not leaves_array
        value = MASTER_CONFIG.pack(
            Master_Enable=1,
            Packet_Enable=1,
            Drop_Header=not keep_header,
            Configuration=registers.MASTER_CHOICE.pack(
                arbiter=arbiter, msels=sum(1 << msel for msel in set(msels))
            ),
        )
        return self._master(dest, value)

    def packet_rule(
        self, source: Port, slot: int, *, mask: int, value: int, arbiter: int, msel: int
    ) -> list[Write]:
        """Sends packets whose id matches `value` under `mask` to an arbiter."""
        _check("the rule's slot", slot, PACKET_SLOTS)
        number = self._number(self.device.source_ports(self.tile), source)
        address = self._base + self._blocks.switch + registers.SWITCH_SLOTS + 16 * number + 4 * slot
        return [
            self._slave(source, SLAVE_CONFIG.pack(Slave_Enable=1, Packet_Enable=1)),
            Write(
                address, SLAVE_SLOT.pack(id=value, mask=mask, enable=1, msel=msel, arbit=arbiter)
            ),
        ]

    def shim_mux(self, direction: Direction, south_port: int) -> MaskWrite:
        """Joins a South port of a shim's switch to the shim's DMA."""
        name = "Mux_Config" if direction is Direction.MM2S else "Demux_Config"
        if f"South{south_port}" not in self.register(name).fields:
            raise ValueError(f"South:{south_port} of a shim cannot reach an {direction.name} DMA")
        return self.update(name, **{f"South{south_port}": 1})

    def _master(self, dest: Port, value: int) -> Write:
        number = self._number(self.device.dest_ports(self.tile), dest)
        return Write(
            self._base + self._blocks.switch + registers.SWITCH_MASTERS + 4 * number, value
        )

    def _slave(self, source: Port, value: int) -> Write:
        number = self._number(self.device.source_ports(self.tile), source)
        return Write(self._base + self._blocks.switch + registers.SWITCH_SLAVES + 4 * number, value)

    def _number(self, ports: tuple[Port, ...], port: Port) -> int:
        if port not in ports:
            raise ValueError(f"the switch of a {self.kind} tile has no port {port}")
        return ports.index(port)

    # Core

    def reset_core(self, held: bool) -> MaskWrite:
        return self.update("Core_Control", Reset=held)

    def enable_core(self, enabled: bool = True) -> MaskWrite:
        return self.update("Core_Control", Enable=enabled)

    def cascade(self, input_side: Bundle, output_side: Bundle) -> Write:
        """The cascade comes from the north or the west, and goes to the south or the east."""
        return self.write(
            "Accumulator_Control",
            Input=input_side == Bundle.WEST,
            Output=output_side == Bundle.EAST,
        )


def _check(what: str, value: int, count: int) -> None:
    if not 0 <= value < count:
        raise FieldRangeError(what, value, 0, count - 1)
