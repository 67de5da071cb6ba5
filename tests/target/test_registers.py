"""Descriptors and register writes against words worked out from the register reference."""

import random

import pytest

from tilewright.target import (
    BufferDescriptor,
    Bundle,
    Direction,
    FieldRangeError,
    MaskWrite,
    Port,
    TileKind,
    TileWriter,
    Write,
    device_named,
    register_at,
)
from tilewright.target.descriptor import LAYOUTS
from tilewright.target.registers import MODULES, module_registers

SHIM, MEMORY, CORE = (TileWriter(device_named("npu2"), (1, row)) for row in range(3))


def test_a_shim_descriptor_has_the_documented_words():
    descriptor = BufferDescriptor(
        address=0x1_2345_6780, length=512, d0_wrap=8, d0_step=2, d1_step=64, burst=2, axi_cache=2,
        iteration_wrap=4, iteration_step=4096,
    )  # fmt: skip
    words = (512, 0x23456780, 1, 0x00800001, 0x8000003F, 0x02000000, 0x00300FFF, 0x02000000)
    assert descriptor.encode(TileKind.SHIM) == words


def test_a_core_descriptor_stores_a_negative_acquire_in_seven_bits():
    descriptor = BufferDescriptor(
        address=0x400, length=16, acquire_enable=1, acquire_value=-1, release_id=1,
        release_value=1, use_next=1, next_id=1,
    )  # fmt: skip
    assert descriptor.encode(TileKind.CORE) == (0x400010, 0, 0, 0, 0, 0x0E043FE0)


@pytest.mark.parametrize("kind", LAYOUTS)
def test_any_bits_survive_decoding_and_encoding(kind):
    rng, layout = random.Random(1), LAYOUTS[kind]
    for _ in range(50):
        words = [0] * layout.words
        for slot in layout.slots:
            words[slot.word] |= rng.getrandbits(slot.width) << slot.shift
        assert list(BufferDescriptor.decode(kind, words).encode(kind)) == words


@pytest.mark.parametrize(
    ("kind", "field", "highest"),
    [
        (TileKind.SHIM, "d1_step", 1 << 20),
        (TileKind.MEMORY, "d3_step", 1 << 17),
        (TileKind.CORE, "d0_step", 1 << 13),
        (TileKind.CORE, "d0_wrap", 255),
        (TileKind.MEMORY, "length", (1 << 17) - 1),
        (TileKind.SHIM, "iteration_wrap", 64),
        (TileKind.CORE, "d0_pad_before", 0),
    ],
)
def test_a_field_takes_its_limit_and_refuses_one_more(kind, field, highest):
    BufferDescriptor(**{field: highest}).encode(kind)
    with pytest.raises(FieldRangeError, match=f"{field} is {highest + 1}.* to {highest}$"):
        BufferDescriptor(**{field: highest + 1}).encode(kind)


def test_writes_go_to_the_documented_addresses():
    assert MEMORY.push_task(Direction.MM2S, 1, 40, repeat_count=3, issue_token=True) == Write(
        0x021A063C, 0x80030028
    )
    assert SHIM.shim_mux(Direction.MM2S, 3) == MaskWrite(0x0201F000, 0x400, 0xC00)
    assert CORE.set_lock(2, 5) == Write(0x0221F020, 5)
    assert CORE.connect(Port(Bundle.SOUTH, 1), Port(Bundle.DMA, 0)) == [
        Write(0x0223F004, 0x80000006),
        Write(0x0223F118, 0x80000000),
    ]


@pytest.mark.parametrize("kind", LAYOUTS)
def test_no_two_registers_or_fields_overlap(kind):
    for module in MODULES[kind]:
        for register in module_registers(module).values():
            assert register_at(kind, register.offset) == register
            masks = [field.mask for field in register.fields.values()]
            assert sum(masks).bit_count() == sum(mask.bit_count() for mask in masks)
