"""Hosts outside a checkout of mlir-aie build against the installation, as against the wheel."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.compiler import ADD_ONE, build
from tilewright.installation.layout import environment, installation

COMPILER = shutil.which("g++") or shutil.which("clang++")
HOST = """
#include "parameter_scratchpad.h"
#include "xrt_test_wrapper.h"
using namespace test_utils;

void ramp(int *to, int count) { std::iota(to, to + count, 1); }
void clear(int *to, int count) { std::fill_n(to, count, 0); }
template <int Step> int wrong(int *x, int *y, int count, int) {
  return std::count_if(x, x + count, [&](int &each) { return y[&each - x] != each + Step; });
}

int main(int count, const char *words[]) {
  args options = parse_args(count, words);
  auto input = std::tuple(make_in(64, ramp));
  int later = setup_and_run_aie(wrong<1>, input, make_out(64, clear), options);
  int earlier = setup_and_run_aie<int, int, ramp, clear, wrong<1>>(64, 64, options);
  int failing = setup_and_run_aie(wrong<2>, input, make_out(64, clear), options);
  uint32_t pad[2] = {9, 9};
  ParameterScratchpad(pad, "params.txt").write("gain", 5);
  std::cout << later << earlier << failing << ' ' << pad[0] << ' ' << pad[1];
  for (float tie : {257, 259}) std::cout << ' ' << bfloat16_to_float(bfloat16_from_float(tie));
}
"""


@pytest.fixture
def variables():
    return os.environ | environment(os.environ)


@pytest.mark.skipif(not COMPILER, reason="needs a system C++ compiler")
def test_a_host_of_one_call_runs_a_design_and_checks_it(tmp_path, variables):
    built = build(ADD_ONE)
    (tmp_path / "a.xclbin").write_bytes(built.xclbin())
    (tmp_path / "a.bin").write_bytes(built.instructions())
    (tmp_path / "params.txt").write_text("2\nstart 0 i32 addr\ngain 1 i32 core\n")
    (tmp_path / "host.cpp").write_text(HOST)
    headers = installation() / "runtime_lib/x86_64/test_lib/include"
    flags = ["-std=c++17", "-Wall", "-Werror", f"-I{headers}", "-o", "host", "-lxrt_coreutil"]
    subprocess.run([COMPILER, "host.cpp", *flags], cwd=tmp_path, env=variables, check=True)
    command = [tmp_path / "host", "-x", "a.xclbin", "-i", "a.bin", "-k", "MLIR_AIE", "--warmup=1"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ended.stdout.splitlines()[-2:] == ["Failed: 64 elements are wrong.", "001 0 20 256 260"]
    assert (ended.stdout.count("PASS!"), ended.stderr) == (2, "")


def test_the_wheels_package_leads_to_the_headers(variables):
    script = "import mlir_aie; print(*mlir_aie.__path__)"
    folder = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert Path(folder.strip(), "include/aie_api/aie.hpp").is_file()


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_pkg_config_finds_xrt(variables):
    command = ["pkg-config", "--libs", "xrt"]
    variables["PKG_CONFIG_ALLOW_SYSTEM_LIBS"] = "1"  # Or it leaves out what LIBRARY_PATH has.
    libraries = shlex.split(subprocess.check_output(command, env=variables, text=True))
    assert libraries == [f"-L{Path(variables['XILINX_XRT'], 'lib')}", "-lxrt_coreutil"]
