"""What a project's tests ask about the device before they measure on it."""

import json

import pytest

import aie.iron as iron
import tilewright
from aie.iron.device import NPU1, NPU2Col1
from aie.utils import benchmark, probe


def test_the_simulator_is_usable_and_is_called_one(npu):
    assert probe.npu_unavailable_reason() is None
    assert f"simulated {npu}" in probe.check_hardware().detail
    assert json.loads(json.dumps(probe.as_dict()))["usable"]
    found = benchmark.preflight()
    assert (found.npu, found.arch) == (npu, {"npu1": "aie2", "npu2": "aie2p"}[npu])
    assert found.device.startswith("simulated")
    assert benchmark.provenance(size="8", pmode=None).endswith(f"npu simulated {npu} | size 8")


def test_the_first_stage_that_fails_is_given_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(tmp_path))
    with tilewright.configured(device="npu2", backend="peano"):
        (failure,) = probe.failures()
        assert failure.name == "toolchain" and failure.remedy in probe.npu_unavailable_reason()
        assert "mend 'toolchain' first" in probe.summary()


def test_a_device_chosen_in_a_with_lasts_for_the_block(npu):
    iron.set_current_device(outer := NPU1())
    with pytest.raises(KeyError), iron.set_current_device(inner := NPU2Col1()):
        assert iron.get_current_device() is inner
        raise KeyError
    assert iron.get_current_device() is outer


def test_timings_have_a_median_and_a_spread():
    stats = benchmark.Stats.from_samples([100, *range(1, 20)])
    assert (stats.median_us, stats.mad_us, stats.p95_us, stats.n) == (10.5, 5, 19, 20)
    assert stats.as_dict("npu_")["npu_avg_us"] == 14.5


def test_timed_calls_take_their_arguments_in_turn():
    seen = []
    result = benchmark.run_iters(seen.append, warmup=1, iters=3, arg_sets=[("a",), ("b",)])
    assert (seen, result.e2e.n) == ([*"abab"], 3)
