"""Chip or simulator, beside a stand-in for XRT whose chip is the simulator under another name."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.compiler import ADD_ONE, words
from tilewright import cli
from tilewright.hostcode.image import holds_image
from tilewright.installation import aiecc
from tilewright.settings import Settings
from tilewright.xrt import PYXRT_FOLDER
from tilewright.xrt.hardware import machine_code_backend

STAND_IN = """
import os
from tilewright.settings import configured
from tilewright.xrt import pyxrt as inner
from tilewright.xrt.pyxrt import *

class device(inner.device):
    def __init__(self, index):
        if not os.environ["CHIP"]:
            raise RuntimeError("No such device with index '0'")
        with configured(device=os.environ["CHIP"]):
            super().__init__(index)

class xclbin(inner.xclbin):
    def __init__(self, path):
        with open(path, "rb") as file, open("on_chip.xclbin", "wb") as copy:
            copy.write(file.read())
        super().__init__(path)
"""
SCRIPT = """
from pathlib import Path
import numpy as np, pyxrt
import aie.iron as iron
from aie.utils.callabledesign import CallableDesign
x, y = iron.arange(64, dtype=np.int32), iron.zeros(64, dtype=np.int32)
CallableDesign(Path("design.mlir"))(x, y)
assert (y.numpy() == x.numpy() + 1).all() and isinstance(y.buffer_object(), pyxrt.bo)
"""
OUTPUTS = ["--get-xclbin", "--get-npu-insts", "--npu-insts-name=insts.bin", "design.mlir"]
ON_CHIP = Path("on_chip.xclbin")
FAMILY = "npu2" if "(npu2" in ADD_ONE else "npu1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("xrt").mkdir()
    Path("xrt/pyxrt.py").write_text(STAND_IN)
    Path("design.mlir").write_text(ADD_ONE)
    Path("script.py").write_text(SCRIPT)


def beside_xrt(*command, first=(), **variables):
    paths = [*map(str, first), os.path.abspath("xrt"), os.environ.get("PYTHONPATH", "")]
    variables = {"CHIP": FAMILY, "PYTHONPATH": os.pathsep.join(filter(None, paths))} | variables
    return subprocess.run(
        [sys.executable, *command], env=os.environ | variables, capture_output=True, text=True
    )


def tilewright(*arguments, **variables):
    return beside_xrt("-m", "tilewright", *arguments, **variables)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"CHIP": "npu1"}, "real npu1, because XRT has the NPU 'RyzenAI-npu1'"),
        ({"CHIP": "npu2", "first": [PYXRT_FOLDER]}, "real npu2"),
        ({"TILEWRIGHT_DEVICE": "npu1"}, "simulated npu1, because TILEWRIGHT_DEVICE is npu1"),
        ({"TILEWRIGHT_BACKEND": "host"}, "simulated npu2, because TILEWRIGHT_BACKEND is host"),
        ({"CHIP": ""}, "simulated npu2, because XRT opens no device (No such device"),
        ({"CHIP": "", "TILEWRIGHT_DEVICE": "chip"}, "is chip, but XRT opens no device"),
    ],
)
def test_doctor_and_run_name_the_same_device(variables, said):
    Path("idle.py").write_text("")
    assert said in tilewright("doctor", **variables).stdout
    ran = tilewright("run", "-v", "idle.py", **variables)
    assert said in ran.stderr and "Traceback" not in ran.stderr


@pytest.mark.parametrize("launcher", [(), ("-m", "tilewright", "run")])
def test_a_chip_gets_machine_code_with_no_setting(launcher):
    done = beside_xrt(*launcher, "script.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert not holds_image(ON_CHIP.read_bytes())


def test_mlir_runs_on_the_chip_unless_an_option_needs_the_simulator():
    np.save("x.npy", words(64))
    arguments = ["design.mlir", "--in", "0=x.npy", "--out", "1=y.npy"]
    assert "--profile needs the simulator" in tilewright("run", "--profile", *arguments).stderr
    assert not ON_CHIP.exists()
    os.remove("y.npy")
    assert tilewright("run", *arguments).stderr == ""
    assert ON_CHIP.exists() and np.array_equal(np.load("y.npy"), words(64) + 1)


def test_host_code_is_named_when_written_and_never_reaches_a_chip(capsys):
    assert aiecc.main(OUTPUTS) == 0
    assert "only the simulator can run 'aie.xclbin';" in capsys.readouterr().err
    for command in (
        ["run", "aie.xclbin", "--insts", "insts.bin"],
        ["run", "script.py", "--xclbin=aie.xclbin"],
        ["run-on-npu", FAMILY, sys.executable, "script.py", "aie.xclbin"],
    ):
        done = tilewright(*command)
        assert done.returncode == 1 and "error[simulator-only]: 'aie.xclbin'" in done.stderr
    assert not ON_CHIP.exists()


def test_compile_says_that_its_artefact_is_for_the_simulator(capsys):
    from aie.utils.callabledesign import CallableDesign

    for paths in ((), ("a.xclbin", "a.bin")):
        image, _ = CallableDesign(Path("design.mlir")).compile(*paths)
        assert f"only the simulator can run '{image}';" in capsys.readouterr().err


def test_aiecc_builds_for_the_chip_that_is_there():
    done = beside_xrt("-m", "tilewright.installation.tools", "aiecc", *OUTPUTS)
    assert (done.returncode, done.stderr) == (0, "")
    assert not holds_image(Path("aie.xclbin").read_bytes())


def test_a_simulated_tensor_is_kept_from_xrts_own_module():
    assert "`tilewright run`" in beside_xrt("script.py", TILEWRIGHT_DEVICE=FAMILY).stderr
    assert tilewright("run", "script.py", TILEWRIGHT_DEVICE=FAMILY).returncode == 0
    assert not ON_CHIP.exists()


def test_env_leaves_xrt_in_sight_and_run_on_npu_refuses_the_other_family():
    printed = tilewright("env", "--shell", "bash").stdout
    assert "TILEWRIGHT_DEVICE=chip" in printed
    assert str(PYXRT_FOLDER) not in printed and "XILINX_XRT" not in printed
    done = tilewright("run-on-npu", "npu1", sys.executable, "-c", "", CHIP="npu2")
    assert done.returncode == 2 and "the chip is an npu2, not an npu1" in done.stderr


def test_without_xrt_a_chip_cannot_be_insisted_on(capsys):
    assert cli.main(["run", "--device", "chip", "script.py"]) == 2
    assert "XRT's pyxrt is not installed" in capsys.readouterr().err


def test_peano_makes_the_machine_code_if_it_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    settings = Settings(peano_dir=str(tmp_path))
    assert machine_code_backend(settings) == "native"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / ("llc.exe" if os.name == "nt" else "llc")).touch(0o755)
    assert machine_code_backend(settings) == "peano"
    assert machine_code_backend(settings._replace(backend="native")) == "native"
