from pathlib import Path

import numpy as np
import pytest

from tests.support.cert import chain, group, job, program
from tilewright.cli import main
from tilewright.formats.cert.elf import read_elf
from tilewright.installation import aiecc

SECTION = f"aiex.cert.section @Cfg {{ {job(0, 'uc_dma_write_des_sync(@c)')} }}\n"
LOAD = "load_pdi(1, @Cfg)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def images(name):
    return read_elf(Path(name).read_bytes())[0].images


def test_a_page_has_the_firmwares_layout():
    Path("a.asm").write_text(
        "\ufeffstart_job 3\r\n Remote_Barrier $rb0, 1 ; meet\r\nEND_JOB\r\nEOF", "utf-8"
    )
    assert main(["as", "a.asm"]) == 0
    header, text = "ffff0000 00000000 28000000 00000000", "00000300 14000000 12000100 01000000"
    assert images("a.elf")[0].rstrip(b"\0") == bytes.fromhex(f"{header} {text} 07000000 ff")


def test_a_design_its_assembly_and_its_listing_give_the_same_pages(capsys):
    own = job(0, LOAD, LOAD, "apply_offset_57(@c_words, 2, 1)")
    Path("d.mlir").write_text(program(chain("c", 18), SECTION, own, group(2, own), device="npu3"))
    assert aiecc.main(["--get-cert-asm", "--get-cert-elf", "d.mlir"]) == 0
    assert main(["objdump", "control.elf"]) == 0
    Path("listed.asm").write_text(capsys.readouterr().out)
    for name in ("control.asm", "listed.asm"):
        assert main(["as", name, "-o", "again.elf"]) == main(["check", name]) == 0
        assert images("again.elf") == images("control.elf")
    assert main(["inspect", "control.elf"]) == main(["check", "control.elf"]) == 0
    assert "page 0, the entry" in capsys.readouterr().out


def test_preemption_is_refused_where_the_assembler_refuses_it(capsys):
    for device, status in (("npu3", 0), ("xcve3858", 1)):
        own = job(0, LOAD, "preempt(0, @save, @restore)")
        Path("d.mlir").write_text(program(chain("c", 1), SECTION, own, device=device))
        assert main(["check", "d.mlir"]) == status
    assert "aie2ps has no preemption" in capsys.readouterr().err


@pytest.mark.parametrize(("address", "status"), [(0x100000, 0), (0x200400, 1)])
def test_only_a_memory_tiles_data_outlasts_preemption(address, status):
    steps = LOAD, f"write32({address}, 7)", "preempt(0, @s, @r)", f"poll32({address}, 7)"
    Path("d.mlir").write_text(
        program(chain("c", 1, 0x200800), SECTION, job(0, *steps), device="npu2")
    )
    assert main(["run", "d.mlir", "--cert"]) == status


def test_a_word_of_the_scratchpad_is_an_argument():
    sequence = """aie.runtime_sequence() {
      aiex.npu.create_scratchpad {size = 4 : ui32}
      aiex.npu.write32 {address = 0x200400 : ui32, value = 8 : ui32}
      aiex.npu.update_from_scratchpad {state_table_idx = 0 : ui8, address = 0x200400 : ui32}
      %at = arith.constant 0x200400 : i32
      %sum = arith.constant 48 : i32
      %all = arith.constant 255 : i32
      aiex.npu.maskpoll(%at, %sum, %all) : i32, i32, i32
    }"""
    Path("d.mlir").write_text(program(sequence, device="npu2"))
    np.save("p.npy", np.int32(40))
    assert main(["run", "d.mlir", "--cert", "--in", "0=p.npy"]) == 0
    assert main(["run", "d.mlir", "--cert"]) == 1
