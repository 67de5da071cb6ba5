"""The short names of element types that scripts take on their command lines."""

from __future__ import annotations

from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from aie._errors import misuse

dtype_map: dict[str, Any] = {
    "bf16": bfloat16,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "f32": np.float32,
}


def str_to_dtype(dtype_str: str) -> Any:
    if dtype_str not in dtype_map:
        raise misuse(f"no type is called '{dtype_str}'", help=f"use one of {', '.join(dtype_map)}")
    return dtype_map[dtype_str]


def dtype_to_str(dtype: Any) -> str:
    names = [name for name, known in dtype_map.items() if known == dtype]
    if not names:
        raise misuse(f"{dtype!r} has no short name", help=f"these have: {', '.join(dtype_map)}")
    return names[0]
