"""What a release wrote must run in every later one. Never rebuild the files in `stored`."""

from pathlib import Path

import numpy as np
import pytest

from tilewright.cli import main

SETS = sorted(Path(__file__).with_name("stored").iterdir())
WAYS = [
    ("design.xclbin", "insts.bin"),
    ("design.xclbin", "insts.elf"),
    ("full.elf", None),
    ("design.mlir", None),  # Compiled today, with the stored kernel object.
]


@pytest.mark.parametrize(("design", "instructions"), WAYS)
@pytest.mark.parametrize("folder", SETS, ids=lambda path: path.name)
def test_a_stored_design_still_triples_its_input(
    folder, design, instructions, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    given = np.arange(-32, 32, dtype=np.int32)
    np.save("x.npy", given)
    flags = ["--insts", str(folder / instructions)] if instructions else []
    assert main(["run", str(folder / design), *flags, "--in", "0=x.npy", "--out", "1=y.npy"]) == 0
    assert np.array_equal(np.load("y.npy"), 3 * given)
