"""Clang's DWARF for another 32-bit machine stands in for Peano's, with the header changed."""

import pytest

from tilewright.formats import core_elf
from tilewright.kernels import toolchain

SOURCE = (
    "int first(int a) {\n  return a * 3;\n}\n\nint second(int a) {\n  return a - first(a);\n}\n"
)


def compiled(folder, *flags):
    (folder / "k.c").write_text(SOURCE)
    options = ["-target", "riscv32", "-march=rv32im", "-mno-relax", "-O0", "-g", *flags]
    toolchain.check_zig("clang", *options, "-c", "k.c", "-o", "k.o", cwd=folder)
    data = bytearray((folder / "k.o").read_bytes())
    data[18:20], data[36:40] = core_elf.MACHINE.to_bytes(2, "little"), (3).to_bytes(4, "little")
    return data


@pytest.mark.parametrize("version", [4, 5])
def test_each_section_of_an_object_has_its_own_lines(tmp_path, version):
    file = core_elf.read(bytes(compiled(tmp_path, f"-gdwarf-{version}", "-ffunction-sections")))
    lines = {s.name: {where.line for where in s.lines.values()} for s in file.sections if s.lines}
    assert lines == {".text.first": {1, 2}, ".text.second": {5, 6}}
    assert all(w.file.endswith("k.c") for s in file.sections for w in s.lines.values())


def test_damaged_lines_are_left_out(tmp_path):
    data = compiled(tmp_path, "-gdwarf-4")
    data[data.index(b"k.c\0\0\0\0") - 30 : data.index(b"k.c\0\0\0\0")] = b"\xff" * 30
    file = core_elf.read(bytes(data))
    assert [s.lines for s in file.sections if s.kind == "code"] == [{}]
