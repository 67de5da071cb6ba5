import random
import re
from collections import Counter

import pytest

from tests.support.cert import (
    chain,
    errors_of,
    group,
    here,
    job,
    marked_lines,
    page,
    program,
    random_controllers,
    writes_of,
)
from tests.support.compiler import lowered
from tilewright import DesignError
from tilewright.compiler.control_code import executable
from tilewright.passes import Pass
from tilewright.passes.cert.encode import control_code_of
from tilewright.sim.control_code.buses import IdealBus
from tilewright.sim.control_code.jobs import run_control_code
from tilewright.target import BlockWrite
from tilewright.target.control_code import INSTRUCTIONS

CUT = "cert-legalize-pages"
BIG = chain("a", 1500) + chain("b", 1500)
A, B = "uc_dma_write_des_sync(@a)", "uc_dma_write_des_sync(@b)"


def shape(device, controller=0):
    pages = control_code_of(device).pages[controller]
    return [[[step.name for step in each.instructions] for each in jobs] for jobs in pages]


def page_bytes(code, jobs):
    steps = [step for each in jobs for step in each.instructions]
    descriptors = [d for name in {step.chain for step in steps} - {None} for d in code.chains[name]]
    words = sum(len(code.tables[name]) for name in {d.table for d in descriptors})
    text = sum(INSTRUCTIONS[step.name].size for step in steps) + 12 * len(jobs)
    return 32 + text + 16 * len(descriptors) + 4 * words


@pytest.mark.parametrize(("words", "fits"), [(2032, True), (2033, False)])
def test_a_page_is_filled_to_its_last_byte(words, fits):
    assert (errors_of(program(chain("a", words), job(1, A)), CUT) == ()) == fits


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["local_barrier(lb1, 1)", A, B, "local_barrier(lb1, 1)"], "uses of lb1"),
        (["mov(3, 9)", A, B, "write32_d(0, 3) {value_is_reg}"], "r3 from its use"),
        (["apply_offset_57(@b_words, 1, 0)", A, B], "patch of 'b_words'"),
    ],
)
def test_no_cut_separates_what_belongs_together(steps, reason):
    text = program(BIG, here(page(job(1, *steps))))
    (found,) = errors_of(text, CUT)
    assert reason in found.message
    assert [found.location.line] == marked_lines(text)


def test_a_shared_or_dead_register_does_not_hinder_a_cut():
    steps = [
        "mov(9, 1)",
        "mov(1, 1)",
        A,
        B,
        "mov(1, 2)",
        "write32_d(1, 9) {address_is_reg, value_is_reg}",
    ]
    assert len(shape(lowered(program(BIG, job(1, *steps)), CUT))) == 2


def test_a_load_gets_a_page_of_its_own_in_its_place():
    jobs = job(1, "nop"), job(2, "yield", "load_pdi(1, @s)", "nop"), job(3, "yield")
    device = lowered(program("aiex.cert.section @s {}\n", page(*jobs)), CUT, "aie-cert-verify")
    assert shape(device) == [[["nop"], ["yield"]], [["load_pdi"]], [["nop"], ["yield"]]]


def test_a_wait_stays_with_the_later_job_that_it_may_need():
    jobs = job(1, A, "wait_tcts(0, 0, 1)"), job(2, B)
    assert shape(lowered(program(BIG, page(*jobs)), CUT))[1][0] == ["wait_tcts"]


def test_a_cut_that_could_starve_a_wait_is_warned_of():
    device = lowered(program(BIG, page(job(1, "wait_tcts(0, 0, 1)", A), job(2, B))))
    (found,) = Pass(CUT).run(device)
    assert found.severity == "warning"


def test_placed_pages_join_their_group_and_the_configuration_goes_first():
    setup = job(7, "yield").rstrip() + " {cert.configure}\n"
    device = lowered(program(job(1, "nop"), page(job(2, "nop"), placement=3), setup), CUT)
    assert shape(device) == [[["yield"]], [["nop"]]]
    assert shape(device, 3) == [[["nop"]]]


def test_jobs_that_want_one_place_in_the_table_get_free_ones():
    device = lowered(program(page(job(5), job(69), job(0), job(5))), CUT, "aie-cert-verify")
    assert [each.id for each in control_code_of(device).pages[0][0]] == [5, 1, 0, 2]


def test_a_page_may_not_hold_more_jobs_than_the_table_but_loose_jobs_go_on_to_another():
    jobs = [job(64 * n) for n in range(70)]
    assert [len(each) for each in shape(lowered(program(*jobs), CUT, "aie-cert-verify"))] == [64, 6]
    text = program(here(page(*jobs)))
    (found,) = errors_of(text, CUT)
    assert "has 70 jobs" in found.message
    assert [found.location.line] == marked_lines(text)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        (["write32(0, 1)"], ["wait_tcts(0, 0, 1)", "write32(0, 2)"], True),
        (["write32(0, 1)", "wait_tcts(0, 0, 1)"], ["wait_tcts(0, 6, 1)"], True),
        (["wait_tcts(0, 0, 1)"], ["wait_tcts(0, 0, 1)"], False),
        (["wait_tcts(0, 0, 1)"], ["write32(0, 2)"], False),
        (["local_barrier(lb0, 2)"], ["local_barrier(lb0, 2)"], False),
        ([A], [B, "write32(0, 2)"], True),
        ([A], ["write32(0, 2)"], False),
        ([A, A], [B], False),
        (["apply_offset_57(@b_words, 1, 0)"], [B], False),
    ],
)
def test_loose_jobs_share_a_page_only_if_neither_can_tell(first, second, shared):
    text = program(chain("a", 4), chain("b", 4), job(1, *first), job(2, *second))
    assert len(shape(lowered(text, CUT))) == (1 if shared else 2)


def test_the_first_group_is_the_device_itself():
    device = lowered(program(group(0, job(1, "mov(8, 1)")), job(2, "nop")), CUT)
    assert shape(device) == [[["mov"], ["nop"]]]
    assert errors_of(program(group(0, job(1)), device="xcvc1902"), CUT, "aie-cert-verify")


def test_a_register_cannot_live_across_a_load():
    steps = "mov(2, 1)", "load_pdi(1, @s)", "add(2, 1)"
    text = program("aiex.cert.section @s {}\n", page(here(job(1, *steps))))
    (found,) = errors_of(text, CUT)
    assert "r2 from its use" in found.message
    assert [found.location.line] == marked_lines(text)


def test_a_cut_job_goes_on_under_ids_that_later_loose_jobs_leave_to_it():
    device = lowered(program(BIG, job(1, A, B, "yield"), job(2, "nop")))
    (found,) = Pass(CUT).run(device)
    assert found.severity == "remark"
    assert [jobs[0].id for jobs in control_code_of(device).pages[0]] == [1, 2, 3]


def test_neighbouring_pushes_become_one_unless_another_job_needs_a_chain():
    chains = [chain(name, 2, 16 * n, n) for n, name in enumerate("abc")]
    text = program(*chains, page(job(1, A, "nop", B, "uc_dma_write_des_sync(@c)")))
    assert shape(lowered(text, CUT)) == [[["nop", "uc_dma_write_des_sync"]]]
    assert writes_of(lowered(text, CUT)) == writes_of(lowered(text))
    shared = program(*chains, page(job(1, A, B), job(2, B)))
    assert len(shape(lowered(shared, CUT))[0][0]) == 2


def test_loose_jobs_write_in_the_same_order_on_shared_pages():
    joined = 0
    for seed in range(60):
        rng = random.Random(seed)
        kinds = ["write32(0, N)"] * 4 + [A, B, "yield", "wait_tcts(0, 0, 1)", "wait_tcts(0, 6, 1)"]
        steps = [rng.choices(kinds, k=rng.randrange(3)) for _ in range(5)]
        jobs = [job(n, *own).replace("N)", f"{n})") for n, own in enumerate(steps)]
        tables = chain("a", 900, 0, 7), chain("b", 1200, 0, 8)
        text = program(*tables, *jobs)
        device = lowered(text, CUT, "aie-cert-verify")
        assert writes_of(device) == writes_of(lowered(program(*tables, *map(page, jobs)), CUT))
        joined += any(len(each) > 1 for each in shape(device))
    assert joined >= 30


def random_steps(rng, owner):
    """Job `owner` writes only in its own 64 KiB."""
    steps, base = [], owner << 16
    for _ in range(rng.randrange(12)):
        register, value = rng.randrange(2), rng.randrange(1000)
        steps += rng.choice(
            [
                [f"write32({base}, {value})"],
                [f"maskwrite32({base}, 0xF0, {value})", "yield"],
                [f"mov({register}, {value})"],
                [f"read32({register}, {base})", f"add({register}, 1)"],
                [f"write32_d({base + 4}, {register}) {{value_is_reg}}"],
                [f"uc_dma_write_des_sync(@c{owner}_{rng.randrange(3)})"],
                [f"uc_dma_write_des(5, @c{owner}_{rng.randrange(3)})", "nop", "wait_uc_dma(5)"],
            ]
        )
    return steps


def shortened(write):
    return BlockWrite(write.address, write.words[:2]) if isinstance(write, BlockWrite) else write


def test_cutting_never_changes_what_a_job_writes():
    outcomes = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        owners = range(rng.randrange(1, 4))
        chains = [
            chain(f"c{owner}_{n}", rng.randrange(300, 1100), owner << 16, rng.randrange(99))
            for owner in owners
            for n in range(3)
        ]
        text = program(*chains, page(*(job(owner, *random_steps(rng, owner)) for owner in owners)))
        try:
            device = lowered(text, CUT, "aie-cert-verify")
        except DesignError as failure:
            assert "from its use" in str(failure)
            continue
        small = re.sub(r", \d+, false", ", 2, false", re.sub(r"<\d+xi32>", "<2xi32>", text))
        before, after = (
            sorted(map(shortened, writes_of(each)), key=lambda write: write.address >> 16)
            for each in (lowered(small), device)
        )
        assert after == before
        code = control_code_of(device)
        assert all(page_bytes(code, jobs) <= 8192 for jobs in code.pages[0])
        outcomes[len(code.pages[0]) > 1] += 1
    assert outcomes[True] >= 15


class OnlyWrites(IdealBus):
    def wait(self, op, location):
        return self.read(op.address, location) == op.value


def finishes(device):
    try:
        run_control_code(executable(control_code_of(device), []), device.target, OnlyWrites())
    except DesignError as failure:
        assert failure.diagnostic.kind == "deadlock"
        return False
    return True


def test_code_for_several_controllers_hangs_after_a_cut_only_if_the_cut_said_so():
    outcomes, silent = Counter(), Counter()
    for seed in range(100):
        body = random_controllers(random.Random(seed))
        if not finishes(lowered(program(chain("a", 2), body))):  # A table's size changes no wait.
            continue
        device = lowered(program(chain("a", 1200), body))
        try:
            warned = bool(Pass(CUT).run(device))
        except DesignError as failure:
            assert "would separate the uses of lb" in str(failure)
            continue
        ends = finishes(device)
        assert ends or warned
        outcomes[warned, ends] += 1
        silent.update(() if warned else set(re.findall(r"\w+_barrier|load_pdi|poll32", body)))
    assert outcomes[True, False] >= 3
    assert len(silent) == 4
    assert min(silent.values()) >= 5
