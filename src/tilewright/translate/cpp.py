"""`--aie-npu-to-cpp`: a C++ function for each sequence, which builds its instructions at run time.

The function takes the sequence's scalar arguments. It gives no value if one of them makes a
transfer that no descriptor can hold, or needs more descriptors than a tile has.
"""

from __future__ import annotations

import re
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tilewright.formats import transaction as txn
from tilewright.frozen import frozen
from tilewright.ir import error
from tilewright.ir.builder import Symbols, body_of, descendants
from tilewright.ir.dialects import aie, aiex, std
from tilewright.ir.fields import Scalar, constant_of
from tilewright.passes.sequence.encode import instruction_for

_PROLOGUE = """\
// Made by aie-translate --aie-npu-to-cpp.
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <vector>
"""
_SHIM = """
#ifdef _WIN32
#define DISPATCH_EXPORT extern "C" __declspec(dllexport)
#else
#define DISPATCH_EXPORT extern "C"
#endif

DISPATCH_EXPORT const char *dispatch_abi() {{ return "{types}"; }}

// Gives the number of words, which last until this thread's next call, or -2 if there are none.
DISPATCH_EXPORT int64_t dispatch_generate({parameters}uint32_t **words) {{
  static thread_local std::optional<std::vector<uint32_t>> kept;
  if (!(kept = {call})) return -2;
  *words = kept->data();
  return int64_t(kept->size());
}}
"""
_OPERATORS = {
    **{"addi": "+", "subi": "-", "muli": "*", "andi": "&", "ori": "|", "xori": "^", "shli": "<<"},
    **{"divui": "/", "remui": "%", "shrui": ">>", "divsi": "/", "remsi": "%", "shrsi": ">>"},
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COUNT_WORD, _SIZE_WORD = 2, 3


@frozen
class _Word:
    """A C++ expression that takes the place of a number while an instruction is encoded."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __or__(self, other: object) -> _Word:
        return _Word(f"({self} | {other}{'u' * isinstance(other, int)})")

    def __add__(self, other: int) -> _Word:
        return _Word(f"({self} + {other}u)") if other else self

    def __lshift__(self, bits: int) -> _Word:
        return _Word(f"({self} << {bits})")

    def __and__(self, mask: int) -> _Word:
        return self

    __ror__ = __or__


def sequences_to_cpp(module: ModuleOp, *, fold_window: bool = True) -> str:
    sequences = descendants(module, aie.RuntimeSequenceOp)
    return "\n".join([_PROLOGUE, *(_Function(op, fold_window).text() for op in sequences)])


def dispatch_shim(module: ModuleOp) -> str:
    """C entry points for the only sequence's function, which a host can load from a library."""
    (sequence,) = descendants(module, aie.RuntimeSequenceOp)
    types = [_type_name(sequence, value.type) for value in _scalars(sequence)]
    return _SHIM.format(
        types=",".join(types),
        parameters="".join(f"{type_} a{n}, " for n, type_ in enumerate(types)),
        call=f"{_name_of(sequence)}({', '.join(f'a{n}' for n in range(len(types)))})",
    )


def _scalars(sequence: aie.RuntimeSequenceOp) -> list[SSAValue]:
    return [v for v in body_of(sequence).args if isinstance(v.type, IntegerType | IndexType)]


def _name_of(sequence: aie.RuntimeSequenceOp) -> str:
    device = aie.device_of(sequence)
    assert device is not None
    return re.sub(r"\W", "_", f"generate_txn_{device.sym_name}_{sequence.sym_name}", flags=re.ASCII)


def _type_name(op: Operation, type_: Attribute, signed: bool = True) -> str:
    if isinstance(type_, IndexType):
        return "int64_t" if signed else "uint64_t"
    if not isinstance(type_, IntegerType) or type_.bitwidth not in (1, 8, 16, 32, 64):
        raise error(op, f"an instruction builder computes only with integers, not {type_}")
    return "bool" if type_.bitwidth == 1 else f"{'' if signed else 'u'}int{type_.bitwidth}_t"


class _Function:
    def __init__(self, sequence: aie.RuntimeSequenceOp, fold_window: bool) -> None:
        device = aie.device_of(sequence)
        assert device is not None
        self.sequence, self.device, self.symbols = sequence, device, Symbols(device)
        self.fold_window = fold_window
        self.names: dict[SSAValue, str] = {}
        self.lines: list[str] = []
        self.depth = 1

    def text(self) -> str:
        body, target = body_of(self.sequence), self.device.target
        scalars = _scalars(self.sequence)
        parameters = ", ".join(self._declare(self.sequence, value) for value in scalars)
        header = ", ".join(f"{word:#x}u" for word in txn.Transaction.for_device(target, []).words())
        self._line(f"std::vector<uint32_t> words = {{{header}}};")
        self._line(
            "[[maybe_unused]] auto emit = [&](std::initializer_list<uint32_t> instruction) {"
        )
        self._line(f"  words.insert(words.end(), instruction), ++words[{_COUNT_WORD}];")
        self._line("};")
        for tile in sorted({(op.column, op.row) for op in descendants(body, aiex.DMABdPoolPopOp)}):
            ids = ", ".join(map(str, range(target.limits(tile).descriptors)))
            self._line(f"std::set<int32_t> free_{tile[0]}_{tile[1]} = {{{ids}}};")
        self._block(body, ())
        self._line(f"words[{_SIZE_WORD}] = uint32_t(4 * words.size());")
        self._line("return words;")
        name = _name_of(self.sequence)
        head = f"inline std::optional<std::vector<uint32_t>> {name}({parameters}) {{"
        return "\n".join([head, *self.lines, "}", ""])

    def _line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    def _declare(self, op: Operation, value: SSAValue) -> str:
        self.names[value] = f"v{len(self.names)}"
        return f"[[maybe_unused]] {_type_name(op, value.type)} {self.names[value]}"

    def _value(self, op: Operation, value: Scalar, signed: bool = True) -> str:
        if isinstance(value, int):
            return str(value)
        number = constant_of(value)
        if number is None and value not in self.names:
            raise error(op, "this uses a value that an instruction builder cannot compute")
        spelled = self.names[value] if number is None else f"{number}LL"
        return f"{_type_name(op, value.type, signed)}({spelled})"

    def _block(self, block: Block, results: Any) -> None:
        for op in block.ops:
            if isinstance(op, scf.YieldOp):
                self._assign(op, results, op.operands)
            elif isinstance(op, scf.ForOp | scf.IfOp):
                self._control(op)
            elif op.name.startswith("arith."):
                if not isinstance(op, arith.ConstantOp):
                    expression = self._expression(op)
                    self._line(f"{self._declare(op, op.results[0])} = {expression};")
            elif not self._bookkeeping(op):
                self._instruction(op)

    def _assign(self, op: Operation, targets: Any, sources: Any) -> None:
        """All are read before any is written, since a loop may swap its values."""
        values = [self._value(op, source) for source in sources]
        if values:
            reads = " ".join(f"auto next{n} = {value};" for n, value in enumerate(values))
            writes = " ".join(
                f"{self.names[target]} = next{n};" for n, target in enumerate(targets)
            )
            self._line(f"{{ {reads} {writes} }}")

    def _control(self, op: scf.ForOp | scf.IfOp) -> None:
        for value in op.results:
            self._line(f"{self._declare(op, value)} = 0;")
        if isinstance(op, scf.ForOp):
            variable, *carried = op.body.block.args
            self._assign(op, op.results, op.iter_args)
            start, stop, step = (self._value(op, bound) for bound in (op.lb, op.ub, op.step))
            declared, name = self._declare(op, variable), self.names[variable]
            self.names |= {
                inner: self.names[outer] for inner, outer in zip(carried, op.results, strict=True)
            }
            openings = [f"for ({declared} = {start}; {name} < {stop}; {name} += {step}) {{"]
        else:
            openings = [f"if ({self._value(op, op.cond)}) {{", "} else {"]
        for opening, region in zip(openings, op.regions, strict=True):
            if region.blocks:
                self._line(opening)
                self.depth += 1
                self._block(region.block, op.results)
                self.depth -= 1
        self._line("}")

    def _expression(self, op: Operation) -> str:
        """Sums and products are unsigned, where overflow is defined."""
        name = op.name.removeprefix("arith.")
        kind = op.predicate if isinstance(op, std.CmpiOp) else name
        signed = kind.endswith("si") or kind[0] == "s" or name == "index_cast"
        values = [
            self._value(op, value, signed and name not in ("subi", "shli")) for value in op.operands
        ]
        if name in _OPERATORS:
            if name[:3] in ("div", "rem"):
                self._line(f"if ({values[1]} == 0) return std::nullopt;")
            return f" {_OPERATORS[name]} ".join(values)
        if name[:3] in ("min", "max") and name.endswith("i"):
            return f"std::{name[:3]}({', '.join(values)})"
        if name == "cmpi":
            return f" {_COMPARISONS[kind[-2:]]} ".join(values)
        if name == "select":
            return f"{values[0]} ? {values[1]} : {values[2]}"
        if name in ("index_cast", "index_castui", "extsi", "extui", "trunci"):
            return values[0] + " & 1" * (_type_name(op, op.results[0].type) == "bool")
        raise error(op, f"an instruction builder cannot compute {op.name}")

    def _bookkeeping(self, op: Operation) -> bool:
        if isinstance(op, aiex.NpuAssertBdFieldOp):
            self._line(
                f"if (uint32_t({self._value(op, op.value)}) > {op.max}u) return std::nullopt;"
            )
        elif isinstance(op, aiex.NpuAssertBdDivisibleOp):
            value = self._value(op, op.value)
            unless = f" && {value} != 1" * op.allow_unit
            self._line(f"if ({value} % {op.divisor}{unless}) return std::nullopt;")
        elif isinstance(op, aiex.DMABdPoolPopOp):
            pool = f"free_{op.column}_{op.row}"
            self._line(f"if ({pool}.empty()) return std::nullopt;")
            self._line(f"{self._declare(op, op.result)} = {pool}.extract({pool}.begin()).value();")
        elif isinstance(op, aiex.DMABdPoolPushOp):
            self._line(f"free_{op.column}_{op.row}.insert({self._value(op, op.bd_id)});")
        else:
            return False
        return True

    def _instruction(self, op: Operation) -> None:
        def word(user: Operation, value: Scalar) -> Any:
            known = isinstance(value, int)
            return value & 0xFFFFFFFF if known else _Word(f"uint32_t({self._value(user, value)})")  # type: ignore[operator]

        instruction = instruction_for(op, self.symbols, self.fold_window, word)
        if instruction is not None:
            words = txn.encode_op(instruction)
            listed = ", ".join(
                f"{w & 0xFFFFFFFF:#x}u" if isinstance(w, int) else str(w) for w in words
            )
            self._line(f"emit({{{listed}}});  // {op.name}")
