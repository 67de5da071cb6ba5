"""What XRT tells of an xclbin, as the tables that the C++ headers read."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.formats.xclbin import BANK_ADDRESS, BANKS, Kernel, Xclbin, kernel_arguments

Row = tuple[object, ...]


def instance_name(kernel: Kernel) -> str:
    return f"{kernel.name}:{kernel.instance}"


def _arguments(kernel: Kernel) -> Iterator[Row]:
    offset = 0
    for index, (name, c_type, size) in enumerate(kernel_arguments(kernel)):
        bank = int(index == kernel.instruction_argument) if "*" in c_type else "none"
        yield kernel.name, index, name, c_type, size, offset, bank
        offset += size


def table(image: Xclbin, name: str) -> str:
    """A line for each row, with tabs between its fields."""
    rows: dict[str, list[Row]] = {
        "kernels": [(each.name, each.name, instance_name(each)) for each in image.kernels],
        "ips": [(instance_name(each), each.name) for each in image.kernels],
        "args": [row for each in image.kernels for row in _arguments(each)],
        "mems": [(n, tag.decode(), size, BANK_ADDRESS) for n, (size, tag) in enumerate(BANKS)],
        "partitions": [image.workload],
    }
    return "".join("\t".join(map(str, row)) + "\n" for row in rows[name])
