"""Seeded damage to texts and binaries that our own compiler made."""

import re
import struct

from tilewright.formats.binary import checksum

_TOKEN = re.compile(r"""[%@^#!]?[\w.$]+|"[^"\n]*"|\S""")
_NUMBERS = ["0", "1", "-1", "2", "3", "7", "63", "64", "255", "1025", "65536", "2147483647"]
_NUMBERS += ["-2147483648", "4294967296", "9223372036854775807", "1" + "0" * 30]
_TYPES = ["i1", "i4", "i8", "i64", "i0", "i77", "index", "f32", "bf16", "ui8", "memref<i32>"]
_TYPES += ["memref<?xi32>", "memref<0xi32>", "memref<*xi32>", "vector<4xi32>", "tensor<2xi8>"]
_ODDITIES = ["", '"', "(", ")", "{", "}", "[]", "<", ",", '""', '"../x"', "true", "unit", "1.5"]
_WORDS = [0, 1, 2, 0x7F, 0x80, 0xFF, 0xFFFF, 1 << 20, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


def _kind(token):
    if token[0] in '%@^#!"':
        return token[0]
    if token[0].isdigit():
        return "number" if token.isdigit() else "shape"
    return "op" if "." in token else "word" if token[0].isalpha() else "mark"


def damaged_text(text, rng):
    """Mostly still well formed, so that the damage reaches the verifier and the passes."""
    if rng.random() < 0.2:
        lines = text.split("\n")
        line = rng.randrange(len(lines))
        taken = lines.pop(line) if rng.random() < 0.7 else lines[line]
        if rng.random() < 0.6:
            lines.insert(rng.randrange(len(lines) + 1), taken)
        return "\n".join(lines)
    tokens = [t for t in _TOKEN.finditer(text) if _kind(t[0]) != "mark" or rng.random() < 0.05]
    if not tokens:
        return text
    token = rng.choice(tokens)
    kind = _kind(token[0])
    choices = [other[0] for other in tokens if _kind(other[0]) == kind]
    if kind == "number":
        choices = _NUMBERS
    elif kind == "shape":
        choices = [re.sub(r"^\d+", number.lstrip("-"), token[0]) for number in _NUMBERS]
        choices += [re.sub(r"[a-z]+\d+$", f"x{name}", token[0]) for name in _TYPES[:10]]
    elif token[0] in ("i32", "i64", "index"):
        choices = _TYPES
    new = rng.choice(_ODDITIES if rng.random() < 0.1 else choices)
    if kind in ("shape", "word") and rng.random() < 0.5:  # Types agree only if all change.
        return re.sub(rf"(?<![\w.]){re.escape(token[0])}(?![\w.])", lambda _: new, text)
    return text[: token.start()] + new + text[token.end() :]


def damaged_bytes(original, rng):
    data = bytearray(original)
    used = [at for at in range(0, len(data) - 3, 4) if any(data[at : at + 4])]
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.choice(used) if rng.random() < 0.8 else 4 * rng.randrange(len(data) // 4)
        (word,) = struct.unpack_from("<I", data, at)
        flipped, other = (
            word ^ 1 << rng.randrange(32),
            struct.unpack_from("<I", data, rng.choice(used)),
        )
        new = rng.choice([rng.choice(_WORDS), flipped, flipped, *other, word + 1 & 0xFFFFFFFF])
        struct.pack_into("<I", data, at, new)
        _reseal(original, data, at)
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


def _reseal(original, data, damaged):
    """Mends the checksum of a PDI's or CDO's header, behind which a reader would not look."""
    for size in (5, 16, 32):
        for start in range(max(0, damaged - 4 * (size - 2)), damaged + 1, 4):
            if start + 4 * size <= len(data):
                *words, seal = struct.unpack_from(f"<{size}I", original, start)
                if seal == checksum(words):
                    words = struct.unpack_from(f"<{size - 1}I", data, start)
                    struct.pack_into("<I", data, start + 4 * (size - 1), checksum(words))
