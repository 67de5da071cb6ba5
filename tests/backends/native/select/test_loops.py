"""Zero-overhead loops and their schedules, with the silicon's errata on."""

import numpy as np
import pytest

from tests.support.native import Compiled, kernel
from tilewright.backends.native.link.objects import compile_assembly

SCALE = """
void scale(int32_t *{0} a, int32_t *{0} c, int32_t *{0} factor, int32_t count) {{
  for (int i = 0; i < count; i++)
    c[i] = *factor * a[i];
}}
"""


def test_part_word_stores_all_land_at_eight_cycles_an_element():
    code = Compiled("void k(int8_t *out) { for (int i = 0; i < 128; i++) out[i] = i * i; }", "k.c")
    out = np.zeros(128, np.int8)
    code("k", out)
    assert np.array_equal(out, (np.arange(128) ** 2).astype(np.int8))
    assert code.cycles <= 8 * 128


@pytest.mark.parametrize(("qualifier", "cycles"), [("", 12), ("restrict", 3)])
def test_rounds_overlap_as_far_as_the_pointers_allow(qualifier, cycles):
    code = Compiled(SCALE.format(qualifier), "scale.c")
    a, c = np.arange(1024, dtype=np.int32), np.zeros(1024, np.int32)
    code("scale", a, c, np.int32([3]), 1024)
    assert np.array_equal(c, 3 * a)
    assert code.cycles <= cycles * 1024


def test_a_pipelined_loop_is_right_for_every_short_count():
    code = Compiled(SCALE.format("restrict"), "scale.c")
    for count in range(-1, 14):
        a, c = np.arange(1, 17, dtype=np.int32), np.zeros(16, np.int32)
        code("scale", a, c, np.int32([5]), count)
        assert np.array_equal(c, np.where(np.arange(16) < count, 5 * a, 0))


def test_restrict_still_counts_after_inlining():
    source = "static inline " + SCALE.format("restrict").lstrip()
    code = Compiled(source + "void k(int *a, int *c, int *f) { scale(a, c, f, 512); }", "k.c")
    a, c = np.arange(512, dtype=np.int32), np.zeros(512, np.int32)
    code("k", a, c, np.int32([7]))
    assert np.array_equal(c, 7 * a)
    assert code.cycles < 3 * 512


@pytest.mark.parametrize("distance", [-9, -2, -1, 0, 1, 2, 3, 9])
@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_a_round_sees_what_earlier_ones_stored(distance, dtype):
    body = f"for (int i = 10; i < 50; i++) a[i + {distance}] = a[i] * 3 + 1;"
    a = np.arange(64).astype(dtype)
    want = a.tolist()
    for i in range(10, 50):
        want[i + distance] = (want[i] * 3 + 1) % 2**32
    Compiled(f"void k({dtype.__name__}_t *a) {{ {body} }}", "k.c")("k", a)
    assert np.array_equal(a, np.array(want).astype(dtype))


@pytest.mark.parametrize(
    ("header", "indices"),
    [
        ("int i = a; i < b; i += 4", lambda a, b: range(a, b, 4)),
        ("int i = a; i <= b; i += 2", lambda a, b: range(a, b + 1, 2)),
        ("int i = b; i > a; i--", lambda a, b: range(b, a, -1)),
        ("int i = b; i >= a; i -= 8", lambda a, b: range(b, a - 1, -8)),
        ("unsigned i = a; i < 37; i += 4", lambda a, b: range(a, 37, 4)),
        ("int i = 2; i < 59; i += 3", lambda a, b: range(2, 59, 3)),
        ("long long i = 0; i < b; i++", lambda a, b: range(b)),
        ("long long i = 0; i < 40; i++", lambda a, b: range(40)),
    ],
)
def test_counted_loops_run_in_hardware(header, indices):
    source = f"void k(int *out, int a, int b) {{ for ({header}) out[i] += i; }}"
    assert "add.nc lc" in compile_assembly(kernel(source, "k.c"))
    code = Compiled(source, "k.c")
    for a, b in [(0, 0), (0, 1), (3, 40), (9, 9), (20, 7), (1, 63)]:
        out = np.zeros(64, np.int32)
        code("k", out, a, b)
        assert out.tolist() == [i if i in indices(a, b) else 0 for i in range(64)]
