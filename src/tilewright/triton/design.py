"""Lowers a kernel, for one grid and one set of sizes, to an `aie` module and its C++."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tilewright.target.device import device_named
from tilewright.target.kinds import Tile
from tilewright.triton import ttir
from tilewright.triton.addresses import Placement
from tilewright.triton.axes import Kernel
from tilewright.triton.core_source import STORES, Program, Settings, fitting_program
from tilewright.triton.core_writer import WORD
from tilewright.triton.normalise import normalise
from tilewright.triton.transfers import Buffer, Plan, Transfer, descriptor_dims, words

OBJECT = "triton_kernel.o"
_CORE_ROW = 2
# Machine code keeps vectors here across its calls for scalar floats.
_STACK_BYTES = 2048


class Request(NamedTuple):
    """All that a design depends on. A scalar that steers no transfer is None."""

    ttir: str
    grid: tuple[int, int, int]
    arguments: tuple[Placement | int | None, ...]
    device: str
    narrow_products: bool


@dataclass(frozen=True, eq=False)
class Design:
    mlir: str
    source: str
    inputs: Buffer
    outputs: Buffer
    stored: frozenset[str]  # The names of the tensors that it stores to.
    shares: dict[int, tuple[int, int]]  # First piece and count, by where a core's parameters lie.

    def __str__(self) -> str:
        return self.mlir


@lru_cache(maxsize=256)
def core_program(text: str, device: str, narrow_products: bool) -> Program:
    """The same for every grid, size and scalar."""
    core = Tile(0, _CORE_ROW)
    first_lock = device_named(device).lock_base(core, core)
    assert first_lock is not None
    kernel = Kernel(normalise(ttir.parse(text)))
    return fitting_program(kernel, Settings(narrow_products, first_lock))


def lower(request: Request) -> Design:
    program = core_program(request.ttir, request.device, request.narrow_products)
    device, given = device_named(request.device), request.arguments
    pairs = zip(program.kernel.body.arguments, given, strict=True)
    arguments = {value: known for value, known in pairs if known is not None}
    plan = Plan(program, request.grid, arguments, device.columns, device.limits(Tile(0, 0)))
    mlir = "\n".join(_module(plan, device.name))
    shares = dict(zip(plan.parameters, plan.shares, strict=True))
    return Design(mlir, program.source(), plan.inputs, plan.outputs, frozenset(plan.stored), shares)


def buffer_words(buffer: Buffer) -> int:
    """Even, so that the buffer can also be seen as elements of 8 bytes."""
    return 2 * (buffer.size // (2 * WORD) + 1)


def _loc(op: ttir.Op) -> str:
    if op.location is None:
        return ""
    file = op.location.file.replace("\\", "\\\\").replace('"', '\\"')
    return f' loc("{file}":{op.location.line}:{op.location.column})'


def _module(plan: Plan, device: str) -> Iterator[str]:
    program, place = plan.program, _loc(plan.program.kernel.function)
    sizes = {f"buffer{n}": 2 * packet for n, packet in sorted(program.packets.items())}
    sizes["scratch"] = program.scratch_bytes
    signature = ", ".join(f"memref<{size}xi8>" for size in sizes.values())
    yield f"module {{\n  aie.device({device}) {{"
    yield f'    func.func private @run({signature}) attributes {{link_with = "{OBJECT}"}}'
    for column in range(len(plan.cores)):
        yield f"    %shim{column} = aie.tile({column}, 0)"
        yield f"    %tile{column} = aie.tile({column}, {_CORE_ROW})"
        address = _STACK_BYTES
        for name, size in sizes.items():
            fields = f'address = {address} : i32, sym_name = "{name}_{column}"'
            buffer = f"aie.buffer(%tile{column}) {{{fields}}} : memref<{size}xi8>"
            yield f"    %{name}_{column} = {buffer}{place}"
            address += -(-size // 64) * 64
        yield from _channels(column, program.packets)
        buffers = ", ".join(f"%{name}_{column}" for name in sizes)
        yield f"""\
    aie.core(%tile{column}) {{
      func.call @run({buffers}) : ({signature}) -> (){place}
      aie.end
    }} {{stack_size = {_STACK_BYTES} : i32}}{place}"""
    yield from _sequence(plan)
    yield f"  }}{place}\n}}\n"


def _channel_name(column: int, channel: int) -> str:
    return f"stores_{column}" if channel == STORES else f"loads{channel}_{column}"


def _channels(column: int, packets: dict[int, int]) -> Iterator[str]:
    """Each channel cycles through the two halves of its buffer."""
    tile, shim, chains = f"%tile{column}", f"%shim{column}", []
    for n, packet in sorted(packets.items()):
        name, port = _channel_name(column, n), n % STORES
        for side, (state, count) in enumerate((("empty", 2), ("full", 0))):
            fields = f'init = {count} : i32, sym_name = "{name}_{state}"'
            yield f"    %{name}_{state} = aie.lock({tile}, {2 * n + side}) {{{fields}}}"
        source, dest, take, give, at_shim, at_core = (
            (tile, shim, "full", "empty", "S2MM", "MM2S")
            if n == STORES
            else (shim, tile, "empty", "full", "MM2S", "S2MM")
        )
        yield f"    aie.flow({source}, DMA : {port}, {dest}, DMA : {port})"
        yield f"    aie.shim_dma_allocation @{name}({shim}, {at_shim}, {port})"
        chains.append(f"      aie.dma_start({at_core}, {port}, ^half{n}_0, ^after{n})")
        buffer = f"%buffer{n}_{column} : memref<{2 * packet}xi8>"
        chains += [
            f"""\
    ^half{n}_{half}:
      aie.use_lock(%{name}_{take}, AcquireGreaterEqual, 1)
      aie.dma_bd({buffer} offset = {half * packet} len = {packet})
      aie.use_lock(%{name}_{give}, Release, 1)
      aie.next_bd ^half{n}_{1 - half}"""
            for half in (0, 1)
        ]
        chains.append(f"    ^after{n}:")
    yield "\n".join([f"    aie.mem({tile}) {{", *chains, "      aie.end\n    }"])


def _sequence(plan: Plan) -> Iterator[str]:
    """Starts each core's transfers in the order of its need, and waits only for a full queue.

    The oldest transfer of a full queue ends before the core needs the one about to start, and
    every transfer that the core needs until then has been started. So no wait can be for ever.
    """
    source = f"%inputs : memref<{buffer_words(plan.inputs)}xi32>"
    dest = f"%outputs : memref<{buffer_words(plan.outputs)}xi32>"
    yield f"    aie.runtime_sequence({source}, {dest}) {{"
    queues: dict[str, deque[str]] = defaultdict(deque)
    for turn, transfers in enumerate(itertools.zip_longest(*plan.cores)):
        for column, transfer in enumerate(transfers):
            if transfer is None:
                continue
            channel, task = _channel_name(column, transfer.channel), f"%task{column}_{turn}"
            if len(queues[channel]) == plan.limits.queue_depth:
                yield queues[channel].popleft()
            yield _task(
                plan, task, channel, dest if transfer.channel == STORES else source, transfer
            )
            queues[channel].append(f"      aiex.dma_await_task({task}){_loc(transfer.op)}")
    for queue in queues.values():
        yield from queue
    yield f"    }}{_loc(plan.program.kernel.function)}"


def _task(plan: Plan, task: str, channel: str, buffer: str, transfer: Transfer) -> str:
    dims = descriptor_dims(transfer.dims, plan.limits)
    assert dims is not None
    sizes, strides = map(list, zip(*dims, strict=True))
    walk = f"offset = {transfer.offset} len = {words(dims[1:])} sizes = {sizes} strides = {strides}"
    return f"""\
      {task} = aiex.dma_configure_task_for @{channel} {{
        aie.dma_bd({buffer} {walk}){_loc(transfer.op)}
        aie.end
      }} {{issue_token = true, repeat_count = {sizes[0] - 1} : i32}}{_loc(transfer.op)}
      aiex.dma_start_task({task}){_loc(transfer.op)}"""
