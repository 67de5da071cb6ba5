import hashlib
import itertools
import random

import pytest

from tests.support.isa import random_instruction
from tilewright import isa
from tilewright.isa import Instruction, Symbol

TARGET = isa.core_target("aie2p")
AIE2P = TARGET.isa


def test_the_encodings_are_those_that_were_checked():
    """After a change to an encoding, repeat the checks in docs/machine-code.md."""
    forms = [
        (f.name, f.slot, f.mask, f.bits)
        + tuple((o.field.mask, o.low, o.high, o.step) for o in f.operands)
        + tuple(sorted(o.registers.codes.items()) for o in f.operands if o.registers)
        for f in AIE2P.forms.values()
    ]
    formats = [(*each[:3], list(each.shifts.items())) for each in AIE2P.formats]
    assert (len(forms), len(formats)) == (804, 77)
    text = repr((sorted(forms), sorted(formats)))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "62f4aae0f0a2d98c"


def test_every_form_survives_bytes_and_text():
    generator = random.Random(1)
    for form in AIE2P.forms.values():
        for _ in range(8):
            instruction = random_instruction(form, generator)
            assert AIE2P.decode(AIE2P.encode([instruction])).instructions == (instruction,)
            assert AIE2P.parse(str(instruction)) == instruction
            assert AIE2P.parse(instruction.text(hexadecimal=False).upper()) == instruction


def test_every_format_survives_bytes_and_text():
    generator = random.Random(2)
    by_slot = {slot: [f for f in AIE2P.forms.values() if f.slot == slot] for slot in AIE2P.nops}
    for layout in AIE2P.formats * 4:
        forms = [generator.choice(by_slot[slot]) for slot in layout.shifts]
        instructions = tuple(random_instruction(form, generator) for form in forms)
        data = AIE2P.encode(instructions)
        bundle = AIE2P.decode(data)
        assert (bundle.instructions, bundle.size) == (instructions, layout.size)
        assert isa.assemble(str(bundle), TARGET).sections[0].data == data


def test_no_two_formats_share_their_bits():
    for one, other in itertools.combinations(AIE2P.formats, 2):
        assert (one.bits ^ other.bits) & one.mask & other.mask


@pytest.mark.parametrize(
    "text", ["j", "jnz r1,", "movxm p0,", "mova r0,", "movx r0,", "mov r0,", "add.nc r0, r1,"]
)
def test_a_symbol_has_a_relocation_in_every_format(text):
    symbolic, fixed = AIE2P.parse(f"{text} #there"), AIE2P.parse(f"{text} #0x55")
    for form in (f for f in AIE2P.forms.values() if f.mnemonic == symbolic.form.mnemonic):
        assert not form.operands[-1].relocatable or form is symbolic.form
    for layout in (each for each in AIE2P.formats if symbolic.form.slot in each.shifts):
        others = [AIE2P.nops[slot] for slot in layout.shifts if slot != symbolic.form.slot]
        ((number, symbol),) = AIE2P.relocations([symbolic, *others])
        word = int.from_bytes(AIE2P.encode([symbolic, *others]), "little")
        patched = word | AIE2P.patches[number].field.put(0x55)
        assert symbol == Symbol("there")
        assert patched.to_bytes(layout.size, "little") == AIE2P.encode([fixed, *others])


@pytest.mark.parametrize(
    ("first", "second", "cycles"),
    [
        ("vlda x0, [p0, #0]", "vmul dm0, x0, x1, r0", 7),
        ("vlda bmhh0, [p0, #0]", "vmac.f dm1, dm0, ex0, ex1, r0", 4),
        ("vldb.pop.576 ex0, [p0, lf0, r24]", "vmac.f dm0, dm0, ex0, ex1, r0", 8),
        ("vmac dm0, dm0, x0, x1, r0", "vmac dm1, dm0, x0, x1, r0", 2),
        ("vmac.f dm0, dm0, x0, x1, r0", "vmac.f dm1, dm0, x0, x1, r0", 3),
        ("vmac dm0, dm0, x0, x1, r0", "vst bmll0, [p0, #0]", 6),
        ("vadd.32 x0, x1, x2", "vadd.32 x3, x0, x0", 1),
    ],
)
def test_latency_follows_stages_and_bypasses(first, second, cycles):
    assert AIE2P.latency(AIE2P.parse(first), AIE2P.parse(second)) == cycles


def test_a_fifo_is_its_pointer_its_bytes_and_its_count():
    with pytest.raises(isa.syntax.TextError, match="lf0"):
        AIE2P.parse("vlda.fill.512 [p0, lf1, r24]")
    fill = Instruction(AIE2P.forms["vlda.fill.512/1"], ("p1", "lf1", "r25"))
    assert {(each.register, each.stage) for each in fill.writes()} == {
        ("p1", 1),
        ("lf1", 7),
        ("r25", 1),
    }
