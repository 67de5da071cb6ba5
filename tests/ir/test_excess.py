import pytest

from tilewright import limits
from tilewright.ir.excess import TOO_MANY_ELEMENTS, TOO_MUCH_DATA, excess_in


def nested(depth, uses):
    lines = (f"#a{n + 1} = [{', '.join([f'#a{n}'] * uses)}]\n" for n in range(depth))
    return "#a0 = 1\n" + "".join(lines)


def test_ordinary_aliases_pass_however_often_ops_use_them():
    assert excess_in(nested(8, 2) + '"x.y"() {a = #a8} : () -> ()\n' * 5000) is None


@pytest.mark.parametrize(
    "text",
    [nested(40, 2), nested(limits.NESTING + 1, 1), "#a = [#b]\n#b = [#a]\n"],
    ids=["doubling", "deep", "circular"],
)
def test_a_runaway_alias_is_found_at_a_definition(text):
    assert text[excess_in(text).position :].split()[1] == "="


def test_ops_are_counted_wherever_they_stand_and_nothing_else_is(monkeypatch):
    monkeypatch.setattr(limits, "OPS", 3)
    three = '%a.b = arith.constant 1.5 : f32 loc("x.py":1:1) "aie.end"() {aie.key = #aie.x<a>} '
    three += ": () -> !aie.y // aie.end\naie.end "
    assert excess_in(three) is None
    assert excess_in(three + "aie.end").position == len(three)


def test_long_lists_are_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_ELEMENTS", 4)
    monkeypatch.setattr(limits, "EXPANSION", 32)
    four = "dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>, "
    assert excess_in(2 * four + "// dense<[1, 2, 3, 4, 5]>") is None
    assert excess_in(3 * four) == (TOO_MUCH_DATA, 2 * len(four))
    assert excess_in("dense<[1, 2, 3, 4, 5]>") == (TOO_MANY_ELEMENTS, 0)
