import random
from collections import Counter

import numpy as np
import pytest

from tests.support.cert import errors_of, group, job, marked_lines, page, program, writes_of
from tests.support.compiler import lowered
from tilewright import DesignError
from tilewright.cli import main


def values(*parts):
    return [write.value for write in writes_of(lowered(program(*parts)))]


def mark(value):
    return f"write32(0, {value})"


def test_jobs_take_turns_and_pages_do_not():
    first = page(job(9, mark(1), "yield", mark(3)), job(1, mark(2)))
    assert values(first, job(0, mark(4))) == [1, 2, 3, 4]


def test_a_barrier_holds_jobs_until_all_have_come():
    meet = "local_barrier(lb0, 2)"
    assert values(page(job(0, meet, mark(2)), job(1, "yield", "yield", mark(1), meet))) == [1, 2]


def test_low_registers_belong_to_the_job_and_high_ones_to_the_controller():
    show = [f"write32_d(0, {register}) {{value_is_reg}}" for register in (7, 8)]
    setter = job(0, "mov(7, 5)", "mov(8, 5)", "add(8, 0xffffffff)")
    assert values(setter, job(1, *show), group(1, job(0, *show))) == [0, 4, 0, 0]


def check(text, tmp_path, capsys):
    path = tmp_path / "code.mlir"
    path.write_text(text)
    return main(["check", str(path)]), capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            job(0, "remote_barrier(rb0, 3)!", "remote_barrier(rb1, 3)")
            + group(1, job(5, "remote_barrier(rb1, 3)", "remote_barrier(rb0, 3)")),
            "job 5 of uC 1 waits at rb1 for uC 0",
        ),
        (
            page(job(0, "local_barrier(lb2, 3)!"), job(1, "local_barrier(lb2, 3)")),
            "waits at lb2 for 3 jobs, with 2 there",
        ),
    ],
)
def test_check_finds_the_hangs_that_the_rules_miss(body, words, tmp_path, capsys):
    text = program(body)
    assert errors_of(text, "aie-cert-verify") == ()
    status, report = check(text, tmp_path, capsys)
    assert status == 1
    assert f"code.mlir:{marked_lines(text)[0]}:1: error[deadlock]" in report
    assert words in report


def finishes(jobs):
    """An oracle: each barrier is used once, and opens when all its users stand at it."""
    left = [list(steps) for steps in jobs]
    while any(left):
        fronts = Counter(steps[0] for steps in left if steps)
        ready = [b for b, count in fronts.items() if count == sum(b in steps for steps in left)]
        if not ready:
            return False
        left = [steps[1:] if steps and steps[0] in ready else steps for steps in left]
    return True


def test_check_accepts_just_the_programs_that_finish(tmp_path, capsys):
    verdicts = Counter()
    for seed in range(40):
        rng = random.Random(seed)
        jobs = {(controller, number): [] for controller in range(3) for number in range(2)}
        for barrier in range(rng.randrange(2, 6)):
            party = rng.sample(range(3), 2)
            for controller in party:
                step = f"remote_barrier(rb{barrier}, {sum(1 << n for n in party)})"
                jobs[controller, rng.randrange(2)].append(step)
        for (controller, _), steps in jobs.items():
            steps.append(f"local_barrier(lb{controller}, 2)")
            rng.shuffle(steps)
        text = program(
            *(group(c, page(*(job(n, *jobs[c, n], mark(1)) for n in range(2)))) for c in range(3))
        )
        accepted = check(text, tmp_path, capsys)[0] == 0
        assert accepted == finishes(jobs.values())
        if accepted:
            assert len(writes_of(lowered(text))) == len(jobs)
        verdicts[accepted] += 1
    assert min(verdicts[True], verdicts[False]) >= 5


def test_a_chain_longer_than_its_table_is_refused():
    text = program(
        'memref.global "private" constant @t : memref<2xi32> = dense<0>\n',
        "aiex.cert.uc_dma_chain @c { aiex.cert.uc_dma_bd @t, 0, 3, false }\n",
        job(0, "uc_dma_write_des_sync(@c)"),
    )
    with pytest.raises(DesignError, match="copies 3 words from 't', which has 2"):
        writes_of(lowered(text))


def test_a_job_waits_for_a_transfer_that_a_later_job_starts(tmp_path, monkeypatch):
    """The shim sends 4 words to itself. A word read back from tile memory gives the length."""
    tables = "".join(
        f"""memref.global "private" constant @t{n} : memref<8xi32>
          = dense<[0, 0, 0, 0, 0, 0, 0, 0x2000000]>
        aiex.cert.uc_dma_chain @c{n} {{ aiex.cert.uc_dma_bd @t{n}, {0x1D000 + 32 * n}, 8, false }}
        """
        for n in range(2)
    )
    start = ["write32(0x200400, 4)", "read32(1, 0x200400)"]
    for n in range(2):
        start += [f"apply_offset_57(@t{n}, 1, {n})", f"uc_dma_write_des_sync(@c{n})"]
        start += [f"write32_d({0x1D000 + 32 * n}, 1) {{value_is_reg}}"]
    start += ["write32(0x1D204, 0x80000001)", "write32(0x1D214, 0)"]
    route = "%shim = aie.tile(0, 0)\naie.flow(%shim, DMA : 0, %shim, DMA : 0)\n"
    jobs = page(job(0, "wait_tcts(0, 0, 1)"), job(1, "yield", *start))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.mlir").write_text(program(route, tables, jobs, device="npu2"))
    np.save("x.npy", np.array([5, 6, 7, 8], np.int32))
    np.save("y.npy", np.zeros(4, np.int32))
    flags = ["--in", "0=x.npy", "--in", "1=y.npy", "--out", "1=y.npy"]
    assert main(["run", "d.mlir", "--cert", *flags]) == 0
    assert np.load("y.npy").tolist() == [5, 6, 7, 8]
