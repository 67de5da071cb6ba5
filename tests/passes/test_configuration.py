import struct

from tests.support.compiler import build, design, refusal
from tilewright.formats.pdi import read_pdi
from tilewright.target import BlockWrite

CORE = design('aie.core(%a) { aie.end } {elf_file = "core.elf"}')
OWN_MEMORY, TILE_BASE = 0x70000, 2 << 20


def write_elf(folder, address, content, size_in_memory):
    """An ELF file with one loaded segment."""
    header = struct.pack("<HHIIIIIHHHHHH", 2, 264, 1, 0, 52, 0, 0, 52, 32, 1, 40, 0, 0)
    segment = struct.pack("<8I", 1, 84, address, address, len(content), size_in_memory, 7, 4)
    data = b"\x7fELF\1\1\1".ljust(16, b"\0") + header + segment + content
    (folder / "core.elf").write_bytes(data)


def test_a_program_may_fill_program_memory_and_no_more(tmp_path):
    write_elf(tmp_path, 0, b"\1" * 16384, 16384)
    assert b"\1" * 1024 in build(CORE, search_dirs=(tmp_path,)).pdi()
    write_elf(tmp_path, 0, b"\1" * 16388, 16388)
    message, line, advice = refusal(CORE, lambda text: build(text, search_dirs=(tmp_path,)).pdi())
    assert "takes 16388 bytes, but program memory has 16384" in message
    assert "aie.core" in line
    assert "unroll less" in advice


def test_statics_that_the_file_leaves_out_are_zeroed(tmp_path):
    write_elf(tmp_path, OWN_MEMORY + 0x800, struct.pack("<I", 9), 16)
    writes = read_pdi(build(CORE, search_dirs=(tmp_path,)).pdi())
    blocks = {write.address: write.words for write in writes if isinstance(write, BlockWrite)}
    assert blocks[TILE_BASE + 0x800] == (9, 0, 0, 0)
