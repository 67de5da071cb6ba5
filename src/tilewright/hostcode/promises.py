"""Makes loops count their iterations against `min_iteration_count` and its kin.

The kernel prelude spells those pragmas as stock loop hints, which reach the unoptimised IR as
metadata. The counting goes in there, before the optimiser can unroll or remove the loop.
"""

from __future__ import annotations

import re

from tilewright.llvmir import reader

PRAGMA = re.compile(r"iteration_count\s*\(", re.I)

_HINT = re.compile(r'!\{!"llvm\.loop\.(interleave\.count|vectorize\.width)", i32 (\d+)\}')
_LATCH = re.compile(rf"  br .*?label %({reader.NAME}).*!llvm\.loop !(\d+)")
_EXIT = re.compile(r"  br i1 .*, label %((?:for\.cond\.cleanup|(?:for|while|do)\.end)\d*)\b")
# The prelude adds this to each count, since the stock hints refuse 0 and give 1 a meaning.
_BIAS = 2
_NO_MAXIMUM = 2**31 - 1

_CHECK = """
declare void @tw_broken_promise(i32, i32, i32) nomerge cold
define internal void @tw.promise(ptr %counter, i32 %least, i32 %most) alwaysinline {
entry:
  %count = load i32, ptr %counter
  %few = icmp slt i32 %count, %least
  %many = icmp sgt i32 %count, %most
  %broken = or i1 %few, %many
  br i1 %broken, label %report, label %done
report:
  call void @tw_broken_promise(i32 %count, i32 %least, i32 %most)
  br label %done
done:
  ret void
}
"""


def _promise(nodes: dict[str, str], loop: str) -> tuple[int, int, str] | None:
    """The least and most iterations promised, and the node of the loop's own line."""
    members = re.findall(r"!(\d+)", nodes[loop])[1:]
    hints = {hint[1]: hint[2] for n in members if (hint := _HINT.match(nodes[n]))}
    if not hints:
        return None
    least = int(hints.get("interleave.count", _BIAS)) - _BIAS
    most = int(hints.get("vectorize.width", _NO_MAXIMUM + _BIAS)) - _BIAS
    return least, most, next((n for n in members if "DILocation" in nodes[n]), "")


def _count_loops(lines: list[str], nodes: dict[str, str]) -> list[str]:
    labels = {m[1]: i for i, line in enumerate(lines) if (m := re.match(r"([\w.]+):", line))}
    before: dict[int, list[str]] = {}
    counted: set[str] = set()
    for index, line in enumerate(lines):
        if not (latch := _LATCH.match(line)) or not (promise := _promise(nodes, latch[2])):
            continue
        header, counter = labels[latch[1]], f"%tw_trips.{latch[2]}"
        is_do_loop = latch[1].startswith("do.")
        exit_ = next(filter(None, map(_EXIT.match, [line] if is_do_loop else lines[header:])), None)
        if exit_ is None:
            continue
        before.setdefault(index, []).extend([
            f"  %tw_trips.{index}.old = load i32, ptr {counter}",
            f"  %tw_trips.{index}.new = add i32 %tw_trips.{index}.old, 1",
            f"  store i32 %tw_trips.{index}.new, ptr {counter}",
        ])  # fmt: skip
        if counter not in counted:
            counted.add(counter)
            least, most, place = promise
            entry = max(i for i in range(header) if lines[i].startswith("  br "))
            check = f"  call void @tw.promise(ptr {counter}, i32 {least}, i32 {most})"
            before.setdefault(2, []).append(f"  {counter} = alloca i32")
            before.setdefault(entry, []).append(f"  store i32 0, ptr {counter}")
            before.setdefault(labels[exit_[1]] + 1, []).insert(
                0, f"{check}, !dbg !{place}" if place else check
            )
    return [new for index, line in enumerate(lines) for new in (*before.get(index, ()), line)]


def count_promised_loops(text: str) -> str:
    nodes = dict(re.findall(r"^!(\d+) = (.*)", text, re.M))

    def rewrite(function: re.Match[str]) -> str:
        if "!llvm.loop" not in function[0]:
            return function[0]
        return "\n".join(_count_loops(function[0].split("\n"), nodes))

    text = re.sub(r"^define .*\n(?:.*\n)*?\}$", rewrite, text, flags=re.M)
    # Left in place, the hints would make the optimiser vectorise.
    text = _HINT.sub(r'!{!"tw.promise.\1", i32 \2}', text)
    return text.replace('!"llvm.loop.vectorize.enable"', '!"tw.promise"') + _CHECK
