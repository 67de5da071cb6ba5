"""AIE2, the core of npu1."""

from tilewright.isa.aie2.convention import CONVENTION
from tilewright.isa.aie2.emulation import EMULATION
from tilewright.isa.target import CoreTarget, Errata, MemoryLayout, Registers, Relocations
from tilewright.target.windows import OWN_MEMORY, WINDOWS

AIE2 = CoreTarget(
    name="aie2",
    registers=Registers(
        stack="sp",
        link="lr",
        loop_start="ls",
        loop_end="le",
        loop_count="lc",
        carry="srCarry",
        rounding="crRnd",
        saturation="crSat",
        core_id="CORE_ID",
        stream_status="srSS0",
        send_status="srMS0",
        cascade_in="crSCDEn",
        cascade_out="crMCDEn",
    ),
    convention=CONVENTION,
    memory=MemoryLayout(
        program_bytes=16384,
        address_bits=20,
        windows=WINDOWS,
        own=OWN_MEMORY,
        tile_registers=0x80000,
    ),
    relocations=Relocations(address_word=50, help_if_too_narrow="movxm takes any address"),
    errata=Errata(loses_part_stores=True, longest_losing_gap=3, cycles_before_halt=6),
    emulation=EMULATION,
    error_event=3,
    short_bundle_bit=1,
)
