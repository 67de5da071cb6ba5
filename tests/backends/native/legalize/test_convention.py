"""Calls between compiled code and assembly that is written to Peano's convention."""

import ml_dtypes
import numpy as np

from tests.support.isa import assemble
from tests.support.native import Compiled

NOPS = "nop\n" * 8


def function(name, *lines):
    body = "".join(f"{line}\n{NOPS}" for line in (*lines, "ret lr"))
    return assemble(
        f".globl {name}\n.section .text.{name}\n.type {name},@function\n{name}:\n{body}"
    )


def test_pointers_and_numbers_have_their_own_registers_and_the_rest_goes_on_the_stack():
    sources = ["r1", "r2", "r3", "r6", "r7", "r8", "r9", "r10"]
    record = function(
        "record",
        *(f"lda {name}, [sp, #{at}]" for name, at in (("r8", -8), ("r9", -4), ("r10", -12))),
        *(f"st {name}, [p0], #4" for name in sources),
        "mov r0, p1",
    )
    source = """
    int record(signed char, int *, long long, int, int, int, void *, long long, int, int);
    int k(int *out) {
      return record(-3, out, 0x200000001, 0, 0, 6, (void *)0x123, 0x900000008, 7, 10);
    }"""
    out = np.zeros(8, np.int32)
    assert Compiled(source, "k.c", [record])("k", out) == 0x123
    assert out.tolist() == [-3, 1, 2, 6, 7, 8, 9, 10]


def test_the_runtime_takes_its_arguments_where_peano_puts_them():
    """The result's register is never an argument's, so the target of `memset` is in p1."""
    lines = "mov r16, lr", "mov p1, p0", "mov r0, #7", "mov r1, #5", "jl #memset", "mov lr, r16"
    source = "void fill(char *); void k(char *p) { fill(p + 1); }"
    out = np.zeros(8, np.int8)
    Compiled(source, "k.c", [function("fill", *lines)])("k", out)
    assert out.tolist() == [0, 7, 7, 7, 7, 7, 0, 0]


def test_a_callee_keeps_the_preserved_registers_and_the_stack_pointer():
    source = """
    __attribute__((noinline)) int twice(volatile int *p) { return 2 * *p; }
    int k(int *p, int *q) {
      int a = twice(p), b = twice(q), c = twice(p + 1), d = twice(q + 1);
      return a * b + c * d + twice(p) * a;
    }"""
    core = Compiled(source, "k.c").load("k")
    core.write(0x40000, np.int32([1, 2, 3, 4]).tobytes())
    kept = {name: 100 + n for n, name in enumerate([*(f"r{n}" for n in range(16, 24)), "p6", "p7"])}
    core.call("k", p0=0x40000, p1=0x40008, sp=0x70040, **kept)
    assert core.register("r0") == 2 * 6 + 4 * 8 + 2 * 2
    assert {name: core.register(name) for name in [*kept, "sp"]} == {**kept, "sp": 0x70040}


def test_structures_go_member_by_member_and_small_ones_return_in_registers():
    swap = function("swap", "add r0, r3, r4", "mov r1, r2")
    source = """
    struct in { char a; short b; int c; };
    struct out { int first, second; };
    struct out swap(struct in);
    struct out pair(int a) { return (struct out){a, a + 1}; }
    int k(int a) {
      struct out got = swap((struct in){a, 20, 300});
      return 10 * got.first + (char)got.second;
    }"""
    code = Compiled(source, "k.c", [swap])
    assert code("k", 7) == 3207
    assert (code("pair", 0, 0, 4), code.core.register("r1")) == (4, 5)


def test_accumulators_go_in_accumulator_registers():
    source = """
    extern "C" v16accfloat widen(v32acc32, v16bfloat16);
    extern "C" void k(v16bfloat16 *in, v32acc32 *sums, float *out) {
      aie::store_v(out, aie::accum(widen(*sums, *in)).to_vector<float>());
    }"""
    widen = function(
        "widen", "movxm p0, #0x50000", "vst amhh1, [p0, #0]", "vconv.fp32.bf16 bml0, wl0"
    )
    values, out = np.arange(16).astype(ml_dtypes.bfloat16), np.zeros(16, np.float32)
    code = Compiled(source, others=[widen])
    code("k", values, np.arange(32, dtype=np.int32), out)
    assert out.tolist() == list(range(16))
    assert code.core.read(0x50000, 32) == np.arange(24, 32, dtype=np.int32).tobytes()


def test_whole_vectors_go_in_vector_registers():
    source = """
    v16int32 total(v16int32, v16int32);
    void k(v16int32 *a, v16int32 *b) { *a = total(*a, *b) * 2; }"""
    a, b = np.arange(16, dtype=np.int32), np.arange(100, 116, dtype=np.int32)
    want = 2 * (a + b)
    Compiled(source, "k.c", [function("total", "vadd.32 x0, x2, x4")])("k", a, b)
    assert np.array_equal(a, want)
