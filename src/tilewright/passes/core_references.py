"""Passes on what a core refers to: its kernel objects, and its locks."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import IndexType, StringAttr

from tilewright.diagnostics import Diagnostic
from tilewright.ir import error, note, warning
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, walk
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, std


def _text(function: func.FuncOp, key: str) -> str | None:
    attr = function.attributes.get(key)
    return attr.data if isinstance(attr, StringAttr) else None


def _objects(device: aie.DeviceOp) -> dict[func.FuncOp, tuple[str, bool]]:
    """For each function that names one, its object file and whether that is merged as IR."""
    objects = {}
    first: dict[str, tuple[bool, func.FuncOp]] = {}
    for function in children(device, func.FuncOp):
        file, mode = _text(function, "link_with"), _text(function, "link_with_mode")
        if mode is not None and (file is None or mode != "merge"):
            raise error(function, 'link_with_mode can only be "merge", and needs a link_with')
        if file is not None:
            objects[function] = file, mode is not None
            merged, other = first.setdefault(file, (mode is not None, function))
            if merged != (mode is not None):
                raise error(
                    function,
                    f"'{file}' is both merged and linked",
                    note(other, "this is its other use"),
                )
    return objects


def assign_link_files(device: aie.DeviceOp) -> list[Diagnostic]:
    """Lists on each core the object files of the functions that it calls."""
    symbols, objects = Symbols(device), _objects(device)
    warnings, called = [], set()
    for core in children(device, aie.CoreOp):
        linked = [*(core.link_files or ()), *filter(None, [core.link_with])]
        lists = {False: linked, True: list(core.link_merge_files or ())}
        if core.link_with:
            message = "link_with on a core is the older form; put it on the function's declaration"
            warnings.append(warning(core, message))
        for op in descendants(core, std.CallIndirectOp):
            warnings.append(
                warning(op, "the object of a function called indirectly is not linked for it")
            )
        for call in descendants(core, func.CallOp):
            function = symbols.find(REFERENCE.decode(call.callee), func.FuncOp)
            if function is not None and function in objects:
                called.add(function)
                lists[objects[function][1]].append(objects[function][0])
        for file in set(lists[False]) & set(lists[True]):
            raise error(core, f"'{file}' is both merged and linked into this core")
        core.link_with = None
        core.link_files, core.link_merge_files = (
            tuple(dict.fromkeys(lists[m])) or None for m in lists
        )
    for function in objects.keys() - called:
        warnings.append(
            warning(
                function, f"no core calls '{function.sym_name.data}', so its object is not linked"
            )
        )
    return sorted(warnings, key=lambda found: found.location or ())


def localize_locks(device: aie.DeviceOp) -> None:
    """Replaces each lock that a core uses by the number that the core knows it by."""
    for core in children(device, aie.CoreOp):
        at = Builder.at_start(body_of(core), core)
        numbers = {}
        for op in list(walk(core)):
            for position, value in enumerate(op.operands):
                if isinstance(lock := value.owner, aie.LockOp):
                    base = device.target.lock_base(core.position, lock.position)
                    if base is None or lock.lockID is None:
                        raise error(op, "this lock has no id, or lies out of the core's reach")
                    if lock not in numbers:
                        numbers[lock] = at.constant(base + lock.lockID, IndexType())
                    op.operands[position] = numbers[lock]
