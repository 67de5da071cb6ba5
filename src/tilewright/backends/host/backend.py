"""Turns each core's body into portable LLVM IR, and finds the kernels that it calls."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Operation

from tilewright import ir, llvmir
from tilewright.backends import mlir_to_llvm
from tilewright.backends.host.body import HostMachine
from tilewright.backends.interface import CoreProgram, Footprint
from tilewright.backends.linking import (
    ObjectFinder,
    architecture_of,
    declared_object,
    linked_names,
    memory_tables,
    portable_kernels,
    undefined_kernel,
    unneeded_members,
)
from tilewright.backends.signatures import check_signature
from tilewright.diagnostics import DesignError
from tilewright.hostcode import footprint, linker
from tilewright.hostcode.assembly import source_name
from tilewright.hostcode.image import Image, Import, Program
from tilewright.hostcode.loader import store_blob
from tilewright.ir.dialects import aie

# A shorter body cannot fill much of program memory, and is not worth parsing.
_LONG_BODY_LINES = 1000


def _footprint(body: str, members: Sequence[linker.Member]) -> Footprint:
    """The linker keeps one copy of what several objects export, such as an inline function."""
    code: dict[object, tuple[str, int]] = {}
    data: dict[object, tuple[str, int]] = {}
    for number, member in enumerate(members):
        for symbol in sorted(member.reached):
            is_shared = symbol in member.unit.exports
            key = member.kernel.outer_name(symbol) if is_shared else (number, symbol)
            for found, sizes in ((code, member.unit.code_bytes), (data, member.unit.data_bytes)):
                if symbol in sizes:
                    found[key] = f"'{source_name(symbol)}'", sizes[symbol]
    if body.count("\n") > _LONG_BODY_LINES:
        code[None] = "the worker's own code", sum(footprint.code_bytes(llvmir.parse(body)).values())
    carried = (source_name(name) for m in members for name in m.unit.carried if name in m.reached)
    return Footprint(tuple(code.values()), tuple(data.values()), tuple(carried))


class HostBackend:
    """Compiles the cores of one device. Equal bodies give equal programs."""

    def __init__(self, device: aie.DeviceOp, finder: ObjectFinder) -> None:
        self._device = device
        self._finder = finder
        self._scopes = mlir_to_llvm.scopes_of(device)
        self._objects: dict[str, list[linker.Member] | None] = {}
        self._linked: dict[object, tuple[str, dict[str, bytes], Footprint]] = {}

    @property
    def _arch(self) -> str:
        return architecture_of(self._device)

    def stack_size(self, core: aie.CoreOp) -> int | None:
        return None  # This computer's frames say nothing of a core's.

    def compile(self, cores: Sequence[aie.CoreOp]) -> list[CoreProgram]:
        return list(map(self._compile, cores))

    def _compile(self, core: aie.CoreOp) -> CoreProgram:
        machine = HostMachine(core)
        module = mlir_to_llvm.ModuleEmitter(machine, mlir_to_llvm.GUARDED_LOWERINGS, self._scopes)
        body = module.lower_core(core, "body")
        names = linked_names(core, list(machine.kernels))
        key = body, tuple(machine.kernels), tuple(names)
        if key not in self._linked:
            self._linked[key] = self._link(body, machine, names)
        digest, blobs, needs = self._linked[key]
        ranges, pools = memory_tables(core, machine.buffers, machine.locks)
        image = Image(digest, self._arch, core.stack_bytes, tuple(machine.constants), ranges, pools)
        return CoreProgram(image.to_bytes(), blobs, tuple(machine.sites), footprint=needs)

    def _members(self, name: str, user: Operation) -> list[linker.Member] | None:
        if name not in self._objects:
            data = self._finder.read(name, user)
            kernels = portable_kernels(data, name, user, self._arch)
            self._objects[name] = None if data is None else linker.load_members(kernels)
        return self._objects[name]

    def _link(
        self, body: str, machine: HostMachine, names: dict[str, Operation]
    ) -> tuple[str, dict[str, bytes], Footprint]:
        called = (callee.sym_name.data for callee in machine.kernels)
        unneeded = unneeded_members(self._finder, names, self._arch, called)
        by_name = {
            name: [m for m in self._members(name, user) or [] if m.kernel not in unneeded]
            for name, user in names.items()
        }
        unique = {
            m.kernel.digest: linker.Member(m.kernel, m.unit) for ms in by_name.values() for m in ms
        }
        members = list(unique.values())
        providers: list[linker.Member | None] = []
        for callee, (call, _) in machine.kernels.items():
            own = [unique[m.kernel.digest] for m in by_name.get(declared_object(callee) or "", ())]
            providers.append(self._provider(callee, call, own, members, list(names)))
        used = [member.kernel for member in members if member.reached]
        imports = tuple(
            Import(callee.sym_name.data, used.index(member.kernel) if member else -1, *signature)
            for member, (callee, (_, signature)) in zip(
                providers, machine.kernels.items(), strict=True
            )
        )
        program = Program(body, imports, tuple(kernel.digest for kernel in used))
        blobs = {
            store_blob(data): data for data in (program.to_bytes(), *(k.to_bytes() for k in used))
        }
        return next(iter(blobs)), blobs, _footprint(body, members)

    def _provider(
        self,
        callee: func.FuncOp,
        call: Operation,
        own: list[linker.Member],
        members: list[linker.Member],
        names: list[str],
    ) -> linker.Member | None:
        """The object that defines a kernel. The one that its declaration names comes first."""
        symbol = callee.sym_name.data
        found = linker.find_definitions(own, symbol) or linker.find_definitions(members, symbol)
        found = [(member, inner) for member, inner in found if inner in member.unit.signatures]
        if not found and self._finder.allow_missing:
            return None
        if not found:
            defined = [m.kernel.outer_name(name) for m in members for name in m.unit.signatures]
            raise undefined_kernel(call, symbol, names, defined)
        if len(found) > 1:
            first, second = (member.kernel.name for member, _ in found[:2])
            message = f"the kernel '{symbol}' is defined by both '{first}' and '{second}'"
            raise ir.error(call, message, help="rename one, or give it a symbol_prefix")
        check_signature([found[0][0].kernel], callee, call)
        try:
            linker.reach(members, found)
        except DesignError as error:
            raise ir.error(call, error.diagnostic.message, help=error.diagnostic.help) from None
        return found[0][0]
