"""Cores that talk through their own stream ports and the cascade."""

import numpy as np
import pytest

from tilewright import DesignError
from tilewright.xrt import launch

LOOP = """
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %port = arith.constant 0 : i32
    %n = arith.constant {count} : index
    scf.for %i = %c0 to %n step %c1 {{
      {body}
    }}
    aie.end
"""
FIRST = """%x = aie.get_stream(%port : i32) : i32
      %v = vector.broadcast %x : i32 to vector<16xi32>
      aie.put_cascade(%v : vector<16xi32>)"""
SECOND = """%v = aie.get_cascade() : vector<16xi32>
      %x = vector.reduction <add>, %v : vector<16xi32> into i32
      aie.put_stream(%port : i32, %x : i32)"""
DESIGN = """\
aie.device(npu2_2col) {{
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 3)
  %b = aie.tile{second}
  aie.flow(%shim, DMA : 0, %a, Core : 0)
  aie.flow(%b, Core : 0, %shim, DMA : 0)
  aie.cascade_flow(%a, %b)
  aie.core(%a) {{{first}}}
  aie.core(%b) {{{last}}}
  aie.shim_dma_allocation @in (%shim, MM2S, 0)
  aie.shim_dma_allocation @out (%shim, S2MM, 0)
  aie.runtime_sequence(%x : memref<300xi32>, %y : memref<300xi32>) {{
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 300][0, 0, 0, 1])
      {{metadata = @in, id = 0 : i64}} : memref<300xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 300][0, 0, 0, 1])
      {{metadata = @out, id = 1 : i64}} : memref<300xi32>
    aiex.npu.dma_wait {{symbol = @out}}
  }}
}}
"""


def run(folder, second, count):
    first, last = LOOP.format(count=count, body=FIRST), LOOP.format(count=300, body=SECOND)
    (path := folder / "design.mlir").write_text(
        DESIGN.format(second=second, first=first, last=last)
    )
    design = launch.read_design(path, None, None)
    return launch.run_design(design, {0: np.arange(300, dtype=np.int32)})[1]


@pytest.mark.parametrize("second", [(1, 3), (0, 2)])
def test_words_go_from_a_stream_along_the_cascade_and_back(tmp_path, second):
    assert np.array_equal(run(tmp_path, second, 300), 16 * np.arange(300))


def test_a_cascade_that_ends_early_is_traced_to_its_core(tmp_path):
    with pytest.raises(DesignError, match="299 of 300 words arrived") as caught:
        run(tmp_path, (1, 3), 299)
    waiting, finished = caught.value.diagnostic.notes
    assert waiting.message.endswith("(1, 3) waits for a value from the cascade")
    assert "get_cascade" in waiting.location.source_line()
    assert finished.message.endswith("(0, 3) has finished")
