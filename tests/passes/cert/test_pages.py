import random
from collections import Counter

import pytest

from tests.support.cert import chain, errors_of, here, job, marked_lines, page, program, writes_of
from tests.support.compiler import lowered
from tilewright import DesignError
from tilewright.passes import Pass
from tilewright.passes.cert.encode import control_code_of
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


def test_more_jobs_than_the_table_holds_go_on_to_another_page():
    device = lowered(program(page(*(job(64 * n) for n in range(70)))), CUT, "aie-cert-verify")
    assert [len(jobs) for jobs in shape(device)] == [64, 6]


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
        before, after = (
            sorted(writes_of(each), key=lambda write: write.address >> 16)
            for each in (lowered(text), device)
        )
        assert after == before
        code = control_code_of(device)
        assert all(page_bytes(code, jobs) <= 8192 for jobs in code.pages[0])
        outcomes[len(code.pages[0]) > 1] += 1
    assert outcomes[True] >= 15
