"""The device tables against the figures of the architecture manuals."""

import pytest

from tilewright.target import DEVICES, Bundle, Port, TileKind, device_named
from tilewright.target.events import events
from tilewright.target.kinds import SIDES


@pytest.mark.parametrize(
    ("name", "columns", "cores"),
    [
        ("npu1", 4, 16),
        ("npu1_2col", 2, 8),
        ("npu2", 8, 32),
        ("xcve2802", 38, 304),
        ("xcvc1902", 50, 400),
    ],
)
def test_a_device_has_its_number_of_cores(name, columns, cores):
    device = device_named(name)
    assert (device.columns, len(list(device.tiles(TileKind.CORE)))) == (columns, cores)


def test_an_unknown_device_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"no device 'npu9'.*npu2_7col"):
        device_named("npu9")


@pytest.mark.parametrize("name", ["npu1", "npu2_3col", "xcve2302", "xcvc1902"])
def test_every_wire_has_a_port_at_both_ends(name):
    device = DEVICES[name]
    for tile in device.tiles():
        for side, (_, _, arrival) in SIDES.items():
            if other := device.neighbour(tile, side):
                assert device.dest_count(tile, side) == device.source_count(other, arrival)


def test_a_core_sees_three_neighbours_and_itself():
    device = device_named("npu2")
    owners = [(1, 2), (0, 3), (1, 4), (1, 3), (2, 3)]
    assert [device.memory_base((1, 3), t) for t in owners] == [
        0x40000,
        0x50000,
        0x60000,
        0x70000,
        None,
    ]
    assert [device.lock_base((1, 3), t) for t in owners] == [0, 16, 32, 48, None]
    assert not device.shares_memory((1, 2), (1, 1))


def test_a_memory_tile_sees_both_neighbours():
    device = device_named("npu1")
    assert [device.memory_base((1, 1), (c, 1)) for c in range(4)] == [0, 0x80000, 0x100000, None]
    assert device.descriptors_for((1, 1), 3) == range(24, 48)


def test_a_memory_tile_passes_vertical_streams_only_straight_on():
    device, south = device_named("npu2"), Port(Bundle.SOUTH, 1)
    assert [device.can_connect((0, 1), south, Port(Bundle.NORTH, n)) for n in range(3)] == [
        False,
        True,
        False,
    ]
    assert device.can_connect((0, 1), south, Port(Bundle.DMA, 5))


def test_events_have_their_numbers():
    arch = device_named("npu1").arch
    core = events(arch, "core")
    assert (core["INSTR_EVENT_0"], core["LOCK_STALL"], core["BROADCAST_15"]) == (33, 26, 122)
    assert events(arch, "shim")["USER_EVENT_1"] == 127
    assert events(arch, "memory_tile")["BROADCAST_15"] == 157
