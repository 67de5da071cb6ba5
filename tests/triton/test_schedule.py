"""Schedules as data, and kernels under schedules that the planner would choose only when large."""

import numpy as np
import pytest

import tilewright.triton as npu
from tilewright import collect_findings
from tilewright.target.timing import timing_model
from tilewright.triton import design, launch
from tilewright.triton.layout import FIRST, SECOND, STORES
from tilewright.triton.schedule import Access, Piece, Planner

tl = pytest.importorskip("triton.language", reason="needs the triton extra")
triton = pytest.importorskip("triton")

TIMING = timing_model("npu2")


def product(rows, columns, depths=(8,), cycles=4000):
    accesses = [Access(n, n, 8192, 128, cycles) for n in (FIRST, SECOND, STORES)]
    pieces = [
        Piece((0, 1) * depth + (2,), {0: (column, depth), 1: (row, depth)})
        for depth in depths
        for row in range(rows)
        for column in range(columns)
    ]
    return pieces, accesses


def test_a_large_product_uses_every_core_and_sends_each_tile_once_to_a_line():
    schedule = Planner(*product(8, 8), TIMING).best(8, 4)
    assert (schedule.columns, schedule.rows, schedule.across, schedule.dealt) == (8, 4, True, 0)


def test_little_work_stays_on_one_core():
    schedule = Planner(*product(1, 2, [1], cycles=10), TIMING).best(8, 4)
    assert schedule.turns == (((0,), (1,)),)


@pytest.mark.parametrize("seed", range(20))
def test_every_schedule_does_each_piece_and_keeps_its_lines_in_step(seed):
    random = np.random.default_rng(seed)
    pieces, accesses = product(*random.integers(1, 10, 2), random.integers(1, 4, 3).tolist())
    random.shuffle(order := np.arange(len(pieces)))
    pieces = [pieces[n] for n in order[: len(pieces) - seed % 2]]
    for schedule in Planner(pieces, accesses, TIMING).candidates(8, 4):
        assert {n for turns in schedule.turns for turn in turns for n in turn} == {
            *range(len(pieces))
        }
        for step, access in enumerate(accesses):
            for turn in (turn for line in schedule.lines(access.channel) for turn in line):
                assert len({pieces[n].steps for n in turn}) == 1
                assert schedule.is_dealt(access) or len({pieces[n].tiles[step] for n in turn}) == 1


@pytest.mark.parametrize("across", [False, True])
def test_cores_in_step_share_deal_and_idle(active, monkeypatch, across):
    @triton.jit
    def layer(a, b, c, counts):
        row, column, at = tl.program_id(0), tl.program_id(1), tl.arange(0, 16)
        rows, columns = 16 * row + at[:, None], 16 * column + at
        cells, total = c + 80 * rows + columns, tl.zeros((16, 16), tl.int32)
        for k in range(0, 96 if row < 3 else 32, 16):
            left = tl.load(a + 96 * rows + k + at)
            total += tl.dot(left, tl.load(b + 80 * (k + at[:, None]) + columns))
        tl.store(cells, total + tl.load(cells))
        tl.atomic_add(counts + row, 1)

    def largest(planner, *_):
        return [each for each in planner.candidates(2, 2) if each.across == across][-1]

    monkeypatch.setattr(Planner, "best", largest)
    monkeypatch.setattr(launch, "_lowered", design.lower)  # Or it would remember the other case.
    random = np.random.default_rng(0)
    a, b = random.integers(-99, 99, (64, 96), np.int8), random.integers(-99, 99, (96, 80), np.int8)
    c, counts = np.arange(64 * 80, dtype=np.int32).reshape(64, 80), np.zeros(4, np.int32)
    left = np.where((np.arange(64) < 48)[:, None] | (np.arange(96) < 32), a, 0).astype(np.int32)
    expected = c + 2 * left @ b
    with collect_findings() as found:
        for _ in range(2):
            layer[(4, 5)](a, b, c, counts)
    schedule = npu.last_design().schedule
    assert (schedule.rows, schedule.columns, schedule.across, found) == (2, 2, across, [])
    np.testing.assert_array_equal(c, expected)
    assert (counts == 10).all()
