"""The numbers that Python and the C engine share. `facts` turns them into the engine's header."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

MAX_CHANNELS = 6
MAX_LOCKS = 64
MAX_REGIONS = 256
MAX_THREADS = 8
REGION_FIELDS = 5  # device address, size, slack, pointer, how it was used
PACKET_IDS = 32
CIRCUIT = PACKET_IDS
NO_OP = 0xFFFFFFFF
#: A site with this as its highest bit is a program address, and no index of a core's sites.
SITE_IS_ADDRESS = 1 << 30
USE_READ, USE_WRITTEN = 1, 2
RECORDING_TIMELINE, RECORDING_TRACE, RECORDING_COUNTERS = 1, 2, 4
#: The detail of a wait holds the agent that ended it from this bit on, and its lock below.
#: That of a release holds the units given before it.
CAUSE_SHIFT = 32
MAX_RECORDS = 1 << 22
#: What each byte of a tile's memory holds until it is written. On a chip it is anybody's guess.
UNWRITTEN_BYTE = 0xCD

#: What is the same on both NPUs, in cycles and words. A stream moves one word a cycle.
ESTIMATES = {
    "HOP_CYCLES": 4,  # through one switch
    "HOP_WORDS": 8,  # held by one switch
    "END_WORDS": 48,  # held by the two ends; generous, since too little would invent deadlocks
    "DESCRIPTOR_CYCLES": 2,
    "SERVICE_CYCLES": 1,  # a core's lock, stream or cascade instruction
}


class Slot(IntEnum):
    """An agent's place in its tile; its id is `COUNT * tile + slot`."""

    S2MM = 0
    MM2S = MAX_CHANNELS
    CORE = 2 * MAX_CHANNELS
    CONTROL = CORE + 1
    TRACE = CORE + 2
    COUNT = CORE + 4


class Op(IntEnum):
    """Each op is `code, number in the stream, target`, then the operands named here."""

    WRITE = 0  # count, words
    MASK_WRITE = 1  # value, mask
    PATCH = 2  # region, low and high word of the offset
    POLL = 3  # value, mask
    SYNC = 4
    ASK = 5  # Python runs it


class Status(IntEnum):
    FINISHED = 0
    STUCK = 1
    NOTICE = 2
    PAUSED = 3
    SHORT_HANDED = 4  # Another thread would find work.


class Wait(IntEnum):
    NOTHING = 0
    LOCK = 1
    STREAM_IN = 2
    STREAM_OUT = 3
    ARBITER = 4
    CASCADE_IN = 5
    CASCADE_OUT = 6
    TASK = 7
    TOKEN = 8
    POLL = 9
    HOST = 10
    BUS = 11
    DISABLED = 12
    DONE = 13
    FAULTED = 14
    BAD_DESCRIPTOR = 15
    NO_SUCH_LOCK = 16


class NoticeKind(IntEnum):
    """Why the engine wants Python's attention, with the meaning of the notice's values."""

    CORE_ENABLED = 0
    CORE_FAULT = 1  # address of the fault
    ASKED = 2  # the op's target
    UNKNOWN_ADDRESS = 3  # address
    OUT_OF_BOUNDS = 4  # address, bytes, the op that pushed the task
    LOCK_OVERFLOW = 5  # lock, value, the core's site
    QUEUE_FULL = 6  # tasks ahead
    PUSH_DROPPED = 7
    DESCRIPTOR_IN_USE = 8  # descriptor, the op that pushed it
    SHADOWED_RULE = 9  # tile << 8 | port, packet id, winning slot << 8 | losing slot
    NO_RULE = 10  # tile << 8 | port, packet id
    UNKNOWN_REGISTER = 11  # offset, whether it was written
    CHANNEL_MODE = 12  # the control register
    CONTROL_OPERATION = 13  # operation
    INTO_SLACK = 14  # as OUT_OF_BOUNDS
    SENDS_UNWRITTEN = 15  # address, the first such word, words
    UNEVEN_LOCK = 16  # the lock, the channel that gave none of the units taken, its address
    HEADER_FROM_DATA = 17  # the word, the op that pushed the task
    ODD_ADDRESS = 18  # argument, byte offset, the bytes dropped
    RELEASED = 19  # a watched lock, and the units given since it was set: before, and now
    TASK_STARTED = 20  # on a watched channel: the op that pushed it, the words moved before it
    COUNTERS_WRITTEN = 21  # in the agent's tile: offset, value, time
    COUNTERS_READ = 22  # tile, time
    COUNTERS_RESET = 23  # those of the agent's tile


class Notice(NamedTuple):
    kind: int
    agent: int
    op: int
    first: int
    second: int
    third: int


class Span(IntEnum):
    """What a record says of an agent. Those below `KINDS` make up its time, and never overlap."""

    BUSY = 0
    LOCK = 1
    STREAM = 2
    CASCADE = 3
    KINDS = 4
    ACQUIRED = 5
    ACQUIRED_EQUAL = 6
    RELEASED = 7
    ACQUIRE_REQUEST = 8
    STREAM_GET = 9
    STREAM_PUT = 10
    CASCADE_GET = 11
    CASCADE_PUT = 12
    INSTRUCTION_EVENT = 13
    TASK_STARTED = 14
    TASK_FINISHED = 15
    DESCRIPTOR_FINISHED = 16
    GENERATED = 17
    IDLE = 18  # a channel without a task
    CALL = 19  # of a kernel, with its site
    ISSUES = 20  # of one `Work`
    MEMORY_STALL = 21


class Work(IntEnum):
    """`enum tw_work`."""

    VECTOR = 0
    LOAD = 1
    STORE = 2
    PRODUCTS = 3


class Calls(NamedTuple):
    """Those of one kernel on one core that have ended in this run. `site` is that of the last."""

    kernel: int
    site: int
    ended: int
    cycles: int
    issues: int
    loads: int
    stores: int
    products: int


RECORD_FIELDS = ("agent", "kind", "start", "end", "detail")


class Counter(IntEnum):
    NOW = 0
    PROGRESS = 1
    RECORDING = 2
    CONTROLLER_TIME = 3


class Awaited(IntEnum):
    """How the waits of a run stand to what a channel has moved."""

    NO_NEED = 0
    ITSELF = 1  # a wait for its token covers all of it
    BY_ANOTHER = 2  # only a wait for another channel ended later
    NEVER = 3


class State(NamedTuple):
    """An agent as it stands. Agents, locks and ops are numbers, or -1; counts are of this run."""

    wait: int
    runnable: int
    time: int
    words: int
    objects: int
    lock: int
    wanted: int
    buffered: int
    capacity: int
    feeder: int
    peer: int
    packet: int
    busy: int
    on_locks: int
    on_streams: int
    on_memory: int  # a part of `busy`
    op: int
    descriptor: int
    address: int
    length: int
    remaining: int
    tasks: int
    repeats: int
    issues_token: int
    lost_token: int  # Its last had no route to the controller.
    releases: int
    awaited: int
    unanswered: int  # the lock of an input that a core has taken since its last result
    counts_work: int
    issues: int  # of the multiplier
    products: int
    site: int
    place: int
    alone: int  # nanoseconds of this computer's time without a lock or stream


class LockState(NamedTuple):
    value: int
    taken: int
    given: int
    acquirer: int
    releaser: int
