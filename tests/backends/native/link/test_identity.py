import uuid

from tilewright.backends.native.generate import generate
from tilewright.backends.native.link import units
from tilewright.kernels.sources import gather

SOURCE = """{above}
struct Pair {{ {first} a; int b; }};
extern "C" int sum(const Pair *__restrict pairs, int n) {{
  int total = {start};
  {promise}
  for (int i = 0; i < n; i++) total += pairs[i].b;
  return total;
}}
"""


def test_a_function_is_compiled_again_only_if_its_code_may_differ(monkeypatch):
    made, start = [], uuid.uuid4().int % 10**9
    monkeypatch.setattr(units, "generate", lambda *how: made.append(1) or generate(*how))

    def compiles(above="", first="int", promise=""):
        text = SOURCE.format(above=above, first=first, promise=promise, start=start)
        unit, before = units.kernel_unit(gather(text=text, arch="aie2")), len(made)
        lines = [(first, last, at.line) for first, last, at in unit.piece("sum").spans]
        assert lines == [(a, b, at.line) for a, b, at in generate(unit.module, "sum").spans]
        return len(made) > before

    assert compiles()
    assert not compiles(above='extern "C" int other(int *p) {\n while (*p) p++;\n return p[1]; }')
    assert compiles(first="long long")
    assert compiles(promise='_Pragma("clang loop min_iteration_count(8)")')
