"""Moving vectors between arrays and values. Arithmetic on them is that of `arith`."""

from __future__ import annotations

from typing import Any

from aie.ir import VectorType
from aie.ir._graph import as_value
from aie.ir._values import coerce, standard_op


def load(result: VectorType, base: Any, indices: Any, **ignored: object) -> Any:
    return standard_op("vector.load", [base, *as_value(base).indices(indices)], result)


def store(value_to_store: Any, base: Any, indices: Any, **ignored: object) -> Any:
    return standard_op("vector.store", [value_to_store, base, *as_value(base).indices(indices)])


def broadcast(vector: VectorType, source: Any, **ignored: object) -> Any:
    element = coerce(source, vector.element_type, "the broadcast value")
    return standard_op("vector.broadcast", [element], vector)
