"""The AIE2P forms that the code generator selects."""

from __future__ import annotations

from tilewright.isa.aie2p.vectors import RULES
from tilewright.isa.patterns import (
    ADDRESSING,
    POINTER_STEPS,
    SHARED_OPERATIONS,
    Fixed,
    Patterns,
    word_accesses,
)

_BLOCK_BITS = (544, 576)
_FIFOS = {
    **{
        ("load_blocks", bits // 8): tuple(
            (f"vld{unit}.fill.512/{n}", f"vld{unit}.pop.{bits}/next.{n}")
            for n, unit in enumerate("ab")
        )
        for bits in _BLOCK_BITS
    },
    **{
        ("store_blocks", bits // 8): ((f"vst.push.{bits}", "vst.flush.512/next"),)
        for bits in _BLOCK_BITS
    },
}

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
        **POINTER_STEPS,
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
    fifos=_FIFOS,
    events=("event/0", "event/1", "event.warning", "event.error"),
)
