"""A token from within the array needs a route to the controller."""

import pytest

from tilewright import cli

DESIGN = """
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %staging = aie.buffer(%memory) {address = 0 : i32} : memref<64xi32>
  aie.flow(%shim, DMA : 0, %memory, DMA : 0)
  ROUTE
  aie.runtime_sequence(%given: memref<64xi32>) {
    %send = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%given : memref<64xi32>, 0, 64)
      aie.end
    }
    %take = aiex.dma_configure_task(%memory, S2MM, 0) {
      aie.dma_bd(%staging : memref<64xi32>, 0, 64)
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%send)
    aiex.dma_start_task(%take)
    aiex.dma_await_task(%take)
  }
}"""
ROUTE = """aie.packet_flow(1) {
    aie.packet_source<%memory, TileControl : 0>
    aie.packet_dest<%shim, South : 0>
  } {keep_pkt_header = true, priority_route = true}"""


@pytest.mark.parametrize(("route", "status"), [(ROUTE, 0), ("", 1)], ids=["routed", "unrouted"])
def test_a_memory_tiles_token_arrives_only_by_a_route(tmp_path, capfd, route, status):
    (path := tmp_path / "design.mlir").write_text(DESIGN.replace("ROUTE", route))
    assert cli.main(["run", str(path)]) == status
    assert ("no route leads from that tile" in capfd.readouterr().err) == bool(status)
