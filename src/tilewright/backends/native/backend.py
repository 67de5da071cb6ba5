"""Compiles the cores of a device to machine code, and sizes their stacks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.ir import Operation

from tilewright import ir
from tilewright.backends import mlir_to_llvm
from tilewright.backends.interface import CoreProgram
from tilewright.backends.linking import (
    Buffers,
    ObjectFinder,
    callees_of,
    linked_names,
    memory_tables,
    portable_kernels,
    unneeded_members,
)
from tilewright.backends.mlir_to_llvm.core import buffer_address
from tilewright.backends.native import frontend
from tilewright.backends.native.body import BODY, SITES, NativeMachine, body_ir
from tilewright.backends.native.legalize.data import link_name
from tilewright.backends.native.link.executable import (
    Inputs,
    Program,
    measure_stack,
    stack_size_for,
)
from tilewright.backends.native.link.linker import ProgramTooLargeError
from tilewright.backends.native.link.units import Unit, exports, kernel_unit
from tilewright.backends.native.remarks import UNPIPELINED
from tilewright.diagnostics import DesignError, Note
from tilewright.formats import core_elf
from tilewright.formats.archive import is_archive
from tilewright.formats.debug_map import CodeInfo, LoopInfo
from tilewright.hostcode.calls import check_signature, undefined_kernel
from tilewright.ir.builder import Symbols
from tilewright.ir.dialects import aie
from tilewright.isa import CoreTarget, StackDepth, core_target
from tilewright.kernels.objects import is_portable
from tilewright.translate.linker import largest_gap


@functools.lru_cache(64)
def _body_unit(target: CoreTarget, text: str, compact: bool) -> Unit:
    return Unit(target, "the core's body", frontend.optimised(text), {SITES: ""}, compact=compact)


class _Core:
    def __init__(
        self, core: aie.CoreOp, finder: ObjectFinder, scopes: list[Symbols], buffers: Buffers
    ) -> None:
        self._core, self._finder, self._all_buffers = core, finder, buffers
        self._machine = machine = NativeMachine(core)
        self._text = body_ir(
            core,
            mlir_to_llvm.ModuleEmitter(machine, mlir_to_llvm.GUARDED_LOWERINGS, scopes),
            machine,
        )
        self._callees = callees_of(machine)
        target, here = aie.target_of(core), core.position
        self._target = core_target(target.arch)
        self._base = target.memory_base(here, here) or 0
        # A kernel may declare any buffer within reach as a variable.
        near = {tile for tile in buffers.on if target.memory_base(here, tile) is not None}
        self._buffers = {
            link_name(buffer.sym_name): buffer
            for buffer, tile in buffers.own
            if tile in near and buffer.sym_name
        } | {machine.buffer_symbol(buffer): buffer for buffer in machine.buffers}

    def _inputs(self, names: dict[str, Operation], fast: int) -> Inputs:
        """The body and so many objects are compiled for speed, and the others for size."""
        inputs = Inputs([_body_unit(self._target, self._text, compact=not fast)])
        units: dict[str, list[Unit]] = {}
        called = (callee.symbol for callee in self._callees)
        unneeded = unneeded_members(self._finder, names, self._target.name, called)
        for number, (name, user) in enumerate(names.items(), 1):
            data = self._finder.read(name, user)
            if data is None or is_portable(data):
                kernels = portable_kernels(data, name, user, self._target.name)
                kernels = [kernel for kernel in kernels if kernel not in unneeded]
                for callee in self._callees:
                    if callee.home in (None, name):
                        check_signature(kernels, callee)
                units[name] = [kernel_unit(kernel, number > fast) for kernel in kernels]
                inputs.units += [unit for unit in units[name] if unit not in inputs.units]
            elif is_archive(data):
                inputs.libraries.append(list(core_elf.read_archive(data, f"'{name}'")))
            else:
                inputs.objects.append(core_elf.read(data, f"'{name}'"))
        defined = [name for unit in inputs.units[1:] for name in unit.exports]
        defined += [name for file in inputs.machine_code() for name in exports(file)]
        for callee in self._callees:
            symbol = link_name(callee.symbol)
            inputs.homes[symbol] = units.get(callee.home or "", [])
            if symbol not in defined and not self._finder.allow_missing:
                raise undefined_kernel(callee, list(names), defined)
            if symbol not in defined:
                stub = f"define void @{symbol}() {{\n  ret void\n}}\n"
                inputs.units.append(Unit(self._target, symbol, stub))
        return inputs

    def _program(self) -> tuple[Program, StackDepth]:
        """Until the program fits, one more object is compiled for size, from the last one on."""
        names = linked_names(self._core, list(self._machine.kernels))

        def attempt(fast: int) -> tuple[Program, StackDepth]:
            program = Program(self._target, self._inputs(names, fast), BODY, list(self._buffers))
            return program, measure_stack(program)

        for fast in range(max(len(names), 1), 0, -1):
            with contextlib.suppress(ProgramTooLargeError):
                return attempt(fast)
        return attempt(0)

    @contextlib.contextmanager
    def _at_users_line(self) -> Iterator[None]:
        try:
            yield
        except DesignError as error:
            where = error.diagnostic.location
            if where is not None and where.file != SITES:
                raise
            site = self._machine.sites[where.line - 1].location if where and where.line else None
            raise DesignError(
                replace(error.diagnostic, location=site or ir.location_of(self._core))
            ) from None

    def stack_size(self) -> int | None:
        with self._at_users_line():
            _, depth = self._program()
        return None if depth.problem else stack_size_for(self._target, depth)

    def _check_stack(self, program: Program, depth: StackDepth) -> None:
        size = self._core.stack_bytes
        if depth.problem and not self._core.stack_size:
            raise DesignError(
                f"the depth of this core's stack cannot be told: {depth.problem}",
                help=f"give the core a stack_size, of {depth.bytes} bytes at the very least",
            )
        if depth.bytes > size:
            largest = max(depth.chain, key=lambda call: call.bytes)
            where = program.definition(largest.name)
            where = None if where and where.file == SITES else where
            needed = stack_size_for(self._target, depth)
            raise DesignError(
                f"this core needs {depth.bytes} bytes of stack, and its stack_size is {size}",
                notes=(Note(f"the deepest calls are {depth.path()}", where),),
                help=f"set stack_size to {needed}, or leave it out to have it sized",
                kind="stack-overflow",
            )

    def _loops(self, program: Program) -> Iterator[LoopInfo]:
        """A loop of the body that calls kernels or takes locks is as it should be."""
        for where, remark in dict.fromkeys(program.remarks()):
            if where.file != SITES:
                yield LoopInfo(where, remark)
            elif where.line and not remark.startswith(UNPIPELINED):
                if location := self._machine.sites[where.line - 1].location:
                    yield LoopInfo(location, remark)

    def compile(self) -> CoreProgram:
        core = self._core
        start, length = largest_gap(core, self._all_buffers.on[core.position])
        with self._at_users_line():
            symbols = {name: buffer_address(core, each) for name, each in self._buffers.items()}
            data = range(self._base + start, self._base + start + length)
            program, depth = self._program()
            self._check_stack(program, depth)
            executable = program.link(self._base, data, symbols)
        code = tuple(
            CodeInfo(span.start, span.stop, where.line - 1)
            if where.file == SITES
            else CodeInfo(span.start, span.stop, -1, function, where)
            for span, _, function, where in program.lines(executable)
        )
        text, *others = executable.sections
        ranges, pools = memory_tables(core, self._machine, self._all_buffers)
        return CoreProgram(
            bytes(text.data),
            sites=tuple(self._machine.sites),
            elf=core_elf.write(executable),
            code=code,
            loops=tuple(self._loops(program)),
            statics=tuple((section.address, section.size) for section in others),
            ranges=ranges,
            pools=pools,
        )


class NativeBackend:
    def __init__(self, device: aie.DeviceOp, finder: ObjectFinder) -> None:
        self._device, self._finder = device, finder
        self._scopes = mlir_to_llvm.scopes_of(device)
        self._buffers = Buffers(device)

    def _core(self, core: aie.CoreOp) -> _Core:
        return _Core(core, self._finder, self._scopes, self._buffers)

    def stack_size(self, core: aie.CoreOp) -> int | None:
        return self._core(core).stack_size()

    def compile(self, cores: Sequence[aie.CoreOp]) -> list[CoreProgram]:
        return [self._core(core).compile() for core in cores]
