"""A core's names stand only in its own package, and its target agrees with its table."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tilewright
from tilewright.isa.cores import CORES
from tilewright.isa.meanings import SHARED as SHARED_MEANINGS
from tilewright.isa.steps import Steps
from tilewright.target import DEVICES, TileKind

ROOT = Path(tilewright.__file__).parent
SHARED = ("isa", "sim/emulator", "backends/native", "inspection", "fuzz", "formats")
#: Words of English or of LLVM's IR that are mnemonics or register classes too.
PLAIN_WORDS = """
    add sub mul and or xor abs eq ne lt le ge ltu geu eqz nez clz ret nop nops done event
    mac msc sqrt popcount sf
    extend.s8 extend.s16 extend.u8 extend.u16 address fifo control source scalar status special"""

#: Register classes whose names are also words in a sentence.
PROSE = {"pair", "plain", "stored", "counted", "stride", "shuffled", "fifo", "offered", "movable"}

each_core = pytest.mark.parametrize("core", CORES.values(), ids=CORES)


def names_of(core):
    """A class of one letter cannot be told from any other letter."""
    isa = core.isa
    names = {*isa.forms, *(form.mnemonic for form in isa.forms.values()), *isa.registers}
    return {name for name in names | set(isa.classes) if len(name) > 1} - set(PLAIN_WORDS.split())


#: What the cores share in `isa` and in the runtime may name what both tables have.
COMMON = set.intersection(*map(names_of, CORES.values()))


def shared_files(pattern):
    paths = (path for folder in SHARED for path in (ROOT / folder).rglob(pattern))
    return [
        path
        for path in paths
        if path.parent.name not in CORES and path.parents[1].name not in CORES
    ]


def names_in_python(text, names):
    """Each string that is one of the names, or has a word that can only be one."""
    telling = {name for name in names if re.search(r"[\d/.A-Z]", name) or len(name) > 3} - PROSE
    tree = ast.parse(text)
    notes = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    strings = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in notes
    ]
    words = {word for string in strings for word in re.findall(r"[\w./]+", string)}
    return names.intersection(strings) | telling & words


def test_the_search_finds_a_name_alone_or_in_a_message():
    text = 'a = "sp"\nb = f"use movxm for {a}"\nc = ["lda/sp", "r27", "the pair"]'
    assert names_in_python(text, names_of(CORES["aie2"])) == {"sp", "movxm", "lda/sp", "r27"}


@each_core
def test_no_shared_python_spells_a_name_of_the_table(core):
    names = names_of(core)
    found = {
        path.relative_to(ROOT).as_posix(): names_in_python(
            path.read_text("utf-8"), names - COMMON if ROOT / "isa" in path.parents else names
        )
        for path in shared_files("*.py")
    }
    assert {name: words for name, words in found.items() if words} == {}


@each_core
def test_the_shared_runtime_names_nothing_that_only_one_core_has(core):
    text = "".join(path.read_text("utf-8") for path in shared_files("*.[ch]"))
    used = set(re.findall(r"\b(?:REGISTER|QUICK|STEP)\((\w+)", text))
    assert "stack" in used and not used & names_of(core) - COMMON


@each_core
def test_each_meaning_is_used_and_takes_its_row_s_arguments(core):
    meanings = {form.meaning for form in core.isa.forms.values() if form.meaning}
    assert {name for name, *_ in meanings} | set(SHARED_MEANINGS) == set(core.meanings)
    for name, *arguments in meanings:
        inspect.signature(core.meanings[name]).bind(Steps, *arguments)


def leaves(value):
    if isinstance(value, str):
        return [value]
    parts = value.values() if isinstance(value, dict) else value or ()
    return [leaf for part in parts for leaf in leaves(part)]


@each_core
def test_patterns_and_convention_name_only_what_the_table_has(core):
    known = {*core.isa.forms, *core.isa.registers}
    assert set(leaves(core.patterns._replace(rules={}, set_mode=()))) <= known
    for rule in core.patterns.rules.values():
        assert rule.form in known or rule.accesses.offset in known
        assert {*rule.fixed, *dict(rule.modes), rule.implied} - {""} <= known
        assert not rule.fused or f"{rule.fused}post" in known
        assert not rule.half or rule.half in core.patterns.rules
    convention = core.convention
    named = leaves(
        [core.registers, convention.banks, convention.preserved, convention.wide_arguments]
    )
    assert set(named) <= set(core.isa.registers)


@each_core
def test_the_memory_layout_is_the_device_s(core):
    device = next(each for each in DEVICES.values() if each.is_npu and each.arch == core.name)
    limits = device.limits(TileKind.CORE)
    assert core.memory.own.start == device.memory_base((0, 2), (0, 2))
    assert (len(core.memory.own), core.memory.program_bytes) == (
        limits.memory_size,
        limits.program_size,
    )


def test_the_emulator_starts_without_the_table_or_the_tools():
    script = "import sys, tilewright.sim.emulator.in_array; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "tilewright.isa.aie2" in loaded
    assert not {f"tilewright.isa.{name}" for name in ("table", "model", "aie2.meanings")} & {
        *loaded
    }
