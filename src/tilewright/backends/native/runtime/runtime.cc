// What compiled code calls for the work that the scalar unit has no instruction for.
// The names are those of other compilers' runtimes, so that Peano's objects link too.

typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

#define RUNTIME extern "C" __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

extern "C" [[noreturn]] void tw_abort(const char *reason);
// The quotient in the low word and the remainder in the high one, for a divisor under 2^31.
extern "C" __attribute__((const)) u64 tw_divide(u32 dividend, u32 divisor);

// clang-format off
#include "memory.hpp"
#include "integers.hpp"
#include "floats.hpp"
#include "math.hpp"
#include "chess.hpp"
// clang-format on
