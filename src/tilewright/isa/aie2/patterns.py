"""The AIE2 forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK
from tilewright.isa.patterns import SHARED_OPERATIONS, Fixed, Patterns, modes_of, word_accesses

PATTERNS = Patterns(
    operations={
        **SHARED_OPERATIONS,
        "event": ("event",),
        "read_tile": ("lda.tm",),
        "write_tile": ("st.tm",),
    },
    accesses={
        **word_accesses(),
        ("load_vector", VECTOR_BANK): modes_of("vlda/w."),
        ("load_vector", ACCUMULATOR_BANK): modes_of("vlda/am."),
        ("store_vector", VECTOR_BANK): modes_of("vst/w."),
        ("store_vector", ACCUMULATOR_BANK): modes_of("vst/am."),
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
