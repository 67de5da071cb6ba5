"""After an edit of a kernel the compiler does not run, and must not be missed."""

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import ExternalFunction, In, Out
from aie.iron.algorithms import transform_parallel
from aie.utils.compile import build
from tests.support.front import added_by, array
from tilewright import DesignError, cache

LOOP = "for (int i = 0; i < n; i++) out[i] = in[i] + {};"


def kernel(amount, parameters="int n", before=""):
    head = f'extern "C" void bump(const int *in, int *out, {parameters})'
    return f"{before}\n{head} {{ {LOOP.format(amount)} }}\n"


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Saves the kernel and gives the design, which has been built with an earlier kernel."""
    source = tmp_path / "bump.cc"

    @iron.jit
    def design(x: In, y: Out):
        types = [array(4), array(4), np.int32]
        bump = ExternalFunction("bump", source_file=source, arg_types=types)
        return transform_parallel(bump, array(64), tile_size=4)

    def edit(text):
        source.write_text(text)
        return design

    edit(kernel(1)).compilable.build()
    monkeypatch.setattr(build, "_compile", lambda *_: pytest.fail("the compiler ran"))
    return edit


def contents(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.name != cache.MANIFEST
    }


def test_every_file_is_as_the_compiler_makes_it(edited, monkeypatch):
    assert added_by(edited(kernel(2))) == 2
    design = edited(kernel("++calls", before="static int calls;\n#warning mind this"))
    relinked = design.compilable.build()
    monkeypatch.undo()
    compiled = design.specialize(use_cache=False).compilable.build()
    assert relinked.folder != compiled.folder and len(relinked.warnings) == 1
    assert contents(relinked.folder) == contents(compiled.folder)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (kernel(1).replace("bump", "other"), "'bump' is not defined"),
        (kernel("m", "int n, int m"), "parameter 4 .* is not passed"),
        (kernel("f()", before="int f();"), "none of the core's objects defines"),
        (kernel("big[in[0]]++", before="static int big[16300];"), "take 65200 bytes"),
        (kernel("oops"), "undeclared identifier"),
    ],
)
def test_every_error_is_as_the_compiler_words_it(edited, monkeypatch, text, words):
    design = edited(text)
    with pytest.raises(DesignError, match=words) as relinking:
        design.compilable.build()
    monkeypatch.undo()
    with pytest.raises(DesignError) as compiling:
        design.specialize(use_cache=False).compilable.build()
    assert relinking.value.diagnostics == compiling.value.diagnostics
