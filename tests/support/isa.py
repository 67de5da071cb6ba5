"""Small programs and helpers for the tests of machine code."""

from tilewright import isa
from tilewright.backends.native.link import linker
from tilewright.isa import Instruction

TARGET = isa.core_target("aie2")
AIE2 = TARGET.isa
SLOTS = "nop\n" * 5
RETURN = f"ret lr\n{SLOTS}"
LONG_NOP = "nopb ; nopa ; nops ; nopxm ; nopv\n"

# An object with some of everything that an object can have.
SAMPLE = f"""\
// Sums a table.
    .section .text.total,"ax",@progbits
    .globl total
    .type total,@function
total:
    mova r0, #0 ; movxm p0, #(table+4)
    movxm p1, #count
.Lnext:
    lda r1, [p0], #4
    jl #helper
{SLOTS}
    jnz r1, #.Lnext
{SLOTS}{RETURN}
    .size total, .-total
    .weak helper
    .type helper,@function
    .p2align 4
helper:
{RETURN}
    .section .rodata.table,"a",@progbits
    .p2align 2
table:
    .word 7, -1, .Lnext, total+16
    .asciz "a;b//c"
    .comm count,8,4
"""


def random_instruction(form, random):
    values = []
    for operand in form.operands:
        if operand.same_as is not None:
            values.append(values[operand.same_as])
        elif operand.registers:
            values.append(random.choice(list(operand.registers.codes)))
        else:
            inside = random.randrange(operand.low, operand.high + 1, operand.step)
            values.append(random.choice([operand.low, operand.high, inside, inside]))
    return Instruction(form, tuple(values))


def code_of(text):
    return isa.Code.from_elf(assemble(text))


def function(name, frame=0, body="", returns=RETURN):
    enter, leave = (f"paddb [sp], #{size}\n" if frame else "" for size in (frame, -frame))
    head = f".p2align 4\n.globl {name}\n.type {name},@function\n{name}:\n"
    return f"{head}{enter}{body}{leave}{returns}"


def call(name):
    return f"jl #{name}\n{SLOTS}"


def startup(callee="main", base=0x70000):
    return function("start", body=f"movxm sp, #{base}\n{call(callee)}", returns="done\n")


def loop(body, last, padding=7):
    """A zero-overhead loop, set up `padding` long bundles ahead of its body."""
    setup = "movxm ls, #.Lfirst\nmovxm le, #.Llast\nadd.nc lc, r1, #0\n"
    return f"{setup}{LONG_NOP * padding}.Lfirst:\n{body}.Llast:\n{last}\n{SLOTS}nop\n{RETURN}"


def archive_of(members):
    data = b"!<arch>\n"
    for name, content in members.items():
        data += f"{name + '/':<48}{len(content):<10}`\n".encode() + content
        data += b"\n" * (len(content) % 2)
    return data


def mutated(data, random, changes=3):
    changed = bytearray(data)
    for _ in range(random.randint(1, changes)):
        at = random.randrange(len(changed))
        changed[at] = random.choice([0, 1, 0xFF, 0x80, random.randrange(256), changed[at] ^ 1])
    return bytes(changed[: random.randrange(len(changed))] if random.random() < 0.05 else changed)


def assemble(text, filename="<text>"):
    return isa.assemble(text, TARGET, filename)


def link(*arguments, **options):
    return linker.link(TARGET, *arguments, **options)
