"""The AIE2 forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK
from tilewright.isa.patterns import Fixed, Modes, Patterns

# The operations whose form has the same name.
_NAMESAKES = """
    sub mul and or xor eq ne lt ge ltu geu eqz nez abs clz event
    extend.s8 extend.s16 extend.u8 extend.u16"""


def _modes(stem: str, reaches_stack: bool = True) -> Modes:
    stack = f"{stem}sp" if reaches_stack else None
    return Modes(f"{stem}off", f"{stem}idx", f"{stem}post", f"{stem}postm", stack)


PATTERNS = Patterns(
    operations={
        **{name: (name,) for name in _NAMESAKES.split()},
        "add": ("add/ri", "add/rr"),
        "shift": ("lshl",),
        "signed_shift": ("ashl",),
        "padd": ("padda/post", "padda/postm"),
        "acquire": ("acq/imm", "acq/reg"),
        "release": ("rel/imm", "rel/reg"),
        "set_control": ("movx/reg",),
        "read_tile": ("lda.tm",),
        "write_tile": ("st.tm",),
    },
    accesses={
        ("load", "word"): _modes("lda/"),
        ("store", "word"): _modes("st/"),
        **{("load", part): _modes(f"lda.{part}/", False) for part in ("s8", "u8", "s16", "u16")},
        **{("store", f"u{bits}"): _modes(f"st.s{bits}/", False) for bits in (8, 16)},
        ("load_vector", VECTOR_BANK): _modes("vlda/w."),
        ("load_vector", ACCUMULATOR_BANK): _modes("vlda/am."),
        ("store_vector", VECTOR_BANK): _modes("vst/w."),
        ("store_vector", ACCUMULATOR_BANK): _modes("vst/am."),
    },
    equivalents={
        "add/ri": ("add/ri", "add.nc"),
        "padda/post": ("paddb/post", "padds/post", "padda/post"),
        "padda/postm": ("paddb/postm", "padds/postm", "padda/postm"),
        "padda/sp": ("paddb/sp", "padda/sp"),
    },
    register_moves=("mov/reg", "or"),
    number_moves=("mova", "movx/imm", "mov/imm"),
    literal="movxm",
    spill="st/sp",
    reload="lda/sp",
    grow_stack="padda/sp",
    jump="j/imm",
    jump_if_zero="jz",
    jump_unless_zero="jnz",
    call="jl/imm",
    call_indirect="jl/reg",
    return_="ret",
    halt="done",
    set_loop_count="add.nc",
    select=Fixed("sel.nez", "r27"),
    divide_step=Fixed("divs", "r31"),
    get=Fixed("mov/get", "srSS0"),
    put_with_flag=Fixed("mov/put.flag", "r28"),
    read_clock=Fixed("mov/cntr", "r25:r24"),
    cascade={
        "get_cascade": Fixed("vmov/get", "crSCDEn"),
        "put_cascade": Fixed("vmov/put", "crMCDEn"),
    },
    put="mov/put",
    put_last="mov.tlast/put",
    cascade_vector="x0",
)
