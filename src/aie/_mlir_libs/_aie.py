"""Where mlir-aie's compiled bindings are, for scripts that ask the target model there."""

from aie.dialects._target_model import TargetModel as AIETargetModel
from aie.dialects._target_model import get_target_model

__all__ = ["AIETargetModel", "get_target_model"]
