// Declares the tile that a control packet's address lies in, here 0x200400 in tile (0, 2), so that
// a route to it can be made.

// RUN: aie-opt --aie-ctrl-packet-infer-tiles %s | FileCheck %s

// CHECK: aie.tile(0, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}

aie.device(npu2_1col) {
  aie.runtime_sequence() {
    aiex.control_packet {address = 2098176 : ui32, data = array<i32: 1>, opcode = 0 : i32, stream_id = 0 : i32}
  }
}
