import json
import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from aie.utils.accuracy import all_bf16, error_stats, round_to, ulp_distance, ulp_size

#: Every finite bfloat16 from zero up, and then the place that infinity has for rounding.
LADDER = np.append(np.arange(0x7F80, dtype=np.uint16).view(bfloat16).astype(np.float64), 2.0**128)


@pytest.mark.parametrize("sign", [1, -1])
def test_rounding_is_right_on_and_beside_every_midpoint(sign):
    middles, below = (LADDER[:-1] + LADDER[1:]) / 2, np.arange(0x7F80)
    for values, bits in (
        (np.nextafter(middles, 0), below),
        (middles, below + below % 2),
        (np.nextafter(middles, np.inf), below + 1),
    ):
        rounded = round_to(sign * values, bfloat16).view(np.uint16)
        assert np.array_equal(rounded, bits + 0x8000 * (sign < 0))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_rounding_agrees_with_numpy_on_its_own_types(dtype):
    random = np.random.default_rng(0)
    values = random.normal(size=5000) * 2.0 ** random.integers(-160, 140, 5000)
    values = np.append(values, [np.inf, -np.inf, np.nan, 5e-324, 1.7e308])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(round_to(values, dtype), values.astype(dtype))


def test_steps_are_those_between_neighbours():
    assert np.array_equal(ulp_size(-LADDER[:-1], bfloat16), np.diff(LADDER))
    assert np.array_equal(ulp_distance(LADDER[:-1], -0.0), np.arange(0x7F80))
    assert ulp_distance(-LADDER[3], np.inf) == 3 + 0x7F80
    assert ulp_distance(1.0, np.nextafter(1, 0), np.float64) == 1
    assert ulp_distance(-1e300, 1e300, np.float64) == np.iinfo(np.int64).max


@pytest.mark.parametrize(("kind", "count"), [("nan", 254), ("inf", 2), ("subnormal", 254)])
def test_a_kind_of_number_can_be_left_out(kind, count):
    gone = np.setdiff1d(all_bf16().view(np.uint16), all_bf16(**{kind: False}).view(np.uint16))
    tests = {"nan": math.isnan, "inf": math.isinf, "subnormal": lambda x: 0 < abs(x) < 2.0**-126}
    assert len(gone) == count and all(tests[kind](float(x)) for x in gone.view(bfloat16))


def test_statistics_place_the_worst_errors_and_keep_nans_apart():
    got = np.array([np.nan, 4 + 3 / 32, 256 + 2, 0.5, np.inf, np.nan], bfloat16)
    stats = error_stats(got, [np.nan, 4, 256.5, 0.5, 1e50, 7])
    assert (stats.n, stats.not_correctly_rounded, stats.nan_mismatch) == (6, 3, 1)
    assert (stats.max_ulp, stats.max_ulp_error, stats.mean_ulp) == (3, 3, 1)
    assert (stats.worst_index, stats.worst_got, stats.worst_ref) == (1, 4 + 3 / 32, 4)
    assert (stats.max_abs, stats.max_abs_index) == (1.5, 2)
    assert (stats.max_rel, stats.max_rel_index) == (3 / 128, 1)
    assert json.loads(json.dumps(stats.as_dict()))["ulp_histogram"] == {"0": 2, "1": 1, "3": 1}
    assert "element 1 is 4.09375, not 4.0" in stats.summary()
    assert error_stats(np.zeros(0, bfloat16), []).worst_index is None


def test_what_cannot_be_measured_is_refused():
    with pytest.raises(ValueError, match="2 results for 1"):
        error_stats([1.0, 2.0], [1.0])
    with pytest.raises(TypeError, match="ulps are for floats, not int32"):
        error_stats(np.ones(2, np.int32), [1, 1])
