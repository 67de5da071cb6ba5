"""Builders for ObjectFifos."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aie.dialects import _aie_ops_gen as ops
from aie.dialects._aie_enum_gen import ObjectFifoPort
from aie.helpers.util import mlir_type
from aie.helpers.util import single_elem_or_list_to_list as listed
from aie.ir import DenseElementsAttr, Type


class ObjectFifoType:
    @staticmethod
    def get(memref: Type) -> Type:
        return Type(f"!aie.objectfifo<{memref}>")


class ObjectFifoSubviewType:
    @staticmethod
    def get(memref: Type) -> Type:
        return Type(f"!aie.objectfifosubview<{memref}>")


def acquire_objects(end: Any, port: ObjectFifoPort, count: int, type_: Type) -> Any:
    held = ops.ObjectFifoAcquireOp(ObjectFifoSubviewType.get(type_), port, end, count)
    objects = [ops.ObjectFifoSubviewAccessOp(type_, held, n).result for n in range(count)]
    return objects[0] if count == 1 else objects


class object_fifo(ops.ObjectFifoCreateOp):  # type: ignore[misc]
    """A queue of arrays between tiles. `depth` is one count, or one for each end."""

    def __init__(
        self,
        name: str,
        producerTile: Any,
        consumerTiles: Any,
        depth: int | Sequence[int],
        datatype: Any,
        dimensionsToStream: Any = None,
        dimensionsFromStreamPerConsumer: Any = None,
        initValues: Any = None,
        *args: Any,
        consumer_datatype: Any = None,
        **more: Any,
    ) -> None:
        self.datatype = mlir_type(datatype)
        self.consumer_datatype = consumer_datatype and mlir_type(consumer_datatype)
        consumers = listed(consumerTiles)
        layouts = dimensionsFromStreamPerConsumer or [[]] * len(consumers)
        if initValues is not None:
            initValues = [DenseElementsAttr(values, self.datatype) for values in initValues]
        ends = (name, producerTile, consumers, depth, self.datatype, dimensionsToStream, layouts)
        super().__init__(*ends, initValues, *args, consumerElemType=self.consumer_datatype, **more)

    def acquire(self, port: ObjectFifoPort, num_elem: int) -> Any:
        """The oldest `num_elem` objects: a list of them, or the object itself if it is one."""
        type_ = (port == ObjectFifoPort.Consume and self.consumer_datatype) or self.datatype
        return acquire_objects(self, port, num_elem, type_)

    def release(self, port: ObjectFifoPort, num_elem: int) -> Any:
        return ops.ObjectFifoReleaseOp(port, self, num_elem)

    def register_external_buffers(self, tile: Any, external_buffers: Sequence[Any]) -> Any:
        return ops.ObjectFifoRegisterExternalBuffersOp(self, tile, external_buffers)

    def allocate(self, tile: Any) -> Any:
        """Keeps the objects in the memory of `tile`."""
        return ops.ObjectFifoAllocateOp(self, tile)

    def set_repeat_count(self, num: int) -> None:
        self.attributes["repeat_count"] = int(num)

    def set_aie_stream(self, stream_end: int, stream_port: int) -> None:
        self.attributes.update(aie_stream=int(stream_end), aie_stream_port=int(stream_port))

    def set_prod_dma_channel(self, channel: int) -> None:
        self.attributes["prod_dma_channel"] = int(channel)

    def set_cons_dma_channels(self, channels: Sequence[int]) -> None:
        self.attributes["cons_dma_channels"] = tuple(map(int, channels))


def object_fifo_link(
    fifoIns: Any, fifoOuts: Any, srcOffsets: Sequence[int] = (), dstOffsets: Sequence[int] = ()
) -> Any:
    """Makes what arrives on one tile leave it again, joined or split at offsets in elements."""
    return ops.ObjectFifoLinkOp(listed(fifoIns), listed(fifoOuts), srcOffsets, dstOffsets)
