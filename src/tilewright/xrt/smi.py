"""`xrt-smi`, as far as scripts use it to learn which NPU a computer has."""

from __future__ import annotations

import argparse
import json
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright import __version__, files
from tilewright.diagnostics import InputError
from tilewright.entry import run_command
from tilewright.settings import current_settings
from tilewright.target import device_named
from tilewright.xrt.hardware import choose_device

_VERSION, _NONE = f"Tilewright {__version__} (simulated)", "none (simulated)"


def _options(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("xrt-smi", description="Describes the chosen NPU.")
    parser.add_argument("command", choices=["examine"])
    parser.add_argument("-f", "--format", type=str.upper, choices=["JSON", "JSON-2020.2"])
    parser.add_argument("-o", "--output", type=Path, help="a file for the report, as JSON")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    options, _ = parser.parse_known_args(argv)
    if options.format and not options.output:
        raise InputError("a report in JSON needs a file", help="pass --output FILE")
    if options.output and options.output.exists() and not options.force:
        raise InputError(f"'{options.output}' already exists", help="pass --force to replace it")
    return options


def _distribution() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return platform.platform()


def _host_report(bdf: str, name: str) -> dict[str, Any]:
    system = platform.uname()
    host = {
        "os": {
            "sysname": system.system,
            "release": system.release,
            "machine": system.machine,
            "distribution": _distribution(),
        },
        "xrt": {
            "version": _VERSION,
            "drivers": [{"name": "tilewright", "version": _VERSION, "hash": _NONE}],
        },
        "devices": [{"bdf": bdf, "name": name, "firmware_version": _NONE}],
    }
    return {"schema_version": {"schema": "JSON"}, "system": {"host": host}}


def _examine(argv: list[str]) -> int:
    options, chosen = _options(argv), choose_device(current_settings())
    if chosen.is_chip and options.output:
        raise InputError("this xrt-smi does not know a chip's versions", help="run XRT's own")
    print("XRT")
    if chosen.is_chip:
        print("  This is Tilewright's xrt-smi. XRT's own gives the versions.")
    else:
        print(f"  Version              : {_VERSION}")
        print(f"  NPU Firmware Version : {_NONE}")
    print("\nDevice(s) Present")
    info, keys = chosen.pyxrt.device(0).get_info, chosen.pyxrt.xrt_info_device
    bdf, name = info(keys.bdf), info(keys.name)
    device = f"[{bdf}]", name, device_named(chosen.family).arch.value
    for row in (("BDF", "Name", "Architecture"), ("-" * 16,) * 3, device):
        print("|" + "".join(f"{cell:<16}|" for cell in row))
    if options.output:
        files.write_whole(options.output, json.dumps(_host_report(bdf, name), indent=4) + "\n")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_examine, argv)


if __name__ == "__main__":
    sys.exit(main())
