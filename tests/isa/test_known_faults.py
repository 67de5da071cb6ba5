import pytest

from tests.support.isa import LONG_NOP, RETURN, SLOTS, function
from tilewright import isa

pytestmark = pytest.mark.parametrize("arch", isa.ARCHITECTURES)
LOAD, CALL = "lda r1, [p0, #0]\n", "jl #callee\n"


def findings(arch, body, callee="add r0, r1, r1\n"):
    text = function("start", body=body, returns=f"{SLOTS}nop\nnop\ndone\n{SLOTS}")
    text += function("callee", body=callee, returns=RETURN) if callee else ""
    return isa.lint(isa.Code.from_elf(isa.assemble(text, isa.core_target(arch))))


def kinds(*arguments):
    return [finding.kind for finding in findings(*arguments)]


@pytest.mark.parametrize("slot", range(5))
def test_an_argument_must_land_before_the_callee_reads_it(arch, slot):
    (found,) = findings(arch, CALL + "nop\n" * slot + LOAD + "nop\n" * (4 - slot))
    assert (found.kind, found.message.split()[0]) == ("late-result", "r1")


def test_a_late_argument_is_fine_if_it_is_read_late(arch):
    body = CALL + LOAD + "nop\n" * 4
    assert kinds(arch, body, "nop\nnop\nadd r0, r1, r1\n") == []
    assert kinds(arch, body, "nop\nadd r0, r1, r1\n") == ["late-result"]
    assert kinds(arch, body, "") == ["late-result"], "a callee from elsewhere may read it at once"


def test_within_a_function_the_old_value_may_be_read(arch):
    assert kinds(arch, f"{LOAD}add r2, r1, r1\n{CALL}{SLOTS}") == []


def test_a_result_must_land_before_the_caller_reads_it(arch):
    late = f"ret lr\n{LOAD}" + "nop\n" * 4
    assert kinds(arch, f"{CALL}{SLOTS}add r0, r1, r1\n", late) == ["late-result"]


def test_a_call_may_not_stand_in_a_zero_overhead_loop(arch):
    setup = f"movxm ls, #.Lfirst\nmovxm le, #.Llast\nadd.nc lc, r7, #0\n{LONG_NOP * 7}"
    assert kinds(arch, f"{setup}.Lfirst:\n{CALL}{SLOTS}.Llast:\nnop\n") == ["call-in-loop"]
    assert kinds(arch, f"{setup}.Lfirst:\n{SLOTS}.Llast:\nnop\n{CALL}{SLOTS}") == []
    assert kinds(arch, f"{setup}ZLS_Ff_128:\n.Lfirst:\n{CALL}{SLOTS}.Llast:\nnop\n") == []


@pytest.mark.parametrize(("first_call", "count"), [("jl p0", 0), ("jl #callee", 2)])
def test_an_image_is_known_for_chess_by_its_start_up_code(arch, first_call, count):
    setup = f"movxm ls, #.Lfirst\nmovxm le, #.Llast\nadd.nc lc, r7, #0\n{LONG_NOP * 7}"
    body = f"{first_call}\n{SLOTS}{setup}.Lfirst:\n{CALL}{SLOTS}.Llast:\nnop\nacq #48, r2\n{LOAD}"
    text = function("start", body=body, returns=f"{SLOTS}nop\nnop\ndone\n{SLOTS}")
    text += function("callee", body="nop\n", returns=RETURN)
    named = isa.Code.from_elf(isa.assemble(text, isa.core_target(arch)))
    assert len(isa.lint(isa.Code(named.core, named.segments))) == count


@pytest.mark.parametrize("gap", range(1, 6))
@pytest.mark.parametrize(
    ("first", "second", "distance"),
    [
        ("st r0, [p0], #4", "rel #49, r2", 2),
        ("acq #48, r2", "lda r0, [p0, #0]", 4),
        ("rel #49, r2", "st r0, [p0], #4", 0),
        ("st r0, [sp, #-4]", "rel #49, r2", 0),
    ],
)
def test_a_lock_keeps_its_distance_from_what_it_guards(arch, first, second, distance, gap):
    found = findings(arch, f"{first}\n" + "nop\n" * (gap - 1) + f"{second}\n")
    expected = [("lock-distance", "warning")] * (gap < distance)
    assert [(each.kind, each.severity) for each in found] == expected
