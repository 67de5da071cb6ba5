"""A C++ host builds against our XRT headers and runs with nothing around it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aie.utils import config
from tests.support.arrays import MM2S, S2MM, Bench
from tilewright.formats.control_elf import ControlElf, Sequence
from tilewright.xrt import installation, smi

COMPILER = shutil.which("g++") or shutil.which("clang++")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    if not COMPILER:
        pytest.skip("needs a system C++ compiler")
    folder = tmp_path_factory.mktemp("a host")
    bench = Bench().loop_back().transfer(MM2S, 0, 16).transfer(S2MM, 1, 16).wait()
    (folder / "design.xclbin").write_bytes(bench.xclbin())
    (folder / "design.elf").write_bytes(ControlElf((Sequence(bench.instructions()),)).to_bytes())
    (folder / "good.bin").write_bytes(bench.instructions())
    slow = Bench()  # 1.5 ms, at 50 cycles an op
    slow.ops = [bench.shim.set_lock(0, 0)] * 30_000 + bench.ops
    (folder / "slow.bin").write_bytes(slow.instructions())
    (folder / "hangs.bin").write_bytes(bench.wait().instructions())
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", *installation.compile_flags()]
    source, program = Path(__file__).with_name("host.cpp"), folder / "host.exe"
    subprocess.run(
        [COMPILER, *flags, source, "-o", program, *installation.link_flags()], check=True
    )

    def run(code, *wrapper, **variables):
        # Capturing waits for every process that holds the pipes, so a child left behind would hang.
        return subprocess.run(
            [*wrapper, program, code],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run


def test_a_host_runs_kernels_in_every_way(host):
    ended = host("good.bin")
    assert ended.stdout.splitlines() == ["call 4 115", "runlist 4 215", "own 215 RyzenAI-npu4"]
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_host_reads_its_xclbin_and_like_xrt_cannot_start_a_run_with_a_callback(host):
    described, caught = host("good.bin", DESCRIBE="1").stdout.splitlines()
    assert described == "instr SRAM 20 2048" and "cannot start a run with a callback" in caught


def test_a_deadlock_is_printed_and_is_a_timeout_to_the_host(host):
    ended = host("hangs.bin", sys.executable, "-m", "tilewright", "run")
    assert ended.stdout.startswith("call 8 ") and ended.stderr.startswith("error[deadlock]")
    assert ended.returncode == 1  # The host itself ignores the state.


def test_a_wait_of_a_millisecond_times_out_on_a_longer_run(host):
    ended = host("slow.bin")
    assert ended.stdout.startswith("call 8 ") and ended.stderr == ""


def test_a_host_that_dies_leaves_no_simulator_behind(host):
    assert host("good.bin", DIE="1").returncode == 7


def test_a_missing_python_is_an_exception_that_says_what_to_do(host):
    ended = host("good.bin", TILEWRIGHT_PYTHON="no-such-python")
    assert ended.returncode == 3 and "set TILEWRIGHT_PYTHON" in ended.stdout


def test_xrt_smi_names_the_device(capsys, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    assert smi.main(["examine"]) == 0
    assert "|[0000:00:00.0]  |RyzenAI-npu1    |" in capsys.readouterr().out


def test_xrt_smi_writes_json_and_replaces_a_file_only_by_force(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    (report := tmp_path / "report.json").write_text("kept")
    command = ["examine", "-f", "JSON", "-o", str(report)]
    assert smi.main(command[:3]) == smi.main(command) == 2 and report.read_text() == "kept"
    assert smi.main([*command, "--force"]) == 0
    (device,) = json.loads(report.read_text())["system"]["host"]["devices"]
    assert (device["name"], device["firmware_version"]) == ("RyzenAI-npu1", "none (simulated)")


@pytest.mark.skipif(not COMPILER, reason="needs a system C++ compiler")
def test_a_host_in_c_runs_a_kernel_that_cpp_has_registered(tmp_path):
    bench = Bench().loop_back().transfer(MM2S, 0, 16).transfer(S2MM, 1, 16).wait()
    (tmp_path / "design.xclbin").write_bytes(bench.xclbin())
    (tmp_path / "good.bin").write_bytes(bench.instructions())
    (tmp_path / "register.cpp").write_text(
        '#include <xrt/xrt_device.h>\nextern "C" void register_design() {'
        'xrt::device(0).register_xclbin(xrt::xclbin(std::string("design.xclbin"))); }'
    )
    sources = ["-xc", Path(__file__).with_name("c_host.c"), "-xnone", "register.cpp"]
    flags = [*installation.compile_flags(), *sources, *installation.link_flags()]
    subprocess.run([COMPILER, "-Wall", "-Werror", *flags, "-ohost.exe"], cwd=tmp_path, check=True)
    ran = subprocess.run([tmp_path / "host.exe"], cwd=tmp_path, capture_output=True, check=True)
    assert ran.stdout.split() == [b"42"]
    assert b"an NPU cannot load an xclbin" in ran.stderr


@pytest.mark.skipif(not COMPILER, reason="needs a system C++ compiler")
def test_a_host_may_include_the_graph_header_and_add_single_options(tmp_path):
    (tmp_path / "host.cpp").write_text("""
        #include <cxxopts.hpp>
        #include <xrt/xrt_graph.h>
        int main(int count, const char **words) {
          cxxopts::Options options("host");
          options.add_option("", "n", "number", "", cxxopts::value<int>(), "");
          options.add_option("", "", "more", "", cxxopts::value<int>()->default_value("2"), "");
          auto given = options.parse(count, words);
          return given["number"].as<int>() + given["more"].as<int>() + bool(xrt::uuid());
        }""")
    library = Path(config.root_path(), "runtime_lib/x86_64/test_lib/include")
    flags = [*installation.compile_flags(), f"-I{library}", "host.cpp", *installation.link_flags()]
    subprocess.run([COMPILER, *flags, "-ohost.exe"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "host.exe", "-n", "40"]).returncode == 42
