"""Lowers memrefs: where they come from, their views, and loads and stores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from tilewright.backends.mlir_to_llvm import values
from tilewright.backends.mlir_to_llvm.control import apply_map, first_element, loop_nest
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Label, Table
from tilewright.backends.mlir_to_llvm.values import INDEX, MemRef, Value, llvm_type, stored_type
from tilewright.diagnostics import DesignError
from tilewright.ir import types
from tilewright.ir.dialects import aie, std

TABLE = Table()

Numbers = Sequence[int | str]


def element_type(memref: SSAValue) -> Attribute:
    return memref.type.element_type  # type: ignore[attr-defined, no-any-return]


def dense(code: Emitter, base: str, sizes: Numbers, offset: int | str = 0) -> MemRef:
    strides: list[int | str] = [1] if sizes else []
    for size in reversed(sizes[1:]):
        strides.insert(0, code.multiply(strides[0], size))
    return MemRef(base, offset, tuple(sizes), tuple(strides))


def _mixed(code: Emitter, fixed: Iterable[int], dynamic: Iterable[SSAValue]) -> list[int | str]:
    rest = iter(dynamic)
    return [code.number(next(rest)) if n in (DYNAMIC_INDEX, -(2**63)) else n for n in fixed]


def _linear(code: Emitter, memref: MemRef, indices: Numbers) -> int | str:
    offset = memref.offset
    for index, stride in zip(indices, memref.strides, strict=True):
        offset = code.add(offset, code.multiply(index, stride))
    return offset


def address(code: Emitter, value: SSAValue, indices: Numbers) -> str:
    memref, element = code.memref(value), element_type(value)
    offset = _linear(code, memref, indices)
    if isinstance(offset, int):  # In bytes, so that neighbouring accesses can share a check.
        distance = offset * -(-types.bits_of(element) // 8)
        return code.emit(f"getelementptr i8, ptr {memref.base}, {INDEX} {distance}")
    return code.emit(f"getelementptr {stored_type(element)}, ptr {memref.base}, {INDEX} {offset}")


def _alignment(type_: str) -> int:
    return 1 if type_.startswith("[") else min(4, -(-values.element_bits(type_) // 8))


def load(code: Emitter, type_: Attribute, pointer: str) -> str:
    stored = stored_type(type_)
    value = code.emit(f"load {stored}, ptr {pointer}, align {_alignment(stored)}")
    return code.resize(value, stored, llvm_type(type_))


def store(code: Emitter, type_: Attribute, value: str, pointer: str) -> None:
    stored = stored_type(type_)
    value = code.resize(value, llvm_type(type_), stored)
    code.do(f"store {stored} {value}, ptr {pointer}, align {_alignment(stored)}")


def indices_of(code: Emitter, op: Any) -> list[int | str]:
    if op.name.startswith("affine.") and op.map is not None:
        return apply_map(code, op.map.data, op.indices)
    return [code.number(index) for index in op.indices]


@TABLE.lowers("memref.load", "affine.load")
def _load(code: Emitter, op: Any) -> str:
    code.mark(op, "access")
    return load(code, op.results[0].type, address(code, op.memref, indices_of(code, op)))


@TABLE.lowers("memref.store", "affine.store")
def _store(code: Emitter, op: Any) -> None:
    code.mark(op, "access")
    pointer = address(code, op.memref, indices_of(code, op))
    store(code, op.value.type, code.scalar(op.value), pointer)


@TABLE.lowers("aie.buffer")
def _buffer(code: Emitter, op: aie.BufferOp) -> Value:
    return values.unflatten(iter([code.machine.buffer(code, op)]), op.result.type)


@TABLE.lowers("memref.alloca", "memref.alloc")
def _allocate(code: Emitter, op: Any) -> MemRef:
    """A core has no heap, so both kinds lie on its stack."""
    type_: MemRefType = op.results[0].type
    sizes, element = (
        _mixed(code, type_.get_shape(), op.dynamic_sizes),
        stored_type(type_.element_type),
    )
    count: int | str = 1
    for size in sizes:
        count = code.multiply(count, size)
    code.mark(op, "access")
    if isinstance(count, int):
        return dense(
            code, code.emit_at_entry(f"alloca [{count} x {element}], align 64", "alloca"), sizes
        )
    return dense(code, code.emit(f"alloca {element}, {INDEX} {count}, align 64", "alloca"), sizes)


@TABLE.lowers("memref.dealloc", "aie.debug")
def _nothing(code: Emitter, op: Operation) -> None:
    return None


@TABLE.lowers("memref.get_global")
def _global(code: Emitter, op: Any) -> Value:
    name = op.name_.string_value()
    definition = code.module.symbol(name)
    if isinstance(definition, aie.BufferOp):
        return code.get(definition.result)
    if not isinstance(definition, std.GlobalOp):
        raise DesignError(f"'{name}' is not a memref.global")
    size, value = types.byte_size(definition.type), "zeroinitializer"
    if isinstance(definition.initial_value, DenseIntOrFPElementsAttr):
        data = types.contents_of(definition.initial_value)
        value = (
            'c"'
            + "".join(f"\\{byte:02X}" for byte in (data * (size // len(data) + 1))[:size])
            + '"'
        )
    symbol = code.module.name_of(definition, name)
    kind = "constant" if definition.constant else "global"
    code.module.declare(symbol, f"@{symbol} = internal {kind} [{size} x i8] {value}, align 64")
    return values.unflatten(iter([f"@{symbol}"]), op.results[0].type)


@TABLE.lowers("memref.assume_alignment", "memref.memory_space_cast")
def _same(code: Emitter, op: Operation) -> list[Value]:
    return [code.get(op.operands[0]) for _ in op.results]


@TABLE.lowers("memref.cast")
def _cast(code: Emitter, op: std.CastOp) -> MemRef:
    source, result = code.memref(op.input), op.result.type
    if isinstance(result, MemRefType) and len(source.sizes) != result.get_num_dims():
        return dense(code, source.base, result.get_shape(), source.offset)
    return source


def _slicing(code: Emitter, op: Any) -> list[list[int | str]]:
    return [
        _mixed(code, getattr(op, f"static_{name}").get_values(), getattr(op, name))
        for name in ("offsets", "sizes", "strides")
    ]


@TABLE.lowers("memref.subview")
def _subview(code: Emitter, op: Any) -> MemRef:
    source = code.memref(op.source)
    offsets, sizes, steps = _slicing(code, op)
    strides = [code.multiply(a, b) for a, b in zip(source.strides, steps, strict=True)]
    # A result of lower rank leaves out dimensions of size 1.
    wanted, kept = list(op.result.type.get_shape()), []
    for dimension, size in enumerate(op.static_sizes.get_values()):
        if wanted and (size != 1 or wanted[0] == 1):
            kept.append(dimension)
            wanted.pop(0)
    offset = _linear(code, source, offsets)
    view = MemRef(
        source.base, offset, tuple(sizes[d] for d in kept), tuple(strides[d] for d in kept)
    )
    return _as_typed(code, view, op.result.type)


def _as_typed(code: Emitter, view: MemRef, type_: Attribute) -> MemRef:
    """Moves an offset that the type does not admit into the pointer."""
    if values.layout_of(type_)[0] != 0:
        return view
    return MemRef(first_element(code, view, type_), 0, view.sizes, view.strides)


@TABLE.lowers("memref.reinterpret_cast")
def _reinterpret(code: Emitter, op: Any) -> MemRef:
    offsets, sizes, strides = _slicing(code, op)
    view = MemRef(code.memref(op.source).base, offsets[0], tuple(sizes), tuple(strides))
    return _as_typed(code, view, op.result.type)


@TABLE.lowers("memref.view")
def _view(code: Emitter, op: Any) -> MemRef:
    base = address(code, op.source, [code.number(op.byte_shift)])
    return dense(code, base, _mixed(code, op.result.type.get_shape(), op.sizes))


def _groups(op: Any) -> list[list[int]]:
    return [[number.value.data for number in group] for group in op.reassociation]


@TABLE.lowers("memref.collapse_shape")
def _collapse(code: Emitter, op: Any) -> MemRef:
    source = code.memref(op.src)
    sizes, strides = [], []
    for group in _groups(op):
        size: int | str = 1
        for dimension in group:
            size = code.multiply(size, source.sizes[dimension])
        innermost = next((d for d in reversed(group) if source.sizes[d] != 1), group[-1])
        sizes.append(size)
        strides.append(source.strides[innermost])
    return MemRef(source.base, source.offset, tuple(sizes), tuple(strides))


@TABLE.lowers("memref.expand_shape")
def _expand(code: Emitter, op: Any) -> MemRef:
    source = code.memref(op.src)
    sizes = _mixed(code, op.static_output_shape.get_values(), op.output_shape)
    strides: list[int | str] = [1] * len(sizes)
    for stride, group in zip(source.strides, _groups(op), strict=True):
        for dimension in reversed(group):
            strides[dimension], stride = stride, code.multiply(stride, sizes[dimension])
    return MemRef(source.base, source.offset, tuple(sizes), tuple(strides))


@TABLE.lowers("memref.dim")
def _dimension(code: Emitter, op: Any) -> str:
    sizes, which, result = code.memref(op.source).sizes, code.number(op.index), "0"
    for dimension, size in enumerate(sizes):
        chosen = code.emit(f"icmp eq {INDEX} {which}, {dimension}")
        result = code.emit(f"select i1 {chosen}, {INDEX} {size}, {INDEX} {result}")
    return result


@TABLE.lowers("memref.rank")
def _rank(code: Emitter, op: Operation) -> str:
    return str(len(code.memref(op.operands[0]).sizes))


@TABLE.lowers("memref.extract_strided_metadata")
def _metadata(code: Emitter, op: Operation) -> list[Value]:
    source = code.memref(op.operands[0])
    numbers = (source.offset, *source.sizes, *source.strides)
    return [MemRef(source.base, 0, (), ()), *map(str, numbers)]


@TABLE.lowers("memref.extract_aligned_pointer_as_index")
def _pointer(code: Emitter, op: Operation) -> str:
    return code.emit(f"ptrtoint ptr {code.memref(op.operands[0]).base} to {INDEX}")


@TABLE.lowers("memref.copy")
def _copy(code: Emitter, op: std.CopyOp) -> None:
    sides = (op.destination, op.source)
    sizes, element = code.memref(op.source).sizes, element_type(op.source)
    code.mark(op, "access")
    packed = dense(code, "", sizes).strides
    if types.element_count(op.source.type) and all(code.memref(v).strides == packed for v in sides):
        pointers = [("ptr", first_element(code, code.memref(v), v.type)) for v in sides]
        size = str(types.byte_size(op.source.type))
        code.call("void", "llvm.memmove.p0.p0.i64", *pointers, ("i64", size), ("i1", "false"))
        return

    def copy_one(counters: list[Value], after: Label) -> None:
        indices = [str(counter) for counter in counters]
        code.mark(op, "access")
        value = load(code, element, address(code, op.source, indices))
        store(code, element, value, address(code, op.destination, indices))
        code.jump(after)

    loop_nest(code, op, [(0, size, 1) for size in sizes], copy_one)
