"""Finds the commands in a lit test that work on only some machines, and mends the safe ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.diagnostics import Diagnostic, Location

_RUN = re.compile(r"\bRUN:(.*?)\r?$", re.MULTILINE)
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"")
_WRAPPERS = r"(?:(?:%run_on_\w+%?|not|env|\w+=\S*)\s+)*"
_COMMAND = rf"(?:^|[|;&])\s*{_WRAPPERS}"
_END = r"(?![\w.+/=-])"


class _Rule(NamedTuple):
    """The group `bad` of the pattern is at fault, and `fix` gives what replaces it."""

    kind: str
    pattern: str
    message: str
    help: str
    fix: str | None = None


_RULES = (
    _Rule(
        "aiecc-py",
        rf"{_COMMAND}(?P<bad>(?:(?:%python|%PYTHON|python3?)\s+)?aiecc\.py){_END}",
        "aiecc.py is a script, which Windows cannot start",
        "write %aiecc",
        "%aiecc",
    ),
    _Rule(
        "bare-aiecc",
        rf"{_COMMAND}(?P<bad>aiecc){_END}",
        "a bare aiecc is whichever comes first on PATH",
        "write %aiecc",
        "%aiecc",
    ),
    _Rule(
        "bare-clang",
        rf"{_COMMAND}(?P<bad>clang(?:\+\+)?){_END}(?![^|;&]*-target[= ]aie)",
        "a bare clang may be the core compiler, or missing",
        "write %host_clang",
        "%host_clang",
    ),
    _Rule(
        "bare-clang",
        rf"{_COMMAND}(?P<bad>clang(?:\+\+)?){_END}(?=[^|;&]*-target[= ]aie)",
        "a bare clang may be the host's compiler, or missing",
        "write %PEANO_INSTALL_DIR/bin/clang",
        r"%PEANO_INSTALL_DIR/bin/\g<bad>",
    ),
    _Rule(
        "backend-flags",
        rf"(?<!\S)(?P<bad>--no-xchesscc(?:\s+--no-xbridge)?|--no-xbridge\s+--no-xchesscc){_END}",
        "--no-xchesscc fixes the core compiler, which the machine should choose",
        "write %backend_flags",
        "%backend_flags",
    ),
    _Rule(
        "link-flags",
        rf"(?<!\S)(?P<bad>-l(?:rt|stdc\+\+)(?:\s+-l(?:rt|stdc\+\+|m))*){_END}",
        "-lrt and -lstdc++ exist only on Linux",
        "write %host_link_flags",
        "%host_link_flags",
    ),
    _Rule(
        "pipe-stderr",
        r"(?P<bad>[ \t]*\|&)",
        "only bash knows |&",
        "write 2>&1 |",
        " 2>&1 |",
    ),
    _Rule(
        "echo-pipe",
        rf"{_COMMAND}(?P<bad>echo)\b[^|;&]*\|(?!\|)",
        "lit's own shell cannot run echo in a pipeline",
        "echo into %t.txt, and read that file with <",
    ),
)
_MAKE = _Rule(
    "makefile-only",
    rf"{_COMMAND}(?P<bad>make){_END}",
    "this test runs only where make does",
    "give the commands as RUN lines, or add `REQUIRES: makefile_examples`",
)
_BUILDS_PROGRAM = re.compile(
    rf"{_COMMAND}(?:%host_clang|clang(?:\+\+)?|g\+\+(?:-\d+)?)(?=\s)"
    r"(?![^|;&]*(?:\s-[cSE]\s|-shared|-target[= ]aie))"
    r"[^|;&]*?(?<!\S)-o\s+(?P<name>[^\s|;&]+)"
)


class Problem(NamedTuple):
    diagnostic: Diagnostic
    span: tuple[int, int]
    replacement: str | None


def _commands(text: str) -> Iterator[tuple[str, list[int]]]:
    """Each command, continued lines joined and quotations blanked, and each character's place."""
    command, places = "", list[int]()
    for run in _RUN.finditer(text):
        line = run[1].rstrip()
        command += line.removesuffix("\\") + " "
        places += range(run.start(1), run.start(1) + len(line.removesuffix("\\")) + 1)
        if not line.endswith("\\"):
            yield _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command), places
            command, places = "", []


def _executable_rules(text: str) -> Iterator[_Rule]:
    """The name must change wherever it is used, and is safe to change only if it is plain."""
    commands = [command + " " for command, _ in _commands(text)]
    names = {found["name"] for c in commands for found in _BUILDS_PROGRAM.finditer(c)}
    for name in sorted(name.removeprefix("./") for name in names if not name.endswith(".exe")):
        escaped = re.escape(name)
        uses = rf"(?:-o\s+(?:\./)?|(?<!\S)\./|{_COMMAND})(?P<bad>{escaped})(?![^\s|;&])"
        mentions = sum(len(re.findall(rf"(?<![\w%]){escaped}(?![^\s|;&])", c)) for c in commands)
        understood = mentions == sum(len(re.findall(uses, command)) for command in commands)
        message = f"Windows cannot start '{name}', which does not end in .exe"
        yield _Rule(
            "exe-suffix",
            uses,
            message,
            f"name it {name}.exe",
            r"\g<bad>.exe" if understood else None,
        )


def find_problems(text: str, filename: str) -> list[Problem]:
    declares_make = re.search(r"\bREQUIRES:.*\bmakefile_examples\b", text)
    rules = [*_RULES, *_executable_rules(text), *([] if declares_make else [_MAKE])]
    problems = []
    for command, places in _commands(text):
        for rule in rules:
            for found in re.finditer(rule.pattern, command):
                start, end = places[found.start("bad")], places[found.end("bad") - 1] + 1
                where = Location(
                    filename, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
                )
                safe = rule.fix is not None and "\n" not in text[start:end]
                diagnostic = Diagnostic(rule.message, where, help=rule.help, kind=rule.kind)
                problems.append(
                    Problem(
                        diagnostic, (start, end), found.expand(rule.fix or "") if safe else None
                    )
                )
    return sorted(problems, key=lambda problem: problem.span)


def mended(text: str, problems: list[Problem]) -> str:
    for _, (start, end), replacement in reversed(problems):
        if replacement is not None:
            text = text[:start] + replacement + text[end:]
    return text


def is_lit_test(text: str) -> bool:
    return _RUN.search(text) is not None
