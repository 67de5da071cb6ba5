// Adds the packet flow on which a shim reports finished tasks to the controller. Without it, a
// sequence would wait for ever.

// RUN: aie-opt --aie-generate-column-control-overlay %s | FileCheck %s

// CHECK: aie.packet_flow(15)
// CHECK-NEXT: aie.packet_source<%shim_noc_tile_0_0, TileControl : 0>
// CHECK-NEXT: aie.packet_dest<%shim_noc_tile_0_0, South : 0>
// CHECK-NEXT: keep_pkt_header = true, priority_route = true
// CHECK-NOT: aie.packet_flow

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %a = aie.tile(0, 2)
}
