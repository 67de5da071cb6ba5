"""Tensors in XRT buffer objects."""

from __future__ import annotations

from typing import Any

from aie.utils.hostruntime.storage import Storage
from aie.utils.hostruntime.tensor_class import NpuTensor
from aie.utils.hostruntime.xrtruntime.driver import Driver, current_driver


class XrtStorage(Storage):
    def __init__(self, driver: Driver, nbytes: int, flags: Any, group_id: int) -> None:
        self._pyxrt = pyxrt = driver.pyxrt
        flags = pyxrt.bo.host_only if flags is None else flags
        self._buffer = pyxrt.bo(
            driver.device, max(nbytes, 1), flags, group_id
        )  # XRT refuses size 0.
        self._windows = {(0, nbytes): self._buffer}
        super().__init__(memoryview(self._buffer.map()))

    def _push(self) -> None:
        self._buffer.sync(self._pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)

    def _pull(self) -> None:
        self._buffer.sync(self._pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)

    def window(self, offset: int, nbytes: int) -> Any:
        """The buffer object for a part of the bytes."""
        if (offset, nbytes) not in self._windows:
            self._windows[offset, nbytes] = self._pyxrt.bo(self._buffer, nbytes, offset)
        return self._windows[offset, nbytes]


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
        self._pyxrt, usual = current_driver()
        self.xrt_device = usual if xrt_device is None else xrt_device
        self._flags, self._group_id = flags, group_id
        super().__init__(shape_or_data, dtype, device)

    def _allocate(self, nbytes: int) -> Storage:
        return XrtStorage(Driver(self._pyxrt, self.xrt_device), nbytes, self._flags, self._group_id)

    def buffer_object(self) -> Any:
        """The `pyxrt.bo`, for running a kernel by hand."""
        self.storage.give_to_device()
        self.storage.shared_with_user = True
        return self.storage.window(self.storage_offset, self.nbytes)
