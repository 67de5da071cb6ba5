"""Joins a body's calls to kernels whose C++ parameters need not match the declared ones.

An AIE core passes pointers in one row of registers and scalars in another, so designs work there
although they mix up the order or the widths. Each call goes through an adapter that does the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.hostcode.assembly import plain_parameter, plain_result
from tilewright.hostcode.image import Import
from tilewright.llvmir import reader


class Callee(NamedTuple):
    name: str
    returns: str
    parameters: tuple[str, ...]


class _Adapter:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def emit(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def convert(self, value: str, have: str, want: str) -> str:
        """Keeps the bits, as a register does."""
        if have == want:
            return value
        have_bits, want_bits = reader.type_bits(have), reader.type_bits(want)
        if not have_bits or not want_bits or "ptr" in (have, want):
            return "zeroinitializer"
        value = self.emit(f"bitcast {have} {value} to i{have_bits}")
        if have_bits != want_bits:
            cast = "trunc" if want_bits < have_bits else "zext" if have_bits == 1 else "sext"
            value = self.emit(f"{cast} i{have_bits} {value} to i{want_bits}")
        return self.emit(f"bitcast i{want_bits} {value} to {want}")

    def call(self, declared: Import, callee: Callee) -> str:
        pointers, scalars = [], []
        for index, type_ in enumerate(declared.parameters):
            if type_.startswith("<"):  # The kernel's ABI passes vectors through memory.
                pointers.append(self.emit(f"alloca {type_}, align 64"))
                self.lines.append(f"store {type_} %a{index}, ptr {pointers[-1]}")
            elif type_ == "ptr":
                pointers.append(f"%a{index}")
            else:
                scalars.append((f"%a{index}", type_))
        arguments, result_slot = [], None
        for parameter in callee.parameters:
            want = reader.type_in(parameter)
            if " sret(" in parameter:
                result_slot = self.emit("alloca [32 x i64], align 64")
                arguments.append(f"ptr sret(i8) {result_slot}")
            elif want == "ptr":
                arguments.append(f"ptr {pointers.pop(0) if pointers else 'null'}")
            elif parameter != "...":
                value = self.convert(*scalars.pop(0), want) if scalars else "zeroinitializer"
                arguments.append(f"{plain_parameter(parameter)} {value}")
        call = f"call {plain_result(callee.returns)} @{callee.name}({', '.join(arguments)})"
        returned = reader.type_in(callee.returns)
        if returned != "void":
            return self.convert(self.emit(call), returned, declared.returns)
        self.lines.append(call)
        if result_slot and declared.returns != "void":
            return self.emit(f"load {declared.returns}, ptr {result_slot}")
        return "zeroinitializer"


def _declaration(callee: Callee) -> str:
    parameters = (
        "ptr sret(i8)" if " sret(" in p else plain_parameter(p) for p in callee.parameters
    )
    return f"declare {plain_result(callee.returns)} @{callee.name}({', '.join(parameters)})"


def define_all(imports: Sequence[Import], callees: Sequence[Callee | None]) -> Iterator[str]:
    yield from dict.fromkeys(_declaration(callee) for callee in callees if callee)
    for index, (declared, callee) in enumerate(zip(imports, callees, strict=True)):
        adapter = _Adapter()
        result = adapter.call(declared, callee) if callee else "zeroinitializer"
        parameters = ", ".join(f"{type_} %a{i}" for i, type_ in enumerate(declared.parameters))
        yield f"define internal {declared.returns} @kernel.{index}({parameters}) {{"
        yield "entry:"
        yield from (f"  {line}" for line in adapter.lines)
        yield "  ret void" if declared.returns == "void" else f"  ret {declared.returns} {result}"
        yield "}"
