// For each of ROWS indices, the two address words of a shim's descriptor for that row of a table.
// A negative index counts from the end, and one outside the table takes the nearest row.
#include "../common.h"

extern "C" void row_addresses(int32 *indices, uint32 *words, int32 low, int32 high) {
  library::traced timer;
  uint64_t table = (uint64_t(uint32(high)) << LOW_BITS) + uint32(low) + APERTURE;
  for (int i = 0; i < ROWS; i++) {
    int32 row = std::clamp<int32>(indices[i], -TABLE_ROWS, TABLE_ROWS - 1);
    uint64_t address = table + uint64_t(uint32(row < 0 ? row + TABLE_ROWS : row)) * ROW_BYTES;
    words[2 * i] = address & ~3u, words[2 * i + 1] = uint16(address >> 32);
  }
}
