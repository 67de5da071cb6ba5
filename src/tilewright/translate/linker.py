"""`--aie-generate-ldscript`: where a core's program, stack, data and buffers lie."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tilewright.ir import error
from tilewright.ir.builder import descendants
from tilewright.ir.dialects import aie
from tilewright.ir.types import byte_size

_SIDES = ("south", "west", "north", "east")


def _buffers(core: aie.CoreOp, owner: tuple[int, int]) -> list[aie.BufferOp]:
    device = aie.device_of(core)
    assert device is not None
    return [op for op in descendants(device, aie.BufferOp) if op.position == owner]


def _extent(op: aie.BufferOp) -> tuple[int, int, str]:
    """Its address, size and name."""
    if op.address is None or op.sym_name is None:
        hint = "run --aie-assign-buffer-addresses first"
        raise error(op, "this buffer has no address yet", help=hint)
    return op.address, byte_size(op.result.type), op.sym_name


def gaps(core: aie.CoreOp, buffers: Iterable[aie.BufferOp]) -> list[tuple[int, int]]:
    """The start and size of each stretch that neither the stack nor a buffer of its tile takes."""
    size = aie.target_of(core).limits(core.position).memory_size
    reached, found = core.stack_bytes, []
    taken = sorted((op.address or 0, byte_size(op.result.type)) for op in buffers)
    for address, length in [*taken, (size, 0)]:
        found.append((reached, max(0, address - reached)))
        reached = max(reached, address + length)
    return found


def largest_gap(core: aie.CoreOp, buffers: Iterable[aie.BufferOp]) -> tuple[int, int]:
    return max(gaps(core, buffers), key=lambda gap: gap[1])


def _symbols(core: aie.CoreOp) -> Iterator[str]:
    target, tile = aie.target_of(core), core.position
    size = target.limits(tile).memory_size
    yield f". = 0x{target.memory_base(tile, tile):X};"
    yield "_sp_start_value_DM_stack = .;"
    yield f". += 0x{core.stack_bytes:X}; /* stack */"
    for number, (side, owner) in enumerate(zip(_SIDES, target.windows(tile), strict=True), 4):
        if owner is None:
            yield from (
                f"/* Nothing lies to the {side}. */",
                f". = 0x{number * size:X};",
                f". += 0x{size:X};",
            )
        for address, length, name in map(_extent, _buffers(core, owner) if owner else ()):
            quoted = name if name.isidentifier() else '"' + name.replace('"', "_") + '"'
            yield from (
                f". = 0x{number * size + address:X};",
                f"{quoted} = .;",
                f". += 0x{length:X};",
            )


def linker_script(core: aie.CoreOp) -> str:
    target, tile = aie.target_of(core), core.position
    start, length = largest_gap(core, _buffers(core, core.position))
    origin = (target.memory_base(tile, tile) or 0) + start
    files = core.link_files or ([core.link_with] if core.link_with else [])
    lines = [
        "MEMORY",
        "{",
        f"   program (RX) : ORIGIN = 0, LENGTH = 0x{target.limits(tile).program_size:X}",
        f"   data (!RX) : ORIGIN = 0x{origin:X}, LENGTH = 0x{length:X}",
        "}",
        "ENTRY(__start)",
        "SECTIONS",
        "{",
        "  .text 0 : {",
        "    *crt0.o(.text*) /* A core starts at address 0. */",
        "    _ctors_start = .; _init_array_start = .;",
        "    KEEP(SORT(*.init_array))",
        "    _ctors_end = .; _init_array_end = .; _dtors_start = .; _dtors_end = .;",
        "    *(.text*)",
        "  } > program",
        "  .data : { *(.data*) *(.rodata*) } > data",
        *_symbols(core),
        "  .bss : { *(.bss*) } > data",
        "}",
        *(f"INPUT({name})" for name in files),
        f"PROVIDE(main = core_{tile.column}_{tile.row});",
    ]
    return "\n".join(lines) + "\n"
