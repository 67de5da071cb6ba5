import pytest

from tilewright import llvmir
from tilewright.hostcode.provenance import Provenance
from tilewright.hostcode.variables import plain_variables

FUNCTION = """declare void @use(ptr)
define void @f(i1 %which, i64 %n, ptr %far) {{
entry:
  %x = alloca [1 x i32]
  br label %start
start:
  %at = getelementptr i8, ptr %x, i64 0
  {first}
  br i1 %which, label %more, label %end
more:
  {later}
  br label %end
end:
  ret void
}}
"""
SET, READ = "store i32 0, ptr %at", "%y = load i32, ptr %x"


def plain(first, later):
    function = llvmir.parse(FUNCTION.format(first=first, later=later)).functions["f"]
    return [local.name for local in plain_variables(function, Provenance(function, set()))]


def test_a_local_that_is_set_first_and_used_whole_needs_no_checks():
    assert plain(SET, f"{READ}\nstore i32 %y, ptr %at") == ["x"]


@pytest.mark.parametrize(
    "later",
    [
        "%y = load i64, ptr %x",
        "%p = getelementptr i8, ptr %at, i64 4\nstore i32 1, ptr %p",
        "%p = getelementptr i8, ptr %x, i64 %n\nstore i32 1, ptr %p",
        "store ptr %at, ptr %far",
        "call void @use(ptr %x)",
    ],
)
def test_any_other_use_keeps_them(later):
    assert plain(SET, later) == []


def test_a_local_that_may_be_read_unset_stays_in_memory():
    assert plain(READ, SET) == plain("", f"{SET}\n{READ}") == []
