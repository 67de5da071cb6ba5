"""A design as CERT control code, in place of a transaction stream."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp

from tilewright.compiler.build import Build, choose
from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.formats.cert.assembler import assemble, with_stand_ins
from tilewright.formats.cert.code import ControlCode
from tilewright.formats.cert.elf import write_elf
from tilewright.formats.cert.pages import PagedCode
from tilewright.formats.cert.paging import moved_jobs
from tilewright.formats.cert.separate import separated
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, erase
from tilewright.ir.dialects import aie, aiex
from tilewright.passes import Pass
from tilewright.passes.to_sequence import insert_configuration


def control_code(
    build: Build, name: str | None = None, sequence: str | None = None, with_sequence: bool = True
) -> ControlCode:
    """The jobs written in a device, and then one of its sequences; verified, and cut into pages."""
    from tilewright.passes.cert.encode import control_code_of

    module = build.lowered.module.clone()
    device = choose(children(module, aie.DeviceOp), name, "device")
    others = children(device, aie.RuntimeSequenceOp)
    if with_sequence and (others or sequence):
        others.remove(choose(others, sequence, "runtime sequence"))
    for op in others:
        erase(op)
    _supply_configurations(build, module, device)
    build.warnings += Pass("aie-npu-to-cert", {"device_name": device.sym_name}).run(module)
    for step in ("cert-legalize-pages", "aie-cert-verify"):
        build.warnings += [found for found in Pass(step).run(device) if found.severity != "remark"]
    code = control_code_of(device)
    build.warnings += [*moved_jobs(code), *_unused_routines(code)]
    return code


def parameter_arguments(build: Build, name: str, sequence: str | None) -> range:
    """The arguments that stand for the words of a sequence's scratchpad."""
    from tilewright.passes.cert.plan import first_parameter

    device = choose(children(build.lowered.module, aie.DeviceOp), name, "device")
    if not (sequences := children(device, aie.RuntimeSequenceOp)):
        return range(0)
    op = choose(sequences, sequence, "runtime sequence")
    size = max((pad.size for pad in descendants(op, aiex.NpuCreateScratchpadOp)), default=0)
    return range(first_parameter(op), first_parameter(op) + size // 4)


def executable(code: ControlCode, warnings: list[Diagnostic]) -> PagedCode:
    """The bytes that the model runs."""
    _check_chains(code)
    return assemble(with_stand_ins(separated(code)), warnings)


def cert_elf(code: ControlCode, warnings: list[Diagnostic]) -> bytes:
    if point := next((each for each in code.instructions() if each.name == "preempt"), None):
        raise DesignError(
            "preemption needs routines that save and restore, which only AMD's assembler has",
            point.location,
            help="give it the output of --get-cert-asm",
        )
    return write_elf(executable(code, warnings))


def _unused_routines(code: ControlCode) -> Iterator[Diagnostic]:
    points = (each for each in code.instructions() if each.name == "preempt")
    for name, place in {n: point.location for point in points for n in point.operands[1:]}.items():
        if any(code.sections.get(name, ())):
            message = f"AMD's assembler puts a routine of its own in place of '{name}' here"
            yield Diagnostic(message, place, severity="warning")


def _check_chains(code: ControlCode) -> None:
    """Once they are bytes, these would read whatever the assembler has put next."""
    for step in (each for each in code.instructions() if each.chain):
        chain = code.chains[name := step.operands[-1]]
        for table, _, length, *_ in chain:
            if length > (words := len(code.tables[table])):
                message = f"'{name}' copies {length} words from '{table}', which has {words}"
                raise DesignError(message, step.location, kind="out-of-bounds")
        if all(descriptor.has_next for descriptor in chain):
            message = f"the last descriptor of '{name}' is not marked as the last"
            raise DesignError(message, step.location, kind="out-of-bounds")


def _supply_configurations(build: Build, module: ModuleOp, device: aie.DeviceOp) -> None:
    """Points each load at a device that holds just the writes of that design's PDI.

    A design with a sequence `configure` of its own keeps that.
    """
    designs, taken = Symbols(module), Symbols(device).by_name
    holders: dict[str, str] = {}
    for load in descendants(device, aiex.NpuLoadPdiOp):
        if (name := load.device_ref) is None:
            continue
        design = designs.need(load, name, aie.DeviceOp)
        if design is not device and Symbols(design).find("configure", aie.RuntimeSequenceOp):
            continue
        if name not in holders:
            while (label := designs.fresh(f"{name}_pdi", design)) in taken:
                pass
            holder = Builder.at_end(body_of(module), design)(aie.DeviceOp(design.device, label))
            insert_configuration(
                holder, build.image(build.device(name)).configuration, as_packets=False
            )
            holders[name] = label
        load.device_ref = holders[name]
