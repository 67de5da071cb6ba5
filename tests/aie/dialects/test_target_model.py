"""What the target model says of neighbours, their memories and a shim's mux."""

import pytest

from aie.dialects.aie import AIEDevice, WireBundle, get_target_model

SIDES = ("south", "west", "north", "east")
AROUND = [(column, row) for column in range(4) for row in range(1, 6)]


def answering(query, tile):
    return [other for other in AROUND if query(*tile, *other)]


@pytest.mark.parametrize(("device", "channels"), [(AIEDevice.npu1, 8), (AIEDevice.npu2, 16)])
def test_only_shims_have_dma_channels_behind_a_mux(device, channels):
    model = get_target_model(device)
    for count in (
        model.get_num_source_shim_mux_connections,
        model.get_num_dest_shim_mux_connections,
    ):
        assert sum(count(*tile, WireBundle.DMA) for tile in model.tables.tiles()) == channels
        assert count(0, 0, WireBundle.North) == 0


def test_a_mux_has_a_port_for_each_south_port_of_its_switch():
    model, south = get_target_model(AIEDevice.npu2), (1, 0, WireBundle.South)
    assert model.get_num_source_shim_mux_connections(*south) == 6
    assert model.get_num_dest_switchbox_connections(*south) == 6
    assert model.get_num_dest_shim_mux_connections(*south) == 8
    assert model.get_num_source_switchbox_connections(*south) == 8


def test_a_tile_has_one_neighbour_on_each_side():
    model = get_target_model(AIEDevice.npu1)
    found = [answering(getattr(model, f"is_{side}"), (1, 3)) for side in SIDES]
    assert found == [[(1, 2)], [(0, 3)], [(1, 4)], [(2, 3)]]
    assert answering(model.is_internal, (1, 3)) == [(1, 3)]


@pytest.mark.parametrize(
    ("device", "row", "west", "east"),
    [(AIEDevice.npu2, 4, 0, 1), (AIEDevice.xcvc1902, 3, 0, 1), (AIEDevice.xcvc1902, 4, 1, 2)],
)
def test_a_cores_own_memory_is_one_of_the_four_around_it(device, row, west, east):
    model = get_target_model(device)
    found = [answering(getattr(model, f"is_mem_{side}"), (1, row)) for side in SIDES]
    assert found == [[(1, row - 1)], [(west, row)], [(1, row + 1)], [(east, row)]]


@pytest.mark.parametrize(
    ("device", "bases"),
    [
        (AIEDevice.npu1, [0x40000, 0x50000, 0x60000, 0x70000]),
        (AIEDevice.xcvc1902, [0x20000, 0x28000, 0x30000, 0x38000]),
    ],
)
def test_each_side_has_its_base_address(device, bases):
    model = get_target_model(device)
    assert [getattr(model, f"get_mem_{side}_base_address")() for side in SIDES] == bases
