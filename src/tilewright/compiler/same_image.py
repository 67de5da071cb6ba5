"""`--check-against-image`: instructions may run only on the configuration they were made for."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from tilewright import ir
from tilewright.diagnostics import DesignError
from tilewright.ir.builder import descendants, erase
from tilewright.ir.dialects import aie

_MOST_SHOWN = 8


def _static_lines(module: ModuleOp) -> list[str]:
    """It is read back from text, so that both sides spell their values alike."""
    copy = ir.parse_module(ir.print_module(module))
    for sequence in descendants(copy, aie.RuntimeSequenceOp):
        erase(sequence)
    return [line.strip() for line in ir.print_module(copy).splitlines()]


def _differences(image: list[str], stream: list[str]) -> Iterator[str]:
    for kind, start, end, first, last in SequenceMatcher(None, image, stream).get_opcodes():
        if kind != "equal":
            yield from (f"only the image has: {line}" for line in image[start:end])
            yield from (f"only this design has: {line}" for line in stream[first:last])


def check_against_image(placed: ModuleOp, path: str) -> None:
    """`path` is the image's `input_with_addresses.mlir`. Only the sequences may differ."""
    image, stream = _static_lines(ir.read_design(Path(path))), _static_lines(placed)
    if image != stream:
        shown = [f"\n  {line[:200]}" for line in _differences(image, stream)][:_MOST_SHOWN]
        raise DesignError(
            f"these instructions need another configuration than that of '{path}'{''.join(shown)}",
            help="pin those tiles, channels and addresses, or build the image from this design",
        )
