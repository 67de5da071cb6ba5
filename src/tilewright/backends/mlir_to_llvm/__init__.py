"""Lowers a core's body, and the functions that it calls, to LLVM IR text.

Standard ops are the same for every back end. A `Machine` supplies the rest.
"""

from tilewright.backends.mlir_to_llvm import arith, control, core, meaning, memory, vector
from tilewright.backends.mlir_to_llvm.emitter import Emitter, Machine, ModuleEmitter, scopes_of

__all__ = ["GUARDED_LOWERINGS", "LOWERINGS", "Emitter", "Machine", "ModuleEmitter", "scopes_of"]

LOWERINGS = arith.TABLE | control.TABLE | core.TABLE | memory.TABLE | vector.TABLE
#: For code that runs in the simulator, where a core can stop with a finding.
GUARDED_LOWERINGS = meaning.guarded(LOWERINGS)
