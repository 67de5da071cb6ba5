"""Decodes a program, and lays its steps out as the tables that the runtime executes."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.isa import Bundle, DecodeError
from tilewright.isa.step_codes import REALIGNING_STEP
from tilewright.isa.steps import Step, steps_of
from tilewright.isa.target import CoreTarget
from tilewright.sim.emulator import layout, library
from tilewright.sim.engine.protocol import Work

_STEP = struct.Struct(f"<3H{layout.OPERANDS}H2I")
_BUNDLE = struct.Struct("<I4xHBB")
_UNUSED = (0,) * layout.OPERANDS
_LONGEST_BUNDLE = 16
_CALL_EDGES = {"call": "call_begins", "return": "call_ends"}


class Lowered(NamedTuple):
    """A bundle with its steps in the order of time. `first` is their index in the whole table."""

    bundle: Bundle
    steps: list[Step]
    first: int


def _decode(target: CoreTarget, code: bytes) -> dict[int, Bundle]:
    """Every bundle that follows from the start, or from an address that the code names."""
    isa, padded = target.isa, code + bytes(_LONGEST_BUNDLE)
    found: dict[int, Bundle] = {}
    starts, seen = [0], set()
    while starts:
        address = starts.pop()
        while address < len(code) and address not in seen:
            seen.add(address)
            gap = -address % _LONGEST_BUNDLE
            if gap and not any(padded[address : address + gap]):
                starts.append(address + gap)  # Perhaps the padding before a function.
            try:
                bundle = found[address] = isa.decode(padded, address)
            except DecodeError as error:
                address += error.size
                continue
            jumps = (each for each in bundle.work if each.form.delay_slots and each.operands)
            targets = (each.operands[-1] for each in jumps)
            starts += [at for at in targets if isinstance(at, int) and at % 2 == 0]
            address += bundle.size
    return dict(sorted(found.items()))


def _after(bundles: dict[int, Bundle], address: int, count: int) -> int:
    for _ in range(count):
        address += bundles[address].size if address in bundles else 0
    return address


def _counting(bundle: Bundle, steps: list[Step]) -> Iterator[Step]:
    """The steps that tell the core's meter of a bundle's work, and of calls and returns."""
    work = 0
    for form in (each.form for each in bundle.work):
        work |= (form.slot == "vec") << Work.VECTOR
        work |= ("load" in form.flags and "store" not in form.flags) << Work.LOAD
        work |= ("store" in form.flags) << Work.STORE
    if work:
        yield Step("count_work", 0, detail=work)
    yield from (Step(_CALL_EDGES[s.kind], s.time) for s in steps if s.kind in _CALL_EDGES)


def lower(target: CoreTarget, code: bytes, counts_work: bool = False) -> dict[int, Lowered]:
    bundles = _decode(target, code)
    lowered, first = {}, 0
    for address, bundle in bundles.items():
        steps: list[Step] = []
        for each in bundle.work:
            calls = "call" in each.form.flags
            link = _after(bundles, address, each.form.delay_slots + 1) if calls else 0
            steps += steps_of(target, each, link)
        steps += list(_counting(bundle, steps)) if counts_work else ()
        steps.sort(key=lambda step: step.time)
        lowered[address] = Lowered(bundle, steps, first)
        first += len(steps) + 1
    return lowered


def tables(target: CoreTarget, code: bytes, counts_work: bool = False) -> bytes:
    """Whether the program realigns vectors, a row for each even address, and the steps."""
    lowered = lower(target, code, counts_work)
    numbers = {name: number for number, name in enumerate(library.step_kinds(target))}
    rows, steps = bytearray(_BUNDLE.size * ((len(code) + 1) // 2)), []
    for address, (bundle, own, first) in lowered.items():
        _BUNDLE.pack_into(rows, _BUNDLE.size * (address // 2), first, len(own) + 1, bundle.size, 0)
        for kind, time, operands, constant, detail in own:
            places = (operands + _UNUSED)[: layout.OPERANDS]
            steps.append(_STEP.pack(numbers[kind], time, address, *places, constant, detail))
        steps.append(_STEP.pack(0, layout.NO_MORE_STEPS, address, *_UNUSED, 0, 0))
    realigns = any(step.kind == REALIGNING_STEP for each in lowered.values() for step in each.steps)
    return realigns.to_bytes(8, "little") + rows + b"".join(steps)
