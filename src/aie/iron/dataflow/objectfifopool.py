"""The objects and locks of one end of an ObjectFifo, for a design that programs the other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate
from typing import Any

from aie._errors import misuse
from aie.dialects import _aie_ops_gen as ops
from aie.dialects._aie_enum_gen import ObjectFifoPort
from aie.dialects._objectfifo import acquire_objects
from aie.helpers.util import np_ndarray_type_to_memref_type
from aie.ir import InsertionPoint, MemRefType
from aie.ir._declared import Declared
from aie.ir._graph import Record
from aie.iron._naming import fresh_name
from aie.iron.buffer import Buffer
from aie.iron.dataflow.endpoint import ObjectFifoEndpoint
from aie.iron.device import Tile
from aie.iron.lock import Lock


@dataclass(eq=False)
class PoolSegment:
    """A run of each object's elements. Its filler takes `produce_lock` and gives `consume_lock`.

    `manual_fill` and `manual_drain` say that a `TileDma` is that end.
    """

    size: int
    _: KW_ONLY
    offset: int = 0
    name: str | None = None
    produce_lock: Lock | None = None
    consume_lock: Lock | None = None
    manual_fill: bool = False
    manual_drain: bool = False


class ObjectFifoPool(Declared):
    """`depth` objects on `tile`. With no `segments`, the other keywords describe the only one."""

    def __init__(
        self,
        obj_type: Any,
        *,
        tile: Tile,
        depth: int = 1,
        name: str | None = None,
        buffers: Sequence[Buffer] | None = None,
        segments: Sequence[PoolSegment] | None = None,
        **only_segment: Any,
    ) -> None:
        super().__init__()
        self.obj_type, self.tile, self.depth = obj_type, tile, depth
        self.name, self.buffers = name or fresh_name("pool_"), buffers and list(buffers)
        count = math.prod(np_ndarray_type_to_memref_type(obj_type).shape)
        self.segments = list(segments or [PoolSegment(count, **only_segment)])
        self.handles: list[ObjectFifoPoolHandle] = []
        if depth < 1 or (buffers is not None and len(buffers) != depth):
            raise misuse(f"'{self.name}' needs a positive depth, and a buffer for each object")
        starts = [0, *accumulate(segment.size for segment in self.segments)]
        if starts != [*(segment.offset for segment in self.segments), count]:
            raise misuse(f"the segments of '{self.name}' must cover its {count} elements in order")
        for buffer in self.buffers or ():
            buffer.settle_on(tile)

    def tiles(self) -> list[Tile]:
        return [self.tile]

    def name_of(self, segment: PoolSegment) -> str:
        return segment.name or f"{self.name}_s{self.segments.index(segment)}"

    def prod(
        self, segments: Sequence[PoolSegment] | None = None, name: str | None = None
    ) -> ObjectFifoPoolHandle:
        """For the worker that fills these segments, or else whole objects."""
        return ObjectFifoPoolHandle(self, ObjectFifoPort.Produce, segments, name)

    def cons(
        self, segments: Sequence[PoolSegment] | None = None, name: str | None = None
    ) -> ObjectFifoPoolHandle:
        return ObjectFifoPoolHandle(self, ObjectFifoPort.Consume, segments, name)

    def _declare(self, scope: Record) -> Any:
        def symbol(part: Buffer | Lock | None) -> str | None:
            if part:
                part.resolve()
            return part.name if part else None

        buffers = [*map(symbol, self.buffers or ())]
        locks = [(symbol(each.produce_lock), symbol(each.consume_lock)) for each in self.segments]
        memref = np_ndarray_type_to_memref_type(self.obj_type)
        pool = ops.ObjectFifoPoolOp(self.name, self.tile, self.depth, memref, buffers)
        with InsertionPoint(pool.regions[0].blocks.append()):
            for each, pair in zip(self.segments, locks, strict=True):
                ends = each.manual_fill or None, each.manual_drain or None
                ops.ObjectFifoSegmentOp(self.name_of(each), each.offset, each.size, *pair, *ends)
        return pool


class ObjectFifoPoolHandle(Declared):
    """A worker takes it among its `fn_args`, and uses it as it would an end of an ObjectFifo."""

    def __init__(
        self,
        pool: ObjectFifoPool,
        role: ObjectFifoPort,
        segments: Sequence[PoolSegment] | None,
        name: str | None,
    ) -> None:
        super().__init__()
        self.pool, self._role, self._segments = pool, role, list(segments or pool.segments)
        if not set(self._segments) <= set(pool.segments):
            raise misuse(f"one of these segments does not belong to '{pool.name}'")
        self.name = name or f"{pool.name}_end{len(pool.handles)}"
        self.endpoint: ObjectFifoEndpoint | None = None
        pool.handles.append(self)

    def tiles(self) -> list[Tile]:
        return self.pool.tiles()

    def _declare(self, scope: Record) -> Any:
        if self.endpoint is None:
            raise misuse(f"'{self.name}' has no worker", help="put it in a Worker's fn_args")
        self.pool.resolve()
        names = [*map(self.pool.name_of, self._segments)]
        return ops.ObjectFifoCoreEndpointOp(
            self.name, self.endpoint.tile, self._role, self.pool.name, names
        )

    def acquire(self, num_elem: int = 1) -> Any:
        """The object, or a list of several. Of a part of each object it gives a flat view."""
        type_ = np_ndarray_type_to_memref_type(self.pool.obj_type)
        if self._segments != self.pool.segments:
            size, start = sum(each.size for each in self._segments), self._segments[0].offset
            type_ = MemRefType([size], type_.element_type, ([1], start))
        return acquire_objects(self.op, self._role, num_elem, type_)

    def release(self, num_elem: int = 1) -> None:
        ops.ObjectFifoReleaseOp(self._role, self.op, num_elem)
