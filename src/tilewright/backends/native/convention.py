"""The calling convention as legalisation reads it."""

from tilewright.isa.aie2 import AIE2
from tilewright.isa.convention import Places

__all__ = ["Places"]
STACK_ALIGN = AIE2.convention.stack_align
LARGEST_RETURNED_STRUCTURE = AIE2.convention.largest_returned_structure
WIDE_BANKS = AIE2.convention.wide_arguments
HALF_BYTES = AIE2.convention.part_bytes
assign = AIE2.convention.assign
