"""Rewrites a kernel into the form that the rest expects.

Branches become `scf.if`, and atomics loads and stores.
A block is moved in the order in which it lies in memory, a `dot` adds to what its result is added
to, and halves are summed in float32.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tilewright.triton.scalars import HALVES
from tilewright.triton.steering import ACCESSES, is_zero
from tilewright.triton.ttir import BYTES, Block, Op, Value

ATOMIC = "atomic_rmw_op"  # The property of a store that combines with what is there.
OLD_VALUE = "old_value"  # That of a load which gives an atomic's result.
_TO_NEAREST = "1"
# A function of these alone means the same in any type of float, but for its rounding.
_ON_FLOATS = "addf subf mulf divf negf cmpf maxnumf minnumf maximumf minimumf select"
_ANY_FLOAT = {*(f"arith.{name}" for name in _ON_FLOATS.split()), "math.absf", "math.fma"}
# These rise by one where an operand does, at least for the most part.
_ON_INDICES = "addi subi remsi minsi maxsi extsi trunci select"
_KEEPS_STEPS = {f"arith.{name}" for name in _ON_INDICES.split()}
_KEEPS_STEPS |= {"tt.addptr", "tt.broadcast", "tt.bitcast"}


def normalise(function: Op) -> Op:
    entry = function.regions[0]
    if len(function.regions) > 1:
        blocks = {block.label: block for block in function.regions}
        function.regions = [Block(entry.arguments, _structured(entry, blocks, {}))]
    used = Counter(value for op in function.walk() for value in op.operands)
    for op in function.walk():
        if op.name == "tt.atomic_rmw" and op.result not in used:
            op.name, op.results = "tt.store", []
        elif op.name == "tt.fp_to_fp" and op.properties.get("rounding", _TO_NEAREST) == _TO_NEAREST:
            op.name = "arith.truncf"  # Which here rounds from any type of float to any other.
        elif op.name == "tt.reshape" and op.result.shape == op.operands[0].shape:
            op.name = "tt.broadcast"  # Which ties its axes, where a reshape would pin them.
    contiguous = _contiguous_dimensions(function)
    for block in [block for op in function.walk() for block in op.regions]:
        _fold_sums(block, used)
        block.ops = [new for op in block.ops for new in _rewritten(op, contiguous)]
    return function


def _rewritten(op: Op, contiguous: dict[Value, set[int]]) -> list[Op]:
    if op.name in ("tt.reduce", "tt.scan"):
        return _in_float32(op)
    if op.name in ("tt.atomic_rmw", "tt.atomic_cas"):
        return _load_and_store(op)
    if op.name in ACCESSES and ATOMIC not in op.properties:
        return _in_memory_order(op, contiguous.get(op.operands[0], set()))
    return [op]


def _unary(name: str, source: Value, result: Value, near: Op, **properties: str) -> Op:
    result.op = Op(name, [source], near.location, properties, [result])
    return result.op


def _load_and_store(op: Op) -> list[Op]:
    pointers, old = op.operands[0], op.result
    old.op = load = Op("tt.load", [pointers], op.location, {OLD_VALUE: ""}, [old])
    op.results = []
    if op.name == "tt.atomic_rmw":
        load.operands += op.operands[2:]
        op.name = "tt.store"
        return [load, op]
    bits = [Value(f"i{8 * BYTES.get(old.element, 8)}", old.shape) for _ in range(2)]
    casts = [
        _unary("arith.bitcast", old, bits[0], op),
        _unary("arith.bitcast", op.operands[1], bits[1], op),
    ]
    is_equal = Value("i1", old.shape)
    is_equal.op = Op("arith.cmpi", bits, op.location, {"predicate": "0"}, [is_equal])
    op.name, op.operands = "tt.store", [pointers, op.operands[2], is_equal]
    return [load, *casts, is_equal.op, op]


def _fold_sums(block: Block, used: Counter[Value]) -> None:
    for op in [op for op in block.ops if op.name in ("arith.addf", "arith.addi")]:
        for product, other in (op.operands, op.operands[::-1]):
            dot = product.op
            if dot in block.ops and dot.name == "tt.dot" and used[product] == 1:
                if is_zero(dot.operands[2]):
                    op.name, op.location = dot.name, dot.location
                    op.operands = [*dot.operands[:2], other]
                    block.ops.remove(dot)
                    break


def _in_float32(op: Op) -> list[Op]:
    """Triton leaves the order of a reduction or a scan open, and so its partial results. Rounding
    each to a half would lose several bits of the result, so only that is rounded."""
    body = op.regions[0]
    inner = {value for each in body.ops for value in each.results} | {*body.arguments}
    on_halves = [each for each in body.ops[:-1] if _halves([*each.operands, *each.results])]
    if not _halves(op.operands) or any(each.name not in _ANY_FLOAT for each in on_halves):
        return [op]
    before, after = [], []
    for user in (op, *body.ops):
        for n, value in enumerate(user.operands):
            if value.element in HALVES and value not in inner:
                user.operands[n] = Value("f32", value.shape)
                before.append(_unary("arith.extf", value, user.operands[n], op))
    for value in _halves([*inner]):
        value.element = "f32"
    for n, value in enumerate(op.results):
        if value.element in HALVES:
            op.results[n] = Value("f32", value.shape, op=op)
            after.append(_unary("arith.truncf", op.results[n], value, op))
    return [*before, op, *after]


def _halves(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if value.element in HALVES]


def _contiguous_dimensions(function: Op) -> dict[Value, set[int]]:
    """Along which dimensions integers and pointers seem to rise by one. Only speed rests on it."""
    found: dict[Value, set[int]] = {}
    for op in function.walk():
        given = [found.get(value, set()) for value in op.operands]
        if op.name == "tt.make_range":
            found[op.result] = {0} if op.result.shape[0] > 1 else set()
        elif op.name in _KEEPS_STEPS:
            found[op.result] = set().union(*given)
        elif op.name == "tt.expand_dims":
            found[op.result] = {n + (n >= op.number("axis")) for n in given[0]}
        elif op.name == "tt.trans":
            found[op.result] = set(map(op.numbers("order").index, given[0]))
        elif op.name == "scf.for":
            for values in (op.regions[0].arguments[1:], op.results):
                found.update(zip(values, given[3:], strict=True))
    return found


def _in_memory_order(op: Op, contiguous: set[int]) -> list[Op]:
    """A DMA is fast along rows only, so the core transposes a block that lies otherwise."""
    shape = op.operands[0].shape
    if not contiguous or all(size == 1 for size in shape[max(contiguous) + 1 :]):
        return [op]
    order = list(range(len(shape)))
    order[-1], order[max(contiguous)] = max(contiguous), order[-1]
    swapped, text = tuple(shape[n] for n in order), f"array<i32: {', '.join(map(str, order))}>"
    given, ops = op.operands, [op]
    op.operands = [Value(value.element, swapped, value.is_pointer) for value in given]
    ops[:0] = (
        _unary("tt.trans", a, b, op, order=text) for a, b in zip(given, op.operands, strict=True)
    )
    if op.results:
        result, op.results = op.result, [Value(op.result.element, swapped, op=op)]
        ops.append(_unary("tt.trans", op.result, result, op, order=text))
    return ops


def _structured(block: Block, blocks: dict[str, Block], copies: dict[Value, Value]) -> list[Op]:
    """All that runs from `block` on. Triton branches only for a `return`, and never backwards."""
    *ops, end = (op.clone(copies) for op in block.ops)

    def follow(label: str, values: list[Value]) -> list[Op]:
        passed = dict(zip(blocks[label].arguments, values, strict=True))
        return _structured(blocks[label], blocks, copies | passed)

    if end.name == "cf.br":
        return ops + follow(end.successors[0], end.operands)
    if end.name == "cf.cond_br":
        split = 1 + end.numbers("operandSegmentSizes")[1]
        arms = zip(end.successors, (end.operands[1:split], end.operands[split:]), strict=True)
        regions = [Block(ops=[*follow(*arm), Op("scf.yield", [])]) for arm in arms]
        end = Op("scf.if", end.operands[:1], end.location, regions=regions)
    return [*ops, end]
