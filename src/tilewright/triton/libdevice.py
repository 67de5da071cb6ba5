"""What stands in for `triton.language.extra.libdevice`. Every function computes in float32."""

from __future__ import annotations

from typing import Any

from triton.language import core

from tilewright.triton.scalars import LIBDEVICE, LIBDEVICE_TESTS


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)

    def call(*arguments: Any, _semantic: Any = None) -> Any:
        # Triton looks up every name that a module imports, so only a call may fail.
        if name not in LIBDEVICE:
            raise NotImplementedError(f"libdevice.{name} is not supported on the NPU")
        count = sum(f"{{{n}}}" in LIBDEVICE[name] for n in range(3))
        if len(arguments) != count:
            raise TypeError(f"libdevice.{name} takes {count} arguments, not {len(arguments)}")
        floats = [_semantic.cast(_semantic.to_tensor(x), core.float32) for x in arguments]
        result = core.int1 if name in LIBDEVICE_TESTS else core.float32
        forms = {(core.float32,) * count: (name, result)}
        return core.extern_elementwise("", "", floats, forms, is_pure=True, _semantic=_semantic)

    call.__name__ = name
    return core.extern(call)
