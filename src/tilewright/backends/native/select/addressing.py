"""Chooses each access's instruction and addressing mode, while the function is in SSA form."""

from __future__ import annotations

from tilewright.backends.native import flow
from tilewright.backends.native.code import WORD_BYTES, Function, Local, Op, Operand, Value, maker
from tilewright.backends.native.words import Builder
from tilewright.isa import CoreTarget, Symbol
from tilewright.isa.convention import GENERAL_BANK, POINTER_BANK
from tilewright.isa.patterns import Modes, modes_of


def _modes(core: CoreTarget, op: Op, sign: bool) -> Modes:
    assert op.memory is not None
    if op.rule:
        regular = modes_of(op.rule.form, op.rule.accesses.stack in core.isa.forms)
        return core.patterns.accesses.get((op.code, op.rule.form), regular)
    part = f"{'s' if sign else 'u'}{8 * op.memory.size}"
    kind = "word" if op.memory.size == WORD_BYTES else part
    return core.patterns.accesses[op.code, kind]


def _fold_sign_extensions(function: Function) -> set[Op]:
    """The loads whose value is only ever sign-extended. They then do that themselves."""
    uses = flow.use_counts(function)
    extensions: dict[Op, list[Op]] = {}
    for op in function.ops():
        load = maker(op.args[0], "load") if op.code.startswith("extend.s") else None
        if load and load.memory and not load.rule and op.code == f"extend.s{8 * load.memory.size}":
            extensions.setdefault(load, []).append(op)
    signed = {load: ops for load, ops in extensions.items() if len(ops) == uses[load.results[0]]}
    changes = {op.results[0]: op.args[0] for ops in signed.values() for op in ops}
    function.replace({old: new for old, new in changes.items() if isinstance(old, Value)})
    return set(signed)


def keep_whole_words(function: Function) -> None:
    """Moves a pointer to a general register if it may really be a number, as in a union.

    Clang takes a pointer to hold 32 bits, and a pointer register has fewer.
    """
    phis: dict[Operand, list[Operand]] = {
        phi: list(sources.values())
        for block in function.blocks
        for phi, sources in block.phis.items()
    }
    read: list[Operand] = []
    for op in function.ops():
        read += op.args[: 0 if op.code == "padd" else op.at]
    whole = flow.postorder(read, lambda word: phis.get(word, ()))
    pointers = [word for word in whole if isinstance(word, Value) and word.bank == POINTER_BANK]

    def may_be_a_number(word: Operand) -> bool:
        return (
            word.bank == GENERAL_BANK
            if isinstance(word, Value)
            else isinstance(word, int) and word != 0
        )

    while moved := [
        word
        for word in pointers
        if word.bank == POINTER_BANK
        and (maker(word, "load") or any(map(may_be_a_number, phis.get(word, ()))))
    ]:
        for word in moved:
            word.bank = GENERAL_BANK


def choose_addressing(function: Function, core: CoreTarget) -> None:
    signed_loads = _fold_sign_extensions(function)
    # What lies between a variable and the stack pointer, spills too, should fit an access's offset.
    reach = -core.isa.forms[core.patterns.reload].operands[-1].low
    is_near = sum(slot.size + slot.align for slot in function.slots) < reach // 2

    def fits(form: str, offset: int) -> bool:
        return core.isa.forms[form].operands[-1].fits(offset)

    def mode(modes: Modes, address: Operand, here: set[Op]) -> tuple[str, list[Operand]]:
        if isinstance(address, Local | Symbol):
            offset = address[1]
            if isinstance(address, Local) and is_near and modes.stack:
                step = core.isa.forms[modes.stack].operands[-1].step
                if offset % step == 0 and address.slot.align >= step:
                    return modes.stack, [address]
            # Neighbouring accesses share a pointer.
            limit = core.isa.forms[modes.offset].operands[-1]
            near = offset % (limit.high + limit.step)
            near = near if fits(modes.offset, near) else 0
            return modes.offset, [Builder([]).offset(address, -near), near]
        if (total := maker(address, "padd")) and isinstance(by := total.args[1], int):
            return modes.offset if fits(modes.offset, by) else modes.indexed, total.args
        return (
            (modes.indexed, total.args) if total and total in here else (modes.offset, [address, 0])
        )

    for block in function.blocks:
        here = set(block.ops)
        for op in block.ops:
            if op.at is None:
                continue
            modes, first = _modes(core, op, op in signed_loads), op.at
            address, *step = op.args[first:]
            if not step:
                op.code, op.args[first:] = mode(modes, address, here)
            else:
                is_short = isinstance(step[0], int) and fits(modes.post_increment, step[0])
                op.code = modes.post_increment if is_short else modes.post_modify
