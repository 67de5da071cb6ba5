"""Small assembly programs on one emulated core."""

import numpy as np

from tests.support.isa import TARGET, assemble, link
from tilewright.sim.emulator import Core

DATA = 0x72000


def nops(count):
    return "nop\n" * count


def linked(text):
    return link([assemble(f".globl k\n.type k,@function\nk:\n{text}\n")], "k")


def core_of(text, **options):
    """`text` as the function `k`, which returns afterwards."""
    return Core(linked(f"{text}\nret lr\n{nops(5)}"), **options)


def after(text, **registers):
    """The core after a call, with registers given as numbers or arrays."""
    core = core_of(text) if isinstance(text, str) else text
    core.call("k", **{name: number(value) for name, value in registers.items()})
    return core


def number(value):
    if isinstance(value, np.ndarray):
        return int.from_bytes(value.tobytes(), "little")
    return int(value)


def lanes(core, register, dtype):
    size = TARGET.isa.bits(register) // 8
    return np.frombuffer(core.register(register).to_bytes(size, "little"), dtype)


def loop(body, last, count="r0"):
    """A zero-overhead loop whose last bundle is `last`."""
    setup = f"movxm ls, #.Lstart\nmovxm le, #.Lend\nmov lc, {count}\n{nops(56)}"
    return f"{setup}.Lstart:\n{body}\n.Lend:\n{last}\n"


def marking_bytes(gap):
    """Each pass sets two bytes from p0 on to 1. The second is set `gap` cycles before the next."""
    store = "st.s8 r1, [p0], #1"
    return "movx r1, #1\n" + loop(f"{nops(gap - 1)}{store}\n{nops(6)}", store) + nops(10)
