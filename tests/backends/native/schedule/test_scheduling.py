"""Random instructions through both schedulers, judged by their checker and by the table."""

import itertools
import random

import pytest

from tests.support.isa import TARGET
from tilewright.backends.native.checks import schedule_faults
from tilewright.backends.native.code import Memory, Op
from tilewright.backends.native.schedule import modulo, straight

ISA = TARGET.isa


def random_ops(seed):
    chance = random.Random(seed)

    def op():
        d, a, b = (f"r{chance.randrange(3 + seed % 9)}" for _ in range(3))
        p = f"p{chance.randrange(3)}"

        def memory(size, writes):
            return Memory(size, writes, base=p, offset=4 * chance.randrange(3), step=4)

        return chance.choice(
            [
                Op("add/rr", [d], [a, b]),
                Op("add/ri", [d], [a, 5]),
                Op("mul", [d], [a, b]),
                Op("copy", [d], [chance.choice([a, 7, 1 << 20])]),
                Op("copy", [p], [a]),
                Op("padda/post", [p], [p, 8]),
                Op("lda/post", [d, p], [p, 4], memory=memory(4, False)),
                Op("lda.u8/off", [d], [p, 1], memory=memory(1, False)),
                Op("st/off", [], [a, p, 0], memory=memory(4, True)),
                Op("st.s8/post", [p], [a, p, 1], memory=memory(1, True)),
            ]
        )

    return [op() for _ in range(chance.randrange(1, 14))]


def conflicts(rows):
    issued = [(cycle, instruction) for cycle, row in enumerate(rows) for instruction, _ in row]
    pairs = itertools.combinations(issued, 2)
    return [unit for (t, a), (u, b) in pairs if u - t < 12 and (unit := ISA.conflict(a, b, u - t))]


@pytest.mark.parametrize("seed", range(40))
def test_straight_code_keeps_every_dependence_and_fills_delay_slots(seed):
    ops, jump = random_ops(seed), Op("jnz", [], ["r1", 0])
    rows = straight.schedule(TARGET, ops, jump)
    assert schedule_faults(TARGET, [*ops, jump], rows) == []
    assert conflicts(rows + rows) == []
    assert jump in [op for _, op in rows[-ISA.delay_slots - 1]]
    assert all(ISA.sizes(instruction.form.slot for instruction, _ in row) for row in rows)


@pytest.mark.parametrize("seed", range(60))
def test_overlapped_iterations_keep_dependences_and_resources_across_the_back_edge(seed):
    ops = random_ops(seed)
    plan = modulo.pipeline(TARGET, ops, longest=200, most_stages=16)
    for kernels in (1, 4):
        rows = [*plan.prologue, *plan.kernel * kernels, *plan.epilogue]
        assert schedule_faults(TARGET, ops, rows, kernels + plan.stages - 1) == []
        assert conflicts(rows) == []
    assert not any("partword" in instruction.form.flags for instruction, _ in plan.kernel[-1])


def test_the_checker_notices_a_result_that_is_read_too_early():
    ops = [Op("mul", ["r1"], ["r0", "r0"]), Op("add/ri", ["r2"], ["r1", 1])]
    rows = straight.schedule(TARGET, ops)
    assert schedule_faults(TARGET, ops, rows) == []
    assert schedule_faults(TARGET, ops, [row for row in rows if row] + [[]])
