// Control packets reach the array as data. The sequence gains an argument that holds their bytes,
// and a shim transfer sends them: here two headers and two words.

// RUN: aie-opt --aie-assign-tile-controller-ids \
// RUN:   --aie-generate-column-control-overlay=route-shim-to-tile-ctrl=true --aie-ctrl-packet-to-dma %s | FileCheck %s

// CHECK: aie.runtime_sequence(%[[PACKETS:.*]]: memref<?xi32>)
// CHECK-NEXT: aiex.npu.dma_memcpy_nd(%[[PACKETS]][0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1])
// CHECK-SAME: metadata = @[[CHANNEL:[a-z0-9_]+]]
// CHECK: aiex.npu.sync
// CHECK-NOT: aiex.control_packet
// CHECK: aie.shim_dma_allocation @[[CHANNEL]](%shim_noc_tile_0_0, MM2S, 0)

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 2)
  aie.runtime_sequence() {
    aiex.control_packet {address = 2098176 : ui32, data = array<i32: 1, 2>, opcode = 0 : i32, stream_id = 0 : i32}
  }
}
