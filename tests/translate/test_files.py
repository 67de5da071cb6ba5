"""What the translations write beside their text, and what they refuse."""

import json
import struct
from pathlib import Path

import pytest

from tests.support.compiler import ADD_ONE, design, lowered, ops, refusal
from tilewright.cli import aie_opt, aie_translate
from tilewright.ir.dialects import aie
from tilewright.translate.linker import largest_gap, linker_script

LOCK = design("%l = aie.lock(%a, 3) {init = 2 : i32}")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def translate(text, *flags):
    Path("x.mlir").write_text(text)
    return aie_translate.main([*flags, "x.mlir"])


def test_the_map_of_locations_tiles_the_stream_and_names_each_ops_line():
    Path("design.mlir").write_text(ADD_ONE)
    passes = ["objectFifo-stateful-transform", "substitute-shim-dma-allocations"]
    passes += ["assign-runtime-sequence-bd-ids", "dma-tasks-to-npu", "dma-to-npu"]
    flags = [*(f"--aie-{name}" for name in passes), "--mlir-print-debuginfo"]
    assert aie_opt.main([*flags, "design.mlir", "-o", "low"]) == 0
    flags = ["--aie-npu-to-binary", "--aie-npu-emit-locmap=map", "-o", "bin"]
    assert aie_translate.main([*flags, "low"]) == 0
    reached = 16
    for entry in json.loads(Path("map").read_text())["operations"]:
        assert entry["byte_offset"] == reached
        reached += entry["byte_size"]
        assert entry["loc"]["file"] == "design.mlir"
        assert "dma_" in ADD_ONE.split("\n")[entry["loc"]["line"] - 1]
    assert reached == Path("bin").stat().st_size > 16


@pytest.mark.parametrize(
    ("flags", "holder", "others"),
    [([], "_init", ["_elfs", "_enable"]), (["--cdo-unified"], "", [])],
)
def test_a_locks_value_lies_in_the_one_cdo_file_that_initialises(flags, holder, others):
    assert translate(LOCK, "--aie-generate-cdo", *flags) == 0
    write = struct.pack("<2I", 0x21F030, 2)
    found = {path.stem: write in path.read_bytes() for path in Path().glob("*.bin")}
    assert found == {f"main_aie_cdo{part}": part == holder for part in (holder, *others)}


def with_buffers(*attributes):
    lines = (
        f'%x{n} = aie.buffer(%a) {{sym_name = "x {n}"{more}}} : memref<1024xi8>\n'
        for n, more in enumerate(attributes)
    )
    return design("".join(lines) + "aie.core(%a) { aie.end }")


def core_of(text):
    return ops(lowered(text), aie.CoreOp)[0]


@pytest.mark.parametrize(
    ("addresses", "gap"),
    [((), (1024, 64512)), ((60000,), (1024, 58976)), ((50000, 2048), (3072, 46928))],
)
def test_a_kernels_data_gets_the_longest_free_stretch(addresses, gap):
    module = lowered(with_buffers(*(f", address = {a} : i32" for a in addresses)))
    assert largest_gap(ops(module, aie.CoreOp)[0], ops(module, aie.BufferOp)) == gap


def test_a_buffers_odd_name_is_quoted_for_the_linker():
    assert '"x 0" = .;' in linker_script(core_of(with_buffers(", address = 2048 : i32")))


def test_a_linker_script_needs_addresses():
    message, line, advice = refusal(with_buffers(""), lambda text: linker_script(core_of(text)))
    assert "no address" in message and "aie.buffer" in line
    assert "--aie-assign-buffer-addresses" in advice


def test_a_tile_without_a_core_has_no_linker_script(capsys):
    assert translate(LOCK, "--aie-generate-ldscript", "--tilerow=2", "-o", "script") == 2
    assert "tile (0, 2) has no core" in capsys.readouterr().err
    assert not Path("script").exists()
