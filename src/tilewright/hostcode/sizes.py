"""The sizes of LLVM's types on this computer, whose pointers are wider than a core's."""

from __future__ import annotations

from tilewright.llvmir import Type

_POINTER_BITS = 64


def host_bits(type_: Type) -> int:
    """Of a scalar, a vector or an array of them. A structure has none here."""
    if type_.kind in ("vector", "array"):
        return type_.count * host_bits(type_.members[0])
    return _POINTER_BITS if type_.kind == "ptr" else type_.scalar_bits


def least_bytes(type_: Type) -> int:
    """Of any type, not counting the padding in structures."""
    if type_.members:
        return type_.count * sum(map(least_bytes, type_.members))
    return host_bits(type_) // 8
