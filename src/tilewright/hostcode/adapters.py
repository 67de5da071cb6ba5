"""Joins a body's calls to kernels whose C++ parameters need not match the declared ones.

An AIE core passes pointers in one row of registers and scalars in another, so designs work there
although they mix up the order or the widths. Each call goes through an adapter that does the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilewright import llvmir
from tilewright.hostcode.assembly import plain_signature
from tilewright.hostcode.image import ADAPTER_PREFIX, Import
from tilewright.hostcode.sizes import host_bits
from tilewright.llvmir import Block, Builder, Call, Function, Parameter, Type, Value
from tilewright.llvmir.types import I8, I64, POINTER, VOID, array, integer
from tilewright.llvmir.values import NULL, symbol, zero


def _unnamed(type_: Type) -> Type:
    return replace(type_, name="", members=tuple(map(_unnamed, type_.members)))


def declaration(function: Function) -> Function:
    """All that a caller in another module needs, with none of this module's named types."""
    plain = plain_signature(function)
    parameters = [
        Parameter(_unnamed(type_), "", {"sret": I8} if "sret" in attributes else attributes)
        for type_, _, attributes in plain.parameters
    ]
    return replace(plain, returns=_unnamed(plain.returns), parameters=parameters)


def _convert(b: Builder, value: Value, want: Type) -> Value:
    """Keeps the bits, as a register does."""
    if value.type == want:
        return value
    have_bits, want_bits = host_bits(value.type), host_bits(want)
    if not have_bits or not want_bits or POINTER in (value.type, want):
        return zero(want)
    value = b.cast("bitcast", value, integer(have_bits))
    if have_bits != want_bits:
        cast = "trunc" if want_bits < have_bits else "zext" if have_bits == 1 else "sext"
        value = b.cast(cast, value, integer(want_bits))
    return b.cast("bitcast", value, want)


def _call(b: Builder, adapter: Function, callee: Function) -> Value:
    pointers: list[Value] = []
    scalars: list[Value] = []
    for given in adapter.parameters:
        if given.type.is_vector:  # The kernel's ABI passes vectors through memory.
            pointers.append(b.alloca(given.type, align=64))
            b.store(given.value, pointers[-1])
        else:
            (pointers if given.type == POINTER else scalars).append(given.value)
    arguments, result_slot = [], None
    for want, _, attributes in callee.parameters:
        if "sret" in attributes:
            arguments.append(result_slot := b.alloca(array(32, I64), align=64))
        elif want == POINTER:
            arguments.append(pointers.pop(0) if pointers else NULL)
        else:
            arguments.append(_convert(b, scalars.pop(0), want) if scalars else zero(want))
    call = Call(
        "call",
        callee.returns,
        arguments,
        callee=symbol(callee.name),
        attributes=[parameter.attributes for parameter in callee.parameters],
        result_attributes=callee.result_attributes,
    )
    result = b.insert(call)
    if callee.returns != VOID:
        return _convert(b, result, adapter.returns)
    if result_slot and adapter.returns != VOID:
        return b.load(adapter.returns, result_slot)
    return zero(adapter.returns)


def define_all(imports: Sequence[Import], callees: Sequence[Function | None]) -> Iterator[Function]:
    """The callees' declarations, and an adapter for each import."""
    yield from filter(None, callees)
    for index, (declared, callee) in enumerate(zip(imports, callees, strict=True)):
        b, returns = Builder("v"), llvmir.parse_type(declared.returns)
        types = map(llvmir.parse_type, declared.parameters)
        parameters = [Parameter(type_, f"a{n}") for n, type_ in enumerate(types)]
        body = [Block("entry", b.into)]
        adapter = Function(
            f"{ADAPTER_PREFIX}{index}", returns, parameters, body, linkage="internal"
        )
        result = _call(b, adapter, callee) if callee else zero(returns)
        b.op("ret", *([] if returns == VOID else [result]))
        yield adapter
