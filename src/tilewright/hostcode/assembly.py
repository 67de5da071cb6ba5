"""Prints the reached part of a module, with its checks, as IR that any host can compile."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tilewright.diagnostics import DesignError
from tilewright.hostcode import cycles
from tilewright.hostcode.checks import ALLOCA, FunctionChecker
from tilewright.hostcode.places import Places
from tilewright.hostcode.provenance import BOUNDS_TYPE, bounds_symbol
from tilewright.llvmir import reader

RUNTIME_DIR = Path(__file__).absolute().with_name("runtime")

_TILE_BYTES = 0x10000
# Locals that are never alive together share a place, so a frame that fits may add up to more.
_LARGEST_FRAME = 4 * _TILE_BYTES
_MODES = ("tw_rounding", "tw_saturation")
_KEPT_ATTRIBUTE = re.compile(r"\b(?:signext|zeroext|fastcc)\b|\bsret\((?:\"[^\"]*\"|[^)])*\)")


@dataclass(frozen=True)
class Assembly:
    """What holds for a whole program. A mode that nothing sets is a constant to the optimiser."""

    arch: str
    checks: bool
    sets_rounding: bool
    sets_saturation: bool


@functools.cache
def _inline_checks() -> tuple[str, frozenset[str]]:
    text = (RUNTIME_DIR / "inline.ll").read_text("utf-8")
    return text, frozenset([*reader.symbols_in(text), *_MODES])


def plain_result(returns: str) -> str:
    """A result with only those attributes that caller and callee must agree on."""
    named = re.search(rf"%{reader.NAME}$", returns)
    return " ".join(
        [*_KEPT_ATTRIBUTE.findall(returns), named[0] if named else reader.type_in(returns)]
    )


def plain_parameter(parameter: str) -> str:
    if parameter == "...":
        return parameter
    return " ".join([reader.type_in(parameter), *_KEPT_ATTRIBUTE.findall(parameter)])


def _signature(function: reader.Function) -> str:
    parameters = [
        f"{plain_parameter(p)} {reader.value_in(p)}" if function.blocks and p != "..." else
        plain_parameter(p)
        for p in function.parameters
    ]  # fmt: skip
    return f"{plain_result(function.returns)} @{function.name}({', '.join(parameters)})"


def _variable_lines(variable: reader.Variable, places: Places) -> tuple[list[str], list[str]]:
    """Its definitions, and the code that gives it its first value when the core starts."""
    name, type_ = f"@{variable.name}", variable.type
    linkage = "hidden" if variable.exported else "internal"
    if not variable.value:
        return [f"{name} = external hidden global {type_}"], []
    if variable.kind == "alias":
        return [f"{name} = {linkage} alias {type_}, {variable.value}"], []
    bounds, end = f"@{bounds_symbol(variable.name)}", f"getelementptr ({type_}, ptr {name}, i64 1)"
    label = places.string(_source_name(variable.name))
    # Even constants are writable, as all of a tile's memory is.
    definitions = [
        f"{name} = {linkage} global {type_} {variable.value}, align 64",
        f"{bounds} = internal global {BOUNDS_TYPE} [ptr {name}, ptr {end}, ptr null, ptr null, "
        f"ptr {label}]",
    ]
    start = [f"call void @tw.chain(ptr {bounds})"]
    if variable.kind == "global":
        size = f"i64 ptrtoint (ptr getelementptr ({type_}, ptr null, i64 1) to i64)"
        first = places.constant(f"{type_} {variable.value}")
        start.append(f"call void @llvm.memcpy.p0.p0.i64(ptr {name}, ptr {first}, {size}, i1 0)")
    return definitions, start


def _source_name(symbol: str) -> str:
    """The last identifier in a mangled name, which for a variable is its own."""
    if not symbol.startswith("_Z"):
        return symbol.strip('"').rpartition(".")[2]
    name, rest = symbol, symbol
    while match := re.search(r"\d+", rest):
        end = match.end() + int(match[0])
        name, rest = rest[match.end() : end] or name, rest[end:]
    return name


def _check_sizes(module: reader.Module, wanted: set[str]) -> None:
    """What no tile could hold would overrun the fiber's stack, or bloat the library."""
    for name, variable in module.variables.items():
        size = reader.least_bytes(variable.type, module) if name in wanted and variable.value else 0
        if size > _TILE_BYTES:
            raise DesignError(
                f"the kernel's variable '{_source_name(name)}' takes {size} bytes, "
                f"and a whole tile has {_TILE_BYTES}"
            )
    for name, function in module.functions.items():
        texts = (i.text for i in function.instructions() if name in wanted)
        size = sum(reader.least_bytes(m[1], module) for m in map(ALLOCA.match, texts) if m)
        if size > _LARGEST_FRAME:
            raise DesignError(
                f"the locals of '{_source_name(name)}' take {size} bytes, "
                f"and a whole tile has {_TILE_BYTES}",
                kind="stack-overflow",
            )


def assemble(
    module: reader.Module,
    places: Places,
    reached: set[str],
    rename: Callable[[str], str],
    start: str,
    how: Assembly,
) -> str:
    """The module's text. It gains a function `start`, which sets up its statics."""
    helpers, provided = _inline_checks()
    references = reader.references(module)
    wanted = reached.union(*(references[symbol] for symbol in reached)) - provided
    _check_sizes(module, wanted)
    variables = [v for v in module.variables.values() if v.name in wanted]
    constructors = [v for v in variables if v.name.startswith("llvm.")]
    own = {v.name for v in variables if v.value and v.kind != "alias"}
    lines, setup = list(module.types), []
    for variable in variables:
        if variable not in constructors:
            definitions, code = _variable_lines(variable, places)
            lines += definitions
            setup += code
    setup += [f"call void @{name}()" for v in constructors for name in reader.symbols_in(v.value)]
    for function in module.functions.values():
        if function.name not in wanted or function.name.startswith("llvm."):
            continue
        if not function.blocks:
            lines.append(f"declare {_signature(function)} nounwind")
            continue
        costs = cycles.estimate(function, module.metadata, how.arch)
        linkage = "hidden" if function.exported else "internal"
        # Without the alignment, spilled vectors straddle cache lines.
        lines.append(f"define {linkage} {_signature(function)} nounwind alignstack(32) {{")
        lines += [*FunctionChecker(function, places, own, costs, how.checks).body(), "}"]
    lines += [f"define hidden void @{start}() nounwind {{", *setup, "ret void", "}"]
    for mode, varies in zip(_MODES, (how.sets_rounding, how.sets_saturation), strict=True):
        lines.append(
            f"@{mode} = {'external hidden global i32' if varies else 'private constant i32 0'}"
        )
    return (
        reader.rename_symbols("\n".join([*lines, *places.definitions()]), rename) + "\n" + helpers
    )
