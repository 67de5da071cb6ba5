"""Names the register behind an address, and notes it on the writes of a module.

The names are those of Tilewright's own tables, which hold no descriptions and no reset values.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from aie.ir import Module
from tilewright import files
from tilewright.diagnostics import InputError
from tilewright.entry import run_command
from tilewright.target import Tile, TileKind, device_named, register_at
from tilewright.target.registers import MODULES, PROGRAM_MEMORY, register_named

Decoded = dict[str, Any]

_DEVICE = device_named("npu1")  # Every NPU lays its addresses out alike.
_KIND_OF_MODULE = {module: kind for kind in reversed(MODULES) for module in MODULES[kind]}
_TILE_TYPES = {
    TileKind.SHIM: "shim_tile",
    TileKind.MEMORY: "memory_tile",
    TileKind.CORE: "core_tile",
}
_LABELS = {"address": "Address", "col": "Column", "row": "Row", "tile_type": "Tile Type"}
_LABELS |= {"module": "Module", "register": "Register", "offset": "Offset"}


def _kind_in(row: int) -> TileKind:
    return _DEVICE.kind(Tile(0, min(row, _DEVICE.rows - 1)))


def _bit_span(bits: str) -> tuple[int, int]:
    """The lowest bit and the mask of a field written "7:4" or "3"."""
    low, high = int(bits.rpartition(":")[2]), int(bits.partition(":")[0])
    return low, (2 << high) - (1 << low)


class AIEAddressDecoder:
    def parse_address(self, address: int) -> Decoded:
        tile, offset = _DEVICE.split_address(address)
        kind = _kind_in(tile.row)
        found = {"address": hex(address), "col": tile.column, "row": tile.row}
        found |= {"tile_type": _TILE_TYPES[kind], "offset": hex(offset)}
        if register := register_at(kind, offset):
            fields = [
                {"name": name, "bits": f"{low + width - 1}:{low}" if width > 1 else str(low)}
                for name, low, width in sorted(register.fields.values(), key=lambda f: -f.shift)
            ]
            named = {"module": register.module, "register": register.name}
            return found | named | {"width": 32, "bit_fields": fields}
        module = MODULES[kind][0]
        if region := self.find_memory_region(module, offset):
            name, within = region["name"], region["region_offset"]
            found |= {"module": module, "register": f"{name}+0x{within:X}"}
            place = {"memory_region_name": name, "memory_region_offset": within}
            return found | place | {"is_memory_region": True}
        return found | {"module": "unknown", "register": "unknown"}

    def find_memory_region(self, module_name: str, offset: int) -> Decoded | None:
        limits = _DEVICE.limits(_KIND_OF_MODULE.get(module_name, TileKind.SHIM))
        code = limits.program_size * (module_name == "core")
        regions = ("DataMemory", 0, limits.memory_size), ("Program_Memory", PROGRAM_MEMORY, code)
        for name, base, size in regions:
            if 0 <= (within := offset - base) < size:
                return {
                    "name": name,
                    "base_offset": base,
                    "region_offset": within,
                    "size_bytes": size,
                }
        return None

    def encode_address(
        self, col: int, row: int, register_name: str, module_name: str | None = None
    ) -> int | None:
        if module_name and module_name not in _KIND_OF_MODULE:
            return None
        register = register_named(_kind_in(row), register_name, module_name)
        return None if register is None else _DEVICE.address((col, row), register.offset)

    def format_result(
        self,
        result: Decoded | None,
        include_delimiters: bool = False,
        show_bit_fields: bool = False,
    ) -> str:
        if not result:
            return "no address was decoded"
        lines = [f"{label + ':':<13}{result[key]}" for key, label in _LABELS.items()]
        for field in result.get("bit_fields", ()) if show_bit_fields else ():
            lines.append(f"  [{field['bits']}] {field['name']}")
        rule = ["=" * 70] * include_delimiters
        return "\n".join([*rule, *lines, *rule])


class MLIRModuleAnnotator:
    """Gives each write to a fixed address a `comment`, with the register and its fields."""

    def __init__(self) -> None:
        self.decoder = AIEAddressDecoder()

    def decode_bit_field_value(self, value: int, bit_range: str) -> int:
        low, mask = _bit_span(bit_range)
        return (value & mask) >> low

    def format_bit_fields(
        self, value: int, bit_fields: Sequence[Decoded], mask: int | None = None
    ) -> list[str]:
        return [
            f"{field['name']}={self.decode_bit_field_value(value, field['bits'])}"
            for field in bit_fields
            if mask is None or mask & _bit_span(field["bits"])[1]
        ]

    def generate_comment(
        self, decoded_info: Decoded, value: int | None = None, mask: int | None = None
    ) -> str:
        column, row, offset, name = map(decoded_info.get, ("col", "row", "offset", "register"))
        offset = int(offset, 16) if isinstance(offset, str) else offset
        comment = f"Tile({column}, {row}), Offset 0x{offset:05X}, Name: {name}"
        fields = self.format_bit_fields(value or 0, decoded_info.get("bit_fields", ()), mask)
        if value is None or not fields:
            return comment
        masked = "" if mask is None else f"Mask 0x{mask:X}, "
        return f"{comment} | {masked}Value 0x{value:X}: {', '.join(fields)}"

    def annotate_module(self, module: Module) -> int:
        """Counts the ops that got one. The module's earlier ops no longer belong to it."""
        from xdsl.dialects.builtin import StringAttr

        from aie.ir._mirror import adopt
        from tilewright.ir import print_module
        from tilewright.ir.builder import Symbols, walk
        from tilewright.ir.dialects import aiex
        from tilewright.passes.sequence.npu import absolute_address

        program, count = module.to_xdsl(), 0
        symbols = Symbols(program)
        for op in walk(program):
            if isinstance(op, aiex.NpuWrite32Op | aiex.NpuMaskWrite32Op | aiex.NpuBlockWriteOp):
                if op.buffer is None and isinstance(op.address, int):
                    given = (getattr(op, name, None) for name in ("value", "mask"))
                    words = (n & 0xFFFFFFFF if isinstance(n, int) else None for n in given)
                    decoded = self.decoder.parse_address(absolute_address(op, symbols))
                    op.attributes["comment"] = StringAttr(self.generate_comment(decoded, *words))
                    count += 1
        adopt(module, print_module(program, locations=True), "<module>")
        return count

    def annotate_file(self, input_path: str, output_path: str | None = None) -> int:
        """Without `output_path`, the result is printed."""
        from aie.ir import Module

        module = Module.parse(files.read_text(input_path), filename=str(input_path))
        count = self.annotate_module(module)
        if output_path:
            files.write_whole(output_path, str(module))
        else:
            print(module)
        return count


def parse_address_arg(addr_str: str) -> int:
    return int(addr_str, 16 if addr_str.lower().startswith("0x") else 10)


def _main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m aie.utils.regdb", description=__doc__)
    parser.add_argument("address", nargs="?", type=parse_address_arg, help="the address to name")
    parser.add_argument("-b", "--show-bit-fields", action="store_true", help="list its fields")
    parser.add_argument("-r", "--register", help="find this register's address instead")
    parser.add_argument("-m", "--module", choices=_KIND_OF_MODULE, help="in this module")
    for flag in ("--col", "--row"):
        parser.add_argument(flag, type=int, help="of the register's tile")
    parser.add_argument("-a", "--annotate", metavar="FILE.mlir", help="comment on its writes")
    parser.add_argument("-o", "--output", help="where the commented module goes")
    parser.add_argument("-i", "--in-place", action="store_true", help="or back into its file")
    flags, decoder = parser.parse_args(argv), AIEAddressDecoder()
    if flags.annotate:
        output = flags.annotate if flags.in_place else flags.output
        MLIRModuleAnnotator().annotate_file(flags.annotate, output)
        return 0
    address = flags.address
    if flags.register and None not in (flags.col, flags.row):
        address = decoder.encode_address(flags.col, flags.row, flags.register, flags.module)
        if address is None:
            raise InputError(f"that tile has no register '{flags.register}'")
    if address is None:
        parser.error("give an address, or --register with --col and --row, or --annotate")
    print(decoder.format_result(decoder.parse_address(address), True, flags.show_bit_fields))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_main, argv)


if __name__ == "__main__":
    sys.exit(main())
