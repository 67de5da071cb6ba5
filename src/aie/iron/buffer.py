"""Memory that stays on one tile."""

from __future__ import annotations

from typing import Any

import numpy as np

from aie._errors import misuse
from aie.dialects._array import buffer
from aie.helpers.util import array_type, np_ndarray_type_get_dtype, np_ndarray_type_get_shape
from aie.ir._declared import Declared
from aie.ir._graph import Record
from aie.iron._naming import accepts_placement, fresh_name
from aie.iron.device import Tile


def buffer_type(type: Any, initial_value: Any) -> Any:
    if type is not None:
        return type
    if initial_value is None:
        raise misuse("a Buffer needs a type, an initial value, or both")
    return array_type(np.shape(initial_value), np.asarray(initial_value).dtype)


class Buffer(Declared):
    """It lies on `tile`, or else on the tile of the worker that it is given to.

    Assigning to an element in the runtime sequence sets a parameter that the worker can read.
    """

    @accepts_placement
    def __init__(
        self,
        type: Any = None,
        initial_value: Any = None,
        name: str | None = None,
        tile: Tile | None = None,
        use_write_rtp: bool = False,
        address: int | None = None,
    ) -> None:
        super().__init__()
        type = buffer_type(type, initial_value)
        self.shape, self.dtype = np_ndarray_type_get_shape(type), np_ndarray_type_get_dtype(type)
        self.name, self.tile = name or fresh_name("buf_"), tile
        self._is_pinned = tile is not None
        self._details = (type, self.name, address, initial_value, use_write_rtp)

    def settle_on(self, tile: Tile) -> None:
        """Takes the tile of its user, unless it has one of its own."""
        if self.tile is None:
            self.tile = tile
        elif self.tile is not tile and not self._is_pinned:
            raise misuse(
                f"the Buffer '{self.name}' has no explicit tile, and a second worker uses it",
                help="give each worker its own Buffer, or pass tile= and make them neighbours",
            )

    def place(self, tile: Tile) -> None:
        self.tile, self._is_pinned = tile, True

    def tiles(self) -> list[Tile]:
        return [self.tile] if self.tile else []

    def _declare(self, scope: Record) -> Any:
        if self.tile is None:
            advice = "put it in a Worker's fn_args, or pass tile="
            raise misuse(
                f"the Buffer '{self.name}' cannot be resolved, since it is on no tile",
                help=advice,
                at=self.location,
            )
        return buffer(self.tile, *self._details)

    def __getitem__(self, key: Any) -> Any:
        return self.op[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.op[key] = value
