"""`xrt-smi`, as far as scripts use it to learn which NPU a computer has."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from tilewright import __version__
from tilewright.entry import run_command
from tilewright.settings import current_settings
from tilewright.target import device_named
from tilewright.xrt.hardware import choose_device


def _examine(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("xrt-smi", description="Describes the chosen NPU.")
    parser.add_argument("command", choices=["examine"])
    parser.parse_known_args(argv)
    chosen = choose_device(current_settings())
    print("XRT")
    if chosen.is_chip:
        print("  This is Tilewright's xrt-smi. XRT's own gives the versions.")
    else:
        print(f"  Version              : Tilewright {__version__} (simulated)")
        print("  NPU Firmware Version : none (simulated)")
    print("\nDevice(s) Present")
    info, keys = chosen.pyxrt.device(0).get_info, chosen.pyxrt.xrt_info_device
    device = f"[{info(keys.bdf)}]", info(keys.name), device_named(chosen.family).arch.value
    for row in (("BDF", "Name", "Architecture"), ("-" * 16,) * 3, device):
        print("|" + "".join(f"{cell:<16}|" for cell in row))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_examine, argv)


if __name__ == "__main__":
    sys.exit(main())
