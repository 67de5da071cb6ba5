import random

import pytest

from tests.support.isa import (
    AIE2,
    LONG_NOP,
    RETURN,
    SLOTS,
    TARGET,
    call,
    code_of,
    function,
    loop,
    random_instruction,
)
from tilewright.isa import Code, lint

STORE = "st.s8 r0, [p0], #1\n"


def kinds(text):
    return [finding.kind for finding in lint(code_of(text))]


def nops(count):
    return "nop\n" * count


def test_a_store_that_ends_a_loop_is_flagged_with_its_gap_to_the_next_turn():
    code = code_of(loop(f"nop\n{STORE}{nops(6)}", STORE))
    spacing, last = lint(code)
    assert (last.kind, str(code.bundle(last.address))) == ("loop-end-store", "st.s8 r0, [p0], #0x1")
    assert spacing.kind == "store-spacing"
    assert "2 cycles apart, across the loop's back edge, and must be 7" in spacing.message
    assert spacing.notes[0][1] == last.address


def test_the_same_loop_with_one_store_is_silent():
    assert kinds(loop(f"nop\n{STORE}{nops(6)}", "nop")) == []


def test_a_store_may_end_a_loop_if_the_next_is_far_enough():
    assert kinds(loop(nops(6), STORE)) == []


def test_a_whole_word_may_be_stored_in_the_last_bundle():
    assert kinds(loop("nop\n", "st r0, [p0], #4")) == []


def test_a_store_meets_itself_in_a_short_loop():
    assert kinds(loop(STORE + nops(4), "nop")) == ["store-spacing"]
    assert kinds(loop(STORE + nops(5), "nop")) == []


@pytest.mark.parametrize("gap", range(1, 9))
def test_part_word_stores_must_be_seven_cycles_apart(gap):
    assert kinds(STORE + nops(gap - 1) + STORE + RETURN) == ["store-spacing"] * (gap < 7)


def test_a_load_may_follow_a_part_word_store_as_chess_has_it():
    assert kinds(f"{STORE}nop\nlda r1, [p1, #0]\n{RETURN}") == []


@pytest.mark.parametrize(
    "branch",
    [
        "j #there",
        "jz r1, #there",
        "jl #there",
        "movxm p1, #there\nj p1",
        "movxm r2, #there\nmov p1, r2\njnzd r1, r1, p1",
        f"movxm r2, #there\nst r2, [sp, #-4]\nlda p1, [sp, #-4]\n{nops(6)}jl p1",
    ],
)
def test_a_hazard_is_found_from_a_delay_slot_to_the_target(branch):
    text = f"{branch}\n{nops(4)}{STORE}{nops(7)}{RETURN}there:\n{{}}{STORE}{nops(7)}{RETURN}"
    assert kinds(text.format("")) == ["store-spacing"]
    assert kinds(text.format(nops(6))) == []


def test_only_a_conditional_branch_falls_through():
    text = f"{{}} #there\n{nops(4)}{STORE}{STORE}{nops(7)}there:\n{nops(7)}{RETURN}"
    assert kinds(text.format("jnz r0,")) == ["store-spacing"]
    assert kinds(text.format("j")) == []


def test_a_hazard_is_found_from_a_return_to_its_caller():
    callee = function("f", returns=f"ret lr\n{nops(4)}{STORE}")
    assert kinds(function("main", body=call("f") + STORE + nops(7)) + callee) == ["store-spacing"]


def test_a_jump_table_leads_to_each_of_its_labels():
    cases = f".La:\n{nops(7)}{RETURN}.Lb:\n{STORE}{nops(7)}{RETURN}"
    body = f"lda p1, [p0, #0]\n{nops(7)}j p1\n{nops(4)}{STORE}{cases}"
    assert kinds(function("f", body=body) + ".rodata\n.word .La, .Lb") == ["store-spacing"]
    assert kinds(function("f", body=body) + ".rodata\n.word .La") == []


def test_a_loop_is_set_up_112_bytes_before_its_last_bundle():
    # The count is written by the last 4 bytes of the first fetch, and six long bundles follow.
    assert kinds(loop("", "nop", padding=6)) == []
    (*_, finding) = lint(code_of(loop(nops(7), "nop", padding=5)))
    assert (finding.kind, finding.message[:19]) == ("loop-setup", "lc is set 98 bytes ")


def test_loops_in_a_row_and_inside_a_branch_keep_their_own_bounds():
    first = loop(STORE + nops(6), "nop").replace(RETURN, "")
    second = loop("nop\n", STORE).replace(".L", ".Lsecond").replace(RETURN, "")
    text = f"top:\n{first}{second}jnz r3, #top\n{SLOTS}{RETURN}"
    assert kinds(text) == ["loop-end-store", "store-spacing"]


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("mul r1, r0, r0\nadd r2, r0, #1\n", "r_wx"),
        (f"lda r1, [p0, #0]\n{nops(5)}mova r2, #0\n", "r_wa"),
        ("mova p0, #0 ; mov p1, #0\n", "p_wm"),
        ("st r0, [p0, #0] ; vmul cm0, x0, x1, r1\n", "r_rv"),
        ("acq #0, r0\nnop\nrel #1, r0\n", "locks"),
    ],
)
def test_two_instructions_cannot_hold_one_unit(text, unit):
    (finding,) = lint(code_of(text + RETURN))
    assert (finding.kind, unit in finding.message) == ("resource-conflict", True)


def test_a_branch_in_a_delay_slot_is_flagged():
    assert kinds(f"jz r0, #there\n{nops(4)}there:\n{RETURN}") == ["delay-slot"]


def test_bytes_that_are_no_bundle_count_only_where_they_are_reached():
    assert kinds("nop\n.short 0xfff1\n") == ["bad-instruction"]
    assert kinds(f"{RETURN}.short 0xfff1\n") == []


def test_code_that_nothing_calls_is_checked_too():
    data = code_of(RETURN + LONG_NOP + STORE * 2 + RETURN).segments[0]
    assert [finding.kind for finding in lint(Code(TARGET, {0: data}))] == ["store-spacing"]


def test_straight_code_has_exactly_the_conflicts_of_a_reservation_table():
    generator, clashes = random.Random(6), 0
    forms = [f for f in AIE2.forms.values() if not f.delay_slots and f.name != "done"]
    for _ in range(150):
        instructions = [random_instruction(generator.choice(forms), generator) for _ in range(8)]
        encoded = [AIE2.encode([each]) for each in instructions]
        held, expected = {}, set()
        for cycle, instruction in enumerate(instructions):
            holds = [each for each in instruction.resources() if not each.precaution]
            for unit, stage, exclusive, _ in holds:
                if any(exclusive or other for other in held.get((unit, cycle + stage), ())):
                    expected.add(sum(map(len, encoded[:cycle])))
            for unit, stage, exclusive, _ in holds:
                held.setdefault((unit, cycle + stage), []).append(exclusive)
        found = lint(Code(TARGET, {0: b"".join(encoded)}))
        assert {each.address for each in found if each.kind != "lock-distance"} == expected
        clashes += bool(expected)
    assert 20 < clashes < 140
