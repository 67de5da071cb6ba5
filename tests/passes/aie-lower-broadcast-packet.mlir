// Turns a packet broadcast into one packet flow for each id, with that id's destinations.

// RUN: aie-opt --aie-lower-broadcast-packet %s | FileCheck %s

// CHECK-NOT: aiex.broadcast_packet
// CHECK: aie.packet_flow(3)
// CHECK-NEXT: aie.packet_source<%mem_tile_0_1, DMA : 0>
// CHECK-NEXT: aie.packet_dest<%tile_0_2, DMA : 0>
// CHECK-NEXT: }
// CHECK: aie.packet_flow(4)
// CHECK-NEXT: aie.packet_source<%mem_tile_0_1, DMA : 0>
// CHECK-NEXT: aie.packet_dest<%tile_0_2, DMA : 1>
// CHECK-NEXT: aie.packet_dest<%tile_0_3, DMA : 1>

aie.device(npu2_1col) {
  %mem = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aiex.broadcast_packet(%mem, DMA : 0) {
    aiex.bp_id(3) {
      aiex.bp_dest<%a, DMA : 0>
    }
    aiex.bp_id(4) {
      aiex.bp_dest<%a, DMA : 1>
      aiex.bp_dest<%b, DMA : 1>
    }
  }
}
