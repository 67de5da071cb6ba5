"""Access patterns that cut a matrix into tiles and visit them in groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from aie._errors import misuse
from aie.helpers.taplib.tap import TensorAccessPattern
from aie.helpers.taplib.tas import TensorAccessSequence
from aie.helpers.taplib.utils import ceildiv, validate_tensor_dims


class _Run(NamedTuple):
    """The tiles of one group along one axis, in elements of the flattened matrix."""

    start: int
    tile: int
    pitch: int
    tiles: int
    step: int

    def within_tile(self) -> tuple[int, int]:
        return self.tile, self.pitch

    def between_tiles(self) -> tuple[int, int]:
        return self.tiles, self.step * self.tile * self.pitch


def _runs(extent: int, tile: int, repeat: int, step: int, pitch: int, partial: bool) -> list[_Run]:
    """Groups interleave: `step` of them share each block of `step * repeat` tiles."""
    if extent % tile:
        raise misuse(f"a dimension of {extent} is not a whole number of tiles of {tile}")
    if not partial and extent % (tile * repeat * step):
        raise misuse(
            f"a dimension of {extent} is not a whole number of groups of {tile * repeat * step}",
            help="pass allow_partial=True to let the last groups be smaller",
        )
    count = extent // tile
    repeat = min(repeat, ceildiv(count, step))
    step = 1 if step > count else step
    firsts = (first for first in range(count) if first % (step * repeat) < step)
    return [
        _Run(first * tile * pitch, tile, pitch, min(repeat, ceildiv(count - first, step)), step)
        for first in firsts
    ]


def _loops(
    rows: _Run, cols: _Run, tile_col_major: bool, group_col_major: bool, prune: bool
) -> list[tuple[int, int]]:
    """The (size, stride) loops of one group, outermost first."""
    slow, fast = (cols, rows) if group_col_major else (rows, cols)
    crossed = tile_col_major != group_col_major
    if prune and crossed and fast.step == 1:  # Adjacent tiles then walk like one long tile.
        fast = fast._replace(tile=fast.tile * fast.tiles, tiles=1)
    inner = (fast, slow) if crossed else (slow, fast)
    outer = [run.between_tiles() for run in (slow, fast) if run.tiles > 1]
    return outer + [run.within_tile() for run in inner]


def _pattern(
    dims: Sequence[int], offset: int, loops: list[tuple[int, int]], repeat: int
) -> TensorAccessPattern:
    if repeat > 1 and len(loops) == 4:
        raise misuse(
            "pattern_repeat needs a fifth dimension here, and a DMA has four",
            help="group the tiles along one axis only, or repeat the transfer in a loop",
        )
    loops = ([(repeat, 0), (1, 0)][: 4 - len(loops)]) + loops
    sizes, strides = zip(*loops, strict=True)
    return TensorAccessPattern(dims, offset, sizes, strides)


class TensorTiler2D:
    """Factories of access sequences. `*_col_major` makes that level go down the columns first."""

    def __init__(self) -> None:
        raise misuse("TensorTiler2D has no instances", help="call TensorTiler2D.simple_tiler(...)")

    @classmethod
    def simple_tiler(
        cls,
        tensor_dims: Sequence[int],
        tile_dims: Sequence[int] | None = None,
        tile_col_major: bool = False,
        iter_col_major: bool = False,
        pattern_repeat: int = 1,
        prune_step: bool = True,
    ) -> TensorAccessSequence:
        """One pattern a tile."""
        return cls.group_tiler(
            tensor_dims,
            tensor_dims if tile_dims is None else tile_dims,
            tile_col_major=tile_col_major,
            iter_col_major=iter_col_major,
            pattern_repeat=pattern_repeat,
            prune_step=prune_step,
        )

    @classmethod
    def group_tiler(
        cls,
        tensor_dims: Sequence[int],
        tile_dims: Sequence[int],
        tile_group_dims: Sequence[int] | None = None,
        tile_col_major: bool = False,
        tile_group_col_major: bool = False,
        iter_col_major: bool = False,
        pattern_repeat: int = 1,
        allow_partial: bool = False,
        prune_step: bool = True,
    ) -> TensorAccessSequence:
        """One pattern for each block of adjacent tiles."""
        return cls.step_tiler(
            tensor_dims,
            tile_dims,
            (1, 1) if tile_group_dims is None else tile_group_dims,
            tile_col_major=tile_col_major,
            tile_group_col_major=tile_group_col_major,
            iter_col_major=iter_col_major,
            allow_partial=allow_partial,
            pattern_repeat=pattern_repeat,
            prune_step=prune_step,
        )

    @classmethod
    def step_tiler(
        cls,
        tensor_dims: Sequence[int],
        tile_dims: Sequence[int],
        tile_group_repeats: Sequence[int],
        tile_group_steps: Sequence[int] | None = None,
        tile_col_major: bool = False,
        tile_group_col_major: bool = False,
        iter_col_major: bool = False,
        allow_partial: bool = False,
        pattern_repeat: int = 1,
        prune_step: bool = True,
    ) -> TensorAccessSequence:
        """One pattern for each group of tiles that lie `tile_group_steps` tiles apart."""
        steps = (1, 1) if tile_group_steps is None else tile_group_steps
        given = (tensor_dims, tile_dims, tile_group_repeats, steps)
        dims, tile, repeats, steps = (validate_tensor_dims(pair, 2) for pair in given)
        if not hasattr(pattern_repeat, "__index__") or pattern_repeat < 1:
            raise misuse(f"pattern_repeat is {pattern_repeat!r}, but must be a count from 1")
        down, across = (
            _runs(dims[axis], tile[axis], repeats[axis], steps[axis], pitch, allow_partial)
            for axis, pitch in enumerate((dims[1], 1))
        )
        if iter_col_major:
            groups = [(rows, cols) for cols in across for rows in down]
        else:
            groups = [(rows, cols) for rows in down for cols in across]
        sequence = TensorAccessSequence(dims, 0)
        for rows, cols in groups:
            loops = _loops(rows, cols, tile_col_major, tile_group_col_major, prune_step)
            sequence.append(_pattern(dims, rows.start + cols.start, loops, pattern_repeat))
        return sequence
