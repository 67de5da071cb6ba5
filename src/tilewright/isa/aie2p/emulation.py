"""How the emulator holds an AIE2P core: its registers in memory, and its latches."""

from pathlib import Path

from tilewright.isa.target import Emulation, register_offsets

_SIGNS = ("packsign", "srssign", "unpacksign", "upssign", "vaddsign")
_MASKS = ("f2b", "f2f", "f2i", "fpcnvfl2fx", "fpcnvfx2fl", "fp", "fpnlf")
#: The special registers that are modelled, with the bits that each keeps.
_SPECIAL = {
    **{f"s{n}": 6 for n in range(4)},
    **dict.fromkeys(("sp", "lr", "ls", "le"), 20),
    **dict.fromkeys(("lc", "core_id"), 32),
    **{f"cr{name}mask": 8 for name in _MASKS},
    **{f"{name}{n}": 1 for name in _SIGNS for n in (0, 1)},
    **dict.fromkeys(("crpacksize", "crunpacksize", "crsrsmode", "crupsmode"), 1),
    **dict.fromkeys(("crmcden", "crscden", "srcarry", "srms0"), 1),
    **{"crrnd": 4, "crsat": 2, "srss0": 2},
}
_SIZES = {
    **{f"e{half}{n}": 4 for n in range(12) for half in "lh"},
    **{f"q{half}{n}": 8 for n in range(4) for half in "lh"},
    **dict.fromkeys(("lfl0", "lfh0", "lfl1", "lfh1", "lfe", "sfl", "sfh"), 64),
    **{f"w{half}{n}": 32 for n in range(12) for half in "lh"},
    **{f"bm{part}{n}": 64 for n in range(5) for part in ("ll", "lh", "hl", "hh")},
}
_RUNTIME = Path(__file__).parent / "runtime"

EMULATION = Emulation(
    offsets=register_offsets(_SPECIAL, _SIZES),
    kept_bits=_SPECIAL,
    # Peano sets no sign register for an operation whose sign it knows, but chooses among them.
    reset_values={"le": 0xFFFFF, "crmcden": 1, "crscden": 1, **{f"{name}1": 1 for name in _SIGNS}},
    pointers=tuple(f"p{n}" for n in range(8)),
    latch_bytes={"lda": 448, "ldb": 384, "st": 768, "alu": 64, "lng": 64, "mv": 448, "vec": 1216},
    sources=(_RUNTIME / "functions.c", _RUNTIME / "blocks.c", _RUNTIME / "fifo.c"),
)
