"""Each fault of a kernel is found at its line, and the mended kernel runs silently."""

import numpy as np
import pytest

from tests.support.core import Bench, kernel_of, run_clean, run_kernel
from tilewright.diagnostics import DesignError

SOURCE = """#include <aie_api/aie.hpp>
#include <aie_kernel_utils.h>
#define KERNEL extern "C" void
KERNEL fill(int *out, int *next, int n) {
  for (int i = 0; i < n; i++) out[i] = i * i; // fill
}
KERNEL sum(int *in, int *out, int first) {
  *out = aie::reduce_add(aie::load_v<16>(in + first)); // sum
}
KERNEL sweep(char *in, int *out, int first, int step, int n) {
  auto total = aie::zeros<int, 16>();
  for (int i = 0; i < n; i++)
    total = aie::add(total, aie::load_v<16>((int *)(in + first + i * step))); // sweep
  aie::store_v(out, total);
}
KERNEL copy(char *in, char *out, int n) { memcpy(out, in, n); } // copy
KERNEL either(int *a, int *b, int which, int n) {
  for (int *p = which ? a : b, *end = p + n; p < end; p++) *p = end - p; // either
}
__attribute__((noinline)) void poke(int *p, int i) { p[i] = 7; } // poke
KERNEL local(int *out, int i) { int scratch[4] = {}; poke(scratch, i); *out = scratch[3]; }
static int table[3] = {1, 2, 3};
KERNEL update(int *out, int i) { *out = ++table[i]; } // update
KERNEL divide(int *out, int a, int b) { *out = a / b; } // divide
__attribute__((noinline)) int depth(int n) { return n ? depth(n - 1) ^ depth(n / 99) ^ n : 1; }
KERNEL recurse(int *out, int n) { *out = depth(n); }
KERNEL insist(int n) { assert(n > 2); } // insist
KERNEL promise(int *out, int n) {
  AIE_LOOP_RANGE(6, 8)
  for (int i = 0; i < n; i++) out[i] ^= i; // promise
}
KERNEL promise_of_constant(int *out) {
#pragma clang loop min_iteration_count(6)
  for (int i = 0; i < 4; i++) out[i] ^= i;
}
KERNEL big_frame(int *out, int i) { volatile int frame[304]; frame[i] = 5; *out = frame[i]; }
KERNEL spin(int n) { while (n) {} } // spin
KERNEL at_address(int *out, int address) { *out = *(int *)address; } // at_address
KERNEL step_back(int *data, unsigned a, unsigned b) { (data + 8)[a - b] = 1; (data + 8)[-2u] = 2; }
KERNEL call_back(void (*function)()) { function(); } // call_back
static int twice(int n) { return 2 * n; }
static int square(int n) { return n * n; }
static int (*const steps[])(int) = {twice, square};
KERNEL dispatch(int *out, int i) { *out = steps[i](5); }
KERNEL call_data(int *out, int i) { ((void (*)())(table + i))(); }
alignas(64) static int ramp[32] = {1, 2, 3};
KERNEL from_static(int *out, int i) { ramp[*out]++; aie::store_v(out, aie::load_v<16>(ramp + i)); }
KERNEL from_local(int *out, int i) {
  int scratch[32] = {};
  poke(scratch, 0);
  aie::store_v(out, aie::load_v<16>(scratch + i));
}
struct Huge { char bytes[1 << 24]; };
KERNEL huge_frame(int *out) { volatile Huge huge; huge.bytes[*out] = 1; }
KERNEL huge_static(int *out) { static Huge huge; *out = huge.bytes[*out]++; }
KERNEL pile_up(int *out) { for (;;) *(volatile char *)__builtin_alloca(512 + *out) = 1; }
KERNEL jump(int *out, int past) {
  void *labels[] = {&&first, &&second};
  goto *((char *)labels[*out] + past);
first: out[1] = 5;
second: out[2] = 6;
}
KERNEL say(int n) { printf("%s %03d %ld %.1f%%\\n", "n is", n, -5L, n / 2.0); }
"""


@pytest.fixture(scope="module")
def kernel():
    return kernel_of(SOURCE)


def words(count):
    return np.zeros(count, "i4")


def assert_finding(bench, label, mark, *phrases):
    (finding,) = bench.findings
    assert f"{finding.severity}[{finding.kind}]" == label
    assert mark is None or finding.location.source_line().endswith(f"// {mark}")
    for phrase in phrases:
        assert phrase in str(finding)


def test_a_write_past_a_buffer_names_line_buffer_and_victim(kernel):
    run_clean(kernel, "fill", words(32), words(16), 32)
    victim = words(16)
    bench = run_kernel(kernel, "fill", words(32), victim, 64)
    phrases = (
        "kernel 'fill' writes 4 bytes at offset 128 of 'arg0'",
        "has 128 bytes",
        "overwrites 'arg1'",
    )
    assert_finding(bench, "error[out-of-bounds]", "fill", *phrases)
    assert not victim.any()


def test_a_read_past_a_buffer_warns_and_reads_what_lies_there(kernel):
    run_clean(kernel, "sum", words(32), words(16), 16)
    out = np.arange(16, dtype="i4")
    bench = run_kernel(kernel, "sum", words(32), out, 32)
    assert_finding(bench, "warning[out-of-bounds]", "sum", "reads 64 bytes at offset 128")
    assert out[0] == 120


def test_a_read_far_from_any_memory_stops_the_core(kernel):
    bench = run_kernel(kernel, "sum", words(32), words(1), -(1 << 28))
    assert_finding(bench, "error[out-of-bounds]", "sum")


def test_a_vector_access_needs_its_alignment(kernel):
    assert_finding(
        run_kernel(kernel, "sum", words(32), words(1), 1),
        "error[misaligned]",
        "sum",
        "offset 4",
        "of 64",
    )
    assert_finding(run_kernel(kernel, "sum", words(32), words(1), 8), "error[misaligned]", "sum")
    run_clean(kernel_of(SOURCE.partition("KERNEL copy")[0], "aie2"), "sum", words(32), words(1), 8)


@pytest.mark.parametrize(
    ("first", "step", "label", "offset"),
    [
        (0, 64, "warning[out-of-bounds]", 256),
        (192, -64, "warning[out-of-bounds]", -64),
        (0, 32, "error[misaligned]", 32),
    ],
)
def test_a_loop_is_checked_in_every_iteration(kernel, first, step, label, offset):
    run_clean(kernel, "sweep", words(64), words(16), first, step, 4 if step % 64 == 0 else 1)
    bench = run_kernel(kernel, "sweep", words(64), words(16), first, step, 5)
    assert_finding(bench, label, "sweep", f"offset {offset} ")


def test_memcpy_is_checked(kernel):
    run_clean(kernel, "copy", words(16), words(8), 32)
    bench = run_kernel(kernel, "copy", words(16), words(8), 33)
    assert_finding(bench, "error[out-of-bounds]", "copy", "writes 33 bytes at offset 0")


def test_a_chosen_pointer_keeps_the_bounds_of_its_own_buffer(kernel):
    run_clean(kernel, "either", words(16), words(32), 0, 32)
    bench = run_kernel(kernel, "either", words(16), words(32), 1, 32)
    assert_finding(bench, "error[out-of-bounds]", "either", "'arg0'")


def test_local_and_static_arrays_have_bounds_too(kernel):
    run_clean(kernel, "local", words(1), 3)
    assert_finding(
        run_kernel(kernel, "local", words(1), 4), "error[out-of-bounds]", "poke", "'scratch'"
    )
    run_clean(kernel, "update", words(1), 2)
    findings = run_kernel(kernel, "update", words(1), 3).findings
    assert "writes 4 bytes at offset 12 of 'table'" in str(findings[-1])


def test_a_missing_argument_is_a_null_pointer_and_no_crash(kernel):
    assert_finding(
        run_kernel(kernel, "divide", 1, 1), "error[out-of-bounds]", "divide", "null pointer"
    )


def test_an_integer_becomes_an_address_of_the_cores_own(kernel):
    out = np.array([0, 41], "i4")
    run_clean(kernel, "at_address", out, 0x40004)
    assert out[0] == 41
    assert_finding(
        run_kernel(kernel, "at_address", out, 0x1234567), "error[out-of-bounds]", "at_address"
    )


def test_division_by_zero_is_an_error_and_overflow_wraps(kernel):
    out = words(1)
    run_clean(kernel, "divide", out, -(2**31), -1)
    assert out[0] == -(2**31)
    assert_finding(run_kernel(kernel, "divide", out, 1, 0), "error[division-by-zero]", "divide")


def test_endless_recursion_and_failed_assertions_stop_only_the_core(kernel):
    run_clean(kernel, "recurse", words(1), 10)
    assert_finding(
        run_kernel(kernel, "recurse", words(1), -1), "error[stack-overflow]", None, "'depth'"
    )
    run_clean(kernel, "insist", 3)
    assert_finding(run_kernel(kernel, "insist", 2), "error[abort]", "insist", "n > 2")


def test_a_loop_that_keeps_taking_stack_stops_only_the_core(kernel):
    assert_finding(run_kernel(kernel, "pile_up", words(1)), "error[stack-overflow]", None)


def test_a_computed_goto_must_land_on_a_label(kernel):
    out = np.array([1, 0, 0], "i4")
    run_clean(kernel, "jump", out, 0)
    assert out.tolist() == [1, 0, 6]
    assert_finding(run_kernel(kernel, "jump", out, 1 << 20), "error[abort]", None)


def test_a_loop_is_held_to_its_promise(kernel):
    for count in (6, 8):
        run_clean(kernel, "promise", words(16), count)
    for count, promise in ((0, "at least 6"), (4, "at least 6"), (9, "at most 8")):
        bench = run_kernel(kernel, "promise", words(16), count)
        assert_finding(bench, "warning[broken-promise]", "promise", f"{count} times", promise)
    bench = run_kernel(kernel, "promise_of_constant", words(4))
    assert_finding(bench, "warning[broken-promise]", None, "4 times that promises at least 6")


def test_arrays_larger_than_the_stack_name_the_buffer_behind_it(kernel):
    assert not Bench().call(kernel, [("big_frame", words(1), 3)], stack_size=2048).findings
    bench = Bench(names={"weights": range(0x70400, 0x70800)}).call(
        kernel, [("big_frame", words(1), 3)]
    )
    assert_finding(bench, "warning[stack-overflow]", None, "1216 bytes", "'weights'", "stack_size")


def test_an_empty_endless_loop_still_yields_and_says_where(kernel):
    location, function = run_kernel(kernel, "spin", 1, cycle_limit=10**6).stopped_at
    assert (function, SOURCE.split("\n")[location.line - 1][-7:]) == ("spin", "// spin")


def test_printf_reaches_the_host(kernel):
    assert run_clean(kernel, "say", 7).printed == "n is 007 -5 3.5%\n"


def test_addresses_wrap_as_the_cores_do(kernel):
    data = words(16)
    run_clean(kernel, "step_back", data, 1, 4)
    assert data[4:8].tolist() == [0, 1, 2, 0]


def test_a_call_through_a_bad_pointer_stops_only_the_core(kernel):
    assert_finding(run_kernel(kernel, "call_back", words(4)), "error[abort]", "call_back")


@pytest.mark.parametrize("symbol", ["huge_frame", "huge_static"])
def test_what_no_tile_could_hold_is_refused(kernel, symbol):
    with pytest.raises(DesignError, match="16777216 bytes"):
        run_kernel(kernel, symbol, words(1))


@pytest.mark.parametrize(("symbol", "name"), [("from_static", "ramp"), ("from_local", "scratch")])
def test_a_kernels_own_arrays_need_alignment_too(kernel, symbol, name):
    run_clean(kernel, symbol, words(16), 16)
    phrases = f"at offset 12 of '{name}'", "reads at offset 0"
    assert_finding(run_kernel(kernel, symbol, words(16), 3), "error[misaligned]", None, *phrases)


def test_a_call_through_a_pointer_must_reach_a_function(kernel):
    run_clean(kernel, "dispatch", out := words(1), 1)
    assert out[0] == 25
    assert_finding(run_kernel(kernel, "call_data", words(1), 0), "error[abort]", None, "function's")


def test_long_straight_code_keeps_every_check():
    lines = "".join(f"  out[(n + {k}) * n] += {k}; // line{k}\n" for k in range(300))
    long = kernel_of(f'extern "C" void straight(int *out, int n) {{\n{lines}}}\n')
    run_clean(long, "straight", out := words(304), 1)
    assert out[1:301].tolist() == list(range(300))
    bench = run_kernel(long, "straight", words(288), 1)
    assert bench.findings[-1].kind == "out-of-bounds"
    assert bench.findings[-1].location.source_line().endswith("// line287")
