"""Arithmetic on indices. Each op is recorded as its namesake in `arith`, which means the same."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from aie.dialects import arith
from aie.extras import types


class IndexCmpPredicate(IntEnum):
    EQ, NE, SLT, SLE, SGT, SGE, ULT, ULE, UGT, UGE = range(10)


def constant(value: int, **ignored: object) -> Any:
    return arith.constant(value, index=True)


def bool_constant(value: bool, **ignored: object) -> Any:
    return arith.constant(bool(value), types.bool())


def casts(output: Any, input: Any, **ignored: object) -> Any:
    return arith.index_cast(output, input)


def castu(output: Any, input: Any, **ignored: object) -> Any:
    return arith.index_castui(output, input)


def cmp(pred: Any, lhs: Any, rhs: Any, **ignored: object) -> Any:
    return arith.cmpi(pred, lhs, rhs)


ConstantOp, BoolConstantOp, CastSOp, CastUOp, CmpOp = constant, bool_constant, casts, castu, cmp
add = AddOp = arith.addi
sub = SubOp = arith.subi
mul = MulOp = arith.muli
divs = DivSOp = arith.divsi
divu = DivUOp = arith.divui
ceildivs = CeilDivSOp = arith.ceildivsi
floordivs = FloorDivSOp = arith.floordivsi
rems = RemSOp = arith.remsi
remu = RemUOp = arith.remui
mins = MinSOp = arith.minsi
minu = MinUOp = arith.minui
maxs = MaxSOp = arith.maxsi
maxu = MaxUOp = arith.maxui
and_ = AndOp = arith.andi
or_ = OrOp = arith.ori
xor = XOrOp = arith.xori
shl = ShLOp = arith.shli
shrs = ShRSOp = arith.shrsi
shru = ShRUOp = arith.shrui
