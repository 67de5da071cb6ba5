"""Writes a scheduled kernel as an `aie` module.

A stream with several listeners passes through a memory tile, which broadcasts it, and a column's
stores are joined there. The buffers and locks are spelled out, because an ObjectFifo is acquired
by a core's body, and here the C++ decides when to take the next packet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.target.device import Device
from tilewright.target.kinds import Tile, TileKind
from tilewright.triton.core_source import Program
from tilewright.triton.descriptors import Transfer, descriptor_dims, words
from tilewright.triton.layout import SECOND, STACK_BYTES, STORES, Ring
from tilewright.triton.schedule import TASKS_A_TOKEN
from tilewright.triton.transfers import Plan, Stream
from tilewright.triton.ttir import Op

CORE_ROW = 2
_RELAY_DEPTH = 4


def object_name(library: str = "kernel") -> str:
    return f"triton_{library}.o"


def _loc(op: Op) -> str:
    if op.location is None:
        return ""
    file = op.location.file.replace("\\", "\\\\").replace('"', '\\"')
    return f' loc("{file}":{op.location.line}:{op.location.column})'


def _tile(tile: Tile) -> str:
    return f"%tile{tile[0]}_{tile[1]}"


def _name(stream: Stream) -> str:
    return (
        f"stores_{stream.line}"
        if stream.channel == STORES
        else f"loads{stream.channel}_{stream.line}"
    )


class _Buffer(NamedTuple):
    """A ring, with a lock that counts its empty packets and one that counts its full ones."""

    name: str
    ring: Ring

    def descriptor(self, direction: str) -> str:
        take, give = ("empty", "full") if direction == "S2MM" else ("full", "empty")
        packet, depth = self.ring
        steps = f"iteration = #aie.bd_iteration<size = {depth}, stride = {packet}, current = 0>"
        place = f"%{self.name} : memref<{self.ring.size}xi8> offset = 0 len = {packet}"
        return f"""\
      aie.use_lock(%{self.name}_{take}, AcquireGreaterEqual, 1)
      aie.dma_bd({place}){f" {{{steps}}}" if depth > 1 else ""}
      aie.use_lock(%{self.name}_{give}, Release, 1)"""


class _Task(NamedTuple):
    name: str
    stream: Stream
    transfer: Transfer
    has_token: bool

    def ending(self) -> str:
        verb = "await" if self.has_token else "free"
        return f"      aiex.dma_{verb}_task({self.name}){_loc(self.transfer.op)}"


class Module:
    def __init__(self, program: Program, plan: Plan, device: Device) -> None:
        self._program, self._plan, self._device = program, plan, device
        self._place = _loc(program.kernel.function)
        self._lines: list[str] = []
        self._chains: dict[Tile, list[str]] = defaultdict(list)
        schedule = plan.schedule
        self._cores = [
            [Tile(c, CORE_ROW + r) for r in range(schedule.rows)] for c in range(schedule.columns)
        ]

    def text(self, input_words: int, output_words: int) -> str:
        sizes = [ring.size for _, ring in sorted(self._program.layout.rings.items())]
        types = ", ".join(f"memref<{size}xi8>" for size in (*sizes, self._program.scratch_bytes))
        for stream in self._plan.streams:
            self._connect(stream)
        for tile in (tile for column in self._cores for tile in column):
            self._core(tile, f"{types}, i32")
        tiles = sorted({*self._chains, *(Tile(n, 0) for n in range(len(self._cores)))})
        lines = [
            f"module {{\n  aie.device({self._device.name}) {{",
            f"    func.func private @run({types}, i32)",
            *(f"    {_tile(tile)} = aie.tile({tile[0]}, {tile[1]})" for tile in tiles),
            *self._lines,
        ]
        for tile, chains in self._chains.items():
            op = "mem" if self._device.kind(tile) is TileKind.CORE else "memtile_dma"
            lines += [f"    aie.{op}({_tile(tile)}) {{", *chains, "      aie.end\n    }"]
        return "\n".join(
            [*lines, *self._sequence(input_words, output_words), f"  }}{self._place}\n}}\n"]
        )

    def _memory(self, tile: Tile, name: str, size: int, address: int | None = None) -> None:
        fields = f'sym_name = "{name}"' + (
            "" if address is None else f", address = {address} : i32"
        )
        buffer = f"aie.buffer({_tile(tile)}) {{{fields}}} : memref<{size}xi8>"
        self._lines.append(f"    %{name} = {buffer}{self._place}")

    def _buffer(self, tile: Tile, name: str, ring: Ring, channel: int | None = None) -> _Buffer:
        """A core's locks have the numbers that its C++ uses. Statics get the end of its memory."""
        rings = self._program.layout.rings
        before = STACK_BYTES + sum(rings[n].size for n in rings if n < (channel or 0))
        self._memory(tile, name, ring.size, None if channel is None else before)
        for side, (state, count) in enumerate((("empty", ring.depth), ("full", 0))):
            number = "" if channel is None else f", {2 * channel + side}"
            fields = f'init = {count} : i32, sym_name = "{name}_{state}"'
            self._lines.append(
                f"    %{name}_{state} = aie.lock({_tile(tile)}{number}) {{{fields}}}"
            )
        return _Buffer(name, ring)

    def _cycle(self, tile: Tile, direction: str, port: int, buffers: Sequence[_Buffer]) -> None:
        """Has a channel move one packet of each buffer in turn, for ever."""
        label, chain = f"^{direction}{port}", self._chains[tile]
        chain.append(f"      aie.dma_start({direction}, {port}, {label}_0, {label}_after)")
        for n, buffer in enumerate(buffers):
            onward = f"      aie.next_bd {label}_{(n + 1) % len(buffers)}"
            chain += [f"    {label}_{n}:", buffer.descriptor(direction), onward]
        chain.append(f"    {label}_after:")

    def _flow(self, source: Tile, out: int, dest: Tile, into: int) -> None:
        self._lines.append(
            f"    aie.flow({_tile(source)}, DMA : {out}, {_tile(dest)}, DMA : {into})"
        )

    def _connect(self, stream: Stream) -> None:
        (channel, line), schedule = stream, self._plan.schedule
        column, cores = line, self._cores[line]
        if channel == SECOND and schedule.across:
            column, cores = line * schedule.columns // schedule.rows, [c[line] for c in self._cores]
        shim, ring, port = Tile(column, 0), self._program.layout.rings[channel], channel % STORES
        at_shim, at_core = ("S2MM", "MM2S") if channel == STORES else ("MM2S", "S2MM")
        self._lines.append(
            f"    aie.shim_dma_allocation @{_name(stream)}({_tile(shim)}, {at_shim}, {port})"
        )
        for core in cores:
            buffer = self._buffer(core, f"ring{channel}_{core[0]}_{core[1]}", ring, channel)
            self._cycle(core, at_core, port, [buffer])
        if len(cores) == 1:
            source, dest = (cores[0], shim) if channel == STORES else (shim, cores[0])
            self._flow(source, port, dest, port)
        elif channel == STORES:
            self._join(stream, shim, cores, ring)
        else:
            self._broadcast(stream, shim, cores, ring)

    def _broadcast(self, stream: Stream, shim: Tile, cores: Sequence[Tile], ring: Ring) -> None:
        memory, port = Tile(shim[0], 1), stream.channel
        relay = self._buffer(memory, f"{_name(stream)}_relay", Ring(ring.packet, _RELAY_DEPTH))
        self._flow(shim, port, memory, port)
        for direction in ("S2MM", "MM2S"):
            self._cycle(memory, direction, port, [relay])
        for core in cores:
            self._flow(memory, port, core, port)

    def _join(self, stream: Stream, shim: Tile, cores: Sequence[Tile], ring: Ring) -> None:
        memory, parts = Tile(shim[0], 1), []
        for row, core in enumerate(cores):
            parts.append(
                self._buffer(memory, f"{_name(stream)}_row{row}", Ring(ring.packet, _RELAY_DEPTH))
            )
            self._flow(core, 0, memory, STORES + row)
            self._cycle(memory, "S2MM", STORES + row, parts[-1:])
        self._cycle(memory, "MM2S", STORES, parts)
        self._flow(memory, STORES, shim, 0)

    def _core(self, tile: Tile, types: str) -> None:
        program, suffix = self._program, f"{tile[0]}_{tile[1]}"
        self._memory(
            tile,
            f"scratch_{suffix}",
            program.scratch_bytes,
            STACK_BYTES + program.layout.ring_bytes,
        )
        buffers = "".join(f"%ring{n}_{suffix}, " for n in sorted(program.layout.rings))
        objects = ", ".join(
            f'"{object_name(name)}"' for name in ("kernel", *sorted(program.libraries))
        )
        self._lines.append(f"""\
    aie.core({_tile(tile)}) {{
      %row = arith.constant {tile[1] - CORE_ROW} : i32
      func.call @run({buffers}%scratch_{suffix}, %row) : ({types}) -> (){self._place}
      aie.end
    }} {{stack_size = {STACK_BYTES} : i32, link_files = [{objects}]}}{self._place}""")

    def _sequence(self, input_words: int, output_words: int) -> Iterator[str]:
        """Starts the transfers in the order of the cores' need, and waits only for a full queue.

        The awaited transfer ends before the cores need the one about to start, and every transfer
        that they need until then has been started. So no wait can be for ever. A token costs the
        controller more than four tasks, so one stands for the transfers before it too.
        """
        source = f"%inputs : memref<{input_words}xi32>"
        dest = f"%outputs : memref<{output_words}xi32>"
        yield f"    aie.runtime_sequence({source}, {dest}) {{"
        tasks = [task for stream in self._plan.streams for task in self._tasks(stream)]
        queues: dict[Stream, list[_Task]] = defaultdict(list)
        for task in sorted(tasks, key=lambda task: task.transfer.time):
            if len(queue := queues[task.stream]) > TASKS_A_TOKEN:
                yield from (each.ending() for each in reversed(queue[:TASKS_A_TOKEN]))
                del queue[:TASKS_A_TOKEN]
            yield self._start(task, dest if task.stream.channel == STORES else source)
            queue.append(task)
        left = [task for queue in queues.values() for task in queue]
        yield from (task.ending() for task in sorted(left, key=lambda task: not task.has_token))
        yield f"    }}{self._place}"

    def _tasks(self, stream: Stream) -> Iterator[_Task]:
        """The last loads need no token, since a store follows them."""
        transfers = self._plan.streams[stream]
        for number, transfer in enumerate(transfers, 1):
            makes_room = number % TASKS_A_TOKEN == 0 and number + 1 < len(transfers)
            is_last = number == len(transfers) and stream.channel == STORES
            yield _Task(f"%{_name(stream)}_{number}", stream, transfer, makes_room or is_last)

    def _start(self, task: _Task, buffer: str) -> str:
        transfer, place = task.transfer, _loc(task.transfer.op)
        dims = descriptor_dims(transfer.dims, self._device.limits(TileKind.SHIM))
        assert dims is not None
        sizes, strides = map(list, zip(*dims, strict=True))
        walk = f"offset = {transfer.offset} len = {words(dims[1:])}"
        token = str(task.has_token).lower()
        return f"""\
      {task.name} = aiex.dma_configure_task_for @{_name(task.stream)} {{
        aie.dma_bd({buffer} {walk} sizes = {sizes} strides = {strides}){place}
        aie.end
      }} {{issue_token = {token}, repeat_count = {sizes[0] - 1} : i32}}{place}
      aiex.dma_start_task({task.name}){place}"""
