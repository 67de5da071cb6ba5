"""What a release wrote must run in every later one. Never rebuild the files in `stored`.

A set's `expected.npy` is what the release that wrote the set made of its `input.npy`. The sets
without those files triple their input.
"""

from pathlib import Path

import numpy as np
import pytest

from tilewright.cli import main

WAYS = [
    ("design.xclbin", "insts.bin"),
    ("design.xclbin", "insts.elf"),
    ("full.elf", None),
    ("design.mlir", None),  # Compiled today, with the stored kernel object.
]
RUNS = [
    pytest.param(folder, design, instructions, id=f"{folder.name}-{instructions or design}")
    for folder in sorted(Path(__file__).with_name("stored").iterdir())
    for design, instructions in WAYS
    if (folder / design).exists()
]


def recorded(folder):
    if (folder / "input.npy").exists():
        return np.load(folder / "input.npy"), np.load(folder / "expected.npy")
    given = np.arange(-32, 32, dtype=np.int32)
    return given, 3 * given


@pytest.mark.parametrize(("folder", "design", "instructions"), RUNS)
def test_a_stored_design_gives_the_numbers_that_it_gave(
    folder, design, instructions, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    given, expected = recorded(folder)
    np.save("x.npy", given)
    flags = ["--insts", str(folder / instructions)] if instructions else []
    assert main(["run", str(folder / design), *flags, "--in", "0=x.npy", "--out", "1=y.npy"]) == 0
    assert np.load("y.npy").tobytes() == expected.tobytes()
