"""Tensors in XRT buffer objects."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from aie._errors import misuse
from aie.utils.hostruntime.storage import Storage
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.xrtruntime.driver import current_driver
from tilewright.settings import current_settings
from tilewright.xrt.hardware import asks_for_simulator, imported_xrt


def __getattr__(name: str) -> Any:
    """Projects take `pyxrt` from here, to be sure of the one that tensors use."""
    if name != "xrt":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return current_driver().pyxrt


def _owning_view(buffer: Any) -> memoryview:
    """XRT's `map()` does not keep its buffer alive, and an array may outlive its tensor."""
    memory = (ctypes.c_ubyte * buffer.size()).from_buffer(buffer.map())
    vars(memory)["owner"] = buffer
    return memoryview(memory).cast("B")


class XrtStorage(Storage):
    def __init__(self, pyxrt: Any, buffer: Any, nbytes: int) -> None:
        self._pyxrt, self._buffer = pyxrt, buffer
        self._windows = {(0, nbytes): buffer}
        super().__init__(_owning_view(buffer))

    def _push(self) -> None:
        self._buffer.sync(self._pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)

    def _pull(self) -> None:
        self._buffer.sync(self._pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)

    def window(self, offset: int, nbytes: int) -> Any:
        """The buffer object for a part of the bytes."""
        if (offset, nbytes) not in self._windows:
            self._windows[offset, nbytes] = self._pyxrt.bo(self._buffer, nbytes, offset)
        return self._windows[offset, nbytes]


#: What projects read of mlir-aie's tensors, though it is private there.
_UNDERSCORED: dict[str, Callable[[XRTTensor], Any]] = {
    "_bo": lambda tensor: tensor.buffer_object(),
    "_data": lambda tensor: tensor.numpy(),
    "_shape": lambda tensor: tensor.shape,
    "_sync_to_device": lambda tensor: partial(tensor.to, "npu"),
    "_sync_from_device": lambda tensor: partial(tensor.to, "cpu"),
}


class XRTTensor(NpuTensor):
    storage: XrtStorage

    def __init__(
        self,
        shape_or_data: Any,
        dtype: Any = None,
        device: str | None = None,
        flags: Any = None,
        group_id: int = 0,
        xrt_device: Any = None,
    ) -> None:
        self._pyxrt, usual, _ = current_driver()
        self.xrt_device = usual if xrt_device is None else xrt_device
        self._flags, self._group_id = flags, group_id
        super().__init__(shape_or_data, dtype, device)

    def _allocate(self, nbytes: int) -> Storage:
        flags = self._pyxrt.bo.host_only if self._flags is None else self._flags
        size = max(nbytes, 1)  # XRT refuses size 0.
        buffer = self._pyxrt.bo(self.xrt_device, size, flags, self._group_id)
        return XrtStorage(self._pyxrt, buffer, nbytes)

    def __getattr__(self, name: str) -> Any:
        """A subclass may skip the constructor, and set `_bo` and `_shape` over memory it has."""
        own = vars(self)
        if "storage" in own and name in _UNDERSCORED:
            return _UNDERSCORED[name](self)
        if "storage" in own or not {"_bo", "_shape"} <= own.keys():
            raise AttributeError(f"{type(self).__name__} has no attribute '{name}'")
        own.update(shape=tuple(self._shape), base=None, storage_offset=0)
        self.nbytes = self.numel() * self.element_size
        self.storage = XrtStorage(current_driver().pyxrt, self._bo, self.nbytes)
        self.storage.shared_with_user = True
        self._lent = self.storage.host_bytes()  # The subclass has an array of its own.
        return getattr(self, name)

    def buffer_object(self) -> Any:
        """The `pyxrt.bo`, for running a kernel by hand."""
        if imported_xrt() and (setting := asks_for_simulator(current_settings())):
            raise misuse(
                f"this tensor is on the simulator, because {setting}, but `import pyxrt` gave "
                "XRT's own, which cannot use its buffer",
                help="start the script with `tilewright run`, which makes the two agree",
            )
        self.storage.give_to_device()
        self.storage.shared_with_user = True
        return self.storage.window(self.storage_offset, self.nbytes)
