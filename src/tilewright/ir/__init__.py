"""The compiler's IR: MLIR's structure and text, on xDSL, with the user's line on every op."""

from tilewright.ir.locations import error, location_of, note, set_location, warning
from tilewright.ir.parser import parse_attribute, parse_module, read_design
from tilewright.ir.printer import print_module
from tilewright.ir.verify import verify

__all__ = [
    "error",
    "location_of",
    "note",
    "parse_attribute",
    "parse_module",
    "print_module",
    "read_design",
    "set_location",
    "verify",
    "warning",
]
