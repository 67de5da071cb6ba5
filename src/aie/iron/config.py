"""Where the choice of device was in 2025."""

from aie.utils import get_current_device, set_current_device
from aie.utils.hostruntime.defaults import detect_npu_device

__all__ = ["detect_npu_device", "get_current_device", "set_current_device"]
