import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tilewright.cli import main

SUITE = Path(__file__).parent / "suite"


def tilewright(*arguments, **options):
    command = [sys.executable, "-m", "tilewright", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", **options
    )


def test_a_suite_runs_without_a_build_and_idle_tests_are_counted_apart(tmp_path):
    suite = shutil.copytree(SUITE, tmp_path / "my tésts", copy_function=shutil.copyfile)
    (suite / "lit.site.cfg.py.in").write_text("@FILLED_BY_CMAKE@")
    (suite / "lit.cfg.py").write_text("config.name = 'mine'\nconfig.suffixes = ['.lit']\nfail()")
    before, report = sorted(suite.iterdir()), tmp_path / "report.xml"
    done = tilewright("test", "--device", "npu1", "-v", "--xunit-xml-output", report, suite)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Passed on the simulated npu1: 1" in done.stdout
    assert "ran on none: mine :: idle.lit" in done.stdout
    counts = ElementTree.parse(report).find("testsuite").attrib
    assert (counts["tests"], counts["skipped"], counts["failures"]) == ("3", "1", "0")
    assert sorted(suite.iterdir()) == before


def test_a_project_configures_lit_itself_and_can_shard(tmp_path):
    config = "from tilewright.testing import configure_lit\nconfigure_lit(config, lit_config)\n"
    (tmp_path / "lit.cfg.py").write_text(config)
    (tmp_path / "a.lit").write_text(
        "RUN: %run_on_npu2% %PYTHON -c \"import os; os.environ['NPU2']\""
    )
    (tmp_path / "b.lit").write_text("RUN: not %PYTHON -c pass")
    common = "test", "--device=npu2", "--order=lexical", "--num-shards=2", tmp_path
    assert [tilewright(*common, f"--run-shard={n}").returncode for n in (1, 2)] == [0, 1]


def test_txn2mlir_can_be_started_as_the_script_that_it_is_in_amds_build(tmp_path):
    (tmp_path / "a.lit").write_text("RUN: %python txn2mlir.py --help | FileCheck %s\nCHECK: --file")
    done = tilewright("test", "-v", tmp_path)
    assert done.returncode == 0, done.stdout


def test_settings_under_amds_names_reach_the_tests(tmp_path):
    chosen = {"AIE_API_INCLUDE_DIR": "headers", "AMD_TRITON_NPU_BF16_EMULATION": "1"}
    lines = [f"import os; assert os.environ[{n!r}] == {v!r}" for n, v in chosen.items()]
    (tmp_path / "a.lit").write_text("".join(f'RUN: %PYTHON -c "{line}"\n' for line in lines))
    done = tilewright("test", "-v", tmp_path, env=os.environ | chosen)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
def test_env_provides_the_tools_and_can_be_applied_twice():
    apply = f'eval "$("{sys.executable}" -m tilewright env --device npu1)"'
    script = f"""set -e; {apply}; first=$PATH; {apply}; test "$first" = "$PATH"
        test -x "$PEANO_INSTALL_DIR/bin/clang++" -a -f "$XRT_DIR/XRTConfig.cmake"
        command -v aiecc.py g++-13 >/dev/null; python3 -c 'import pyxrt'; xrt-smi examine"""
    assert "npu1" in subprocess.check_output(["bash", "-c", script], text=True)


@pytest.mark.parametrize(
    ("shell", "line"), [("powershell", "$env:NPU2 = '1'"), ("cmd", 'set "NPU2=1"')]
)
def test_env_speaks_each_shell(capsys, shell, line):
    assert main(["env", "--shell", shell, "--device", "npu2"]) == 0
    assert line in capsys.readouterr().out.splitlines()


def test_doctor_says_which_device_and_why(monkeypatch, capsys):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")
    assert main(["doctor"]) == 0
    assert "simulated npu1, because TILEWRIGHT_DEVICE is npu1" in capsys.readouterr().out
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu9")
    assert main(["doctor"]) == 1


def test_clearing_the_cache_spares_what_is_not_ours(tmp_path, monkeypatch, capsys):
    from tilewright import cache

    monkeypatch.setenv("NPU_CACHE_HOME", str(tmp_path))
    (tmp_path / "theirs").mkdir()
    entry = cache.ensure_entry("designs", "k", lambda to: (to / "f").write_bytes(bytes(2_000_000)))
    assert main(["cache"]) == 0
    assert "2.0 MB" in capsys.readouterr().out
    assert main(["cache", "clear"]) == 0
    assert not entry.exists() and (tmp_path / "theirs").exists()


def test_a_test_ends_the_same_in_a_worker_as_in_a_shell(tmp_path):
    tile = "// CHECK: aie.tile(0, 2)\naie.device(npu2) { %t = aie.tile(0, ROW) }\n"
    piped = "// RUN: aie-opt %s | FileCheck %s\n"
    cases = {
        "right": (piped, 2, "PASS"),
        "wrong": (piped, 3, "FAIL"),
        "foreseen": (piped + "// XFAIL: *\n", 3, "XFAIL"),
        "skipped": (piped + "// REQUIRES: nothing\n", 3, "UNSUPPORTED"),
        "later": (piped + "// RUN: FileCheck --no-such-flag %s\n", 2, "FAIL"),
        "early": ("// RUN: aie-opt absent.mlir | aie-opt\n", 2, "FAIL"),
        "shell": ("// RUN: aie-opt %s > %t && FileCheck %s < %t\n", 2, "PASS"),
    }
    for name, (head, row, _) in cases.items():
        (tmp_path / f"{name}.mlir").write_text(head + tile.replace("ROW", str(row)))
    for flags in ([], ["--in-process"]):
        shown = tilewright("test", "-j1", "-a", *flags, tmp_path).stdout
        ended = {name: code for code, name in re.findall(r"(?m)^(\w+): .* :: (\w+)\.mlir", shown)}
        assert ended == {name: case[2] for name, case in cases.items()}, shown
        assert ("\n$ aie-opt " in shown) == bool(flags)
