"""Designs that spell out pools, endpoints and routes, and the later spelling of an acquire."""

import numpy as np
import pytest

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


@pytest.mark.parametrize("parts", [(POOLS,), (FIFOS, "in", "out")], ids=["pools", "fifos"])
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
        ("channelIndex = 1", "iterCount = 1", "'iterCount' of .* is not supported"),
        ("acquire @out (1)", "acquire @out (2)", "gives 2 equal memrefs"),
        ("release @out (1)", "release @send (1)", "'send' is no core endpoint"),
    ],
)
def test_a_pool_that_cannot_work_is_refused(tmp_path, right, wrong, message):
    with pytest.raises(DesignError, match=message):
        launch.read_design(design(tmp_path, POOLS.replace(right, wrong)), None, None)
