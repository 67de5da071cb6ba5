"""How the emulator holds an AIE2 core: its registers in memory, its latches and its shuffles."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from tilewright.isa.target import Emulation


def _register_offsets() -> dict[str, int]:
    """Where the smallest registers lie. The parts of a larger one follow each other."""
    words = [f"r{n}" for n in range(32)]
    words += [f"{part}{n}" for n in (0, 4, 1, 5, 2, 6, 3, 7) for part in ("m", "dn", "dj", "dc")]
    words += [*(f"p{n}" for n in range(8)), *(f"s{n}" for n in range(4)), *_NAMED_WORDS]
    sizes = dict.fromkeys(words, 4)
    sizes |= {f"q{half}{n}": 8 for n in range(4) for half in "lh"}
    sizes |= {f"w{half}{n}": 32 for n in range(12) for half in "lh"}
    sizes |= {f"am{part}{n}": 32 for n in range(9) for part in ("ll", "lh", "hl", "hh")}
    offsets, end = {}, 0
    for name, size in sizes.items():
        offsets[name] = end + -end % size
        end = offsets[name] + size
    return offsets


#: The special registers that are modelled, with the bits that each keeps.
_NAMED_WORDS = {
    **dict.fromkeys(("sp", "lr", "ls", "le", "dp"), 20),
    **dict.fromkeys(("lc", "CORE_ID"), 32),
    **dict.fromkeys(("crF2FMask", "crF2IMask", "crFPMask"), 5),
    **dict.fromkeys(("crVaddSign", "crPackSign", "crUnpackSign", "crSRSSign", "crUPSSign"), 1),
    **dict.fromkeys(("crMCDEn", "crSCDEn", "srCarry", "srMS0"), 1),
    **{"crRnd": 4, "crSat": 2, "srSS0": 2},
}

#: By mode: matrices of rows x columns elements of so many bits are transposed. Those that fill
#: both operands take two modes, for the low and the high half. A column of two is swapped instead.
_TRANSPOSITIONS = """
    8:64x2 16:32x2 32:16x2 64:8x2 128:4x2 256:2x2 128:2x4 64:2x8 32:2x16 16:2x32 8:2x64 512:1x2
    16:16x4 16:4x16 16:8x4 16:4x8 32:8x4 32:4x8 32:4x4 8:8x8 8:16x4 8:4x16 16:2x1 16:4x4 16:4x2
    16:2x4 16:8x2 16:2x8 16:16x2 16:2x16 8:8x4 8:4x8"""


def _shuffles() -> Iterator[str]:
    for shape in _TRANSPOSITIONS.split():
        bits, rows, columns = map(int, re.split("[:x]", shape))
        width = min(bits, 64)
        pieces = bits // width
        sources: list[int] = []
        for element in range(1024 // bits):
            start, within = element - element % (rows * columns), element % (rows * columns)
            source = (
                start + within % rows * columns + within // rows if columns > 1 else element ^ 1
            )
            sources += range(source * pieces, (source + 1) * pieces)
        half = len(sources) // 2
        for part in (sources[:half], sources[half:])[: 1 + (bits * rows * columns == 1024)]:
            yield f"{{{width}, {{{', '.join(map(str, part))}}}}}"


def _declarations() -> str:
    shuffles = list(_shuffles())
    return (
        f"enum {{ SHUFFLE_MODES = {len(shuffles)} }};\n"
        f"static const struct {{ u8 bits, from[64]; }} SHUFFLES[] = {{{', '.join(shuffles)}}};\n"
    )


_RUNTIME = Path(__file__).parent / "runtime"
_OFFSETS = _register_offsets()
EMULATION = Emulation(
    offsets=_OFFSETS,
    register_bytes=max(_OFFSETS.values()) + 32,
    kept_bits=_NAMED_WORDS | {f"s{n}": 6 for n in range(4)},
    reset_values={"le": 0xFFFFF, "crMCDEn": 1, "crSCDEn": 1},
    pointers=tuple(f"p{n}" for n in range(8)),
    latch_bytes={"lda": 320, "ldb": 192, "st": 320, "alu": 64, "lng": 64, "mv": 320, "vec": 576},
    bypasses=("mov", "vec"),
    inlined=_RUNTIME / "scalar.h",
    sources=(_RUNTIME / "vector.c", _RUNTIME / "convert.c", _RUNTIME / "multiply.c"),
    declarations=_declarations,
    realigning_step="vshift",
)
