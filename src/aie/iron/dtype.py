"""The short names of element types that scripts take on their command lines."""

from __future__ import annotations

from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from aie._errors import misuse

_NUMPY_NAMES = {"bf16": "bfloat16", "i8": "int8", "i16": "int16", "i32": "int32", "f32": "float32"}
_ADVICE = f"the short names are {', '.join(_NUMPY_NAMES)}"


def str_to_dtype(dtype_str: str) -> Any:
    if dtype_str not in _NUMPY_NAMES:
        raise misuse(f"no type is called '{dtype_str}'", help=_ADVICE)
    return bfloat16 if dtype_str == "bf16" else np.dtype(_NUMPY_NAMES[dtype_str]).type


def dtype_to_str(dtype: Any) -> str:
    for short, name in _NUMPY_NAMES.items():
        if name == np.dtype(dtype).name:
            return short
    raise misuse(f"{dtype!r} has no short name", help=_ADVICE)


def __getattr__(name: str) -> Any:
    if name == "dtype_map":
        return {short: str_to_dtype(short) for short in _NUMPY_NAMES}
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
