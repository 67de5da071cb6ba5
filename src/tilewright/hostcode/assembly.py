"""Makes the reached part of a module, with its checks, into IR that any host can compile."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from tilewright import llvmir
from tilewright.diagnostics import DesignError
from tilewright.frozen import frozen
from tilewright.hostcode import cycles, dwarf
from tilewright.hostcode.checks import WIDEST_ALIGNMENT, FunctionChecker
from tilewright.hostcode.places import KernelPlaces, Places
from tilewright.hostcode.probes import Probes
from tilewright.hostcode.provenance import BOUNDS_TYPE, bounds_symbol
from tilewright.hostcode.sizes import least_bytes
from tilewright.llvmir import (
    Aggregate,
    Attributes,
    Block,
    Builder,
    Expression,
    Function,
    Global,
    Int,
    Module,
    Type,
    Value,
    Variable,
)
from tilewright.llvmir.names import source_name
from tilewright.llvmir.types import I1, I32, I64, POINTER
from tilewright.llvmir.values import NULL, symbol

RUNTIME_DIR = Path(__file__).absolute().with_name("runtime")

_TILE_BYTES = 0x10000
# Locals that are never alive together share a place, so a frame that fits may add up to more.
_LARGEST_FRAME = 4 * _TILE_BYTES
_MODES = ("tw_rounding", "tw_saturation")
_KEPT_ATTRIBUTES = ("signext", "zeroext", "fastcc", "sret")


@frozen
class Assembly:
    """What holds for a whole program. A mode that nothing sets is a constant to the optimiser."""

    arch: str
    checks: bool
    sets_rounding: bool
    sets_saturation: bool
    kernels_take_locks: bool
    probes: Probes
    counts_work: bool = False


@functools.cache
def _inline_checks() -> tuple[str, frozenset[str]]:
    text = (RUNTIME_DIR / "inline.ll").read_text("utf-8")
    return text, frozenset([*(each.name for each in llvmir.parse(text).symbols()), *_MODES])


def plain_signature(function: Function) -> Function:
    """A declaration with only those attributes that caller and callee must agree on."""

    def kept(attributes: Attributes) -> Attributes:
        return {name: given for name, given in attributes.items() if name in _KEPT_ATTRIBUTES}

    return Function(
        function.name,
        function.returns,
        [each._replace(attributes=kept(each.attributes)) for each in function.parameters],
        variadic=function.variadic,
        result_attributes=kept(function.result_attributes),
        properties=("nounwind",),
    )


def procedure(name: str, code: Builder | None = None) -> Function:
    """A function of the library that takes and gives nothing. Without code, its declaration."""
    made = Function(name, qualifiers=("hidden",), properties=("nounwind",))
    if code:
        code.op("ret")
        made.body = [Block("entry", code.take())]
    return made


def _like(source: Function | Variable, made: Function | Variable) -> Function | Variable:
    """Nothing shows outside the library, and only what the source exports outside its module."""
    made.linkage, made.qualifiers = ("", ("hidden",)) if source.exported else ("internal", ())
    return made


def _external(name: str, type_: Type) -> Variable:
    return Variable(name, "global", type_, linkage="external", qualifiers=("hidden",))


def _end_of(type_: Type, start: Value) -> Value:
    return Expression(POINTER, (start, Int(I64, 1)), "getelementptr", source_type=type_)


def _add_variable(module: Module, variable: Variable, places: Places, setup: Builder) -> None:
    """`setup` gains the code that gives it its first value when the core starts."""
    name, type_, value = variable.name, variable.type, variable.value
    if value is None:
        return module.add(_external(name, type_))
    if variable.kind == "alias":
        return module.add(_like(variable, Variable(name, "alias", type_, value)))
    address, bounds, label = symbol(name), bounds_symbol(name), places.string(source_name(name))
    described = Aggregate(BOUNDS_TYPE, (address, _end_of(type_, address), NULL, NULL, label))
    setup.call("tw.chain", bounds)
    if variable.kind == "global":
        size = Expression(I64, (_end_of(type_, NULL),), "ptrtoint")
        setup.call("llvm.memcpy.p0.p0.i64", address, places.constant(value), size, Int(I1, 0))
    # Even constants are writable, as all of a tile's memory is.
    made = Variable(name, "global", type_, value, align=WIDEST_ALIGNMENT)
    if variable.place is not None:  # Only a build for the debugger describes variables.
        made.attachments = {"dbg": variable.place}
    return module.add(
        _like(variable, made),
        Variable(bounds.name, "global", BOUNDS_TYPE, described, linkage="internal"),
    )


def _add_callees(module: Module, source: Module, wanted: set[str], setup: Builder) -> None:
    """Lists the functions that a pointer can lead to, for `tw_check_callee`."""
    taken = {name for v in source.variables.values() if v.name in wanted for name in v.symbols()}
    for function in (f for f in source.functions.values() if f.name in wanted):
        operands = (operand for each in function.instructions() for operand in each.operands)
        taken.update(n.name for value in operands for n in value.names() if isinstance(n, Global))
    for name in sorted(taken & source.functions.keys()):
        bounds = bounds_symbol(name)
        described = Aggregate(BOUNDS_TYPE, (symbol(name), symbol(name), NULL, NULL, NULL))
        module.add(Variable(bounds.name, "global", BOUNDS_TYPE, described, linkage="internal"))
        setup.call("tw.chain", bounds)


def _check_sizes(module: Module, wanted: set[str]) -> None:
    """What no tile could hold would overrun the fiber's stack, or bloat the library."""
    for name, variable in module.variables.items():
        size = least_bytes(variable.type) if name in wanted and variable.value else 0
        if size > _TILE_BYTES:
            raise DesignError(
                f"the kernel's variable '{source_name(name)}' takes {size} bytes, "
                f"and a whole tile has {_TILE_BYTES}",
                kind="does-not-fit",
            )
    for name, function in module.functions.items():
        code = function.instructions() if name in wanted else ()
        size = sum(
            least_bytes(i.source_type) for i in code if i.opcode == "alloca" and i.source_type
        )
        if size > _LARGEST_FRAME:
            raise DesignError(
                f"the locals of '{source_name(name)}' take {size} bytes, "
                f"and a whole tile has {_TILE_BYTES}",
                kind="stack-overflow",
            )


def assemble(
    source: Module, places: Places, reached: set[str], start: str, how: Assembly
) -> Module:
    """Takes over the source's code. It gains a function `start`, which sets up its statics."""
    references = source.references()
    wanted = reached.union(*(references[name] for name in reached)) - _inline_checks()[1]
    _check_sizes(source, wanted)
    variables = [v for v in source.variables.values() if v.name in wanted]
    own = {v.name for v in variables if v.value and v.kind != "alias"}
    module, setup = Module(source.types), Builder("tw.s")
    for variable in variables:
        if not variable.name.startswith("llvm."):
            _add_variable(module, variable, places, setup)
    _add_callees(module, source, wanted, setup)
    for constructor in (
        name for v in variables if v.name.startswith("llvm.") for name in v.symbols()
    ):
        setup.call(constructor)
    defined = [f for f in source.functions.values() if f.name in wanted and f.is_defined]
    costs = cycles.estimate(defined, how.arch)
    for function in source.functions.values():
        if function.name not in wanted or function.name.startswith("llvm."):
            continue
        made = plain_signature(function)
        if function.is_defined:
            # A body's `!dbg` numbers are sites, and only a kernel's function has one of its own.
            is_debugged = how.probes.debug and function.place is not None
            variables_at = dwarf.declarations(function) if is_debugged else ()
            keeps_objects = isinstance(places, KernelPlaces) and not how.kernels_take_locks
            options = how.checks, how.counts_work, keeps_objects and not is_debugged
            FunctionChecker(function, places, own, costs, *options).run(is_debugged)
            if is_debugged:
                made.attachments = {"dbg": function.attachments["dbg"]}
                dwarf.open_frame(function, variables_at)
            # Without the alignment, spilled vectors straddle cache lines.
            made.body, made.properties = function.blocks, (*made.properties, "alignstack(64)")
        module.add(_like(function, made) if function.is_defined else made)
    module.add(procedure(start, setup))
    for mode, varies in zip(_MODES, (how.sets_rounding, how.sets_saturation), strict=True):
        fixed = Variable(mode, "constant", I32, Int(I32, 0), linkage="private")
        module.add(_external(mode, I32) if varies else fixed)
    module.add(*places.definitions())
    return module


def with_inline_checks(module: Module, rename: Callable[[str], str] | None = None) -> str:
    """The text of an assembled module, followed by the helpers that its checks call."""
    return llvmir.Printer(rename).module(module) + _inline_checks()[0]
