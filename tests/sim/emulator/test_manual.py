"""The manual's lists of instructions against the emulator."""

import re
from pathlib import Path

from tests.support.isa import TARGET
from tilewright.isa.steps import executes

PAGE = (Path(__file__).parents[3] / "docs" / "emulator.md").read_text("utf-8")
FORMS = TARGET.isa.forms.values()
WORK = [form for form in FORMS if "nop" not in form.flags]


def listed(heading):
    section = PAGE.partition(f"### {heading}\n")[2].partition("\n#")[0]
    return set(" ".join(re.findall(r"`([a-z][^`/]*)`", section.partition("| Binary")[0])).split())


def family(form):
    name = re.sub(r"\.[23]d\b|\.tlast|\.(lo|hi|fill|reset|peek|pop)\b", "", form.mnemonic)
    return re.sub(r"(\.(bf|fp|[sdu]|4x)?\d+)+$|(?<=gtz)\d+", "", name)


def test_the_manual_lists_what_executes_and_what_is_refused():
    assert listed("Executed") == {family(form) for form in WORK if executes(form)}
    lacking = [
        form for form in WORK if not executes(form) and not form.name.endswith(("/narrow", "/wide"))
    ]
    assert listed("Refused") == {family(form) for form in lacking}
    assert f"table's {len(FORMS)} forms, {sum(map(executes, FORMS))} execute" in PAGE


def test_the_manual_lists_what_real_binaries_confirm():
    assert listed("Confirmed") == {form.mnemonic for form in WORK if form.seen}
    assert all(executes(form) for form in WORK if form.seen)
