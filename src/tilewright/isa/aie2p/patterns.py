"""The AIE2P forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.aie2p.vectors import RULES
from tilewright.isa.patterns import ADDRESSING, SHARED_OPERATIONS, Fixed, Patterns, word_accesses

PATTERNS = Patterns(
    operations={
        **SHARED_OPERATIONS,
        "read_tile": ("lda.tm/off",),
        "write_tile": ("st.tm/off",),
    },
    rules=RULES,
    accesses=word_accesses(),
    equivalents={
        **{
            f"vlda{kind}.{at}": (f"vldb{kind}.{at}", f"vlda{kind}.{at}")
            for kind in (".128/w", "/w", "/x")
            for at in ADDRESSING
        },
        "add/ri": ("add/ri", "add.nc/ri"),
        "padda/post": ("paddb/post", "padds/post", "padda/post"),
        "padda/postm": ("paddb/postm", "padds/postm", "padda/postm"),
    },
    register_moves=("mov/reg", "or", "movs", "vmov/w", "vmov/x", "mov/e", "mov/from_e", "mov/to_e"),
    number_moves=("mova", "movx/imm", "mov/imm"),
    wide_moves=("vmov/cm", "vmov/x"),
    literal="movxm",
    spill="st/sp",
    reload="lda/sp",
    grow_stack="paddxm/imm",
    jump="j/imm",
    jump_if_zero="jz",
    jump_unless_zero="jnz",
    call="jl/imm",
    call_indirect="jl/reg",
    return_="ret",
    halt="done",
    set_loop_count="add.nc/ri",
    select=Fixed("sel.nez", "r27"),
    divide_step=Fixed("divs", "r31"),
    get=Fixed("mov/get", "srss0"),
    put_with_flag=Fixed("mov/put.flag", "r28"),
    read_clock=Fixed("mov/cntr", "r25:r24"),
    cascade={
        "get_cascade": Fixed("vmov/get.x", "crscden"),
        "put_cascade": Fixed("vmov/put.x", "crmcden"),
    },
    put="mov/put",
    put_last="mov.tlast/put",
    set_mode="movx/mode",
    events=("event/0", "event/1", "event.warning", "event.error"),
)
