"""Each format against its documented words, against other readers, and against damage."""

import contextlib
import io
import random
import re
import shutil
import struct
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from tilewright import InputError
from tilewright.diagnostics import Location
from tilewright.formats import transaction as txn
from tilewright.formats.binary import pack_words
from tilewright.formats.cdo import read_cdo, write_cdo
from tilewright.formats.control_elf import ControlElf, Sequence
from tilewright.formats.control_packets import (
    ControlPacket,
    Operation,
    decode_packets,
    encode_packets,
)
from tilewright.formats.debug_map import BufferInfo, DebugMap, DesignMap, SequenceMap
from tilewright.formats.extras import Extras
from tilewright.formats.pdi import read_pdi, write_pdi
from tilewright.formats.xclbin import Kernel, Xclbin, read_sections
from tilewright.inspection.explain import explain
from tilewright.target import BlockWrite, MaskWrite, Write, device_named

DEVICE = device_named("npu2_2col")
WRITES = [
    Write(0x21F000, 2),
    MaskWrite(0x232000, 1, 1),
    BlockWrite(0x220000, tuple(range(300))),
    BlockWrite(0x21D000, (1, 2, 3, 4, 5, 6)),
]
OPS_AND_WORDS = [
    (txn.LoadPdi(1), [0x10008, 0, 0, 0]),
    (txn.CreateScratchpad(8), [10, 8, 0, 0]),
    (
        BlockWrite(0x1D000, (16, 0, 0, 0, 0, 0, 0, 1 << 25), 0, 0),
        [1, 0, 0x1D000, 48, 16, 0, 0, 0, 0, 0, 0, 1 << 25],
    ),
    (txn.AddressPatch(0x1D004, 1, 64), [0x81, 48, 0, 0, 0, 0, 0x1D004, 0, 1, 0, 64, 0]),
    (txn.UpdateRegister(0x1D004, 1, 2, 7), [0x2010C, 7, 0x1D004]),
    (Write(0x1D214, 5), [0, 0, 0x1D214, 0, 5, 24]),
    (MaskWrite(0x1D200, 0xF00, 0x1F00), [3, 0, 0x1D200, 0, 0xF00, 0x1F00, 28]),
    (txn.Sync(1, 2, 1, 3), [0x80, 16, 0x10201, 0x3010100]),
    (txn.Preempt(2), [0x206]),
]
STREAM = txn.Transaction.for_device(DEVICE, [op for op, _ in OPS_AND_WORDS])
PACKETS = [
    ControlPacket(0x1F000, (2,), packet_id=27),
    ControlPacket(0x440, (), Operation.READ, 4, 2),
]
MAP = DebugMap(
    (
        DesignMap(
            "main",
            "npu2",
            buffers=(BufferInfo("größe", (0, 2), 1024, 64, None, Location("a b.py", 3)),),
        ),
    ),
    (SequenceMap.of("sequence", STREAM.to_bytes(), [None, Location("a b.py", 9)]),),
)
EXTRAS = Extras.of(MAP, {"abc": b"code"})
XCLBIN = Xclbin.for_device(DEVICE, Kernel(write_pdi(WRITES), "a<b", buffers=7), EXTRAS)
SEQUENCES = (
    Sequence(STREAM.to_bytes(), "main", "first", 4, pack_words(encode_packets(PACKETS)), 1),
    Sequence(STREAM.to_bytes(), "main", "second", 4),
)
FULL_ELF = ControlElf(SEQUENCES, {1: write_pdi(WRITES)}, 2, EXTRAS)


def test_a_transaction_has_the_firmwares_words():
    body = [word for _, words in OPS_AND_WORDS for word in words]
    assert STREAM.words() == [0x06040100, 0x102, len(OPS_AND_WORDS), 4 * (4 + len(body)), *body]
    assert txn.Transaction.from_bytes(STREAM.to_bytes() + bytes(64)) == STREAM


def test_control_packets_have_odd_parity():
    assert encode_packets(PACKETS) == [0x8000001B, 0x1F000, 2, 0x80000000, 0x82700440]
    assert decode_packets(pack_words(encode_packets(PACKETS))) == PACKETS


def test_a_cdo_aligns_block_data_and_reads_back():
    data = write_cdo(WRITES)
    assert read_cdo(data) == read_pdi(write_pdi(WRITES)) == WRITES
    assert data.index(pack_words(range(300))) % 16 == data.rindex(pack_words(range(1, 7))) % 16 == 0
    assert sum(struct.unpack("<5I", data[:20])) & 0xFFFFFFFF == 0xFFFFFFFF


@pytest.mark.skipif(not shutil.which("bootgen"), reason="needs Debian's xilinx-bootgen")
def test_bootgen_reads_a_pdi(tmp_path):
    (tmp_path / "x.pdi").write_bytes(write_pdi(WRITES))
    command = ["bootgen", "-arch", "versal", "-read", "x.pdi"]
    text = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    fields = {
        name: int(value, 16) for name, value in re.findall(r"(\w+) \(0x\w+\) : (0x\w+)", text)
    }
    assert fields["id_code"] == 0x14CA8093 and re.search(r" id \(0x\w+\) : 0x1c000000", text)
    assert fields["unencrypted_length"] == len(write_cdo(WRITES, wide=False)) // 4
    assert "aie_image" in text and "[cdo]" in text


def test_an_xclbin_reads_back_and_has_the_sections_of_a_real_one():
    data = XCLBIN.to_bytes()
    read = Xclbin.from_bytes(data)
    assert read == XCLBIN and read.to_bytes() == data
    assert (read.extras.debug_map, read.extras.blobs) == (MAP, {"abc": b"code"})
    assert read.start_columns == tuple(range(7))
    assert [section.kind for section in read_sections(data)[1]][:7] == [6, 32, 2, 8, 7, 27, 26]


def test_a_second_kernel_keeps_its_own_pdi_and_needs_its_own_id():
    second = Kernel(write_pdi(WRITES[:1]), "other", id=0x902)
    assert Xclbin.from_bytes(XCLBIN.with_kernel(second).to_bytes()).kernels[1] == second
    with pytest.raises(InputError, match="0x901"):
        XCLBIN.with_kernel(Kernel(b"", "other"))


def test_elfs_read_back():
    plain = ControlElf((Sequence(STREAM.to_bytes()),))
    assert [ControlElf.from_bytes(e.to_bytes()) for e in (plain, FULL_ELF)] == [plain, FULL_ELF]


def test_pyelftools_finds_the_relocations_of_a_full_elf():
    elf = ELFFile(io.BytesIO(FULL_ELF.to_bytes()))
    symbols = elf.get_section_by_name(".dynsym")
    rows = elf.get_section_by_name(".rela.dyn").iter_relocations()
    found = [(symbols.get_symbol(r["r_info_sym"]).name, r["r_offset"], r["r_addend"]) for r in rows]
    assert found[:3] == [(".pdi.1", 24, 0), ("scratch-pad-ctrl", 40, 0), ("control-packet", 64, 64)]
    assert found[-1] == ("1", 64, 64)
    assert elf.get_section_by_name(".symtab").get_symbol(1).name == "_Z4mainPcPcPcPc"


def test_sections_of_a_later_version_ask_for_an_upgrade():
    later = EXTRAS.code_section[:8] + b"\x02" + EXTRAS.code_section[9:]
    with pytest.raises(InputError, match="upgrade"):
        assert Extras(code_section=later).blobs


def test_a_debug_map_may_gain_fields():
    assert (
        DebugMap.from_bytes(b'{"designs":[{"name":"a","device":"b","new":1}]}').designs[0].name
        == "a"
    )
    with pytest.raises(InputError, match="damaged"):
        DebugMap.from_bytes(b'{"designs":[{"name":1}]}')


def test_inspect_names_registers_fields_and_lines():
    assert "write (0, 2) Lock0_value = 0x2 (Lock_value=2)" in "\n".join(explain(XCLBIN.to_bytes()))
    text = "\n".join(explain(FULL_ELF.to_bytes()))
    assert "patch (0, 0) DMA_BD0_1 = argument 1 + 64" in text and "# a b.py:9" in text
    assert "descriptor 0: length=16" in text


FILES = {
    "transaction": STREAM.to_bytes(),
    "cdo": write_cdo(WRITES[:2] + WRITES[3:]),
    "pdi": write_pdi(WRITES),
    "xclbin": XCLBIN.to_bytes(),
    "elf": FULL_ELF.to_bytes(),
    "packets": pack_words(encode_packets(PACKETS)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name):
    rng, original = random.Random(name), FILES[name]
    for _ in range(300):
        data = bytearray(original[: rng.choice([None, None, rng.randrange(len(original))])])
        for _ in range(rng.randrange(4) * bool(data)):
            at = rng.randrange(len(data))
            data[at : at + 4] = rng.choice([b"\xff" * 4, bytes(4), rng.randbytes(4), b"\x01\0\0\0"])
        with contextlib.suppress(InputError):
            assert list(explain(bytes(data)))
    with pytest.raises(InputError):
        list(explain(original[: len(original) // 2]))
