// What the objects of AMD's Chess compiler expect of its own libraries.

// Chess keeps the core's modes of saturation and rounding in memory.
namespace me_primitive {
u32 control_sat;
u8 control_rnd;
} // namespace me_primitive

// Its scalar floats have the names of Berkeley SoftFloat. Chess calls them from zero-overhead
// loops, so they must have none themselves.
RUNTIME u32 float32_add(u32 a, u32 b) { return __addsf3(a, b); }
RUNTIME u32 float32_sub(u32 a, u32 b) { return __subsf3(a, b); }
RUNTIME u32 float32_mul(u32 a, u32 b) { return __mulsf3(a, b); }
RUNTIME u32 float32_div(u32 a, u32 b) { return __divsf3(a, b); }
RUNTIME i32 float32_eq(u32 a, u32 b) { return __lesf2(a, b) == 0; }
RUNTIME i32 float32_le(u32 a, u32 b) { return __lesf2(a, b) <= 0; }
RUNTIME i32 float32_lt(u32 a, u32 b) { return __lesf2(a, b) < 0; }
RUNTIME u32 int32_to_float32(i32 x) { return __floatsisf(x); }
RUNTIME i32 float32_to_int32_round_to_zero(u32 a) { return __fixsfsi(a); }
