// Encodes control packets as the words that a shim sends: a stream header with the tile's packet
// id, a control header with the address and length, and the data.

// RUN: aie-translate --aie-ctrlpkt-to-bin --aie-output-binary=false %s | FileCheck %s

// CHECK: 8000001B
// CHECK-NEXT: 80100400
// CHECK-NEXT: 0000000A
// CHECK-NEXT: 0000000B

aie.device(npu2_1col) {
  %a = aie.tile(0, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}
  aie.runtime_sequence() {
    aiex.control_packet {address = 2098176 : ui32, data = array<i32: 10, 11>, opcode = 0 : i32, stream_id = 0 : i32}
  }
}
