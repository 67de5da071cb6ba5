"""The AIE2 forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.aie2.vectors import RULES
from tilewright.isa.patterns import (
    ADDRESSING,
    POINTER_STEPS,
    SHARED_OPERATIONS,
    Fixed,
    Modes,
    Patterns,
    word_accesses,
)

PATTERNS = Patterns(
    operations={
        **SHARED_OPERATIONS,
        "event": ("event",),
        "read_tile": ("lda.tm",),
        "write_tile": ("st.tm",),
    },
    rules=RULES,
    accesses={
        **word_accesses(),
        ("load", "vlda.128"): Modes(
            "vlda.128", "vldb.128/idx", "vldb.128/postm", "vldb.128/postm", None
        ),
    },
    equivalents={
        **{f"vlda/w.{at}": (f"vldb/{at}", f"vlda/w.{at}") for at in ADDRESSING},
        "add/ri": ("add/ri", "add.nc"),
        **POINTER_STEPS,
        "padda/sp": ("paddb/sp", "padda/sp"),
    },
    register_moves=("mov/reg", "or", "vmov/w"),
    number_moves=("mova", "movx/imm", "mov/imm"),
    wide_moves=("vmov/cm", "vmov/x"),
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
)
