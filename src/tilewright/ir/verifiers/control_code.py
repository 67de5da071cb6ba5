"""Of an AIE4 array only the addresses and the control code are modelled."""

from __future__ import annotations

from tilewright.ir.builder import walk
from tilewright.ir.dialects import aie, aiex
from tilewright.ir.locations import error
from tilewright.ir.verifiers.registry import Scope, rule
from tilewright.target import Arch

_KNOW_NO_REGISTERS = (
    *(aie.EndOp, aie.RuntimeSequenceOp, aiex.ConfigureOp, aiex.RunOp),
    *(aiex.NpuWrite32Op, aiex.NpuMaskWrite32Op, aiex.NpuBlockWriteOp, aiex.NpuMaskPollOp),
    *(aiex.NpuAddressPatchOp, aiex.NpuSyncOp, aiex.NpuLoadPdiOp, aiex.NpuPreemptOp),
)


@rule(aie.DeviceOp)
def _only_control_code(device: aie.DeviceOp, scope: Scope) -> None:
    for op in walk(device) if device.target.arch is Arch.AIE4 else ():
        is_ours = op.name.startswith(("aie.", "aiex.")) and not op.name.startswith("aiex.cert.")
        if is_ours and not isinstance(op, _KNOW_NO_REGISTERS):
            raise error(
                op,
                f"{op.name} is not modelled on {device.device}, which is only for control code",
                help="write the registers from a job or a sequence",
            )
