"""The features, substitutions and test format of a lit suite that needs an NPU."""

from __future__ import annotations

import atexit
import copy
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lit.formats
import lit.Test
import lit.TestRunner

from tilewright import files
from tilewright.environment import inherited
from tilewright.installation import host
from tilewright.installation.layout import environment, has_chess, installation, tool_command
from tilewright.settings import FAMILIES, current_settings
from tilewright.testing import in_process
from tilewright.xrt.hardware import Choice, choose_device

_PASSED_ON = ("TILEWRIGHT_", "NPU_", "XRT_", "PYTHON", "XDG_", "CCACHE_", "XILINX", "LM_LICENSE")
_PASSED_ON_WHOLE = ("HOME", "LOCALAPPDATA", "APPDATA", "LANG", "LC_ALL", "CXXFLAGS", "MPLBACKEND")
# For boards and cross-compilers that no Ryzen AI machine has.
_UNUSED = {
    "%run_on_board": "echo",
    "%run_on_vck5000": "echo",
    "%run_on_npu2_hrx%": "echo",
    "%extraAieCcFlags%": "",
    "%link_against_hsa%": "",
    "%HSA_DIR%": "",
    "%VitisSysrootFlag%": "",
    "%aieHostTargetTriplet%": "x86_64-unknown-linux-gnu",
    "%aieHostTargetArch%": "x86_64",
}
# What upstream's `lit.local.cfg` files read from the configuration that CMake would write.
_BUILD_SETTINGS = {"enable_python_tests": True, "enable_board_tests": False}


def _quoted(words: Iterable[object]) -> str:
    """Words for either of lit's shells, and for the regular expression that inserts them."""
    texts = (str(word).replace("\\", "/") for word in words)
    plain = re.compile(r"[\w@+=:,./-]+", re.ASCII)
    return " ".join(
        t if plain.fullmatch(t) else "'" + t.replace("'", "'\"'\"'") + "'" for t in texts
    )


class NpuTest(lit.formats.FileBasedTest):  # type: ignore[misc]
    """A shell test that also records whether a design ran on the device."""

    def __init__(self, tally: Path, test_lib: Path | None) -> None:
        self.tally, self.test_lib = tally, test_lib

    def getTestsForPath(self, suite: Any, path: Any, lit_config: Any, config: Any) -> Any:
        """A group that no configuration gave a limit has none: the wrapper guards a real device."""
        if isinstance(config.parallelism_group, str):
            lit_config.parallelism_groups.setdefault(config.parallelism_group, None)
        return super().getTestsForPath(suite, path, lit_config, config)

    def execute(self, test: Any, lit_config: Any) -> Any:
        text = files.read_text(test.getSourcePath())
        record = Path(tempfile.mkdtemp(dir=self.tally))
        test.config = copy.copy(test.config)
        journal = record / "journal"
        journal.mkdir()
        test.config.environment = {**test.config.environment, "TILEWRIGHT_JOURNAL": str(journal)}
        wants_device = "%run_on_npu" in text
        extra = [("%test_utils_flags", self._test_utils())] if "%test_utils_flags" in text else []
        use_bash = os.name != "nt" and shutil.which("bash") is not None
        result = in_process.execute(test, lit_config) if "in_process" in lit_config.params else None
        result = result or lit.TestRunner.executeShTest(test, lit_config, use_bash, extra)
        if result.code in (lit.Test.PASS, lit.Test.FLAKYPASS):
            ran = any(journal.iterdir())
            outcome = "device" if ran else "idle" if wants_device else "host"
            files.write_whole(record / "outcome", f"{outcome} {test.getFullName()}")
        return result

    def _test_utils(self) -> str:
        if self.test_lib is None:
            return ""
        library = host.test_utils_library(self.test_lib)
        return _quoted([f"-I{self.test_lib}", f"-L{library}", "-ltest_utils"])


def _summarize(tally: Path, suite: str, chosen: Choice, owner: int) -> None:
    if os.getpid() != owner:
        return
    groups: dict[str, list[str]] = {"device": [], "idle": [], "host": []}
    for path in tally.glob("*/outcome"):
        outcome, name = files.read_text(path).split(" ", 1)
        groups[outcome].append(name)
    shutil.rmtree(tally, ignore_errors=True)
    if any(groups.values()):
        device = f"the {chosen.name}"
        print(f"\n{suite}:\n  Passed on {device}: {len(groups['device'])}")
        print(f"  Passed without running on a device: {len(groups['idle']) + len(groups['host'])}")
        for name in sorted(groups["idle"]):
            print(f"    names a device but ran on none: {name}")


def _features(family: str) -> set[str]:
    """Ours is always a core compiler, so the device's features never hang on Vitis."""
    features = {"peano", "ryzen_ai", f"ryzen_ai_{family}", "xrt", "xrt_python_bindings"}
    features |= {
        "xrt_python_ctrl_scratchpad_bo",
        f"system-{'windows' if os.name == 'nt' else sys.platform}",
    }
    if os.name != "nt" and shutil.which("make"):
        features.add("makefile_examples")
    if importlib.util.find_spec("torch"):
        features |= {"torch", "pytorch"}
    if _opencv_flags():
        features.add("opencv")
    if has_chess():
        features |= {"chess", "valid_xchess_license", "aietools_aie2", "aietools_aie2p"}
    return features


def _opencv_flags() -> str:
    """Tests need OpenCV's C++ library; the Python package does not have it."""
    if not shutil.which("pkg-config"):
        return ""
    command = ["pkg-config", "--cflags", "--libs", "opencv4"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def _substitutions(family: str, settings: dict[str, str]) -> dict[str, str]:
    python, peano = _quoted([sys.executable]), settings["PEANO_INSTALL_DIR"]
    xrt = Path(settings.get("XILINX_XRT") or inherited().get("XILINX_XRT", "/opt/xilinx/xrt"))
    chess = host.find_program("xchesscc")
    table = {
        "%aiecc": _quoted(tool_command("aiecc")),
        "%aietools": _quoted([Path(chess).parent.parent if chess else installation()]),
        "%aie_runtime_lib%": _quoted([installation() / "include" / "aie_runtime_lib"]),
        "%backend_flags": "" if chess else "--no-xchesscc --no-xbridge",
        "%host_clang": _quoted(host.host_compiler("c++")),
        "%host_link_flags": "" if os.name == "nt" else "-lm -pthread",
        "%xrt_flags": _quoted([f"-I{xrt / 'include'}", f"-L{xrt / 'lib'}", "-lxrt_coreutil"]),
        "%opencv_flags": _opencv_flags(),
        r"%python txn2mlir\.py": _quoted(tool_command("txn2mlir")),
        "%PYTHON": python,
        "%python": python,
        "%pytest": f"{python} -m pytest -rA -p no:cacheprovider",
        **_UNUSED,
    }
    if peano == str(installation()):  # Scripts would need a shell on Windows.
        for tool in (r"clang\+\+", "clang"):
            table[f"%PEANO_INSTALL_DIR/bin/{tool}"] = _quoted(tool_command(tool.replace("\\", "")))
    table["%PEANO_INSTALL_DIR"] = _quoted([peano])
    for kind in FAMILIES:
        wrapper = _quoted([*tool_command("tilewright"), "run-on-npu", kind])
        table[f"%run_on_{kind}(_xrt)?%"] = wrapper if kind == family else "echo"
    return table


def configure(config: Any, lit_config: Any) -> None:
    chosen = choose_device(current_settings())
    family = chosen.family
    for name, value in inherited().items():
        if name.startswith(_PASSED_ON) or name in _PASSED_ON_WHOLE:
            config.environment.setdefault(name, value)
    config.environment = current_settings().environment() | config.environment
    settings = environment(config.environment)
    config.environment.update(settings, MPLBACKEND="Agg")
    if family == "npu1":  # Some tests only ask whether it is set.
        del config.environment["NPU2"]
    config.available_features |= _features(family)
    config.available_features |= set(inherited().get("LIT_AVAILABLE_FEATURES", "").split())
    config.substitutions += _substitutions(family, settings).items()
    config.suffixes = config.suffixes or {".lit", ".mlir", ".test"}
    vars(config).update(_BUILD_SETTINGS, enable_chess_tests=has_chess())
    # Older suites take these to mean that there is a compiler for those cores, as there always is.
    config.vitis_components = ["AIE2", "AIE2P"]
    root = Path(config.test_source_root or ".").absolute()
    libraries = (folder / "runtime_lib" / "test_lib" for folder in (root, *root.parents))
    tally = Path(tempfile.mkdtemp(prefix="tilewright-"))
    config.test_format = NpuTest(tally, next(filter(Path.is_dir, libraries), None))
    atexit.register(_summarize, tally, config.name, chosen, os.getpid())
