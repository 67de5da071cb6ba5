"""AIE2P, the core of npu2."""

from tilewright.isa.aie2p.convention import CONVENTION
from tilewright.isa.aie2p.emulation import EMULATION
from tilewright.isa.target import CoreTarget, Errata, MemoryLayout, Registers, Relocations
from tilewright.target.windows import OWN_MEMORY, WINDOWS

AIE2P = CoreTarget(
    name="aie2p",
    registers=Registers(
        stack="sp",
        link="lr",
        loop_start="ls",
        loop_end="le",
        loop_count="lc",
        carry="srcarry",
        rounding="crrnd",
        saturation="crsat",
        core_id="core_id",
        stream_status="srss0",
        send_status="srms0",
        cascade_in="crscden",
        cascade_out="crmcden",
    ),
    convention=CONVENTION,
    memory=MemoryLayout(
        program_bytes=16384,
        address_bits=20,
        windows=WINDOWS,
        own=OWN_MEMORY,
        tile_registers=0x80000,
    ),
    relocations=Relocations(address_word=62, help_if_too_narrow="movxm takes any address"),
    errata=Errata(loses_part_stores=False, longest_losing_gap=3, cycles_before_halt=6),
    emulation=EMULATION,
    error_event=3,
    short_bundle_bit=0,
)
