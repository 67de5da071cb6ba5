"""Designs that spell out pools, endpoints and routes, and the later spelling of an acquire."""

import numpy as np
import pytest

import aie.iron as iron
from aie.iron.device import Tile
from tilewright import DesignError, ir
from tilewright.xrt import launch

SUBTRACT_PAIRS = """
    aie.core(%core) {
      %0 = arith.constant 0 : index
      %1 = arith.constant 1 : index
      %2 = arith.constant 2 : index
      %8 = arith.constant 8 : index
      scf.for %turn = %0 to %2 step %1 {
        %a, %b = aie.objectfifo.acquire @in (CONSUME 2) : memref<8xi32>, memref<8xi32>
        %out = aie.objectfifo.acquire @out (PRODUCE 1) : memref<8xi32>
        scf.for %i = %0 to %8 step %1 {
          %x = memref.load %a[%i] : memref<8xi32>
          %y = memref.load %b[%i] : memref<8xi32>
          %z = arith.subi %y, %x : i32
          memref.store %z, %out[%i] : memref<8xi32>
        }
        aie.objectfifo.release @in (CONSUME 2)
        aie.objectfifo.release @out (PRODUCE 1)
      }
      aie.end
    }
"""
DEVICE = """module {
  aie.device(npu2_1col) {
    %shim = aie.tile(0, 0)
    %core = aie.tile(0, 2)
    BODY
    aie.runtime_sequence(%x: memref<32xi32>, %y: memref<16xi32>) {
      aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 32][0, 0, 0, 1])
        {metadata = @SOURCE, id = 0 : i64} : memref<32xi32>
      aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1])
        {metadata = @SINK, id = 1 : i64, issue_token = true} : memref<16xi32>
      aiex.npu.dma_wait {symbol = @SINK}
    }
  }
}"""
POOLS = """
    aie.objectfifo.pool @arrived(%core) {depth = 3 : i32} : memref<8xi32> {
      aie.objectfifo.segment @low {offset = 0 : i32, size = 2 : i32}
      aie.objectfifo.segment @high {offset = 2 : i32, size = 6 : i32}
    }
    aie.objectfifo.pool @leaving(%core) {depth = 1 : i32} : memref<8xi32> {
      aie.objectfifo.segment @low {offset = 0 : i32, size = 8 : i32}
    }
    aie.route_endpoint @from_host(%shim) DMA {fifoName = "source"}
    aie.route_endpoint @sink(%shim) DMA
    aie.objectfifo.dma_endpoint @receive(%core) fills @arrived {segments = [@low, @high]}
    aie.objectfifo.dma_endpoint @send(%core) drains @leaving {channelIndex = 1 : i32}
    aie.objectfifo.core_endpoint @in(%core) drains @arrived {segments = [@low, @high]}
    aie.objectfifo.core_endpoint @out(%core) fills @leaving
    aie.route from @from_host to [@receive]
    aie.route from @send to [@sink]
""" + SUBTRACT_PAIRS.replace("CONSUME ", "").replace("PRODUCE ", "")
FIFOS = """
    aie.objectfifo @in(%shim, {%core}, 3 : i32) : !aie.objectfifo<memref<8xi32>>
    aie.objectfifo @out(%core, {%shim}, 1 : i32) : !aie.objectfifo<memref<8xi32>>
""" + SUBTRACT_PAIRS.replace("CONSUME", "Consume,").replace("PRODUCE", "Produce,")


def design(folder, body, source="source", sink="sink"):
    path = folder / "design.mlir"
    path.write_text(DEVICE.replace("BODY", body).replace("SOURCE", source).replace("SINK", sink))
    return path


PACKETS = (
    POOLS.replace("[@receive]", "[@receive] {packet = #aie.packet_info<>}")
    .replace("[@sink]", "[@sink] {packet = #aie.packet_info<pkt_id = 0>}")
    .replace("channelIndex = 1", "iterCount = 2 : i32, channelIndex = 1")
)


@pytest.mark.parametrize(
    "parts", [(POOLS,), (PACKETS,), (FIFOS, "in", "out")], ids=["pools", "packets", "fifos"]
)
def test_a_core_gets_its_objects_in_order_also_once_printed(tmp_path, parts):
    path = design(tmp_path, *parts)
    path.write_text(ir.print_module(ir.read_design(path)))
    x = np.arange(32, dtype=np.int32) ** 2
    _, y = launch.run_design(launch.read_design(path, None, None), {0: x})
    assert y.tolist() == np.diff(x.reshape(2, 2, 8), axis=1).ravel().tolist()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("offset = 2", "offset = 3", "must start at 2"),
        ("size = 8", "size = 4", "have 4 of its 8 elements"),
        ("@send to [@sink]", "@receive to [@sink]", "from an endpoint that drains"),
        ("channelIndex = 1", "channelIndex = 2", "no MM2S channel of tile"),
        ("channelIndex = 1", "count = 1", "'count' of .* is not supported"),
        ("[@sink]", "[@sink] {packet = #aie.packet_info<pkt_id = 32>}", "packet ids 0 to 31"),
        ("channelIndex = 1", "iterCount = 1 : i32, channelIndex = 1", "deadlock"),
        ("acquire @out (1)", "acquire @out (2)", "gives 2 equal memrefs"),
        ("release @out (1)", "release @send (1)", "'send' is no core endpoint"),
    ],
)
def test_a_pool_that_cannot_work_is_refused(tmp_path, right, wrong, message):
    with pytest.raises(DesignError, match=message):
        launch.run_design(
            launch.read_design(design(tmp_path, POOLS.replace(right, wrong)), None, None), {}
        )


PADDED = """
    %memory = aie.tile(0, 1)
    aie.objectfifo.pool @held(%memory) {depth = 8 : i32} : memref<4xi32> {
      aie.objectfifo.segment @all {offset = 0 : i32, size = 4 : i32}
    }
    aie.route_endpoint @source(%shim) DMA
    aie.route_endpoint @sink(%shim) DMA
    aie.objectfifo.dma_endpoint @receive(%memory) fills @held
    aie.objectfifo.dma_endpoint @send(%memory) drains @held {
      dimensions = #aie<bd_dim_layout_array_array[[<size = 4, stride = 1>]]>,
      padDimensions =
        #aie<bd_pad_layout_array_array[[<const_pad_before = 1, const_pad_after = 3>]]>,
      padValue = 7 : i32, iterCount = 1 : i32}
    aie.route from @source to [@receive]
    aie.route from @send to [@sink]
"""


def test_an_endpoint_pads_what_it_sends(tmp_path):
    x = np.arange(32, dtype=np.int32)
    _, y = launch.run_design(launch.read_design(design(tmp_path, PADDED), None, None), {0: x})
    assert y.tolist() == [7, 0, 1, 2, 3, 7, 7, 7, 7, 4, 5, 6, 7, 7, 7, 7]


def test_two_workers_fill_the_parts_of_a_pool_that_a_third_drains():
    row = np.ndarray[(2, 4), np.dtype[np.int32]]

    @iron.jit
    def parts(y: iron.Out):
        low, high = iron.PoolSegment(3), iron.PoolSegment(5, offset=3)
        pool = iron.ObjectFifoPool(row, tile=Tile(0, 3), depth=2, segments=[low, high])
        out = iron.ObjectFifo(row)

        def fill(end, size, first):
            part = end.acquire(1)
            for i in range(size):
                part[i] = first + i
            end.release(1)

        def drain(end, out):
            whole, copy = end.acquire(1), out.acquire(1)
            for index in np.ndindex(2, 4):
                copy[index] = whole[index]
            end.release(1)
            out.release(1)

        workers = [
            iron.Worker(fill, [pool.prod([low]), 3, 10], tile=Tile(0, 2)),
            iron.Worker(fill, [pool.prod([high]), 5, 20], tile=Tile(0, 4)),
            iron.Worker(drain, [pool.cons(), out.prod()], tile=pool.tile),
        ]
        runtime = iron.Runtime(lambda y, end: end.drain(y, wait=True), [row, out.cons()])
        return iron.Program(iron.get_current_device(), runtime, workers).resolve_program()

    y = iron.zeros(8, dtype=np.int32)
    parts(y)
    assert y.numpy().tolist() == [10, 11, 12, 20, 21, 22, 23, 24]
