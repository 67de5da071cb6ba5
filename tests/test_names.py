"""A design's names stay text: they reach no shell, and no file outside the output folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import ExternalFunction, In, Out
from tests.support.compiler import ADD_ONE, run, words
from tests.support.front import added_by, array, one_core
from tilewright import InputError
from tilewright.installation import aiecc

ODD = "$(touch made) `touch made`; \"x' %0 @y \\ \n é"
OUTPUTS = [
    ["--get-xclbin", "--xclbin-name={0}.xclbin"],
    ["--get-npu-insts", "--npu-insts-name={0}.bin"],
    ["--get-pdi", "--pdi-name={0}.pdi"],
    ["--get-cdo"],
    ["--get-core-elfs"],
    ["--get-txn", "--txn-name={0}.mlir"],
]


@pytest.fixture(autouse=True)
def inner_folder(tmp_path, monkeypatch):
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a/b")
    yield
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(tmp_path / "a/b" in path.parents and path.name != "made" for path in files)


def quoted(name):
    return '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'


@pytest.mark.parametrize("flags", OUTPUTS, ids=lambda flags: flags[0])
@pytest.mark.parametrize("name", ["../up", "..\\up", "C:up", "a\0b"], ids=json.dumps)
def test_a_device_cannot_name_a_file_elsewhere(name, flags, capsys):
    Path("x.mlir").write_text(ADD_ONE.replace("(npu2)", f"(npu2) @{quoted(name)}"))
    assert aiecc.main(["x.mlir", *flags]) == 2
    assert "cannot be part of a file's name" in capsys.readouterr().err


def test_odd_names_compile_and_run():
    text = ADD_ONE.replace("@in", f"@{quoted(ODD)}").replace("(npu2)", f"(npu2) @{quoted(ODD)}")
    assert np.array_equal(run(text, words(64))[1], words(64) + 1)


def adding(object_name):
    source = 'extern "C" void add(int *x, int *y) { for (int i = 0; i < 16; ++i) y[i] = x[i] + 3; }'
    kernel = ExternalFunction("add", object_name, source_string=source, arg_types=[array(16)] * 2)

    def work(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    return one_core(work, kernel)


@pytest.mark.parametrize("name", ["../../up.o", "$(touch made);.o"])
def test_an_object_stays_in_the_project_folder(name):
    @iron.jit
    def design(x: In, y: Out):
        return adding(name).resolve_program()

    design.compile("a.xclbin", "a.bin")
    assert added_by(design) == 3


def test_a_python_design_cannot_name_a_file_elsewhere():
    @iron.jit
    def design(x: In, y: Out):
        return adding("add.o").resolve_program(device_name="../../../up")

    with pytest.raises(InputError, match="file's name"):
        design.compile()
