"""Runs an exported design on an NPU, and compares its buffers with those that were recorded.

    python3 host.py           the artefacts beside this file
    python3 host.py build     those in another folder

It needs only NumPy and XRT's pyxrt. Its exit status is 0 if every buffer is as recorded.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

MANIFEST = "manifest.json"
START = 3  # The opcode that runs an instruction stream.
TIMEOUT_MS = 60_000
# Compilers may order the sums of a product differently, so floats need not agree in every bit.
TOLERANCES = {"bfloat16": 2**-6, "float16": 2**-9, "float32": 2**-16, "float64": 2**-40}


def on_device(xrt: Any, buffer: Any, data: bytes) -> Any:
    buffer.write(data, 0)
    buffer.sync(xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
    return buffer


def run(xrt: Any, folder: Path, manifest: dict[str, Any], inputs: list[bytes]) -> list[bytes]:
    """What each buffer holds after one run."""
    device, image = xrt.device(0), str(folder / manifest["image"])
    if manifest["instructions"]:
        xclbin = xrt.xclbin(image)
        device.register_xclbin(xclbin)
        context = xrt.hw_context(device, xclbin.get_uuid())
        kernel = xrt.kernel(context, manifest["kernel"])
        code = (folder / manifest["instructions"]).read_bytes()
        bank = kernel.group_id(1)
        leading = [START, on_device(xrt, xrt.bo(device, len(code), xrt.bo.cacheable, bank), code)]
        leading.append(len(code))
    else:
        context = xrt.hw_context(device, xrt.elf(image))
        kernel, leading = xrt.ext.kernel(context, manifest["kernel"]), []
    buffers = [
        on_device(xrt, xrt.bo(device, max(len(data), 1), xrt.bo.host_only, 0), data)
        for data in inputs
    ]
    job = xrt.run(kernel)
    try:
        for index in range(len(leading) + len(buffers)):
            job.set_arg(index, [*leading, *buffers][index])
        job.start()
        if (state := job.wait(TIMEOUT_MS)) != xrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
            raise RuntimeError(f"the run ended in the state {state}")
    finally:
        del job, leading, kernel  # On Windows, these must go before their context.
    for buffer in buffers:
        buffer.sync(xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
    return [b.read(len(data), 0).tobytes() for b, data in zip(buffers, inputs, strict=True)]


def numbers(data: bytes, dtype: str) -> Any:
    if dtype == "bfloat16":  # NumPy lacks it, and it is the upper half of a float32.
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, dtype if dtype in np.sctypeDict else np.uint8)


def difference(found: bytes, recorded: bytes, dtype: str) -> str | None:
    """Integers must be equal. A float may be off by a share of its size plus the median size."""
    if found == recorded:
        return None
    got, wanted = numbers(found, dtype), numbers(recorded, dtype)
    agrees = got == wanted
    if dtype in TOLERANCES:
        sizes = np.abs(wanted[np.isfinite(wanted) & (wanted != 0)]).astype(np.float64)
        share = TOLERANCES[dtype]
        floor = share * np.median(sizes) if sizes.size else 0
        wide = got.astype(np.float64), wanted.astype(np.float64)
        agrees = np.isclose(*wide, rtol=share, atol=floor, equal_nan=True)
    if not (wrong := np.flatnonzero(~agrees)).size:
        return None
    first = wrong[0]
    return (
        f"{wrong.size} of {got.size} elements differ; "
        f"element {first} is {got[first]}, not {wanted[first]}"
    )


def check(xrt: Any, folder: Path, artefacts: Path) -> list[str]:
    """A line for each buffer that is not as recorded in `folder`."""
    manifest = json.loads((folder / MANIFEST).read_bytes())
    arguments = manifest["arguments"]
    inputs = [(folder / argument["before"]).read_bytes() for argument in arguments]
    return [
        f"argument {argument['name']}: {problem}"
        for argument, found in zip(arguments, run(xrt, artefacts, manifest, inputs), strict=True)
        if (
            problem := difference(
                found, (folder / argument["after"]).read_bytes(), argument["dtype"]
            )
        )
    ]


def main(argv: list[str]) -> int:
    here = Path(__file__).parent
    try:
        import pyxrt
    except ImportError as error:
        print(f"{error}: source XRT's setup.sh, or use `tilewright run host.py`", file=sys.stderr)
        return 2
    try:
        problems = check(pyxrt, here, Path(argv[0]) if argv else here)
    except (OSError, RuntimeError) as error:
        problems = [str(error)]
    print(*problems, "FAIL!" if problems else "PASS!", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
