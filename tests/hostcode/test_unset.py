"""Sums that start from a vector that was never set."""

import pytest

from tilewright.hostcode.units import source_warnings
from tilewright.kernels.sources import gather

LOOP = """#include <aie_api/aie.hpp>
extern "C" void total({type} *a, int n) {{
  {declared};
  for (int i = 0; i < {count}; i += 16) {{
    {step};
    aie::store_v(a + i, {result});
  }}
}}
"""
X = "aie::load_v<16>(a + i)"
VECTOR, SUMS = "aie::vector<int32, 16> sum", "aie::accum<accfloat, 16> sum"


def warnings(declared, step, count="n"):
    is_float = "accfloat" in declared
    type_, result = ("bfloat16", "sum.to_vector<bfloat16>()") if is_float else ("int32", "sum")
    text = LOOP.format(type=type_, declared=declared, step=step, count=count, result=result)
    return source_warnings(gather(text=text, name="total.cc", arch="aie2"))


@pytest.mark.parametrize(
    "kernel",
    [
        (VECTOR, f"sum = aie::add(sum, {X})"),
        (VECTOR, f"sum = aie::add(sum, {X})", 32),
        (SUMS, f"sum = aie::mac(sum, {X}, {X})"),
    ],
)
def test_an_unset_sum_is_named_at_its_line(kernel):
    (warning,) = warnings(*kernel)
    assert (warning.kind, warning.location.line) == ("uninitialized", 5)
    assert warning.message.startswith("'sum' is uninitialized")


@pytest.mark.parametrize(
    "kernel",
    [
        (f"{VECTOR} = aie::zeros<int32, 16>()", f"sum = aie::add(sum, {X})"),
        (VECTOR, f"sum = i ? aie::add(sum, {X}) : {X}"),
        (VECTOR, f"sum = aie::add({X}, {X})"),
    ],
)
def test_a_sum_that_is_set_before_it_is_read_is_silent(kernel):
    assert warnings(*kernel) == []
