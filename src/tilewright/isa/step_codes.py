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
#: Beside the terms: the accumulators are read on the multiplier's bypass.
BYPASSED = 1 << 6


class Factors(enum.IntFlag):
    """What the multiplier's operands are. Without a flag they are integers, in one vector each."""

    FLOATS = 1 << 8
    BLOCKS = 1 << 9
    SPARSE = 1 << 10
    LONG_X = 1 << 11
    LONG_Y = 1 << 12


#: A program with this step may read whole vectors past a buffer's end.
REALIGNING_STEP = "vshift"
#: A register's mask or exponents go by a bypass of their own, beside that of its vector.
BYPASSES = ("mov", "vec", "mov narrow")


class Fault(enum.IntEnum):
    """Beyond `hostcode.faults.Kind`. The low three bits tell a place's warnings apart."""

    NO_MEMORY = 64
    LOST_STORE = 65
    INSTRUCTION = 66
    MODE = 67
    ROUNDING = 68
    JUMP = 69
    STACK = 70
    ERROR_EVENT = 71
    HOT = 72
    FIFO = 74
    SPARSE = 75
