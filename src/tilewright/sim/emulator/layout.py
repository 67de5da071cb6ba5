"""The structures and numbers that Python shares with the emulator's C runtime."""

from __future__ import annotations

import ctypes
import enum
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from tilewright.isa.step_codes import (
    BYPASSED,
    BYPASSES,
    IN_FRAME,
    IS_CONSTANT,
    NEGATED,
    Factors,
    Fault,
    Term,
)
from tilewright.isa.target import CoreTarget
from tilewright.sim.engine.protocol import ESTIMATES, SITE_IS_ADDRESS
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER

#: Where a function that is run on its own returns to.
RETURN_ADDRESS = 0xFFFF0
NO_POOL = 0xFFFFFFFF
MOST_CALLS = 16

OPERANDS = 7
NO_MORE_STEPS = 0xFFFF


class Stop(enum.IntEnum):
    DONE = 1
    FAULT = 2


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Step(ctypes.Structure):
    """`time` counts half cycles from the issue of the bundle at `address`."""

    _fields_ = (
        *_fields(c_uint16, "kind time address"),
        ("operand", c_uint16 * OPERANDS),
        *_fields(c_uint32, "constant detail"),
    )


class Bundle(ctypes.Structure):
    """One for each even address. `size` is 0 where no bundle starts.

    `issues` counts how often it has been interpreted.
    """

    _fields_ = (
        *_fields(c_uint32, "first issues"),
        ("steps", c_uint16),
        *_fields(c_uint8, "size is_entry"),
    )


class Program(ctypes.Structure):
    """`heat` counts the steps interpreted for all cores, and past `hot` Python is told."""

    _fields_ = (
        ("bundles", ctypes.POINTER(Bundle)),
        ("steps", ctypes.POINTER(Step)),
        ("translation", c_void_p),
        *_fields(c_uint64, "heat hot"),
        *_fields(c_uint32, "size realigns"),
    )


class Region(ctypes.Structure):
    """A stretch of data memory. The stack may not grow into one that `is_taken`."""

    _fields_ = _fields(c_uint32, "address size is_taken is_buffer pool position held release_site")


class Pool(ctypes.Structure):
    """The objects of one FIFO end. `depth` is 0 where lock values do not count objects."""

    _fields_ = (
        ("locks", c_uint32 * 2),
        *_fields(c_uint32, "depth oldest acquired untracked"),
        ("held", c_int32),
    )


class Status(ctypes.Structure):
    """The start of a machine. `now` counts bundles, and `last` is the address of the latest."""

    _fields_ = (
        ("program", ctypes.POINTER(Program)),
        ("regions", ctypes.POINTER(Region)),
        ("pools", ctypes.POINTER(Pool)),
        *_fields(c_uint64, "now last_lock_or_stream"),
        *_fields(c_uint32, "region_count pool_count errata checks is_alone pc last stop"),
        *_fields(c_uint32, "stack_base stack_top stack_limit depth"),
        ("calls", c_uint32 * MOST_CALLS),
    )


_C_NAMES: dict[Any, str] = {
    c_uint8: "u8",
    c_uint16: "u16",
    c_uint32: "u32",
    c_uint64: "u64",
    c_int32: "int32_t",
}


def _declaration(name: str, kind: Any) -> str:
    if issubclass(kind, ctypes.Array):
        return _declaration(f"{name}[{kind._length_}]", kind._type_)
    if issubclass(kind, ctypes._Pointer):
        return _declaration(f"*{name}", kind._type_)
    return (
        f"void *{name}"
        if kind is c_void_p
        else f"{_C_NAMES.get(kind, kind.__name__.lower())} {name}"
    )


def header(target: CoreTarget) -> str:
    memory, model, roles = target.memory, target.emulation, target.registers
    numbers = {
        "PROGRAM_BYTES": memory.program_bytes,
        "ADDRESS_MASK": (1 << memory.address_bits) - 1,
        "RETURN_ADDRESS": RETURN_ADDRESS,
        "MOST_CALLS": MOST_CALLS,
        "IN_FRAME": IN_FRAME,
        "IS_CONSTANT": IS_CONSTANT,
        "NO_MORE_STEPS": NO_MORE_STEPS,
        "FRAME_BYTES": sum(model.latch_bytes.values()),
        "STAGES": 16,
        "BYPASSES": len(BYPASSES),
        "POINTERS": model.look_up_reach + 1,
        "LOOK_UP_POINTER": model.look_up_reach,
        "REGISTER_BYTES": model.register_bytes,
        "TILE_WINDOW": memory.tile_registers,
        "WINDOW_COUNT": len(memory.windows),
        "SITE_IS_ADDRESS": SITE_IS_ADDRESS,
        "SERVICE_CYCLES": ESTIMATES["SERVICE_CYCLES"],
        "HEADER_COLUMN": STREAM_HEADER.pack(column=1).bit_length() - 1,
        "HEADER_ROW": STREAM_HEADER.pack(row=1).bit_length() - 1,
        "CONTROL_STREAM_ID": CONTROL_HEADER.pack(stream_id=1).bit_length() - 1,
        "LOSS_IS_KNOWN": int(target.errata.loses_part_stores),
        "LONGEST_LOSING_GAP": target.errata.longest_losing_gap,
        "TERM_NEGATED": NEGATED,
        "TERM_BYPASSED": BYPASSED,
        "SUMS_BYPASS": BYPASSES.index("vec"),
        **{f"OFFSET_{role}": model.offsets[name] for role, name in roles._asdict().items()},
    }
    for group in (Term, Factors, Stop, Fault):
        numbers |= {f"{group.__name__.upper()}_{each.name}": each.value for each in group}
    lines = [f"typedef uint{bits}_t u{bits};" for bits in (8, 16, 32, 64)]
    lines += [f"enum {{ {name} = {value} }};" for name, value in numbers.items()]
    for record in (Step, Bundle, Program, Region, Pool, Status):
        members = "".join(f"{_declaration(*field[:2])}; " for field in record._fields_)
        lines.append(f"typedef struct {{ {members}}} {record.__name__.lower()};")
    return "\n".join(lines) + "\n"
