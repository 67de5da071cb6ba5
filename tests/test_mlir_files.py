"""The `.mlir` file that shows each pass and translation, run by our own lit flow."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tilewright.cli.aie_translate import _TRANSLATIONS
from tilewright.passes import PASSES

TESTS = Path(__file__).parent
NAMES = {"passes": PASSES, "translate": _TRANSLATIONS}


def files_in(folder):
    return sorted((TESTS / folder).rglob("*.mlir"))


@pytest.mark.parametrize("folder", NAMES)
def test_each_has_a_file_of_its_name_that_explains_runs_and_checks_it(folder):
    texts = {path.stem: path.read_text("utf-8") for path in files_in(folder)}
    assert not NAMES[folder].keys() - texts.keys()
    for name in NAMES[folder]:
        assert re.match(r"// (?!RUN|CHECK)", texts[name]), f"{name} opens with no explanation"
        assert re.search(rf"// RUN: .*--{name}[ =]", texts[name]), f"{name} is never run"
        assert "| FileCheck %s" in texts[name], f"{name} is never checked"


def test_all_files_pass():
    command = [sys.executable, "-m", "tilewright", "test", "--in-process", "-j1", "-sv", *NAMES]
    done = subprocess.run(command, cwd=TESTS, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    count = sum(len(files_in(folder)) for folder in NAMES)
    assert re.search(rf"Passed *: {count}\b", done.stdout), done.stdout
