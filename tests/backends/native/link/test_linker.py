import struct

import pytest

from tests.support.isa import AIE2, RETURN, archive_of, assemble, call, function, link
from tilewright.diagnostics import DesignError, InputError
from tilewright.formats import core_elf
from tilewright.isa import Code, stack_depth

DATA = range(0x71004, 0x72000)


def unit(name, body="", frame=0):
    return assemble(function(name, frame, body), f"{name}.s")


def immediates(program):
    bundles = AIE2.disassemble(program.sections[0].data)
    return [each.operands[-1] for bundle in bundles for each in bundle.work if each.operands]


def test_the_entry_comes_first_and_unreached_code_is_dropped():
    program = link([unit("unused", call("nowhere")), unit("f"), unit("main", call("f"))], "main")
    assert program.addresses() == {"main": 0, "f": 32}
    assert immediates(program) == [32]
    assert program.entry == 0


def test_data_is_aligned_and_its_addresses_are_filled_in():
    body = "movxm p0, #table\nmovxm p1, #(zeros+8)\nmovxm p2, #buffer\nmovxm p3, #__bss_end\n"
    data = ".data\n.p2align 5\ntable: .word main+16, zeros\n.comm zeros,100,64\n"
    program = link(
        [assemble(function("main", body=body) + data)], "main", {"buffer": 0x74000}, DATA
    )
    _, table, zeros = program.sections
    assert immediates(program) == [0x71020, 0x71048, 0x74000, 0x71040 + 100]
    assert (table.address, table.data) == (0x71020, struct.pack("<2I", 16, 0x71040))
    assert (zeros.kind, zeros.address, zeros.size, zeros.data) == ("bss", 0x71040, 100, b"")


def test_local_labels_of_one_name_stay_with_their_objects():
    body = "j #.Lhere\n" + "nop\n" * 5 + ".Lhere:\n"
    program = link([unit("main", body + call("f")), unit("f", body)], "main")
    assert immediates(program) == [16, 48, 64]
    assert core_elf.read(core_elf.write(program)).sections == program.sections


def test_a_strong_definition_wins_over_a_weak_one_and_a_missing_weak_one_is_zero():
    weak = assemble(function("f", 32).replace(".globl", ".weak"))
    main = unit("main", call("f") + ".weak hook\nmovxm p0, #hook\n")
    for objects in ([main, weak, unit("f", frame=64)], [unit("f", frame=64), weak, main]):
        assert immediates(link(objects, "main"))[1:] == [0, 64, -64]


def test_a_library_gives_only_the_members_that_are_needed():
    members = [unit("g", frame=32), unit("f", call("g")), unit("main"), unit("h", call("missing"))]
    data = archive_of({f"{n}.o": core_elf.write(member) for n, member in enumerate(members)})
    program = link([unit("main", call("f"))], "main", libraries=[core_elf.read_archive(data)])
    assert set(program.addresses()) == {"main", "f", "g"}
    assert stack_depth(Code.from_elf(program)).bytes == 32


def test_a_linked_program_still_knows_whose_address_is_taken():
    main = unit("main", "movxm r0, #64\nmovxm r1, #small\njl p0\n" + "nop\n" * 5)
    objects = [main, unit("small", call("large"), 32), unit("large", frame=64)]
    program = core_elf.read(core_elf.write(link(objects, "main")))
    assert Code.from_elf(program).targets == {program.addresses()["small"]}


def test_constructors_are_gathered_for_start_up_code_that_asks():
    constructed = assemble(function("init") + '.section .init_array,"aw"\n.word init\n', "c.s")
    with pytest.raises(DesignError, match=r"c\.s has static constructors"):
        link([unit("main"), constructed], "main", data=DATA)
    main = unit("main", "movxm p0, #__init_array_start\nmovxm p1, #__init_array_end\n")
    assert immediates(link([main, constructed], "main", data=DATA)) == [0x71004, 0x71008]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([unit("main", call("f"))], "nothing defines 'f', which 'main' in main.s uses"),
        ([unit("f")], "no object defines the entry point 'main'"),
        ([unit("main"), unit("main")], "'main' is defined twice"),
        ([assemble("nop\n" + function("main"))], "must be first in its section"),
        (
            [unit("main", call("big")), unit("big", "nop\n" * 8192)],
            "takes 16430 bytes, and a core has 16384\n  'big' takes 16398 bytes",
        ),
        (
            [unit("main", "movxm p0, #big\n.comm big,5000,4\n")],
            "take 5000 bytes, and only 4092 are free\n  'big' takes 5000 bytes",
        ),
        (
            [unit("main", "mova p0, #x\n.comm x,4,4\n")],
            "'x' gives 0x71004, too much for the 11 bits",
        ),
        ([core_elf.ObjectFile(arch="aie2p", name="k.o")], "k.o holds AIE2P code"),
    ],
)
def test_what_cannot_be_linked_is_explained_with_its_numbers(objects, message):
    with pytest.raises(DesignError) as caught:
        link(objects, "main", data=DATA)
    assert message in str(caught.value)


def test_a_program_may_fill_program_memory():
    program = link([unit("main", "nop\n" * ((16384 - 14) // 2))], "main")
    assert program.sections[0].size == 16384
    with pytest.raises(InputError, match="only objects can be linked"):
        link([program, assemble(RETURN)], "main")
