"""Addresses, loads and stores."""

from __future__ import annotations

from collections.abc import Mapping

from tilewright.isa.steps import Latch, Meaning, Steps, Value

_WALK_DEPTHS = {"walk2": 2, "walk3": 3}


def step_pointer(i: Steps, start: Value | None = None) -> None:
    """Moves the pointer by the form's amount, from where it is or else from `start`."""
    pointer, amount = i.has("p") or i.core.registers.stack, i.has("m", "i")
    start = i.read(pointer) if start is None else start
    depth = _WALK_DEPTHS.get(i.class_of(amount))
    if not depth:
        moved = i.run("sum", [4], start, i.read(amount))[0]
    else:
        inner = i.number("m")
        moved, *counts = i.run(f"walk_{depth}d", [4] * depth, start, i.read("m"))
        for number, count in zip((inner, inner + 4), counts, strict=False):
            i.write(f"dc{number}", count)
    i.write(pointer, moved, stepped=True)


def _addressed(i: Steps, kind: str, detail: int = 0) -> Latch:
    """Gives a step the pointer and its offset, and then moves the pointer if the form says so."""
    pointer, steps = i.has("p") or i.core.registers.stack, i.updates("p")
    offset = 0 if steps or not i.has("i", "j") else i.read(i.has("i", "j"))
    found = i.run(kind, [8], i.read(pointer), offset, detail=detail)[0]
    if steps:
        step_pointer(i)
    return found


def access(i: Steps, size: int, writes: bool) -> int:
    """The `detail` of a step that checks an access."""
    number = i.number("p") if i.has("p") else i.core.emulation.stack_reach
    return size | writes << 8 | number << 16


def load(i: Steps, size: int, kind: str = "") -> Latch:
    place = _addressed(i, "locate", access(i, size, writes=False))
    room = max(size, 32) if size > 4 else 4
    return i.run(kind or f"load_{size}", [room], place, stage=i.form.memory[0])[0]


def store(i: Steps, size: int, value: Value) -> None:
    place = _addressed(i, "locate", access(i, size, writes=True))
    if "partword" in i.form.flags:
        i.run("watch_part_store", [], place, detail=i.form.memory[-1] - i.form.memory[0] + 1)
    i.run(f"store_{size}", [], place, value, stage=i.form.memory[-1], writes=True)


def _plain_load(i: Steps, half: str = "") -> None:
    i.write("d", load(i, 16 if half else i.size("d")))


def _plain_store(i: Steps, half: str = "") -> None:
    store(i, 16 if half else i.size("a"), i.read("a"))


def _part_load(i: Steps, source: str) -> None:
    sign, bits = source[0], source[1:]
    i.write("d", load(i, int(bits) // 8, f"load_s{bits}" if sign == "s" else ""))


def _part_store(i: Steps, target: str) -> None:
    store(i, int(target[1:]) // 8, i.read("a"))


def _look_up(i: Steps, shape: str) -> None:
    bits, half = shape.split(".")
    first, size = 4 * (half == "hi"), int(bits) // 8
    found = i.run("look_up", [32], i.read("a"), detail=first, constant=size, stage=i.form.memory[0])
    i.write("d", found[0])


def _tile_load(i: Steps) -> None:
    i.write("d", i.run("read_tile", [4], _addressed(i, "sum"), stage=i.form.memory[0])[0])


def _tile_store(i: Steps) -> None:
    address = _addressed(i, "sum")
    i.run("write_tile", [], address, i.read("a"), stage=i.form.memory[0], writes=True)


MEANINGS: Mapping[str, Meaning] = {
    "step_pointer": step_pointer,
    "load": _plain_load,
    "store": _plain_store,
    "part_load": _part_load,
    "part_store": _part_store,
    "look_up": _look_up,
    "tile_load": _tile_load,
    "tile_store": _tile_store,
}
