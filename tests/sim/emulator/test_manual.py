"""The manual's lists of instructions against the emulator."""

import re
from pathlib import Path

import pytest

from tilewright.isa import core_target
from tilewright.isa.steps import executes

PAGE = (Path(__file__).parents[3] / "docs" / "emulator.md").read_text("utf-8")
FORMS = {arch: core_target(arch).isa.forms.values() for arch in ("aie2", "aie2p")}
WORK = [form for forms in FORMS.values() for form in forms if "nop" not in form.flags]


def listed(heading):
    section = PAGE.partition(f"### {heading}\n")[2].partition("\n#")[0].partition("AIE2P lacks")[0]
    return set(" ".join(re.findall(r"`([a-z][^`/]*)`", section)).split())


def family(form):
    """The mnemonic without its widths, signs and ways of addressing."""
    name = re.sub(r"\.[23]d\b|\.(tlast|lo|hi|error|warning)\b", "", form.mnemonic)
    return re.sub(r"\.(bfp?|fp|[sdu])?\d.*|(?<=gtz)\d+|(?:(?<=compr)|(?<=sparse))\..*", "", name)


def test_the_manual_lists_what_executes_and_what_is_refused():
    executed = {family(form) for form in WORK if executes(form)}
    assert listed("Executed") == executed
    assert listed("Refused") == {family(form) for form in WORK} - executed


@pytest.mark.parametrize(("arch", "forms"), FORMS.items())
def test_the_manual_counts_what_executes_and_what_real_binaries_confirm(arch, forms):
    assert f"{arch.upper()}'s {len(forms)} forms, {sum(map(executes, forms))} execute" in PAGE
    assert f"{sum(form.seen for form in forms)} forms of {arch.upper()}" in PAGE
    assert all(executes(form) for form in forms if form.seen)
