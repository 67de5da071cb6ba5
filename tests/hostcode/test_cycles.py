"""The cycle estimate, against the figures that the mlir-aie programming guide reports."""

import numpy as np
import pytest

from tests.support.core import kernel_of, run_clean

SOURCE = """
#include <aie_api/aie.hpp>
#define SCALE(name, T, hint) \\
  extern "C" void name(T *__restrict in, T *__restrict out, int factor, int count) { \\
    constexpr int lanes = 64 / sizeof(T); \\
    event0(); \\
    hint for (int i = 0; i < count; i += lanes) \\
      aie::store_v(out + i, aie::mul(aie::load_v<lanes>(in + i), T(factor)).to_vector<T>()); \\
    event1(); \\
  }
SCALE(vector, int32, )
SCALE(pipelined, int32, _Pragma("clang loop min_iteration_count(16)"))
SCALE(pipelined_16, int16, _Pragma("clang loop min_iteration_count(16)"))
extern "C" void scalar(int16 *in, int16 *out, int factor, int count) {
  event0();
  for (int i = 0; i < count; i++) out[i] = in[i] * factor;
  event1();
}
"""


@pytest.mark.parametrize(
    ("symbol", "measured"),
    [("scalar", 12297), ("vector", 1490), ("pipelined", 339), ("pipelined_16", 78)],
)
def test_the_estimate_is_within_a_quarter_of_the_hardware(symbol, measured):
    data = np.ones(1024, "i4")
    (_, _, start), (_, _, end) = run_clean(
        kernel_of(SOURCE, "aie2"), symbol, data, data.copy(), 3, 1024
    ).log
    assert end - start == pytest.approx(measured, rel=0.25)
