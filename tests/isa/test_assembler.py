import random
import re

import pytest

from tests.support.isa import AIE2, SAMPLE, assemble
from tilewright.diagnostics import InputError, TilewrightError
from tilewright.formats import core_elf
from tilewright.formats.core_elf import ABSOLUTE, ElfSymbol, Relocation
from tilewright.isa import Code, lint, listing


def by_name(items):
    return {item.name: item for item in items}


def test_labels_become_symbols_and_their_uses_relocations():
    file = assemble(SAMPLE)
    symbols, sections = by_name(file.symbols), by_name(file.sections)
    assert symbols["total"] == ElfSymbol("total", 0, 66, ".text.total", "function", "global")
    assert (symbols["helper"].value, symbols["helper"].binding) == (80, "weak")
    assert (symbols[".Lnext"].value, symbols[".Lnext"].binding) == (16, "local")
    assert sections[".text.total"].relocations == [
        Relocation(0, 44, "table", 4),
        Relocation(10, 42, "count"),
        Relocation(20, 1, "helper"),
        Relocation(36, 1, ".Lnext"),
    ]
    table = sections[".rodata.table"]
    assert table.data == b"\x07\0\0\0" + b"\xff" * 4 + bytes(8) + b"a;b//c\0"
    assert table.relocations == [Relocation(8, 50, ".Lnext"), Relocation(12, 50, "total", 16)]
    assert (sections[".bss.count"].kind, sections[".bss.count"].size) == ("bss", 8)


def test_code_is_padded_with_nops_and_data_with_zeros():
    text, data = assemble("done\n.p2align 3\n.data\n.byte 1\n.balign 4\n.short -2").sections
    assert [str(bundle) for bundle in AIE2.disassemble(text.data)] == ["done", "nop", "nop"]
    assert data.data == b"\x01\0\0\0\xfe\xff"


@pytest.mark.parametrize(
    "text",
    [
        "mova r1, #32 ; movxm le, #-1",
        "\tMOVXM\tLE,#0xffffffff;\t\tmova\tr1,#0b100000;  // the other way round",
        ".set n, 30\nface: mova r1, #(n + 2) /* two\tmore */ ; movxm le, #-01",
        "# a comment\n      10: bb 10 00 38 02 00 00 48 00 04 \tmova r1, #0x20;  movxm le, #-0x1",
    ],
)
def test_spellings_of_one_bundle_give_the_same_bytes(text):
    (bundle,) = AIE2.disassemble(assemble(text).sections[0].data)
    assert str(bundle) == "mova r1, #0x20 ; movxm le, #-0x1"


def test_what_a_compiler_writes_around_its_code_is_accepted():
    file = assemble(
        '.file "k.cc"\n.globl k\nk: // @k\n.Lbegin:\nret lr\n.Lend:\n.size k, .Lend-k\n'
        '.set alias, k\n.set limit, 5\n.section ".note.GNU-stack","",@progbits\n.addrsig\n'
        '.data\n.ascii "\\x41\\101\\n\\""'
    )
    assert [section.name for section in file.sections] == [".text", ".data"]
    assert file.sections[1].data == b'AA\n"'
    assert [(each.name, each.size, each.section) for each in file.symbols] == [
        ("k", 4, ".text"),
        ("alias", 0, ".text"),
        ("limit", 0, ABSOLUTE),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  ad r0, r0, r0", "1:3: error: there is no instruction 'ad'.*did you mean 'a[dn]d'"),
        (
            "nop\nadd r0, r0, #64",
            "2:13: .*r0 to r31.* or an immediate from #-64 to #63|2:13: .*#63",
        ),
        ("lda r0, [p0, #2]", "1:14: .*from #-128 to #124 in steps of 4"),
        ("nopa ; add p0, r0, r0", r"1:12: .*a register \(r0 to r31\) here, not 'p0'"),
        ("add r0, r0", "1:11: .*needs ',' next"),
        ("done r0", "1:6: .*the end of the instruction"),
        ("vaddmac cm0, cm1, cm2, x0, x0, r0", "1:14: .*'cm0' again"),
        ("add r0, r0, #x", "1:13: .*not '#x'"),
        ("j #1+", "1:3: .*not a number"),
        ("add r0, r0, r0 ; mul r1, r1, r1", "both need the alu slot"),
        ("add r0, r0, r0 ; j #0", "no bundle has the slots alu, lng"),
        ("a:\na:", "2:1: error: 'a' is already defined on line 1"),
        ("nop\nj #.Lgone", "2: error: the label '.Lgone' is not defined"),
        (".data\nnop", "'.data' is not a section for code"),
        (".byte 1\nnop", "odd address"),
        (".byte 256", "256 does not fit 8 bits"),
        (".short there", "needs a .word"),
        (".bss\n.byte 1", "only zeros"),
        (".balign 3", "power of two"),
        ('.ascii "open', "no closing quote"),
        (".macro x", "no directive '.macro'"),
        (".zero 99999999999", "from 0 to 1048576"),
        (".zero 1000000\n.zero 1000000", "2:1: .*outgrows"),
        (".p2align 60", "from 0 to 16"),
        (f"j #{'9' * 5000}", "not a number"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_at_its_place(text, expected):
    with pytest.raises(InputError) as caught:
        assemble(text, "k.s")
    assert str(caught.value).startswith("k.s:")
    assert re.search(expected, str(caught.value), re.S)


def test_mistakes_are_reported_together_up_to_a_limit():
    with pytest.raises(InputError) as caught:
        assemble("wrong\n" * 1000)
    assert [each.location.line for each in caught.value.diagnostics] == list(range(1, 21))


def test_printed_source_assembles_to_the_same_object():
    file = assemble(SAMPLE)
    again = assemble("\n".join(listing.source(file)))
    assert (again.sections, by_name(again.symbols)) == (file.sections, by_name(file.symbols))


@pytest.mark.parametrize("raw", [False, True])
def test_a_listing_assembles_to_the_same_code(raw):
    file = assemble(SAMPLE + ".section .text.total\n" + "nop\n" * 60)
    file.symbols.append(ElfSymbol("table"))
    again = assemble("\n".join(listing.listing(file, raw=raw)))
    assert again.sections[0] == file.sections[0]


def test_any_bytes_come_back_from_their_listing():
    generator = random.Random(4)
    for _ in range(40):
        data = generator.randbytes(generator.randrange(1, 200))
        file = core_elf.ObjectFile([core_elf.Section(".text", data)], arch="aie2")
        for lines in (listing.listing(file), listing.source(file)):
            assert assemble("\n".join(lines)).sections[0].data == data


def test_mutated_assembly_gives_an_object_or_a_located_error():
    generator, accepted = random.Random(5), 0
    pieces = re.findall(r"\w+|\s+|.", SAMPLE)
    strays = [*pieces, "\0", "é", "²", "-", "99999999999", ".set", ".text", "/*", '"', "\\", "::"]
    for _ in range(1000):
        changed = list(pieces)
        for _ in range(generator.randint(1, 3)):
            changed[generator.randrange(len(changed))] = generator.choice(["", *strays])
        try:
            file = assemble("".join(changed), "k.s")
        except InputError as error:
            assert all(each.location.file == "k.s" for each in error.diagnostics)
            continue
        accepted += 1
        assert core_elf.read(core_elf.write(file)).sections == file.sections
        try:
            lint(Code.from_elf(file))
        except TilewrightError as error:
            assert "too much" in str(error)
    assert accepted > 30


def test_an_offset_of_zero_may_be_left_out():
    assert AIE2.parse("LDA.s16 r2, [p3]") == AIE2.parse("lda.s16 r2, [p3, #0]")
