import argparse

import numpy as np
import pytest

from aie.utils import xrt
from tests.support.compiler import ADD_ONE, build, words
from tilewright import collect_findings


@pytest.fixture
def paths(tmp_path):
    built = build(ADD_ONE)
    (tmp_path / "a.xclbin").write_bytes(built.xclbin())
    text = "".join(f"{word:08X}\r\n" for word in np.frombuffer(built.instructions(), np.uint32))
    (tmp_path / "a.txt").write_text(text)
    return tmp_path / "a.xclbin", tmp_path / "a.txt"


def test_an_application_runs_again_and_again_and_ends_in_silence(paths):
    with collect_findings() as found:
        app = xrt.setup_aie(*paths, (64,), np.int32, None, None, (8, 8), np.int32)
        for start in (0, 7):
            result = xrt.execute(app, words(64) + start)
            assert np.array_equal(result, words(64).reshape(8, 8) + start + 1)
        del app
    assert found == []


@pytest.mark.parametrize("after_output", [False, True])
@pytest.mark.parametrize(("step", "status"), [(1, 0), (2, 1)])
def test_the_whole_host_compares_the_output(paths, tmp_path, after_output, step, status):
    options = argparse.Namespace(
        xclbin=paths[0], instr=paths[1], trace_size=64, trace_file=tmp_path / "t", verify=True
    )
    data = np.int32, None, np.int32, words(64), None, None, 64, None, 64, words(64) + step
    assert xrt.setup_and_run_aie(*data, options, after_output) == status
    assert options.trace_file.read_text() == ""


def test_a_wrong_kernel_name_lists_the_right_one(paths):
    with pytest.raises(xrt.AIE_Application_Error, match="MLIR_AIE"):
        xrt.AIE_Application(*paths, "other")
