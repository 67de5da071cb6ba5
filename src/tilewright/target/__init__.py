"""The hardware as tables: devices, limits, ports, registers and descriptor layouts."""

from tilewright.target.descriptor import BufferDescriptor
from tilewright.target.device import DEVICES, Device, TileLimits, device_named, npu_with
from tilewright.target.kinds import Arch, Bundle, Direction, FieldRangeError, Port, Tile, TileKind
from tilewright.target.registers import Field, Register, register_at, register_named
from tilewright.target.writes import BlockWrite, MaskWrite, RegisterWrite, TileWriter, Write

__all__ = [
    "DEVICES",
    "Arch",
    "BlockWrite",
    "BufferDescriptor",
    "Bundle",
    "Device",
    "Direction",
    "Field",
    "FieldRangeError",
    "MaskWrite",
    "Port",
    "Register",
    "RegisterWrite",
    "Tile",
    "TileKind",
    "TileLimits",
    "TileWriter",
    "Write",
    "device_named",
    "npu_with",
    "register_at",
    "register_named",
]
