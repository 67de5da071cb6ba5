import pytest

from tilewright import limits
from tilewright.ir.aliases import runaway_alias


def nested(depth, uses):
    lines = (f"#a{n + 1} = [{', '.join([f'#a{n}'] * uses)}]\n" for n in range(depth))
    return "#a0 = 1\n" + "".join(lines)


def test_ordinary_aliases_pass_however_often_ops_use_them():
    assert runaway_alias(nested(8, 2) + '"x.y"() {a = #a8} : () -> ()\n' * 5000) is None


@pytest.mark.parametrize(
    "text",
    [nested(40, 2), nested(limits.NESTING + 1, 1), "#a = [#b]\n#b = [#a]\n"],
    ids=["doubling", "deep", "circular"],
)
def test_a_runaway_alias_is_found_at_a_definition(text):
    assert text[runaway_alias(text) :].split()[1] == "="
