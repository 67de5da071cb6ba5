"""Lowers a kernel, for one grid and one set of sizes, to an `aie` module and its C++."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tilewright.target.device import device_named
from tilewright.target.kinds import Tile, TileKind
from tilewright.triton import ttir
from tilewright.triton.addresses import Tracer
from tilewright.triton.array import CORE_ROW, Module
from tilewright.triton.axes import Kernel
from tilewright.triton.core_source import Program, Settings
from tilewright.triton.fitting import fitting_program
from tilewright.triton.normalise import normalise
from tilewright.triton.pieces import Buffer, Pieces
from tilewright.triton.pointers import AddressSpace, Placement
from tilewright.triton.schedule import Schedule
from tilewright.triton.transfers import Plan


class Request(NamedTuple):
    """All that a design depends on. A scalar that steers no transfer is None."""

    ttir: str
    grid: tuple[int, int, int]
    arguments: tuple[Placement | int | None, ...]
    device: str
    narrow_products: bool
    first_program: int


@dataclass(frozen=True, eq=False)
class Design:
    mlir: str
    source: str
    inputs: Buffer
    outputs: Buffer
    stored: frozenset[str]  # The names of the tensors that it stores to.
    programs: range  # All, unless they run in waves.
    schedule: Schedule
    orders: dict[int, bytes]  # By where they lie in the inputs.

    def __str__(self) -> str:
        return self.mlir


@lru_cache(maxsize=256)
def core_program(text: str, device: str, narrow_products: bool) -> Program:
    """The same for every grid, size and scalar."""
    core = Tile(0, CORE_ROW)
    first_lock = device_named(device).lock_base(core, core)
    assert first_lock is not None
    kernel = Kernel(normalise(ttir.parse(text)))
    return fitting_program(kernel, Settings(narrow_products, first_lock))


def lower(request: Request, space: AddressSpace | None = None) -> Design:
    """`space` is for a kernel that turns pointers into integers, or back."""
    program = core_program(request.ttir, request.device, request.narrow_products)
    device, given = device_named(request.device), request.arguments
    pairs = zip(program.kernel.body.arguments, given, strict=True)
    arguments = {value: known for value, known in pairs if known is not None}
    tracer, shim = (
        Tracer(program.kernel, request.grid, arguments, space),
        device.limits(TileKind.SHIM),
    )
    pieces = Pieces(program, request.grid, tracer, shim, request.first_program)
    plan, inputs, outputs = Plan(pieces, request.grid, device), pieces.inputs, pieces.outputs
    mlir = Module(program, plan, device).text(inputs.words, outputs.words)
    stored = frozenset(pieces.stored)
    return Design(
        mlir, program.source(), inputs, outputs, stored, pieces.programs, plan.schedule, plan.orders
    )
