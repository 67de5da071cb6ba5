"""Queues of arrays between the host, memory tiles and cores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from aie._errors import misuse
from aie.dialects._aie_enum_gen import AIETileType, ObjectFifoPort
from aie.dialects._objectfifo import object_fifo, object_fifo_link
from aie.helpers import util
from aie.ir._declared import Declared
from aie.ir._graph import Record, enclosing_ops
from aie.iron._host.transfer import start_transfer
from aie.iron._naming import accepts_placement, formerly, fresh_name
from aie.iron.dataflow.endpoint import ObjectFifoEndpoint, RuntimeEndpoint
from aie.iron.device import AnyMemTile, Tile
from tilewright.diagnostics import Note, caller_location

if TYPE_CHECKING:
    from aie.iron._host.task import Task

StreamDims: TypeAlias = Sequence[Sequence[int]]
"""(size, stride) pairs, outermost first: the order in which a DMA walks an object."""
PadDims: TypeAlias = Sequence[Sequence[int]]
"""For each of those dimensions, how much padding goes (before, after) it."""

_MOST_ITERATIONS = 256

_ANY_CHANNEL = -1


class ObjectFifo(Declared):
    """One producer, any number of consumers that each see every object, and `depth` objects."""

    @formerly(depth="default_depth", dims_from_stream_per_cons="default_dims_from_stream_per_cons")
    def __init__(
        self,
        obj_type: Any,
        depth: int | None = 2,
        name: str | None = None,
        dims_to_stream: StreamDims | None = None,
        dims_from_stream_per_cons: StreamDims | None = None,
        plio: bool = False,
        pad_dimensions: PadDims | None = None,
        *,
        pad_value: int = 0,
        disable_synchronization: bool = False,
        repeat_count: int | None = None,
        delegate_tile: Tile | None = None,
        via_DMA: bool = False,
        init_values: Sequence[Any] | None = None,
        consumer_obj_type: Any = None,
        aie_stream: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        self.obj_type, self.name = obj_type, fresh_name("of") if name is None else name
        self.shape = util.np_ndarray_type_get_shape(obj_type)
        self.dtype = util.np_ndarray_type_get_dtype(obj_type)
        self.depth = None if depth is None else _checked_depth(depth, self)
        self.dims_to_stream, self.dims_from_stream_per_cons = (
            dims_to_stream,
            dims_from_stream_per_cons,
        )
        self.delegate_tile, self._aie_stream = delegate_tile, aie_stream
        self._iter_count: int | None = None
        self._prod: ObjectFifoHandle | None = None
        self._cons: list[ObjectFifoHandle] = []
        pad_word = pad_value and util.pack_pad_value(pad_value, np.dtype(self.dtype).itemsize)
        self._options = {
            "initValues": init_values,
            "via_DMA": via_DMA,
            "plio": plio,
            "padDimensions": pad_dimensions,
            "padValue": pad_word,
            "disable_synchronization": disable_synchronization,
            "repeat_count": repeat_count,
            "consumer_datatype": consumer_obj_type,
        }

    default_depth = property(lambda self: self.depth)
    default_dims_from_stream_per_cons = property(lambda self: self.dims_from_stream_per_cons)

    def set_iter_count(self, iter_count: int) -> None:
        """Makes the memory tile's DMA go round its objects that often, instead of for ever."""
        if not 1 <= iter_count <= _MOST_ITERATIONS:
            raise misuse(f"the iteration count {iter_count} is not from 1 to {_MOST_ITERATIONS}")
        self._iter_count = iter_count

    def prod(
        self, depth: int | None = None, channel: int | None = None, tile: Tile | None = None
    ) -> ObjectFifoHandle:
        """The writing end; every call gives the same. `tile` is the shim if the host writes."""
        if self._prod is None:
            self._prod = ObjectFifoHandle(self, True, depth, None, channel, tile)
        pinned = self._prod
        if channel not in (None, pinned.channel):
            raise misuse(f"the producer of '{self.name}' is already on channel {pinned.channel}")
        shim = pinned.shim_tile
        if tile and not (shim and (shim.col, shim.row) == (tile.col, tile.row)):
            raise misuse(f"the producer of '{self.name}' is already pinned to shim tile {shim}")
        return pinned

    def cons(
        self,
        depth: int | None = None,
        dims_from_stream: StreamDims | None = None,
        channel: int | None = None,
        tile: Tile | None = None,
    ) -> ObjectFifoHandle:
        """A further reading end. `tile` is the shim if the host reads."""
        self._cons.append(ObjectFifoHandle(self, False, depth, dims_from_stream, channel, tile))
        return self._cons[-1]

    def ends(self) -> list[ObjectFifoHandle]:
        """The producer, then the consumers. However often the host drains, it is one consumer."""
        consumers = [handle for handle in self._cons if handle.endpoint is not None]
        hosts = [handle for handle in consumers if isinstance(handle.endpoint, RuntimeEndpoint)]
        if any(
            (h.depth, h.dims_from_stream) != (hosts[0].depth, hosts[0].dims_from_stream)
            for h in hosts
        ):
            raise misuse(f"the drains of '{self.name}' differ in depth or layout", at=self.location)
        if self._prod is None or self._prod.endpoint is None:
            raise self._dangling("producer", "prod", "fill")
        if not consumers:
            raise self._dangling("consumer", "cons", "drain")
        return [self._prod, *(handle for handle in consumers if handle not in hosts[1:])]

    def _dangling(self, role: str, end: str, transfer: str) -> Exception:
        return misuse(
            f"the ObjectFifo '{self.name}' has no {role}",
            help=f"put its .{end}() in the fn_args of a Worker, or in those of the Runtime and "
            f"{transfer} it there",
            at=self.location,
        )

    def tiles(self, cons_only: bool = False) -> list[Tile]:
        return [end.endpoint.tile for end in self.ends()[cons_only:] if end.endpoint]

    def _declare(self, scope: Record) -> Any:
        (producer, *consumers), (source, *targets) = self.ends(), self.tiles()
        depths = [end.depth for end in (producer, *consumers)]
        op = object_fifo(
            self.name,
            source,
            targets,
            depths[0] if len(set(depths)) == 1 else depths,
            self.obj_type,
            self.dims_to_stream,
            [end.dims_from_stream or [] for end in consumers],
            iter_count=self._iter_count,
            **self._options,
        )
        op.attributes.update(self._port_attributes())
        if self.delegate_tile is not None:
            op.allocate(self.delegate_tile)
        return op

    def _port_attributes(self) -> dict[str, Any]:
        """The DMA channels and the core's stream port that the user chose, if any."""
        chosen: dict[str, Any] = {}
        if self._aie_stream is not None:
            chosen["aie_stream"], chosen["aie_stream_port"] = map(int, self._aie_stream)
        pins = {n: int(end.channel) for n, end in enumerate(self.ends()) if end.channel is not None}
        if 0 in pins:
            chosen["prod_dma_channel"] = pins.pop(0)
        if pins:
            consumers = range(1, len(self.ends()))
            chosen["cons_dma_channels"] = tuple(pins.get(n, _ANY_CHANNEL) for n in consumers)
        return chosen

    def resolve(self, loc: object = None, ip: object = None) -> None:
        """Declares this FIFO and all that are linked to it."""
        pending, seen = [self], {self}
        for fifo in pending:
            Declared.resolve(fifo)
            for link in (end.endpoint for end in fifo.ends()):
                if isinstance(link, ObjectFifoLink):
                    link.resolve()
                    pending += [other for other in link.fifos if other not in seen]
                    seen.update(link.fifos)

    def __repr__(self) -> str:
        return f"ObjectFifo({self.obj_type}, depth={self.depth}, name='{self.name}')"


def _checked_depth(depth: int | None, fifo: ObjectFifo) -> int:
    if not isinstance(depth, int | np.integer) or depth < 1:
        raise misuse(f"the depth of '{fifo.name}' is {depth!r}, but must be a count from 1")
    return int(depth)


class ObjectFifoHandle:
    """One end of an ObjectFifo."""

    def __init__(
        self,
        of: ObjectFifo,
        is_prod: bool,
        depth: int | None = None,
        dims_from_stream: StreamDims | None = None,
        channel: int | None = None,
        tile: Tile | None = None,
    ) -> None:
        self.fifo, self.is_prod, self.channel, self.shim_tile = of, is_prod, channel, tile
        self.name, self.obj_type, self.shape, self.dtype = of.name, of.obj_type, of.shape, of.dtype
        self.handle_type = "prod" if is_prod else "cons"
        self.depth = _checked_depth(of.depth if depth is None else depth, of)
        self.dims_from_stream = (
            None if is_prod else dims_from_stream or of.dims_from_stream_per_cons
        )
        self._endpoint: ObjectFifoEndpoint | None = None
        self._attached_at = caller_location()

    @property
    def endpoint(self) -> ObjectFifoEndpoint | None:
        return self._endpoint

    @endpoint.setter
    def endpoint(self, endpoint: ObjectFifoEndpoint) -> None:
        if self._endpoint is None:
            self._endpoint, self._attached_at = endpoint, caller_location()
        elif self._endpoint != endpoint:
            remedy = (
                "join() several FIFOs into it" if self.is_prod else "call .cons() once for each"
            )
            raise misuse(
                f"this .{self.handle_type}() of '{self.name}' already has a user",
                Note("it got that one here", self._attached_at),
                help=f"for several users, {remedy}",
            )

    def attach_to_host(self, tile: Tile | None = None) -> None:
        if tile or not isinstance(self._endpoint, RuntimeEndpoint):
            self.endpoint = RuntimeEndpoint(tile or self.shim_tile)

    def all_of_endpoints(self) -> list[ObjectFifoEndpoint]:
        return [end.endpoint for end in self.fifo.ends() if end.endpoint]

    @property
    def op(self) -> Any:
        return self.fifo.op

    def resolve(self, loc: object = None, ip: object = None) -> None:
        self.fifo.resolve()

    def tiles(self) -> list[Tile]:
        return []

    def _port(self, verb: str, count: int) -> ObjectFifoPort:
        if not 1 <= count <= self.depth:
            raise misuse(
                f"cannot {verb} {count} objects of '{self.name}', whose depth here is {self.depth}",
                help=f"make it .{self.handle_type}(depth={count})" if count > 0 else None,
            )
        cores = [op for op in enclosing_ops() if op.name == "aie.core"]
        if cores and not (self._endpoint and self._endpoint.tile.op.result is cores[0].tile):
            raise misuse(
                f"this end of '{self.name}' does not belong to this worker",
                help=f"put the .{self.handle_type}() in the Worker's fn_args",
            )
        return ObjectFifoPort.Produce if self.is_prod else ObjectFifoPort.Consume

    def acquire(self, num_elem: int = 1) -> Any:
        """Waits until it holds `num_elem` objects. Gives the object, or a list of several."""
        port = self._port("acquire", num_elem)
        return self.op.acquire(port, num_elem)

    def release(self, num_elem: int = 1) -> None:
        """Passes the oldest `num_elem` held objects to the other side."""
        port = self._port("release", num_elem)
        self.op.release(port, num_elem)

    def _require_end(self, is_prod: bool, method: str) -> None:
        if self.is_prod != is_prod:
            wanted = "prod" if is_prod else "cons"
            raise misuse(f"{method}() needs the .{wanted}() of '{self.name}', not its other end")

    def fill(self, source: Any, *args: Any, **options: Any) -> Task:
        """Starts sending host memory into the FIFO. `start_transfer` has the options."""
        self._require_end(True, "fill")
        return start_transfer(self, source, *args, **options)

    def drain(self, dest: Any, *args: Any, **options: Any) -> Task:
        """Starts receiving from the FIFO into host memory. `start_transfer` has the options."""
        self._require_end(False, "drain")
        return start_transfer(self, dest, *args, **options)

    def _parts(self, kind: str, count: int, plio: bool, **columns: Any) -> list[ObjectFifo]:
        """The FIFOs on the far side of a link. Each column is one ObjectFifo argument, per part."""
        for name, column in columns.items():
            if column is not None and len(column) not in (0, count):
                raise misuse(f"{kind}() has {count} offsets, but {len(column)} values of {name}")
        parts = []
        for n in range(count):
            usual = {
                "obj_type": self.obj_type,
                "depth": self.depth,
                "name": f"{self.name}_{kind}{n}",
            }
            rows = {name: column[n] for name, column in columns.items() if column}
            given = {name: value for name, value in rows.items() if value is not None}
            parts.append(ObjectFifo(**usual | given, plio=plio))
        return parts

    @accepts_placement
    def join(
        self,
        offsets: Sequence[int],
        tile: Tile | None = AnyMemTile,
        depths: Sequence[int] | None = None,
        obj_types: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        dims_to_stream: Sequence[StreamDims | None] | None = None,
        dims_from_stream: Sequence[StreamDims | None] | None = None,
        plio: bool = False,
        repeat_counts: Sequence[int | None] | None = None,
    ) -> list[ObjectFifo]:
        """New FIFOs, whose objects `tile` puts together at `offsets` into one of this FIFO's."""
        self._require_end(True, "join")
        parts = self._parts(
            "join",
            len(offsets),
            plio,
            depth=depths,
            obj_type=obj_types,
            name=names,
            dims_to_stream=dims_to_stream,
            dims_from_stream_per_cons=dims_from_stream,
            repeat_count=repeat_counts,
        )
        ObjectFifoLink([part.cons() for part in parts], self, tile, src_offsets=offsets)
        return parts

    @accepts_placement
    def split(
        self,
        offsets: Sequence[int],
        tile: Tile | None = AnyMemTile,
        depths: Sequence[int | None] | None = None,
        obj_types: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        dims_to_stream: Sequence[StreamDims | None] | None = None,
        dims_from_stream: Sequence[StreamDims | None] | None = None,
        plio: bool = False,
        repeat_counts: Sequence[int | None] | None = None,
        pad_dimensions: Sequence[PadDims | None] | None = None,
        pad_value: Sequence[int] | None = None,
    ) -> list[ObjectFifo]:
        """New FIFOs, into which `tile` sends the pieces at `offsets` of each object of this one."""
        self._require_end(False, "split")
        parts = self._parts(
            "split",
            len(offsets),
            plio,
            depth=depths,
            obj_type=obj_types,
            name=names,
            dims_to_stream=dims_to_stream,
            dims_from_stream_per_cons=dims_from_stream,
            repeat_count=repeat_counts,
            pad_dimensions=pad_dimensions,
            pad_value=pad_value,
        )
        ObjectFifoLink(self, [part.prod() for part in parts], tile, dst_offsets=offsets)
        return parts

    @accepts_placement
    def forward(
        self,
        tile: Tile | None = AnyMemTile,
        obj_type: Any = None,
        depth: int | None = None,
        name: str | None = None,
        dims_to_stream: StreamDims | None = None,
        dims_from_stream: StreamDims | None = None,
        plio: bool = False,
        repeat_count: int | None = None,
        pad_dimensions: PadDims | None = None,
        pad_value: int = 0,
    ) -> ObjectFifo:
        """A new FIFO, into which `tile` passes the objects of this one."""
        self._require_end(False, "forward")
        shape = (
            [depth],
            [obj_type],
            [name or f"{self.name}_fwd"],
            [dims_to_stream],
            [dims_from_stream],
        )
        return self.split([0], tile, *shape, plio, [repeat_count], [pad_dimensions], [pad_value])[0]

    def __repr__(self) -> str:
        return f"{self.fifo!r}.{self.handle_type}(depth={self.depth})"


class ObjectFifoLink(ObjectFifoEndpoint, Declared):
    """A tile's DMA as the user of FIFOs: what it takes from `srcs` it puts into `dsts`."""

    @accepts_placement
    def __init__(
        self,
        srcs: Sequence[ObjectFifoHandle] | ObjectFifoHandle,
        dsts: Sequence[ObjectFifoHandle] | ObjectFifoHandle,
        tile: Tile | None = AnyMemTile,
        src_offsets: Sequence[int] | None = None,
        dst_offsets: Sequence[int] | None = None,
    ) -> None:
        Declared.__init__(self)
        self._sides = [util.single_elem_or_list_to_list(side) for side in (srcs, dsts)]
        self._offsets = [
            [] if given is None else list(given) for given in (src_offsets, dst_offsets)
        ]
        if min(map(len, self._sides)) != 1:
            raise misuse("a link needs one FIFO on one side, and one or more on the other")
        for handles, offsets in zip(self._sides, self._offsets, strict=True):
            if len(offsets) not in (0, len(handles)):
                raise misuse(f"a link has {len(offsets)} offsets for {len(handles)} FIFOs")
        tile = tile or AnyMemTile
        self.tile = tile.with_type(
            AIETileType.MemTile if tile.tile_type is None else tile.tile_type
        )
        self.fifos = [handle.fifo for side in self._sides for handle in side]
        for handle in util.flatten_fn_args(self._sides):
            handle.endpoint = self

    def _declare(self, scope: Record) -> Any:
        return object_fifo_link(*self._sides, *self._offsets)
