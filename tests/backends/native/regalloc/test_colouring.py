"""Random functions through the register allocator, judged by its checker."""

import itertools
import random

import pytest

from tests.support.isa import TARGET
from tilewright.backends.native.checks import allocation_faults
from tilewright.backends.native.code import Block, Function, Op, Value
from tilewright.backends.native.regalloc.allocation import allocate
from tilewright.isa import Symbol
from tilewright.isa.convention import GENERAL_BANK, MODIFIER_BANK, POINTER_BANK


def random_op(chance, values):
    one, other = chance.choice(values), chance.choice(values)
    kind = chance.random()
    if kind < 0.05:
        return [
            Op("copy", ["r0"], [one]),
            Op("call", list(TARGET.convention.clobbered), [Symbol("f"), "r0"]),
            Op("copy", [other], ["r0"]),
        ]
    if kind < 0.3:
        return [Op("copy", [one], [other])]
    return [Op("work", [chance.choice(values)], [one, other])]


def random_function(seed, count):
    chance = random.Random(seed)
    values = [
        Value(
            chance.choice([GENERAL_BANK, GENERAL_BANK, GENERAL_BANK, POINTER_BANK, MODIFIER_BANK])
        )
        for _ in range(count)
    ]
    blocks = [Block() for _ in range(6)]
    blocks[0].ops = [Op("copy", [value], [number]) for number, value in enumerate(values)]
    for block, following in itertools.pairwise(blocks):
        block.ops += [op for _ in range(15) for op in random_op(chance, values)]
        block.ops.append(Op("branch", [], [chance.choice(values)]))
        block.targets = [following, chance.choice(blocks[1:])]
    blocks[-1].ops = [*(Op("use", [], [value]) for value in values), Op("return", [], [])]
    return Function("f", blocks)


@pytest.mark.parametrize("seed", range(24))
def test_every_read_finds_its_value(seed):
    function = random_function(seed, count=4 + 4 * seed)
    names = allocate(function, TARGET)
    assert allocation_faults(function, names) == []
    assert all(name in TARGET.convention.banks[value.bank] for value, name in names.items())


def test_more_values_than_registers_are_spilled():
    function = random_function(0, count=90)
    allocate(function, TARGET)
    assert any(slot.kind == "spill" for slot in function.slots)


def test_the_checker_notices_two_live_values_in_one_register():
    function = random_function(1, count=12)
    names = allocate(function, TARGET)
    assert allocation_faults(
        function, {value: TARGET.convention.banks[value.bank][0] for value in names}
    )
