import pytest

from tests.support.cert import chain, errors_of, group, here, job, marked_lines, page, program
from tests.support.compiler import lowered
from tilewright import ir

PUSH, WAIT, POINT = "uc_dma_write_des(2, @c)", "wait_uc_dma(2)", "preempt(1, @save, @restore)"
LOAD = "load_pdi(1, @s)"
MEET, BOTH = "local_barrier(lb3, 2)", "remote_barrier(rb2, 0x5)"

ACCEPTED = {
    "the last uC that a mask can name": group(31, job(0)) + page(job(1), placement=31),
    "a barrier within one page": page(job(0, MEET), job(1, MEET)),
    "one barrier id on two uCs": page(job(0, MEET)) + group(1, page(job(0, MEET))),
    "one job that waits twice": page(job(0, "wait_tcts(1, 6, 1)", "wait_tcts(1, 6, 2)")),
    "one channel on two pages": job(0, "wait_tcts(1, 6, 1)") + job(1, "wait_tcts(1, 6, 1)"),
    "two channels": page(job(0, "wait_tcts(1, 6, 1)"), job(1, "wait_tcts(1, 7, 1)")),
    "equal preemption points": job(0, LOAD, POINT) + group(4, job(0, LOAD, POINT)),
    "no code on uC 0": group(2, job(0, LOAD, POINT)) + group(3, job(0, LOAD, POINT)),
    "a whole party": job(0, BOTH) + group(2, job(0, BOTH)),
    "a handle used again": job(0, PUSH, WAIT, PUSH, WAIT),
    "a handle that is only read": job(
        0, PUSH, "write32_d(2, 2) {address_is_reg, value_is_reg}", "read32_d(2, 3)", WAIT
    ),
}

REFUSED = {
    "a group past the mask": (here(group(32, job(0))), "only uCs 0 to 31"),
    "a negative placement": (here(page(job(0), placement=-1)), "meant for uC -1"),
    "a barrier on two pages": (page(job(0, MEET)) + page(job(1, MEET + "!")), "two pages of uC 0"),
    "a barrier in two bare jobs": (job(0, MEET) + job(1, MEET + "!"), "lb3 is used on two pages"),
    "two jobs on one channel": (
        page(job(0, "wait_tcts(1, 6, 1)"), job(1, "wait_tcts(1, 6, 1)!")),
        "tile 1, channel 6",
    ),
    "a point before any load": (job(0, POINT + "!"), "loaded none"),
    "unequal loads": (job(0, LOAD) + group(1, here(job(0))), "uC 1 loads is 0"),
    "a load over restored data": (
        f"aiex.cert.section @s {{ {job(0, 'write32(0x100000, 1)!')} }}" + job(0, LOAD, POINT),
        "memory tile (0, 1)",
    ),
    "a missing point": (
        job(0, LOAD, POINT) + here(group(1, job(0, LOAD))),
        "points [], but uC 0 has [1]",
    ),
    "a doubled point": (
        group(1, job(0, LOAD, POINT)) + here(group(2, job(0, LOAD, POINT), job(1, POINT))),
        "[1, 1], but uC 1 has [1]",
    ),
    "masks that differ": (
        job(0, BOTH + "!") + group(2, job(0, "remote_barrier(rb2, 4)!")),
        "[0, 2] and [2]",
    ),
    "a stranger": (
        job(0, "remote_barrier(rb0, 2)!") + group(1, job(0, "remote_barrier(rb0, 2)")),
        "leaves it out",
    ),
    "two visits": (job(0, BOTH + "!", BOTH) + group(2, job(0, BOTH)), "2 times"),
    "a member with no code": (job(0, BOTH + "!"), "uC 2, which has no code"),
    "a member that stays away": (job(0, BOTH + "!") + group(2, job(0)), "never comes"),
    "a shared handle": (job(0, "uc_dma_write_des(8, @c)", "wait_uc_dma(8)!"), "any other job"),
    "a wait before the push": (job(0, WAIT + "!", PUSH), "none there"),
    "another job's handle": (page(job(0, PUSH), job(1, WAIT + "!")), "none there"),
    **{
        f"a handle lost to {step}": (job(0, PUSH, step, WAIT + "!"), "something else")
        for step in ("read32(2, 0)", "read32_d(0, 2)", "mov(2, 0)", "add(2, 0)")
    },
    "a register too high": (job(0, "write32_d(0, 24) {value_is_reg}!"), "no register r24"),
    "ids in one slot": (page(job(1), here(job(65))), "jobs 1 and 65"),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_sound_code_is_accepted(case):
    assert errors_of(program(chain("c", 1), ACCEPTED[case]), "aie-cert-verify") == ()


@pytest.mark.parametrize("case", REFUSED)
def test_a_violation_is_reported_at_its_line(case):
    body, words = REFUSED[case]
    text = program(chain("c", 1), body)
    found = errors_of(text, "aie-cert-verify")
    assert [error.location.line for error in found] == marked_lines(text)
    assert words in found[0].message


@pytest.mark.parametrize(("device", "count"), [("xcvc1902", 0), ("npu1", 1), ("npu2", 1)])
def test_small_devices_have_few_controllers(device, count):
    text = program(group(0, job(0)), group(1, job(0)), device=device)
    assert len(errors_of(text, "aie-cert-verify")) == 2 - count


def test_every_violation_is_reported():
    text = program(here(group(40, job(0))), job(0, WAIT + "!", BOTH + "!"))
    found = errors_of(text, "aie-cert-verify")
    assert sorted(error.location.line for error in found) == marked_lines(text)


def test_plain_barrier_numbers_print_as_names():
    device = lowered(program(job(0, "local_barrier(15, 1)", "remote_barrier(6, 1)")))
    text = ir.print_module(device.parent_op())
    assert "local_barrier(lb15, 1)" in text
    assert "remote_barrier(rb6, 1)" in text


@pytest.mark.parametrize("step", ["remote_barrier(7, 1)", "local_barrier(lb16, 1)", "mov(24, 0)"])
def test_what_the_firmware_lacks_does_not_parse(step):
    text = program(job(0, step + "!"))
    assert [error.location.line for error in errors_of(text)] == marked_lines(text)
