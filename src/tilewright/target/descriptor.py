"""Buffer descriptors: what one transfer of a DMA does, and its bits in each kind of tile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright.target.kinds import FieldRangeError, TileKind


class BufferDescriptor(NamedTuple):
    """One descriptor, with the values that its fields mean rather than the bits stored.

    `address` counts bytes, as the DMA sees them; lengths, steps, wraps and padding count 32-bit
    words. Dimension 0 is the innermost, and a wrap of 0 never wraps. A negative `acquire_value`
    waits for at least that much and takes it; any other waits for exactly that value. A
    `release_value` of 0 releases nothing.
    """

    address: int = 0
    length: int = 0
    d0_step: int = 1
    d0_wrap: int = 0
    d1_step: int = 1
    d1_wrap: int = 0
    d2_step: int = 1
    d2_wrap: int = 0
    d3_step: int = 1
    d0_pad_before: int = 0
    d1_pad_before: int = 0
    d2_pad_before: int = 0
    d0_pad_after: int = 0
    d1_pad_after: int = 0
    d2_pad_after: int = 0
    iteration_step: int = 1
    iteration_wrap: int = 1
    iteration_current: int = 0
    acquire_enable: int = 0
    acquire_id: int = 0
    acquire_value: int = 0
    release_id: int = 0
    release_value: int = 0
    use_next: int = 0
    next_id: int = 0
    packet_enable: int = 0
    packet_id: int = 0
    packet_type: int = 0
    out_of_order_id: int = 0
    suppress_tlast: int = 0
    compression: int = 0
    burst: int = 0  # a position in `Device.burst_lengths`
    axi_cache: int = 0
    axi_qos: int = 0
    smid: int = 0
    secure: int = 0
    valid: int = 1

    def encode(self, kind: TileKind) -> tuple[int, ...]:
        """The descriptor's words. Raises `FieldRangeError` rather than drop a bit."""
        layout = LAYOUTS[kind]
        if self.address % 4:
            raise ValueError(f"a descriptor's address must be a multiple of 4, not {self.address}")
        for name, default in layout.absent:
            if (value := getattr(self, name)) != default:
                raise FieldRangeError(name, value, default, default)
        if not 0 <= self.address < 4 << layout.address_bits:
            raise FieldRangeError("address", self.address, 0, (4 << layout.address_bits) - 4)
        words = [0] * layout.words
        for slot in layout.slots:
            words[slot.word] |= slot.store(getattr(self, slot.attribute))
        return tuple(words)

    @staticmethod
    def decode(kind: TileKind, words: Sequence[int]) -> BufferDescriptor:
        values: dict[str, int] = {"address": 0}
        for slot in LAYOUTS[kind].slots:
            value = slot.load(words[slot.word])
            values[slot.attribute] = values.get(slot.attribute, 0) + value
        return BufferDescriptor(**values)


class Slot(NamedTuple):
    """Where a field lies. It stores `(value >> scale) - bias`, in two's complement if signed."""

    name: str
    attribute: str
    word: int
    shift: int
    width: int
    bias: int
    signed: bool
    scale: int

    def store(self, value: int) -> int:
        size = 1 << self.width
        lowest = -size // 2 if self.signed else self.bias
        if self.attribute != "address" and not lowest <= value < lowest + size:
            raise FieldRangeError(self.attribute, value, lowest, lowest + size - 1)
        return ((value >> self.scale) - self.bias) % size << self.shift

    def load(self, word: int) -> int:
        bits = word >> self.shift & (1 << self.width) - 1
        if self.signed and bits >> self.width - 1:
            bits -= 1 << self.width
        return bits + self.bias << self.scale


class Layout(NamedTuple):
    words: int
    slots: tuple[Slot, ...]
    absent: tuple[tuple[str, int], ...]  # what this kind of tile lacks, with the neutral value
    address_bits: int
    address_word: int


_ATTRIBUTES = {
    "Base_Address": "address",
    "Base_Address_Low": "address",
    "Base_Address_High": "address",
    "Buffer_Length": "length",
    **{f"D{n}_Stepsize": f"d{n}_step" for n in range(4)},
    **{f"D{n}_Wrap": f"d{n}_wrap" for n in range(3)},
    **{f"D{n}_Zero_Before": f"d{n}_pad_before" for n in range(3)},
    **{f"D{n}_Zero_After": f"d{n}_pad_after" for n in range(3)},
    "Iteration_Stepsize": "iteration_step",
    "Iteration_Wrap": "iteration_wrap",
    "Iteration_Current": "iteration_current",
    "Lock_Acq_Enable": "acquire_enable",
    "Lock_Acq_ID": "acquire_id",
    "Lock_Acq_Value": "acquire_value",
    "Lock_Rel_ID": "release_id",
    "Lock_Rel_Value": "release_value",
    "Use_Next_BD": "use_next",
    "Next_BD": "next_id",
    "Enable_Packet": "packet_enable",
    "Packet_ID": "packet_id",
    "Packet_Type": "packet_type",
    "Out_Of_Order_BD_ID": "out_of_order_id",
    "TLAST_Suppress": "suppress_tlast",
    "Enable_Compression": "compression",
    "Burst_Length": "burst",
    "AxCache": "axi_cache",
    "AxQoS": "axi_qos",
    "SMID": "smid",
    "Secure_Access": "secure",
    "Valid_BD": "valid",
}


def _layout(*words: str) -> Layout:
    slots = []
    for word, text in enumerate(words):
        for item in text.split():
            name, _, bits = item.partition(":")
            low, _, high = bits.partition("-")
            attribute = _ATTRIBUTES[name]
            bias = int(attribute.endswith("_step") or attribute == "iteration_wrap")
            scale = 32 if name == "Base_Address_High" else 2 if attribute == "address" else 0
            width = int(high or low) - int(low) + 1
            signed = attribute.endswith("_value")
            slots.append(Slot(name, attribute, word, int(low), width, bias, signed, scale))
    neutral, present = BufferDescriptor._field_defaults, {slot.attribute for slot in slots}
    absent = [(name, value) for name, value in neutral.items() if name not in present]
    address = [slot for slot in slots if slot.attribute == "address"]
    address_bits = sum(slot.width for slot in address)
    return Layout(len(words), tuple(slots), tuple(absent), address_bits, address[0].word)


_PACKET = "Packet_Type:16-18 Packet_ID:19-23 Out_Of_Order_BD_ID:24-29 Enable_Packet:30"
_LOCKS_AND_CHAIN = (
    "Lock_Acq_ID:0-3 Lock_Acq_Value:5-11 Lock_Acq_Enable:12 Lock_Rel_ID:13-16 "
    "Lock_Rel_Value:18-24 Valid_BD:25 Use_Next_BD:26 Next_BD:27-30 TLAST_Suppress:31"
)

LAYOUTS = {
    TileKind.CORE: _layout(
        "Buffer_Length:0-13 Base_Address:14-27",
        f"{_PACKET} Enable_Compression:31",
        "D0_Stepsize:0-12 D1_Stepsize:13-25",
        "D2_Stepsize:0-12 D0_Wrap:13-20 D1_Wrap:21-28",
        "Iteration_Stepsize:0-12 Iteration_Wrap:13-18 Iteration_Current:19-24",
        _LOCKS_AND_CHAIN,
    ),
    TileKind.MEMORY: _layout(
        "Buffer_Length:0-16 Out_Of_Order_BD_ID:17-22 Packet_ID:23-27 Packet_Type:28-30 "
        "Enable_Packet:31",
        "Base_Address:0-18 Use_Next_BD:19 Next_BD:20-25 D0_Zero_Before:26-31",
        "D0_Stepsize:0-16 D0_Wrap:17-26 TLAST_Suppress:31",
        "D1_Stepsize:0-16 D1_Wrap:17-26 D1_Zero_Before:27-31",
        "D2_Stepsize:0-16 D2_Wrap:17-26 D2_Zero_Before:27-30 Enable_Compression:31",
        "D3_Stepsize:0-16 D0_Zero_After:17-22 D1_Zero_After:23-27 D2_Zero_After:28-31",
        "Iteration_Stepsize:0-16 Iteration_Wrap:17-22 Iteration_Current:23-28",
        "Lock_Acq_ID:0-7 Lock_Acq_Value:8-14 Lock_Acq_Enable:15 Lock_Rel_ID:16-23 "
        "Lock_Rel_Value:24-30 Valid_BD:31",
    ),
    TileKind.SHIM: _layout(
        "Buffer_Length:0-31",
        "Base_Address_Low:2-31",
        f"Base_Address_High:0-15 {_PACKET}",
        "D0_Stepsize:0-19 D0_Wrap:20-29 Secure_Access:30",
        "D1_Stepsize:0-19 D1_Wrap:20-29 Burst_Length:30-31",
        "D2_Stepsize:0-19 AxQoS:20-23 AxCache:24-27 SMID:28-31",
        "Iteration_Stepsize:0-19 Iteration_Wrap:20-25 Iteration_Current:26-31",
        _LOCKS_AND_CHAIN,
    ),
}
