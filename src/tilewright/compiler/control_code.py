"""A design as CERT control code, in place of a transaction stream."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from tilewright.compiler.build import Build, choose
from tilewright.formats.control_code import ControlCode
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
    return control_code_of(device)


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
