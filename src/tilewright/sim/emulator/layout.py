"""The structures and numbers that Python shares with the emulator's C runtime."""

from __future__ import annotations

import ctypes
import enum
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from tilewright.sim.engine.protocol import ESTIMATES, SITE_IS_ADDRESS
from tilewright.target.packets import CONTROL_HEADER, STREAM_HEADER

PROGRAM_BYTES = 1 << 14
ADDRESS_MASK = 0xFFFFF
#: Where a function that is run on its own returns to.
RETURN_ADDRESS = 0xFFFF0
NO_POOL = 0xFFFFFFFF
MOST_CALLS = 16

#: A step's operand is an offset among the registers or, with this bit, in its bundle's frame.
IN_FRAME, IS_CONSTANT = 0x8000, 0xFFFF
OPERANDS = 7
NO_MORE_STEPS = 0xFFFF
#: The bytes of latches that an instruction of each slot may use.
SLOT_LATCHES = {"lda": 320, "ldb": 192, "st": 320, "alu": 64, "lng": 64, "mv": 320, "vec": 576}
BYPASSES = ("mov", "vec")
#: Memory accesses are checked for each pointer register, the stack, and table look-ups.
STACK_POINTER, LOOK_UP_POINTER = 8, 9


class Term(enum.IntFlag):
    """What an instruction of the multiplier adds up. Shifted by `NEGATED`, what it subtracts."""

    PRODUCT = 1
    FIRST = 2
    SECOND = 4


NEGATED = 3


class Stop(enum.IntEnum):
    DONE = 1
    FAULT = 2


class Fault(enum.IntEnum):
    """Beyond `hostcode.faults.Kind`. The low three bits tell a place's warnings apart."""

    NO_MEMORY = 64
    LOOP_END = 65
    INSTRUCTION = 66
    MODE = 67
    ROUNDING = 68
    JUMP = 69
    STACK = 70
    ERROR_EVENT = 71
    HOT = 72


def _register_offsets() -> dict[str, int]:
    """Where the smallest registers lie. The parts of a larger one follow each other."""
    words = [f"r{n}" for n in range(32)]
    words += [f"{part}{n}" for n in (0, 4, 1, 5, 2, 6, 3, 7) for part in ("m", "dn", "dj", "dc")]
    words += [*(f"p{n}" for n in range(8)), *(f"s{n}" for n in range(4)), *NAMED_WORDS]
    sizes = dict.fromkeys(words, 4)
    sizes |= {f"q{half}{n}": 8 for n in range(4) for half in "lh"}
    sizes |= {f"w{half}{n}": 32 for n in range(12) for half in "lh"}
    sizes |= {f"am{part}{n}": 32 for n in range(9) for part in ("ll", "lh", "hl", "hh")}
    offsets, end = {}, 0
    for name, size in sizes.items():
        offsets[name] = end + -end % size
        end = offsets[name] + size
    return offsets


#: The special registers that are modelled, with the bits that each keeps.
NAMED_WORDS = {
    **dict.fromkeys(("sp", "lr", "ls", "le", "dp"), 20),
    **dict.fromkeys(("lc", "CORE_ID"), 32),
    **dict.fromkeys(("crF2FMask", "crF2IMask", "crFPMask"), 5),
    **dict.fromkeys(("crVaddSign", "crPackSign", "crUnpackSign", "crSRSSign", "crUPSSign"), 1),
    **dict.fromkeys(("crMCDEn", "crSCDEn", "srCarry", "srMS0"), 1),
    **{"crRnd": 4, "crSat": 2, "srSS0": 2},
}
OFFSETS = _register_offsets()
REGISTER_BYTES = max(OFFSETS.values()) + 32
RESET_VALUES = {"le": ADDRESS_MASK, "crMCDEn": 1, "crSCDEn": 1}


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
    """One for each even address. `size` is 0 where no bundle starts."""

    _fields_ = (("first", c_uint32), ("steps", c_uint16), *_fields(c_uint8, "size is_entry"))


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
        *_fields(c_uint32, "region_count pool_count errata is_alone pc last stop"),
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


def header() -> str:
    numbers = {
        "PROGRAM_BYTES": PROGRAM_BYTES,
        "ADDRESS_MASK": ADDRESS_MASK,
        "RETURN_ADDRESS": RETURN_ADDRESS,
        "MOST_CALLS": MOST_CALLS,
        "IN_FRAME": IN_FRAME,
        "IS_CONSTANT": IS_CONSTANT,
        "NO_MORE_STEPS": NO_MORE_STEPS,
        "FRAME_BYTES": sum(SLOT_LATCHES.values()),
        "STAGES": 16,
        "BYPASSES": len(BYPASSES),
        "POINTERS": LOOK_UP_POINTER + 1,
        "LOOK_UP_POINTER": LOOK_UP_POINTER,
        "REGISTER_BYTES": REGISTER_BYTES,
        "TILE_WINDOW": 0x80000,
        "SITE_IS_ADDRESS": SITE_IS_ADDRESS,
        "SERVICE_CYCLES": ESTIMATES["SERVICE_CYCLES"],
        "HEADER_COLUMN": STREAM_HEADER.pack(column=1).bit_length() - 1,
        "HEADER_ROW": STREAM_HEADER.pack(row=1).bit_length() - 1,
        "CONTROL_STREAM_ID": CONTROL_HEADER.pack(stream_id=1).bit_length() - 1,
        "TERM_NEGATED": NEGATED,
        **{f"OFFSET_{name}": OFFSETS[name] for name in NAMED_WORDS},
    }
    for group in (Term, Stop, Fault):
        numbers |= {f"{group.__name__.upper()}_{each.name}": each.value for each in group}
    lines = [f"typedef uint{bits}_t u{bits};" for bits in (8, 16, 32, 64)]
    lines += [f"enum {{ {name} = {value} }};" for name, value in numbers.items()]
    for record in (Step, Bundle, Program, Region, Pool, Status):
        members = "".join(f"{_declaration(*field[:2])}; " for field in record._fields_)
        lines.append(f"typedef struct {{ {members}}} {record.__name__.lower()};")
    return "\n".join(lines) + "\n"
