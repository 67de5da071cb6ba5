import io
import random

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.isa import SAMPLE, archive_of, assemble, link, mutated
from tilewright.diagnostics import InputError, TilewrightError
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ElfSymbol, ObjectFile, Section
from tilewright.inspection.machine_code import programs
from tilewright.isa import listing

OBJECT = assemble(SAMPLE)
DATA = range(0x72000, 0x80000)
EXECUTABLE = link([OBJECT], "total", data=DATA)


@pytest.mark.parametrize("file", [OBJECT, EXECUTABLE], ids=["object", "executable"])
def test_a_file_reads_back_as_it_was_written(file):
    again = core_elf.read(core_elf.write(file))
    assert (again.sections, again.entry, again.arch) == (file.sections, file.entry, "aie2")
    assert set(again.symbols) == set(file.symbols)


def test_another_reader_finds_the_same_symbols_and_relocations():
    elf = ELFFile(io.BytesIO(core_elf.write(OBJECT)))
    assert (elf["e_type"], elf["e_flags"]) == ("ET_REL", 2)
    symbols = elf.get_section_by_name(".symtab")
    first = next(elf.get_section_by_name(".rela.text.total").iter_relocations())
    assert (first["r_info_type"], first["r_addend"]) == (44, 4)
    assert symbols.get_symbol(first["r_info_sym"]).name == "table"
    assert symbols.get_symbol_by_name("helper")[0]["st_info"]["bind"] == "STB_WEAK"


def test_an_executable_has_segments_and_its_zeros_take_no_room():
    segments = list(ELFFile(io.BytesIO(core_elf.write(EXECUTABLE))).iter_segments())
    shapes = [(each["p_paddr"], each["p_filesz"], each["p_memsz"]) for each in segments]
    assert shapes == [(0, 94, 94), (0x72000, 23, 23), (0x72018, 0, 8)]
    assert segments[0].data() == EXECUTABLE.sections[0].data


def test_sections_and_local_symbols_of_one_name_are_told_apart():
    symbols = [ElfSymbol("x", section=name, binding="local") for name in (".texa", ".texb")]
    data = core_elf.write(
        ObjectFile([Section(".texa", b"12"), Section(".texb", b"34")], symbols, arch="aie2")
    )
    file = core_elf.read(data.replace(b".texb", b".texa"))
    assert len({each.name for each in file.symbols}) == 2
    assert [each.section for each in file.symbols] == [each.name for each in file.sections]
    assert file.sections[0].name != file.sections[1].name


def test_an_archive_gives_its_members_with_their_names():
    data = archive_of({"a.o": core_elf.write(OBJECT), "b.o": core_elf.write(assemble("nop"))})
    assert [each.name for each in core_elf.read_archive(data, "k.a")] == ["k.a(a.o)", "k.a(b.o)"]
    with pytest.raises(InputError, match=r"the member 'c\.o'"):
        core_elf.read_archive(archive_of({"c.o": b"BC\xc0\xde"}))


def test_code_for_another_machine_is_refused():
    data = bytearray(core_elf.write(OBJECT))
    data[18:20] = b"\x03\0"
    with pytest.raises(InputError, match="for machine 3"):
        core_elf.read(bytes(data))


def test_a_section_beyond_any_core_is_refused_before_it_is_made():
    data = core_elf.write(ObjectFile([Section(".bss", size=1 << 31, kind="bss")], arch="aie2"))
    with pytest.raises(InputError, match="beyond a core's memory"):
        core_elf.read(data)


@pytest.mark.parametrize("file", [OBJECT, EXECUTABLE], ids=["object", "executable"])
def test_a_mutated_file_gives_a_result_or_a_clear_error(file):
    generator, data, outcomes = random.Random(8), core_elf.write(file), []
    for _ in range(400):
        try:
            damaged = core_elf.read(changed := mutated(data, generator))
            list(listing.listing(damaged)), list(listing.source(damaged))
            for program in programs(changed, "k.o"):
                list(program.summary())
            if damaged.entry is None:
                core_elf.write(link([damaged], "total", data=DATA))
            outcomes.append(True)
        except TilewrightError:
            outcomes.append(False)
    assert 30 < sum(outcomes) < len(outcomes) - 30
