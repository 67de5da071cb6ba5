"""Moving vectors between arrays and values. Arithmetic on them is that of `arith`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aie._errors import misuse
from aie.ir import AffineMap, Type, VectorType
from aie.ir._graph import as_value
from aie.ir._values import coerce, dense_array, standard_op


def load(result: VectorType, base: Any, indices: Any, **ignored: object) -> Any:
    return standard_op("vector.load", [base, *as_value(base).indices(indices)], result)


def store(value_to_store: Any, base: Any, indices: Any, **ignored: object) -> Any:
    return standard_op("vector.store", [value_to_store, base, *as_value(base).indices(indices)])


def broadcast(vector: VectorType, source: Any, **ignored: object) -> Any:
    element = coerce(source, vector.element_type, "the broadcast value")
    return standard_op("vector.broadcast", [element], vector)


def _transfer(
    name: str,
    groups: Sequence[Sequence[Any]],
    permutation_map: AffineMap,
    in_bounds: Sequence[bool],
    *results: Type,
) -> Any:
    return standard_op(
        name,
        [value for group in groups for value in group],
        *results,
        permutation_map=permutation_map,
        in_bounds=[bool(flag) for flag in in_bounds],
        operandSegmentSizes=dense_array("i32", [len(group) for group in groups]),
    )


def transfer_read(
    vector: VectorType,
    base: Any,
    indices: Any,
    permutation_map: AffineMap,
    padding: Any,
    in_bounds: Sequence[bool],
    *,
    mask: Any = None,
    **ignored: object,
) -> Any:
    """Lanes past the end of a dimension that is not `in_bounds` get `padding`."""
    fill = coerce(padding, vector.element_type, "the padding")
    groups = [base], as_value(base).indices(indices), [fill], [] if mask is None else [mask]
    return _transfer("vector.transfer_read", groups, permutation_map, in_bounds, vector)


def transfer_write(
    result: Type | None,
    value_to_store: Any,
    base: Any,
    indices: Any,
    permutation_map: AffineMap,
    in_bounds: Sequence[bool],
    *,
    mask: Any = None,
    **ignored: object,
) -> Any:
    """Lanes past the end of a dimension that is not `in_bounds` are left out."""
    if result is not None:
        raise misuse("a write to a memref has no result", help="pass None as the first argument")
    at = as_value(base).indices(indices)
    groups = [value_to_store], [base], at, [] if mask is None else [mask]
    return _transfer("vector.transfer_write", groups, permutation_map, in_bounds)


LoadOp, StoreOp, BroadcastOp = load, store, broadcast
TransferReadOp, TransferWriteOp = transfer_read, transfer_write
