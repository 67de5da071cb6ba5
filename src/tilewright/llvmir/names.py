"""How LLVM spells names and strings."""

from __future__ import annotations

import re

_BARE = re.compile(r"[-a-zA-Z$._][-\w$.]*|\d+", re.ASCII)
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")


def escape(text: str) -> str:
    """What stands between the quotes of a string."""
    data = text.encode(errors="surrogateescape")
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)


def unescape(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode())

    if "\\" not in text:
        return text
    return _ESCAPE.sub(byte, text.encode()).decode(errors="surrogateescape")


def quoted(name: str) -> str:
    """A name as it follows its sigil, in quotes if it needs them."""
    return name if _BARE.fullmatch(name) else f'"{escape(name)}"'


def unquoted(spelling: str) -> str:
    return unescape(spelling[1:-1]) if spelling[0] == '"' else spelling


def mangled(type_: str) -> str:
    """A scalar or vector type as it is spelt in the name of an intrinsic."""
    names = {"bfloat": "bf16", "half": "f16", "float": "f32", "double": "f64"}
    lanes, _, element = type_.strip("<>").rpartition(" x ")
    return (f"v{lanes}" if lanes else "") + names.get(element, element)


def source_name(mangled: str) -> str:
    """The last identifier in a mangled name, which for a variable is its own."""
    if not mangled.startswith("_Z"):
        return mangled.rpartition(".")[2]
    name, rest = mangled, mangled
    while match := re.search(r"\d+", rest):
        end = match.end() + int(match[0])
        name, rest = rest[match.end() : end] or name, rest[end:]
    return name
