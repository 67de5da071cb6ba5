"""Arithmetic. Each op is a function, and also has its class name; both give the result."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

from aie.helpers.util import infer_mlir_type, mlir_type
from aie.ir import Operation, Type, Value
from aie.ir import _values as values
from aie.ir._graph import as_value
from aie.ir._values import ScalarValue as ScalarValue


class CmpIPredicate(IntEnum):
    eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge = range(10)


class CmpFPredicate(IntEnum):
    AlwaysFalse, OEQ, OGT, OGE, OLT, OLE, ONE, ORD = range(8)
    UEQ, UGT, UGE, ULT, ULE, UNE, UNO, AlwaysTrue = range(8, 16)


def constant(value: Any, type: Any = None, index: bool | None = None, **named: Any) -> Any:
    """Takes the value and the type in either order."""
    if isinstance(value, Type):
        value, type = type, value
    type = values.INDEX if index else type or named.get("result")
    inferred = type or infer_mlir_type(value, vector=named.get("vector", False))
    return values.constant_of(value, mlir_type(inferred))


def _conversion(name: str) -> Callable[..., Any]:
    def convert(*args: Any, **named: Any) -> Any:
        """Takes the value and the type in either order."""
        given = [as_value(arg) for arg in (*args, *map(named.get, ("in_", "to", "out")))]
        value = next(arg for arg in given if isinstance(arg, Value))
        type_ = next((arg for arg in given if arg is not None and arg is not value), values.INDEX)
        return value if value.type == type_ else values.cast(name, value, mlir_type(type_))

    return convert


def _binary(name: str, lhs: Any, rhs: Any, **ignored: object) -> Any:
    return values.binary(f"arith.{name}", lhs, rhs)


def cmpi(predicate: Any, lhs: Any, rhs: Any, **ignored: object) -> Any:
    name = predicate if isinstance(predicate, str) else CmpIPredicate(predicate).name
    return values.comparison("arith.cmpi", name, lhs, rhs)


def cmpf(predicate: Any, lhs: Any, rhs: Any, **ignored: object) -> Any:
    name = predicate if isinstance(predicate, str) else CmpFPredicate(predicate).name
    return values.comparison("arith.cmpf", name.lower().removeprefix("always"), lhs, rhs)


def select(condition: Any, true_value: Any, false_value: Any, **ignored: object) -> Any:
    typed = (arm.type for arm in (true_value, false_value) if isinstance(arm, Value))
    type_ = next(typed, None) or infer_mlir_type(true_value)
    lhs, rhs = (values.coerce(arm, type_, "a choice") for arm in (true_value, false_value))
    return Operation("arith.select", {"cond": condition, "lhs": lhs, "rhs": rhs}, [type_]).result


def negf(operand: Any, **ignored: object) -> Any:
    return -as_value(operand)


ConstantOp, CmpIOp, CmpFOp, SelectOp, NegFOp = constant, cmpi, cmpf, select, negf
index_cast = IndexCastOp = _conversion("index_cast")
index_castui = IndexCastUIOp = _conversion("index_castui")
extsi = ExtSIOp = _conversion("extsi")
extui = ExtUIOp = _conversion("extui")
extf = ExtFOp = _conversion("extf")
trunci = TruncIOp = _conversion("trunci")
truncf = TruncFOp = _conversion("truncf")
sitofp = SIToFPOp = _conversion("sitofp")
uitofp = UIToFPOp = _conversion("uitofp")
fptosi = FPToSIOp = _conversion("fptosi")
fptoui = FPToUIOp = _conversion("fptoui")
addi = AddIOp = partial(_binary, "addi")
addf = AddFOp = partial(_binary, "addf")
subi = SubIOp = partial(_binary, "subi")
subf = SubFOp = partial(_binary, "subf")
muli = MulIOp = partial(_binary, "muli")
mulf = MulFOp = partial(_binary, "mulf")
divsi = DivSIOp = partial(_binary, "divsi")
divui = DivUIOp = partial(_binary, "divui")
divf = DivFOp = partial(_binary, "divf")
remf = RemFOp = partial(_binary, "remf")
floordivsi = FloorDivSIOp = partial(_binary, "floordivsi")
ceildivsi = CeilDivSIOp = partial(_binary, "ceildivsi")
remsi = RemSIOp = partial(_binary, "remsi")
remui = RemUIOp = partial(_binary, "remui")
andi = AndIOp = partial(_binary, "andi")
ori = OrIOp = partial(_binary, "ori")
xori = XOrIOp = partial(_binary, "xori")
shli = ShLIOp = partial(_binary, "shli")
shrsi = ShRSIOp = partial(_binary, "shrsi")
shrui = ShRUIOp = partial(_binary, "shrui")
minsi = MinSIOp = partial(_binary, "minsi")
minui = MinUIOp = partial(_binary, "minui")
maxsi = MaxSIOp = partial(_binary, "maxsi")
maxui = MaxUIOp = partial(_binary, "maxui")
minimumf = MinimumFOp = partial(_binary, "minimumf")
maximumf = MaximumFOp = partial(_binary, "maximumf")
