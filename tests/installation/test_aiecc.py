"""`aiecc`, from flags to files."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.compiler import ADD_ONE, run_checked, words
from tilewright.installation import aiecc
from tilewright.xrt.launch import read_design


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.mlir").write_text(ADD_ONE)


def test_both_generations_of_flags_give_the_same_bytes_and_they_run():
    assert (
        aiecc.main(["--get-xclbin", "--get-npu-insts", "--npu-insts-name=a.bin", "design.mlir"])
        == 0
    )
    older = ["--aie-generate-xclbin", "--aie-generate-npu-insts", "--no-xchesscc", "--no-xbridge"]
    names = ["--xclbin-name", "b.xclbin", "--npu-insts-name=b.bin", "--no-compile-host"]
    assert aiecc.main([*older, *names, "design.mlir"]) == 0
    assert Path("aie.xclbin").read_bytes() == Path("b.xclbin").read_bytes()
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()
    assert "address = " in Path("design.mlir.prj/input_with_addresses.mlir").read_text()
    _, result = run_checked(read_design(Path("b.xclbin"), Path("b.bin"), None), [words(64)])
    assert np.array_equal(result, words(64) + 1)


def test_older_makefiles_get_their_xclbin_by_asking_for_cdo_files():
    assert aiecc.main(["--aie-generate-cdo", "design.mlir"]) == 0
    assert not list(Path().glob("*.xclbin"))
    assert aiecc.main(["--aie-generate-cdo", "--xclbin-name=final.xclbin", "design.mlir"]) == 0
    assert Path("final.xclbin").read_bytes().startswith(b"xclbin2")


def test_the_routed_design_is_dumped_under_its_present_and_its_older_name():
    assert aiecc.main(["--dump-intermediates", "design.mlir"]) == 0
    for name in ("input_physical", "main_physical_with_elfs"):
        assert "aie.switchbox" in Path(f"design.mlir.prj/{name}.mlir").read_text()


def test_a_file_as_windows_saves_it_compiles_like_a_clean_one():
    odd = Path("dé sign.mlir")
    odd.write_bytes(
        ("\ufeff// größe\n" + ADD_ONE.replace("    ", "\t")).replace("\n", "\r\n").encode()
    )
    for source, name in (("design.mlir", "clean"), (str(odd), "odd")):
        assert aiecc.main(["--get-pdi", "--get-npu-insts", f"--output-dir={name}", source]) == 0
    for file in ("main.pdi", "insts_main_sequence.bin"):
        assert Path("odd", file).read_bytes() == Path("clean", file).read_bytes()


def test_a_failed_build_writes_nothing(capsys):
    Path("design.mlir").write_text(
        ADD_ONE.replace("len = 64", "len = 64 sizes = [2] strides = [0]", 1)
    )
    assert aiecc.main(["--get-pdi", "--get-npu-insts", "design.mlir"]) == 1
    assert [path.name for path in Path().iterdir()] == ["design.mlir"]
    assert capsys.readouterr().err.startswith("design.mlir:")


def numbers_altered(text, chance):
    number = chance.choice(list(re.finditer(r"\b\d+", text)))
    odd = chance.choice([0, -1, 3, 7, 64, 70_000, 1 << 31, 1 << 70])
    return f"{text[: number.start()]}{odd}{text[number.end() :]}"


def test_designs_with_altered_numbers_compile_or_are_refused_without_a_traceback():
    chance = random.Random(0)
    statuses = set()
    for _ in range(60):
        Path("x.mlir").write_text(numbers_altered(ADD_ONE, chance))
        statuses.add(aiecc.main(["-n", "--get-npu-insts", "x.mlir"]))
    assert statuses == {0, 1}


def test_the_flags_of_later_releases_give_their_outputs_or_are_refused(capsys):
    flags = ["--get-npu-cpp", "--get-input-with-symbols", "--npu-cpp-emit-dispatch-shim"]
    assert aiecc.main([*flags, "design.mlir"]) == 0
    assert "kept = generate_txn_main_sequence()" in Path("npu_main_sequence.cpp").read_text()
    assert "aie.objectfifo @" in Path("input_with_symbols.mlir").read_text()
    assert aiecc.main(["--check-lut-banks", "design.mlir"]) == 2
    assert "'--check-lut-banks' is not supported" in capsys.readouterr().err


def test_instructions_are_held_against_the_image_that_they_will_run_on(capsys):
    assert aiecc.main(["--get-input-with-addresses", "design.mlir"]) == 0
    check = ["--get-npu-insts", "--check-against-image=input_with_addresses.mlir", "other.mlir"]
    Path("other.mlir").write_text(
        ADD_ONE.replace("aie.runtime_sequence", "aie.runtime_sequence @b")
    )
    assert aiecc.main(check) == 0
    Path("other.mlir").write_text(ADD_ONE.replace("aie.tile(0, 2)", "aie.tile(0, 3)"))
    assert aiecc.main(check) == 1
    assert "only this design has: %tile_0_3" in capsys.readouterr().err
