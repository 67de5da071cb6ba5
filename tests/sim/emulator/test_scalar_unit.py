"""The scalar unit, the pipeline and addressing, against models in plain Python."""

import itertools
import random

import numpy as np
import pytest

from tests.support.emulator import DATA, after, core_of, loop, marking_bytes, nops
from tilewright import DesignError
from tilewright.formats.control_packets import ControlPacket, Operation

WORD = 0xFFFFFFFF
VALUES = [0, 1, 2, 0x7F, 0x80, 0x8000, 0x7FFFFFFF, 0x80000000, WORD, 0xDEADBEEF, 0x12345678]


def signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


MODELS = {
    "add r0, r1, r2": lambda a, b: a + b,
    "add r0, r1, #-64": lambda a, b: a - 64,
    "add.nc r0, r1, #31": lambda a, b: a + 31,
    "sub r0, r1, r2": lambda a, b: a - b,
    "mul r0, r1, r2": lambda a, b: a * b,
    "and r0, r1, r2": lambda a, b: a & b,
    "or r0, r1, r2": lambda a, b: a | b,
    "xor r0, r1, r2": lambda a, b: a ^ b,
    "eq r0, r1, r2": lambda a, b: a == b,
    "ne r0, r1, r2": lambda a, b: a != b,
    "lt r0, r1, r2": lambda a, b: signed(a) < signed(b),
    "ge r0, r1, r2": lambda a, b: signed(a) >= signed(b),
    "ltu r0, r1, r2": lambda a, b: a < b,
    "geu r0, r1, r2": lambda a, b: a >= b,
    "eqz r0, r1": lambda a, b: a == 0,
    "nez r0, r1": lambda a, b: a != 0,
    "abs r0, r1": lambda a, b: abs(signed(a)),
    "clz r0, r1": lambda a, b: 32 - a.bit_length(),
    "clb r0, r1": lambda a, b: 32 - max(signed(a), ~signed(a)).bit_length(),
    "extend.s8 r0, r1": lambda a, b: signed(a, 8),
    "extend.s16 r0, r1": lambda a, b: signed(a, 16),
    "extend.u8 r0, r1": lambda a, b: a % 256,
    "extend.u16 r0, r1": lambda a, b: a % 65536,
    "mov r27, r1\nsel.nez r0, r1, r2, r27": lambda a, b: a or b,
    "mov r27, r1\nsel.eqz r0, r2, r1, r27": lambda a, b: a or b,
    "mov p1, r1\nmov r0, p1": lambda a, b: a % 2**20,
    "mov p1, r1\nmov m0, r2\npadda [p1], m0\nmov r0, p1": lambda a, b: (a + b) % 2**20,
}


@pytest.mark.parametrize("text", MODELS)
def test_an_instruction_computes_what_its_model_does(text):
    core = core_of(text)
    for a, b in itertools.product(VALUES, VALUES):
        assert after(core, r1=a, r2=b).register("r0") == MODELS[text](a, b) & WORD, (a, b)


def test_a_negative_amount_shifts_right():
    core = core_of("lshl r0, r2, r3\nashl r1, r2, r3")
    for value, amount in itertools.product(VALUES, range(-31, 32)):
        after(core, r2=value, r3=amount)
        for register, start in (("r0", value), ("r1", signed(value))):
            assert core.register(register) == (start << 32 >> 32 - amount) & WORD


@pytest.mark.parametrize(("low", "high", "sign"), [("add", "adc", 1), ("sub", "sbc", -1)])
def test_the_carry_joins_two_words(low, high, sign):
    core = core_of(f"{low} r16, r18, r20\n{high} r17, r19, r21")
    for a, b in itertools.product([x << 32 | y for x in (0, WORD) for y in VALUES], repeat=2):
        after(core, **{"r19:r18": a, "r21:r20": b})
        assert core.register("r17:r16") == (a + sign * b) % 2**64


def test_32_division_steps_divide():
    core = core_of("divs r0, r31, r0, r1\n" * 32)
    for a, b in itertools.product(VALUES, VALUES[1:]):
        after(core, r31=a, r0=0, r1=b)
        assert (core.register("r31"), core.register("r0")) == divmod(a, b)


@pytest.mark.parametrize(
    ("text", "latency"),
    [("add r0, r1, #7", 1), ("mul r0, r2, r3", 2), ("mov.d4 r0, r3", 5), ("lda r0, [p0, #0]", 7)],
)
def test_the_old_value_is_read_until_the_result_lands(text, latency):
    core = core_of(f"{text}\n" + "".join(f"mov r{8 + n}, r0\n" for n in range(8)))
    core.write(DATA, b"\7")
    after(core, r0=1, r1=0, r2=1, r3=7, p0=DATA)
    assert [core.register(f"r{8 + n}") for n in range(8)] == [1] * (latency - 1) + [7] * (
        9 - latency
    )


def test_the_slots_of_a_bundle_read_before_any_writes():
    core = after("add r0, r1, #0 ; mov r1, r0", r0=1, r1=2)
    assert (core.register("r0"), core.register("r1")) == (2, 1)


@pytest.mark.parametrize(("store", "stored"), [("st", 0), ("st.s8", 5), ("st.s16", 5)])
def test_only_a_part_word_store_reads_its_data_late(store, stored):
    core = after(f"{store} r0, [p0, #0]\n" + "add r0, r0, #1\n" * 9, p0=DATA)
    assert core.read(DATA, 1)[0] == stored


@pytest.mark.parametrize(("store", "distance"), [("st", 1), ("st.s8", 7)])
def test_a_load_sees_a_store_once_it_has_landed(store, distance):
    loads = "".join(f"lda r{8 + n}, [p0, #0]\n" for n in range(8))
    core = after(f"{store} r0, [p0, #0]\n{loads}", r0=9, p0=DATA)
    assert [core.register(f"r{8 + n}") for n in range(8)] == [0] * (distance - 1) + [9] * (
        9 - distance
    )


@pytest.mark.parametrize(
    ("jump", "taken"), [("j #.Lout", 1), ("jz r1, #.Lout", 0), ("jnz r1, #.Lout", 1)]
)
def test_five_delay_slots_run_after_a_jump(jump, taken):
    core = core_of(f"{jump}\n" + "add r0, r0, #1\n" * 9 + ".Lout:")
    assert core.call("k", r1=1) == (12 if taken else 16)
    assert core.register("r0") == (5 if taken else 9)


def test_a_call_returns_to_the_bundle_after_its_delay_slots():
    count = "add r0, r0, #1\n"
    callee = f".Lf:\nmovx r1, #3\nret lr\n{count * 5}"
    core = after(f"mov r9, lr\njl #.Lf\n{count * 6}mov lr, r9\nret lr\n{nops(5)}{callee}")
    assert (core.register("r0"), core.register("r1")) == (11, 3)


def test_jnzd_tests_before_it_counts_down():
    core = after(f"movxm p0, #.Lagain\n.Lagain:\njnzd r0, r0, p0\nadd r1, r1, #1\n{nops(4)}", r0=3)
    assert (core.register("r1"), core.register("r0")) == (4, WORD)


@pytest.mark.parametrize("count", [1, 2, 1000])
def test_a_loop_costs_only_its_bundles(count):
    core = core_of(loop("add r1, r1, #1", "add r2, r2, r1"))
    assert core.call("k", r0=count) == 59 + 2 * count + 6
    assert core.register("r2") == count * (count + 1) // 2


@pytest.mark.parametrize("errata", [False, True])
@pytest.mark.parametrize(
    ("gap", "lost"), [(2, [1, 3, 5]), (3, [1, 3, 5]), (4, [1, 5]), (6, [1, 5]), (7, [])]
)
def test_a_part_word_store_is_lost_to_a_near_one_or_to_one_in_its_word(gap, lost, errata):
    core = after(core_of(marking_bytes(gap), errata=errata), r0=4, p0=DATA)
    assert [n for n, byte in enumerate(core.read(DATA, 8)) if not byte] == lost * errata
    found = [(each.kind, each.severity) for each in core.warnings]
    assert found == [("loop-end-store", "warning")] * bool(lost)


def test_it_is_lost_outside_a_loop_too():
    text = f"st.s16 r1, [p0], #2\nnop\nst.s16 r1, [p0], #2\n{nops(10)}"
    core = after(core_of(text, errata=True), r1=0x101, p0=DATA)
    assert core.read(DATA, 4) == bytes([0, 0, 1, 1])
    assert [each.kind for each in core.warnings] == ["store-spacing"]


def test_a_lone_store_may_end_a_loop():
    text = loop(f"add r1, r1, #1\n{nops(5)}", "st.s8 r2, [p0], #1") + nops(10)
    core = after(core_of(text, errata=True), r0=20, r2=5, p0=DATA)
    assert (core.read(DATA, 20), core.warnings) == (bytes([5] * 20), [])


def test_a_store_elsewhere_in_a_loop_is_safe():
    text = loop(f"st.s8 r1, [p0], #1\n{nops(8)}", "add r1, r1, #1")
    core = after(core_of(text, errata=True), r0=20, p0=DATA)
    assert (core.read(DATA, 20), core.warnings) == (bytes(range(20)), [])


@pytest.mark.parametrize(
    ("kind", "dtype"), [("s8", "i1"), ("u8", "u1"), ("s16", "i2"), ("u16", "u2")]
)
def test_part_word_loads_extend_in_every_addressing_mode(kind, dtype):
    data = np.frombuffer(random.Random(0).randbytes(64), dtype)
    modes = ["[p0, dj0]", "[p0, #2]", "[p0], m0", "[p0], #-2", "[p0, #0]"]
    core = core_of("".join(f"lda.{kind} r{n}, {mode}\n" for n, mode in enumerate(modes)))
    core.write(DATA, data.tobytes())
    after(core, p0=DATA + 16, dj0=-8 % 2**20, m0=12)
    expected = [data[offset // data.itemsize] for offset in (8, 18, 16, 28, 26)]
    assert [signed(core.register(f"r{n}")) for n in range(5)] == expected


@pytest.mark.parametrize(("mode", "shape"), [("2d", (6, 1, 4)), ("3d", (2, 3, 4))])
def test_a_walk_visits_what_strides_do(mode, shape):
    strides = (400, 60, 8)
    core = core_of(loop(f"st.{mode} r1, [p0], d1", "add r1, r1, #1"))
    inner, middle = 3 * strides[2], (shape[1] - 1) * strides[1]
    walk = {"dn1": 3, "dj1": 8, "m1": strides[0] - middle - inner, "dn5": 2, "dj5": 60 - inner}
    after(core, r0=24, p0=DATA, **walk)
    memory = np.frombuffer(core.read(DATA, 4096), np.int32)
    assert np.lib.stride_tricks.as_strided(memory, shape, strides).ravel().tolist() == [*range(24)]


def test_locks_are_taken_and_given_unless_their_condition_is_zero():
    core = core_of("acq #3, r0\nrel r2, r1\nacq.cond #9, r0, r26\nrel.cond #4, r1, r26")
    core.locks[3] = 5
    after(core, r0=-2, r1=3, r2=50)
    assert core.locks == {3: 3, 50: 3}
    with pytest.raises(DesignError, match=r"deadlock.*lock 9\n.*0x8 in 'k': acq.cond"):
        after(core, r26=1)


def test_streams_carry_end_marks_and_packet_headers():
    get = f"mov r0, SS\n{nops(7)}mov r28, srSS0\n"
    core = core_of(
        f"mov.ph ms, r1, #2\n{get}mov ms, r0, r28\n{get}mov ms, r0, r28\nmov.tlast ms, r1"
    )
    core.stream_in += [7, 8 | 1 << 32]
    assert after(core, r1=5).stream_out == [0x80022005, 7, 8 | 1 << 32, 5 | 1 << 32]


def test_a_stream_that_does_not_block_says_whether_it_had_a_word():
    gets = "".join(f"mov.nb r{n}, SS\n{nops(7)}mov r{n + 2}, srSS0\n" for n in range(2))
    core = core_of(f"{gets}mov.nb.tlast ms, r0\n{nops(2)}mov r4, srMS0")
    core.stream_in.append(7)
    assert after(core).stream_out == [7 | 1 << 32]
    assert [core.register(f"r{n}") for n in (2, 3, 4)] == [2, 0, 1]


def test_a_control_header_is_that_of_a_control_packet():
    core = after("mov.cph.tlast ms, m1, #2, #1, r0", m1=0x1F000, r0=6)
    packet = ControlPacket(0x1F000, operation=Operation.READ, length=3, stream_id=6)
    assert core.stream_out == [packet.words()[1] | 1 << 32]


def test_events_the_tile_and_the_clock_are_reached():
    core = core_of("event #1\nevent #0\nst.tm r0, [p0]\nlda.tm r1, [p0]\nmov r17:r16, cntr")
    after(core, r0=77, p0=0x80000 + 0x1F000)
    assert (core.events, core.tile_registers) == ([1, 0], {0x1F000: 77})
    assert (core.register("r1"), core.register("r17:r16")) == (77, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "st r0, [p1, #0]",
            r"out-of-bounds.*writes 4 bytes at address 0x0, where it has no memory",
        ),
        ("lda r0, [p0, dj0]", r"misaligned.*reads 4 bytes at address 0x72002"),
        ("vst wl0, [p2, #0]", r"misaligned.*0x72004, which is not a multiple of 32"),
        (f"j p0\n{nops(5)}", r"abort.*goes to address 0x72000, past the"),
        ("event #3", r"abort.*aborts"),
        ("mov r0, srFPFlags", r"unmodelled.*'mov r0, srFPFlags'"),
        ("vshuffle x0, x0, x0, r5", r"unmodelled.*mode 0x3f(?s:.*)vshuffle"),
        (f".Lspin:\nj #.Lspin\n{nops(5)}", r"watchdog.*1000 cycles"),
    ],
)
def test_a_fault_is_named_with_its_address(text, message):
    with pytest.raises(DesignError, match=message) as caught:
        core_of(text).call("k", limit=1000, p0=DATA, p2=DATA + 4, dj0=2, r5=63)
    assert "at program address 0x" in str(caught.value)


def test_an_instruction_that_is_lacking_is_refused_only_when_reached():
    assert core_of(f"j #.Lout\n{nops(5)}mov r0, srSRS_of\n.Lout:").call("k") == 12


def test_a_read_of_no_memory_is_a_warning_once():
    core = after(loop("nop", "lda r1, [p0], #4"), r0=10, r1=5)
    assert [each.kind for each in core.warnings] == ["out-of-bounds"]
    assert core.register("r1") == 0
