"""Translated code against the interpreter, and programs that make no sense."""

import random

import pytest

from tests.support.emulator import DATA, core_of, loop, marking_bytes, nops
from tests.support.isa import TARGET
from tilewright import DesignError
from tilewright.isa import EncodeError, Instruction
from tilewright.isa.steps import executes
from tilewright.sim.emulator import Core

ISA = TARGET.isa
LEAVES = [name for name in TARGET.emulation.offsets if name in ISA.registers]


def random_instruction(rng, form):
    values = [
        rng.choice([*each.registers.codes])
        if each.registers
        else rng.randrange(each.low, each.high + 1, each.step)
        for each in form.operands
    ]
    for number, operand in enumerate(form.operands):
        values[number] = values[number if operand.same_as is None else operand.same_as]
    return Instruction(form, tuple(values))


def busy_bundles(rng, count):
    """Work of every latency, scheduled with no regard for it, on pointers that stay valid."""
    choices = [
        [
            "lda r{}, [p0, #{word}]",
            "vlda wl{}, [p1, #0]",
            "st.s8 r{}, [p0, #1]",
            "vlda.ups.s32.s16 bml{}, s0, [p1, #32]",
        ],
        ["add r{}, r{}, r{}", "mul r{}, r{}, r{}", "adc r{}, r{}, r{}", "lshl r{}, r{}, r{}"],
        [
            "vadd.16 x{}, x{}, x{}",
            "vbcst.32 x{}, r{}",
            "vextract.s16 r{}, x{}, r16",
            "vmov wh{}, wl{}",
        ],
        ["st r{}, [p0, #{word}]", "vsrs.s16.s32 wl{}, bml{}, s0", "vst wl{}, [p1, #32]"],
        ["vmac cm{}, cm{}, x{}, x{}, r20"],
    ]
    lines = []
    for _ in range(count):
        texts = (rng.choice(slot) for slot in choices if rng.random() < 0.5)
        parts = [
            text.format(*rng.choices(range(4), k=4), word=4 * rng.randrange(4)) for text in texts
        ]
        lines.append(" ; ".join(parts) or "nop")
    return "\n".join(lines) + "\n"


def tangled_program(rng):
    """Results are in flight across calls, loops, and a jump that no translator could foresee."""

    def work(count):
        return busy_bundles(rng, count)

    return (
        f"mov r21, lr\nmovxm p2, #.Lagain\n.Lagain:\n{work(2)}jl #.Lcallee\n{work(6)}"
        f"and r22, r0, r23\njz r22, #.Lskip\n{work(8)}.Lskip:\n"
        + loop(work(2), work(1), count="r24")
        + f"movxm r25, #(.Lhidden+4)\nadd.nc p3, r25, #-4\nj p3\n{work(7)}.Lhidden:\n{work(3)}"
        f"jnzd r26, r26, p2\n{work(5)}mov lr, r21\nret lr\n{work(5)}"
        f".Lcallee:\n{work(3)}ret lr\n{work(5)}"
    )


def outcome(core, seed, translated, **registers):
    if translated:
        core.program.translate()
    core.write(DATA, random.Random(seed).randbytes(256))
    cycles = core.call("k", p0=DATA, p1=DATA + 64, **registers)
    return cycles, core.read(DATA, 256), [core.register(name) for name in LEAVES], core.warnings


@pytest.mark.parametrize("seed", range(3))
def test_translated_code_does_what_the_interpreter_does(seed, monkeypatch):
    monkeypatch.setattr("tilewright.sim.emulator.alone._SLICE", 37 + 100 * seed)
    text, registers = (
        tangled_program(random.Random(seed)),
        {"r20": 0x338, "r23": 1, "r24": 9, "r26": 20},
    )
    first, second = (outcome(core_of(text), seed, mode, **registers) for mode in (False, True))
    assert first == second


def test_translated_code_loses_the_same_stores():
    results = [
        outcome(core_of(marking_bytes(4), errata=True), 0, mode, r0=20) for mode in (False, True)
    ]
    assert results[0] == results[1] and results[0][3]


def test_a_program_is_translated_once_it_is_hot():
    core = core_of(loop("add r1, r1, #1", "add r2, r2, r1"))
    core.call("k", r0=1000)
    assert not core.program.is_translated
    core.call("k", r0=3_000_000, r1=0, r2=0)
    assert core.program.is_translated
    assert core.register("r2") == 3_000_000 * 3_000_001 // 2 % 2**32


def test_no_instruction_crashes_with_any_operands():
    rng, kinds = random.Random(0), set()
    forms = [form for form in ISA.forms.values() if executes(form)]
    ending = b"".join(ISA.encode([ISA.parse(line)]) for line in f"{nops(6)}done".splitlines())
    for form in forms:
        try:
            core = Core((TARGET, ISA.encode([random_instruction(rng, form)]) + ending))
        except EncodeError:
            continue
        for pointers in (0x70000, 0x7FFE0, None):
            registers = {name: rng.getrandbits(256) >> rng.choice((0, 250)) for name in LEAVES}
            registers |= {f"p{n}": pointers for n in range(8) if pointers}
            try:
                core.call(0, limit=100, **registers)
                kinds.add(None)
            except DesignError as error:
                kinds.add(error.diagnostic.kind)
    assert kinds >= {None, "unmodelled", "out-of-bounds", "misaligned", "deadlock", "abort"}


def test_random_bytes_end_in_a_finding():
    for seed in range(200):
        with pytest.raises(DesignError):
            Core((TARGET, random.Random(seed).randbytes(100))).call(
                0, limit=10_000, p0=DATA, p1=DATA
            )
