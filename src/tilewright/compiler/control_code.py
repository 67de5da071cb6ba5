"""A design as CERT control code, in place of a transaction stream."""

from __future__ import annotations

from tilewright.compiler.build import Build, choose
from tilewright.formats.control_code import ControlCode
from tilewright.ir.builder import children, erase
from tilewright.ir.dialects import aie
from tilewright.passes import Pass


def control_code(
    build: Build, name: str | None = None, sequence: str | None = None, with_sequence: bool = True
) -> ControlCode:
    """The jobs written in a device, and then one of its sequences; verified, and cut into pages."""
    from tilewright.passes.cert.encode import control_code_of

    module = build.lowered().clone()
    device = choose(children(module, aie.DeviceOp), name, "device")
    others = children(device, aie.RuntimeSequenceOp)
    if with_sequence and (others or sequence):
        others.remove(choose(others, sequence, "runtime sequence"))
    for op in others:
        erase(op)
    build.warnings += Pass("aie-npu-to-cert", {"device_name": device.sym_name}).run(module)
    for step in ("cert-legalize-pages", "aie-cert-verify"):
        build.warnings += [found for found in Pass(step).run(device) if found.severity != "remark"]
    return control_code_of(device)
