import itertools

import numpy as np
import pytest

from aie.helpers.taplib import TensorAccessPattern, TensorAccessSequence, TensorTiler2D


def visited(taps):
    return [list(tap.access_generator()) for tap in taps]


def test_a_pattern_walks_like_nested_loops():
    tap = TensorAccessPattern((4, 6), 1, [2, 3, 2], [12, 2, 6])
    loops = itertools.product(range(2), range(3), range(2))
    assert visited([tap]) == [[1 + 12 * i + 2 * j + 6 * k for i, j, k in loops]]


def test_maps_give_the_last_access_and_the_count():
    order, count = TensorAccessPattern((4,), 0, [2, 2], [0, 2]).accesses()
    assert order.tolist() == [[2, -1, 3, -1]]
    assert count.tolist() == [[2, 0, 2, 0]]


@pytest.mark.parametrize("majors", list(itertools.product([False, True], repeat=3)))
@pytest.mark.parametrize("prune", [False, True])
def test_groups_follow_a_numpy_transposition(majors, prune):
    tile_major, group_major, iter_major = majors
    blocks = np.arange(12 * 24).reshape(2, 3, 2, 3, 2, 4)
    pairs = zip([(0, 3), (1, 4), (2, 5)], (iter_major, group_major, tile_major), strict=True)
    axes = [axis for pair, by_column in pairs for axis in pair[:: -1 if by_column else 1]]
    taps = TensorTiler2D.group_tiler((12, 24), (2, 4), (3, 2), *majors, prune_step=prune)
    assert visited(taps) == blocks.transpose(axes).reshape(6, -1).tolist()


def test_partial_stepped_groups_cover_each_element_once():
    random = np.random.default_rng(1)
    for _ in range(60):
        tiles, repeats, steps = (random.integers(1, top, 2).tolist() for top in (8, 4, 4))
        dims = (2 * tiles[0], 3 * tiles[1])
        taps = TensorTiler2D.step_tiler(dims, (2, 3), repeats, steps, allow_partial=True)
        assert (taps.access_count() == 1).all(), (tiles, repeats, steps)


def test_a_sequence_steps_each_part_from_the_one_before():
    taps = TensorAccessSequence((8,), 3, 0, [2], [1], offset_fn=lambda _, last: last + 2)
    assert visited(taps) == [[2, 3], [4, 5], [6, 7]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TensorAccessPattern((4,), 4, [1], [1]), "outside the tensor"),
        (lambda: TensorAccessPattern((4,), 0, [1, 2], [1]), "must have 2 entries"),
        (lambda: TensorTiler2D.simple_tiler((8, 8), (3, 4)), "whole number of tiles"),
        (lambda: TensorTiler2D.group_tiler((8, 8), (2, 2), (3, 1)), "allow_partial"),
        (lambda: TensorTiler2D.group_tiler((8, 8), (2, 2), (2, 2), pattern_repeat=2), "fifth"),
    ],
)
def test_an_impossible_pattern_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_pictures_are_written(tmp_path):
    pytest.importorskip("matplotlib").use("Agg")
    taps = TensorTiler2D.simple_tiler((4, 4), (2, 4))
    taps[0].visualize(file_path=str(tmp_path / "a.png"), show_plot=False, plot_access_count=True)
    taps.animate(animate_access_count=True).save(tmp_path / "b.gif", writer="pillow", dpi=20)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "b.gif").read_bytes().startswith(b"GIF")
