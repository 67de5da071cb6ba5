"""The recurrences of state space models, for one head and a block of rows a call.

Each is `(block, head, final, y, valid, number)`. Block `number` takes the state from `head` if it
is the first of `blocks`, runs its first `valid` rows, and copies the state to `final`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

from aie.iron.kernel import ExternalFunction
from aie.iron.kernels._common import array, bind, contract_of, integers, require_sizes
from aie.utils._tolerance import Tolerance

Array = NDArray[Any]
_TOLERANCE = Tolerance.relative(2**-8, range_frac=1e-5, note="y is rounded to bfloat16 once")


def _recurrence(
    name: str, sizes: tuple[int, int, int, int], macros: dict[str, int], reference: Any
) -> ExternalFunction:
    block, head, state, results = sizes

    def sample(random: np.random.Generator, calls: int) -> list[Array]:
        heads = random.standard_normal((calls, head), np.float32)
        heads[:, 1] = -abs(heads[:, 1])  # The state must decay.
        return [random.standard_normal((calls, block), np.float32).astype(bfloat16), heads]

    arrays = (block, bfloat16), (head, np.float32), (state, np.float32), (results, bfloat16)
    return bind(
        name,
        "recurrences.cc",
        [*(array(*each) for each in arrays), *integers(2)],
        *(f"-D{macro}={value}" for macro, value in {name.upper(): 1, **macros}.items()),
        contract=contract_of("iioopn", reference, _TOLERANCE, call_index=5, sample=sample),
    )


def selective_scan(
    *, rows: int = 16, head_dim: int = 16, state: int = 32, blocks: int = 1
) -> ExternalFunction:
    """Mamba2. A block is x, each row's B and C, and dt; a head is dt's bias, A, D and the state."""
    require_sizes("selective_scan", 1, rows=rows, blocks=blocks)
    require_sizes("selective_scan", 16, head_dim=head_dim, state=state)
    held = head_dim * state
    return _recurrence(
        "selective_scan",
        (rows * (head_dim + 2 * state + 1), 3 + held, held, rows * head_dim),
        {"ROWS": rows, "HEIGHT": head_dim, "WIDTH": state, "BLOCKS": blocks},
        partial(selective_scan_ref, rows=rows, head_dim=head_dim, state=state, blocks=blocks),
    )


def gated_delta_rule(
    *, rows: int = 16, key_dim: int = 32, value_dim: int = 16, blocks: int = 1
) -> ExternalFunction:
    """Gated DeltaNet. A block is q, k, v, a and b; a head is the bias of a, A and the state."""
    require_sizes("gated_delta_rule", 1, rows=rows, blocks=blocks)
    require_sizes("gated_delta_rule", 16, key_dim=key_dim, value_dim=value_dim)
    held = key_dim * value_dim
    return _recurrence(
        "gated_delta_rule",
        (rows * (2 * key_dim + value_dim + 2), 2 + held, held, rows * value_dim),
        {"ROWS": rows, "HEIGHT": key_dim, "WIDTH": value_dim, "BLOCKS": blocks},
        partial(
            gated_delta_rule_ref, rows=rows, key_dim=key_dim, value_dim=value_dim, blocks=blocks
        ),
    )


def _scanned(
    step: Callable[..., Array],
    inputs: tuple[Any, Any],
    widths: list[int],
    shape: tuple[int, int],
    counts: tuple[int, int, int, int],
) -> tuple[Array, Array]:
    """`step(state, the head's numbers, a row of each part)` changes the state, and gives y."""
    rows, valid, blocks, results = counts
    data = np.asarray(inputs[0], np.float64).reshape(-1, rows * sum(widths))
    heads = np.array(inputs[1], np.float64).reshape(len(data), -1)
    numbers, starts = np.split(heads, [-shape[0] * shape[1]], axis=1)
    finals, y = np.empty_like(starts), np.zeros((len(data), rows, results))
    for call, block in enumerate(data):
        state = starts[call - call % blocks].reshape(shape)
        parts = np.split(block, rows * np.cumsum(widths[:-1]))
        for row in range(min(valid, rows)):
            y[call, row] = step(state, numbers[call], *(p.reshape(rows, -1)[row] for p in parts))
        finals[call] = state.ravel()
    return finals.astype(np.float32), y.reshape(len(data), -1).astype(bfloat16)


def selective_scan_ref(
    block: Any, head: Any, valid: int, *, rows: int, head_dim: int, state: int, blocks: int
) -> tuple[Array, Array]:
    def step(held: Array, numbers: Array, x: Array, both: Array, dt: Array) -> Array:
        time = np.logaddexp(0, dt + numbers[0])
        held[:] = held * np.exp(time * numbers[1]) + np.outer(time * x, both[:state])
        return np.asarray(held @ both[state:] + numbers[2] * x)

    counts = rows, int(valid), blocks, head_dim
    return _scanned(step, (block, head), [head_dim, 2 * state, 1], (head_dim, state), counts)


def gated_delta_rule_ref(
    block: Any, head: Any, valid: int, *, rows: int, key_dim: int, value_dim: int, blocks: int
) -> tuple[Array, Array]:
    def step(held: Array, numbers: Array, q: Array, k: Array, v: Array, *gates: Array) -> Array:
        query, key = (each / np.sqrt(each @ each + 1e-6) for each in (q, k))
        held *= np.exp(numbers[1] * np.logaddexp(0, gates[0] + numbers[0]))
        held += np.outer(key, (v - key @ held) * np.exp(-np.logaddexp(0, -gates[1])))
        return np.asarray(query @ held / np.sqrt(key_dim))

    widths, counts = [key_dim, key_dim, value_dim, 1, 1], (rows, int(valid), blocks, value_dim)
    return _scanned(step, (block, head), widths, (key_dim, value_dim), counts)
