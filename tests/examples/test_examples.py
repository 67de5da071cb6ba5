import re
import runpy
from pathlib import Path

import pytest

from tilewright import collect_findings
from tilewright.testing.pytest_plugin import npu  # noqa: F401

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_is_right_and_raises_no_finding(script, npu, capsys):  # noqa: F811
    if "import torch" in script.read_text("utf-8"):
        pytest.importorskip("torch")
    if "tilewright.triton" in script.read_text("utf-8"):
        pytest.importorskip("triton")
    with collect_findings() as found:
        runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out == "PASS!\n"
    assert found == []


def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    script = tmp_path / "tutorial.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    for promised in re.findall(r"# prints (.*)", text):
        assert promised in printed
