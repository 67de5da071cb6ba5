"""The AIE2P forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.convention import ACCUMULATOR_BANK, VECTOR_BANK
from tilewright.isa.patterns import SHARED_OPERATIONS, Fixed, Patterns, modes_of, word_accesses

PATTERNS = Patterns(
    operations={
        **SHARED_OPERATIONS,
        "read_tile": ("lda.tm/off",),
        "write_tile": ("st.tm/off",),
    },
    accesses={
        **word_accesses(),
        ("load_vector", VECTOR_BANK): modes_of("vlda/w."),
        ("load_vector", ACCUMULATOR_BANK): modes_of("vlda/bm."),
        ("store_vector", VECTOR_BANK): modes_of("vst/w."),
        ("store_vector", ACCUMULATOR_BANK): modes_of("vst/bm."),
    },
    equivalents={
        "add/ri": ("add/ri", "add.nc/ri"),
        "padda/post": ("paddb/post", "padds/post", "padda/post"),
        "padda/postm": ("paddb/postm", "padds/postm", "padda/postm"),
    },
    register_moves=("mov/reg", "or", "movs"),
    number_moves=("mova", "movx/imm", "mov/imm"),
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
    cascade_vector="x0",
    events=("event/0", "event/1", "event.warning", "event.error"),
)
