"""The numbers that a core's steps share with the emulator's C runtime."""

from __future__ import annotations

import enum

#: A step's operand is an offset among the registers or, with this bit, in its bundle's frame.
IN_FRAME, IS_CONSTANT = 0x8000, 0xFFFF


class Term(enum.IntFlag):
    """What an instruction of the multiplier adds up. Shifted by `NEGATED`, what it subtracts."""

    PRODUCT = 1
    FIRST = 2
    SECOND = 4


NEGATED = 3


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
