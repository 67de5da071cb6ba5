import hashlib
import random
from pathlib import Path

import pytest

from tests.support.isa import AIE2, assemble, random_instruction
from tilewright import isa
from tilewright.diagnostics import DesignError
from tilewright.isa import DecodeError, EncodeError, Instruction, Symbol
from tilewright.isa.table import Table

TABLE = (Path(isa.__file__).parent / "aie2" / "aie2.isa").read_text()


def test_the_encodings_are_those_that_were_checked_against_llvm():
    """After a change to an encoding, repeat the checks in docs/machine-code.md."""
    forms = [
        (f.name, f.slot, f.mask, f.bits)
        + tuple((o.field.mask, o.low, o.high, o.step) for o in f.operands)
        + tuple(sorted(o.registers.codes.items()) for o in f.operands if o.registers)
        for f in AIE2.forms.values()
    ]
    formats = [(*each[:3], list(each.shifts.items())) for each in AIE2.formats]
    assert (len(forms), len(formats)) == (607, 78)
    text = repr((sorted(forms), sorted(formats)))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "c80f5b11406edbf0"


def test_an_instruction_has_its_fields_where_the_table_says():
    word = 0b00010_00011_00001_00010_0000_1_0011001
    assert AIE2.encode([AIE2.parse("add r1, r3, r2")]) == word.to_bytes(4, "little")
    assert AIE2.encode([]) == b"\x01\x00"


def test_every_form_survives_bytes_and_text():
    generator = random.Random(1)
    for form in AIE2.forms.values():
        for _ in range(12):
            instruction = random_instruction(form, generator)
            assert AIE2.decode(AIE2.encode([instruction])).instructions == (instruction,)
            assert AIE2.parse(str(instruction)) == instruction
            assert AIE2.parse(instruction.text(hexadecimal=False).upper()) == instruction


def test_no_instruction_of_the_shortest_slot_hides_another():
    decoded = set()
    for word in range(1 << 16):
        try:
            bundle = AIE2.decode((0b00111 << 27 | word << 11 | 0b11001).to_bytes(4, "little"))
        except DecodeError:
            continue
        decoded.add(bundle.instructions[0])
    expected = 0
    for form in (each for each in AIE2.forms.values() if each.slot == "ldb"):
        count = 1
        for operand in form.operands:
            count *= len(operand.registers.codes) if operand.registers else 1 << operand.field.width
        expected += count
    assert len(decoded) == expected


def test_every_format_survives_bytes_and_text():
    generator = random.Random(2)
    by_slot = {slot: [f for f in AIE2.forms.values() if f.slot == slot] for slot in AIE2.nops}
    for layout in AIE2.formats * 8:
        forms = [generator.choice(by_slot[slot]) for slot in layout.shifts]
        instructions = tuple(random_instruction(form, generator) for form in forms)
        data = AIE2.encode(reversed(instructions))
        bundle = AIE2.decode(data)
        assert (bundle.instructions, bundle.size) == (instructions, layout.size)
        assert assemble(str(bundle)).sections[0].data == data


def test_random_bytes_are_a_bundle_or_a_clear_error():
    generator, decoded = random.Random(3), 0
    for _ in range(4000):
        data = generator.randbytes(generator.choice([0, 3, 16, 16, 16]))
        try:
            bundle = AIE2.decode(data)
        except DecodeError as error:
            assert "0x0" in str(error)
            continue
        decoded += 1
        assert AIE2.decode(AIE2.encode(bundle.instructions)) == bundle
    assert decoded > 100


def test_a_size_chooses_a_longer_format_with_the_same_work():
    work = (AIE2.parse("add r0, r0, #1"),)
    assert AIE2.sizes(["alu"]) == (4, 6, 8, 10, 12, 14, 16)
    for size in AIE2.sizes(["alu"]):
        data = AIE2.encode(work, size)
        assert (len(data), AIE2.decode(data).work) == (size, work)
        assert AIE2.bundle(work, size) == AIE2.decode(data)
    assert [len(AIE2.encode([], size)) for size in range(2, 17, 2)] == list(range(2, 17, 2))


@pytest.mark.parametrize("slots", [["alu", "lng"], ["lda", "lda"], ["nop", "alu"]])
def test_some_slots_make_no_bundle(slots):
    assert AIE2.sizes(slots) == ()
    with pytest.raises(EncodeError, match="slot"):
        AIE2.encode([AIE2.nops[slot] for slot in slots])


def test_an_operand_out_of_range_is_refused_and_not_truncated():
    with pytest.raises(EncodeError, match="do not fit"):
        AIE2.encode([Instruction(AIE2.forms["add/ri"], ("r0", "r0", 64))])
    assert AIE2.candidates("add", ("r0", "r0", 64)) == []
    assert [each.form.name for each in AIE2.candidates("add", ("r0", "r0", 63))] == ["add/ri"]


@pytest.mark.parametrize("text", ["j", "jnz r1,", "mova p1,", "movx r1,", "mov m1,", "movxm ls,"])
def test_a_symbol_has_a_relocation_in_every_format(text):
    symbolic, fixed = AIE2.parse(f"{text} #there"), AIE2.parse(f"{text} #0x155")
    for layout in AIE2.formats:
        if symbolic.form.slot in layout.shifts:
            others = [AIE2.nops[slot] for slot in layout.shifts if slot != symbolic.form.slot]
            ((number, symbol),) = AIE2.relocations([symbolic, *others])
            word = int.from_bytes(AIE2.encode([symbolic, *others]), "little")
            word |= AIE2.patches[number].field.put(0x155)
            assert symbol == Symbol("there")
            assert word.to_bytes(layout.size, "little") == AIE2.encode([fixed, *others])


def test_registers_overlap_through_their_parts():
    assert AIE2.leaves("cm1") == ("amll1", "amlh1", "amhl1", "amhh1")
    assert AIE2.leaves("y2") == ("wl4", "wh4", "wl5", "wh5")
    assert AIE2.parts("r17:r16") == {"r16", "r17"}
    assert [AIE2.bits(name) for name in ("p0", "r0", "x0", "cm0")] == [20, 32, 512, 1024]


@pytest.mark.parametrize(
    ("first", "second", "cycles"),
    [
        ("add r1, r0, #1", "and r2, r1, r1", 1),
        ("mul r1, r0, r0", "and r2, r1, r1", 2),
        ("lda r1, [p0, #0]", "and r2, r1, r1", 7),
        ("lda r1, [p0], #4", "lda r2, [p0, #0]", 1),
        ("mul r1, r0, r0", "st.s8 r1, [p0, #0]", -4),
        ("st.s8 r1, [p0, #0]", "mov r1, #0", 6),
        ("and r2, r1, r1", "lda r1, [p0, #0]", -6),
        ("lda r1, [p0, #0]", "mov r1, #0", 7),
        ("add r1, r0, r0", "adc r2, r3, r3", 1),
        ("vmac cm0, cm0, x0, x1, r0", "vmac cm0, cm0, x0, x1, r0", 2),
        ("vmac.f bml0, bml0, x0, x1, r0", "vmac.f bml0, bml0, x0, x1, r0", 4),
        ("vmul cm0, x0, x1, r0", "vst amhh0, [p0, #0]", 5),
        ("vsrs.s16.s32 wl0, bml0, s0", "vadd.8 x1, x0, x0", 4),
        ("vadd.8 x0, x1, x1", "vmov wl2, wl0", 1),
        ("vadd.8 x0, x1, x1", "vmov wl2, wh0", 2),
        ("padda.3d [p0], d1", "mov r0, dc5", 1),
        ("and r1, r0, r0", "and r2, r0, r0", None),
    ],
)
def test_latency_follows_stages_and_bypasses(first, second, cycles):
    assert AIE2.latency(AIE2.parse(first), AIE2.parse(second)) == cycles


@pytest.mark.parametrize(
    ("first", "second", "cycles"),
    [
        ("st r0, [p0, #0]", "lda r1, [p1, #0]", 1),
        ("st.s16 r0, [p0, #0]", "lda r1, [p1, #0]", 7),
        ("st r0, [p0, #0]", "rel #0, r1", 4),
        ("acq #0, r1", "lda r1, [p1, #0]", 4),
        ("lda r0, [p0, #0]", "lda r1, [p1, #0]", None),
    ],
)
def test_memory_orders_stores_and_locks(first, second, cycles):
    assert AIE2.memory_latency(AIE2.parse(first), AIE2.parse(second)) == cycles


def test_a_write_port_depends_on_the_register():
    load = AIE2.parse("lda r1, [p0, #0]")
    assert AIE2.conflict(load, AIE2.parse("mova r2, #0"), 6) == "r_wa"
    assert AIE2.conflict(load, AIE2.parse("mova r2, #0"), 5) is None
    assert AIE2.conflict(load, AIE2.parse("mova p2, #0"), 6) is None
    assert AIE2.conflict(load, AIE2.parse("vldb wl0, [p1, #0]"), 0) is None


def test_a_precaution_binds_a_scheduler_only():
    store, move = AIE2.parse("st r0, [p0, #0]"), AIE2.parse("mov r1, r2")
    assert AIE2.conflict(store, move, 0) == "p_rm"
    assert AIE2.conflict(store, move, 0, precautions=False) is None


def test_each_form_listed_as_seen_exists():
    listed = TABLE.partition("[seen]")[2].split()
    assert sorted(name for name, form in AIE2.forms.items() if form.seen) == listed


def test_a_slip_in_a_table_is_caught():
    with pytest.raises(ValueError, match="'nopx' has 19 bits"):
        Table(TABLE.replace("00000 00000 00000 00000 ", "0000 00000 00000 00000 "))
    with pytest.raises(ValueError, match="no timing 'cary'"):
        Table(TABLE.replace("| carry", "| cary"))


def test_another_core_is_refused_by_name():
    with pytest.raises(DesignError, match=r"error\[unmodelled\]: AIE2PS"):
        isa.core_target("aie2ps")
