"""A whole design: one configuration of the array, or several that take turns."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from aie._errors import misuse, wrong_type
from aie.dialects._aiex_ops_gen import NpuLoadPdiOp
from aie.extras.context import mlir_mod_ctx
from aie.ir import InsertionPoint, Module
from aie.ir._graph import Record, located
from aie.iron._parts import Traceable
from aie.iron.configuration import DeviceConfiguration, sequences_of
from aie.iron.device import Device
from aie.iron.runtime import Runtime
from aie.iron.worker import Worker
from aie.utils.compile.build import ENTRY, FLAG_ATTRIBUTES
from aie.utils.compile.jit.context import current_build
from tilewright.diagnostics import Note

_RECONFIGURING = ("aiex.configure", "aiex.npu.load_pdi")


class Program(Traceable):
    """`expand_load_pdis` and `load_pdi_to_ctrl_pkt` turn on aiecc's flags of those names."""

    def __init__(
        self,
        device: Device | None,
        rt: Runtime | Sequence[Runtime],
        workers: Sequence[Worker] | None = None,
        **options: bool | None,
    ) -> None:
        if not isinstance(device, Device):
            raise misuse(
                f"a Program requires a device, but got {device!r}",
                help="pass iron.get_current_device(), or one such as NPU2()",
            )
        super().__init__()
        self._device, self._rt = device, _only_entry(rt)
        self._home = DeviceConfiguration(device, workers=workers or (), runtimes=[self._rt])
        self.location, self._attributes = self._home.location, _flag_attributes(options)
        self._composed: list[DeviceConfiguration] = []

    @classmethod
    def compose(
        cls,
        configurations: Sequence[DeviceConfiguration],
        *,
        entry: Runtime | Sequence[Runtime],
        **options: bool | None,
    ) -> Program:
        """The host runs `entry`, which can `configure()` the others and `call` their runtimes."""
        parts, entry = list(configurations), _only_entry(entry)
        if not all(isinstance(part, DeviceConfiguration) for part in parts):
            raise wrong_type("Program.compose takes a list of DeviceConfigurations")
        home = next((part for part in parts if entry in part.runtimes), None)
        if home is None:
            advice = "list it in the runtimes=[...] of one of them"
            raise misuse("the entry belongs to none of the configurations", help=advice)
        _name_the_unnamed(parts, "device")
        _name_the_unnamed([runtime for part in parts for runtime in part.runtimes], "sequence")
        _refuse_namesakes(parts)
        for part in parts:
            _refuse_namesakes(part.runtimes)
        program = cls(home.device, entry, None, **options)
        program._home, program._composed = home, parts
        program._attributes[ENTRY] = f"{home.name}:{entry.name}"
        return program

    @property
    def _workers(self) -> list[Worker]:
        return self._home.workers

    def resolve_program(
        self, placer: Any = None, device_name: str = "main", *, context: object = None
    ) -> Module:
        """The design's module. The first argument may also be the device's name."""
        if isinstance(placer, str):
            placer, device_name = None, placer
        home, build = self._home, current_build()
        parts = {part.name or device_name: part for part in self._composed or [home]}
        home._trace = self._trace or home._trace
        _refuse_sharing(self._composed)
        for part in parts.values():
            part.check_workers()
        if placer is not None:
            if self._composed:
                raise misuse("a composed Program takes no placer", help="the compiler places it")
            placer.make_placement(self._device, self._rt, home.workers, home.ends())
        with mlir_mod_ctx() as made:
            for name, part in parts.items():
                device = part.declare(made.module, name, placer is not None)
                if part is home and build is not None and (build.full_elf or len(parts) > 1):
                    self._load_first(sequences_of(device)[self._rt.name or "sequence"], name)
        made.module.operation.attributes.update(self._attributes)
        if build is None:  # A build verifies when it compiles, and not on a cache hit.
            made.module.operation.verify()
        return made.module

    def _load_first(self, sequence: Record, device: str) -> None:
        """A full ELF sets up no device unless its sequence says so."""
        sees_to_it = self._composed and any(op.name in _RECONFIGURING for op in sequence.walk())
        if self._rt.implicit_configure and not sees_to_it:
            with InsertionPoint.at_block_begin(sequence.body.blocks[0]), located(sequence.location):
                NpuLoadPdiOp(device)


def _only_entry(given: Runtime | Sequence[Runtime]) -> Runtime:
    entries = given if isinstance(given, Sequence) else [given]
    if len(entries) != 1:
        message = f"Tilewright's Program takes one entry Runtime, but got {len(entries)}"
        raise misuse(message, help="make a Program for each")
    return entries[0]


def _flag_attributes(options: dict[str, bool | None]) -> dict[str, Any]:
    for name, value in options.items():
        if name in ("reconfig_teardown", "reconfig_init_entry"):
            if value:
                advice = "leave it out: each configure() sets up the whole array"
                raise misuse(f"Tilewright lacks mlir-aie's '{name}'", help=advice)
        elif f"iron.{name}" not in FLAG_ATTRIBUTES:
            raise wrong_type(f"a Program has no option '{name}'")
    return {f"iron.{name}": True for name, value in options.items() if value}


def _name_the_unnamed(things: Sequence[DeviceConfiguration | Runtime], stem: str) -> None:
    taken = {thing.name for thing in things}
    names = (f"{stem}_{n}" if n else stem for n in itertools.count())
    for thing in things:
        thing.name = thing.name or next(name for name in names if name not in taken)


def _refuse_namesakes(things: Sequence[DeviceConfiguration | Runtime]) -> None:
    for first, second in itertools.combinations(things, 2):
        if first.name == second.name:
            note = Note("the other one is made here", first.location)
            raise misuse(f"the name '{first.name}' is used twice", note, at=second.location)


def _refuse_sharing(parts: Sequence[DeviceConfiguration]) -> None:
    owners: dict[object, DeviceConfiguration] = {}
    for part in parts:
        things: list[Any] = [*part.runtimes, *part.workers, *(end.fifo for end in part.ends())]
        for thing in things:
            if (owner := owners.setdefault(thing, part)) is not part:
                raise misuse(
                    f"this {type(thing).__name__} is in both '{owner.name}' and '{part.name}'",
                    help="make one for each configuration",
                    at=thing.location,
                )
