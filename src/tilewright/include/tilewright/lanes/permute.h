/* The permuter and the table loads. Each function says where a byte of a result comes from. */

/* A shuffle fills two registers with matrices of `rows` by `columns` elements of `bits` bits,
 * transposes each, and gives the low or the high half. With one row and FLIP, it reverses each. */
enum { LANES_LOW, LANES_HIGH, LANES_FLIP };
typedef struct lanes_shuffle {
  uint16_t bits, rows, columns, kind;
} lanes_shuffle;

#define LANES_HALVES(bits, rows, columns)                                                          \
  {bits, rows, columns, LANES_LOW}, { bits, rows, columns, LANES_HIGH }
/* By mode. AIE2 has the first 48. */
LANES_TABLE lanes_shuffle LANES_SHUFFLES[] = {
    LANES_HALVES(8, 64, 2),  LANES_HALVES(16, 32, 2), LANES_HALVES(32, 16, 2),
    LANES_HALVES(64, 8, 2),  LANES_HALVES(128, 4, 2), LANES_HALVES(256, 2, 2),
    LANES_HALVES(128, 2, 4), LANES_HALVES(64, 2, 8),  LANES_HALVES(32, 2, 16),
    LANES_HALVES(16, 2, 32), LANES_HALVES(8, 2, 64),  LANES_HALVES(512, 1, 2),
    LANES_HALVES(16, 16, 4), LANES_HALVES(16, 4, 16), {16, 8, 4, LANES_LOW},
    {16, 4, 8, LANES_LOW},   LANES_HALVES(32, 8, 4),  LANES_HALVES(32, 4, 8),
    {32, 4, 4, LANES_LOW},   {8, 8, 8, LANES_LOW},    {8, 16, 4, LANES_LOW},
    {8, 4, 16, LANES_LOW},   {16, 1, 2, LANES_FLIP},  {16, 4, 4, LANES_LOW},
    {16, 4, 2, LANES_LOW},   {16, 2, 4, LANES_LOW},   {16, 8, 2, LANES_LOW},
    {16, 2, 8, LANES_LOW},   {16, 16, 2, LANES_LOW},  {16, 2, 16, LANES_LOW},
    {8, 8, 4, LANES_LOW},    {8, 4, 8, LANES_LOW},    {32, 8, 2, LANES_LOW},
    {32, 2, 8, LANES_LOW},   {64, 4, 2, LANES_LOW},   {64, 2, 4, LANES_LOW},
    LANES_HALVES(16, 8, 8),  {32, 1, 16, LANES_FLIP}, {8, 1, 4, LANES_FLIP},
};

/* Among the 128 bytes of both operands. */
LANES_CONSTANT uint32_t lanes_shuffle_source(uint32_t mode, uint32_t byte) {
  lanes_shuffle s = LANES_SHUFFLES[mode];
  uint32_t size = s.bits / 8, count = s.rows * s.columns;
  uint32_t element = (byte + (s.kind == LANES_HIGH ? 64 : 0)) / size, within = element % count;
  uint32_t source =
      s.kind == LANES_FLIP ? count - 1 - within : within % s.rows * s.columns + within / s.rows;
  return (element - within + source) * size + byte % size;
}

/* Both operands move down by `amount` bytes, and from 128 on there are zeros. With a `step` from 1
 * to 4, the bytes that come from the first operand start at 4, 8, 16 or 32 instead. */
LANES_CONSTANT uint32_t lanes_shift_source(uint32_t step, uint32_t amount, uint32_t byte) {
  amount = amount < 128 ? amount : 128;
  return step && byte + amount < 64 ? (2u << step) + byte : amount + byte;
}

/* Four look-ups go on at once, in a table that repeats each `run` bytes of itself (16 on AIE2, 32
 * on AIE2P), so that each has a bank of its own. This is where look-up `lane` finds its entry of
 * `size` bytes. It reads the aligned 64 bits there, and moves the entry to their low end. */
LANES_CONSTANT uint32_t lanes_table_address(uint32_t address, uint32_t lane, uint32_t size,
                                            uint32_t run) {
  return (address & -(2 * run)) + lane % 2 * run + address % (2 * run) / 2 / size * size;
}
