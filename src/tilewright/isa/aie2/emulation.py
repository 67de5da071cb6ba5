"""How the emulator holds an AIE2 core: its registers in memory, and its latches."""

from pathlib import Path

from tilewright.isa.builtins import mode
from tilewright.isa.target import Emulation, register_offsets

#: The special registers that are modelled, with the bits that each keeps.
_SPECIAL = {
    **{f"s{n}": 6 for n in range(4)},
    **dict.fromkeys(("sp", "lr", "ls", "le", "dp"), 20),
    **dict.fromkeys(("lc", "CORE_ID"), 32),
    **dict.fromkeys(("crF2FMask", "crF2IMask", "crFPMask"), 5),
    **dict.fromkeys(("crVaddSign", "crPackSign", "crUnpackSign", "crSRSSign", "crUPSSign"), 1),
    **dict.fromkeys(("crMCDEn", "crSCDEn", "srCarry", "srMS0"), 1),
    **{"crRnd": 4, "crSat": 2, "srSS0": 2},
}
_SIZES = {
    **{f"q{half}{n}": 8 for n in range(4) for half in "lh"},
    **{f"w{half}{n}": 32 for n in range(12) for half in "lh"},
    **{f"am{part}{n}": 32 for n in range(9) for part in ("ll", "lh", "hl", "hh")},
}

EMULATION = Emulation(
    offsets=register_offsets(_SPECIAL, _SIZES),
    kept_bits=_SPECIAL,
    reset_values={"le": 0xFFFFF, "crMCDEn": 1, "crSCDEn": 1},
    pointers=tuple(f"p{n}" for n in range(8)),
    latch_bytes={"lda": 320, "ldb": 256, "st": 320, "alu": 64, "lng": 64, "mv": 320, "vec": 704},
    sources=(Path(__file__).parent / "runtime" / "decompress.c",),
    complex_modes={mode(1, 3, 4): 16, mode(1, 0, 1): 32},
)
