"""Turns each core's body into portable LLVM IR, and finds the kernels that it calls."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from tilewright import ir
from tilewright.backends import mlir_to_llvm
from tilewright.backends.host.body import HostMachine
from tilewright.backends.interface import CoreProgram
from tilewright.backends.linking import (
    Buffers,
    ObjectFinder,
    architecture_of,
    callees_of,
    linked_names,
    memory_tables,
    portable_kernels,
    unneeded_members,
)
from tilewright.hostcode.fit import Room, check_fit
from tilewright.hostcode.image import Image
from tilewright.hostcode.members import Member, load_members
from tilewright.hostcode.programs import Body, Linked, link_program
from tilewright.hostcode.relink import HostCore
from tilewright.ir.dialects import aie
from tilewright.translate.linker import gaps


class HostBackend:
    """Compiles the cores of one device. Equal bodies give equal programs.

    Whatever depends on a kernel's code belongs in `link_program` or `check_fit`, since only those
    run again after an edit of a kernel.
    """

    def __init__(self, device: aie.DeviceOp, finder: ObjectFinder) -> None:
        self._device = device
        self._finder = finder
        self._scopes = mlir_to_llvm.scopes_of(device)
        self._objects: dict[str, list[Member] | None] = {}
        self._linked: dict[Body, Linked] = {}

    @property
    def _arch(self) -> str:
        return architecture_of(self._device)

    def stack_size(self, core: aie.CoreOp) -> int | None:
        return None  # This computer's frames say nothing of a core's.

    def compile(self, cores: Sequence[aie.CoreOp]) -> list[CoreProgram]:
        buffers = Buffers(self._device)
        return [self._compile(core, buffers) for core in cores]

    def _compile(self, core: aie.CoreOp, buffers: Buffers) -> CoreProgram:
        machine = HostMachine(core)
        module = mlir_to_llvm.ModuleEmitter(machine, mlir_to_llvm.GUARDED_LOWERINGS, self._scopes)
        text = module.lower_core(core, "body")
        names = linked_names(core, list(machine.kernels))
        body = Body(text, callees_of(machine), tuple(names), self._finder.allow_missing)
        if body not in self._linked:
            self._linked[body] = self._link(body, names)
        digest, blobs, needs = self._linked[body]
        tables = tuple(machine.constants), *memory_tables(core, machine, buffers)
        image = Image(digest, self._arch, core.stack_bytes, *tables).to_bytes()
        room = Room(
            core.position,
            self._device.target.limits(core.position).program_size,
            tuple(size for _, size in gaps(core, buffers.on[core.position])),
            ir.location_of(core),
        )
        return CoreProgram(
            image,
            blobs,
            tuple(machine.sites),
            carried=needs.carried,
            host=HostCore(body, room, image),
            warnings=tuple(check_fit(room, needs)),
        )

    def _members(self, name: str, user: Operation) -> list[Member] | None:
        if name not in self._objects:
            data = self._finder.read(name, user)
            kernels = portable_kernels(data, name, user, self._arch)
            self._objects[name] = None if data is None else load_members(kernels)
        return self._objects[name]

    def _link(self, body: Body, names: dict[str, Operation]) -> Linked:
        called = (callee.symbol for callee in body.callees)
        unneeded = unneeded_members(self._finder, names, self._arch, called)
        members = {
            name: [m for m in self._members(name, user) or [] if m.kernel not in unneeded]
            for name, user in names.items()
        }
        return link_program(body, members)
