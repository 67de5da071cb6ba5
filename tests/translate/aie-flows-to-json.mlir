// Lists each routed stream as JSON, for drawing: the tiles on its way, and the side by which it
// leaves each.

// RUN: aie-translate --aie-flows-to-json %s | FileCheck %s

// CHECK: "switchbox02": {"col": 0, "row": 2, "source_count": 1, "destination_count": 0, "northbound": 1
// CHECK: "total_path_length": 1
// CHECK{LITERAL}: "route0": [ [[0, 2], ["North"]], [[0, 3], ["DMA"]], [] ]

aie.device(npu2_1col) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  aie.switchbox(%a) {
    aie.connect<DMA : 0, North : 3>
  }
  aie.switchbox(%b) {
    aie.connect<South : 3, DMA : 1>
  }
}
