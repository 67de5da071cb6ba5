"""`FileCheck`: tests a program's output against the directives in a file, as LLVM's tool does."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilewright import files
from tilewright.diagnostics import DesignError, InputError, Location, Note

_KINDS = r"(?:-(NEXT|SAME|EMPTY|NOT|DAG|LABEL|COUNT-[1-9]\d*))?(\{LITERAL\})?"
_PIECE = re.compile(
    r"\{\{(.*?\}*)\}\}|\[\[(?!\[)((?:\[(?:\[:\w+:\]|\\.|[^\]])*\]|\\.|[^\]])*?)\]\]"
)
_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "space": r"\s"}
_CLASSES |= {"upper": "A-Z", "lower": "a-z", "xdigit": "0-9a-fA-F", "blank": r" \t"}
_NUMBER = re.compile(
    r"#\s*(?:%\.?\d*(?P<format>[udxX])\s*,)?\s*(?:(?P<name>\$?\w+)\s*:)?(?P<sum>.*)"
)


@dataclass
class _Check:
    kind: str
    pattern: str
    location: Location
    literal: bool = False


def _squeezed(text: str, options: argparse.Namespace) -> str:
    return text if options.strict_whitespace else re.sub(r"[ \t]+", " ", text)


def _read_checks(options: argparse.Namespace) -> Iterator[_Check]:
    prefixes = ",".join(options.prefixes or ["CHECK"]).split(",")
    wanted = "|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))
    directive = re.compile(rf"(?<![\w-])(?:(?:RUN|COM):|({wanted}){_KINDS}:)")
    unused = set(prefixes)
    for number, line in enumerate(files.read_text(options.checks).split("\n"), 1):
        if (found := directive.search(line)) and found[1]:
            unused.discard(found[1])
            kind, _, count = (found[2] or "").partition("-")
            text, place = _squeezed(line[found.end() :], options), Location(options.checks, number)
            text = (
                text
                if options.strict_whitespace and options.match_full_lines
                else text.strip(" \t")
            )
            if bool(text) == (kind == "EMPTY"):
                raise InputError(
                    f"this directive {'takes no' if text else 'needs a'} pattern", place
                )
            yield from [_Check("" if count else kind, text, place, bool(found[3]))] * int(
                count or 1
            )
    if unused and (len(unused) == len(set(prefixes)) or not options.allow_unused_prefixes):
        raise InputError(f"'{options.checks}' has no directive for {', '.join(sorted(unused))}")


def _posix(regex: str) -> str:
    """A POSIX expression for `re`. There, a negated class never matches a line's end."""
    regex = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], found[0]), regex)
    tokens = re.findall(r"\\.|\[\^?\]?[^\]]*\]|.", regex)
    sets = (
        t[0] + t[1:].replace("[", r"\[").replace("\\\\[", r"\[") if t[0] == "[" else t
        for t in tokens
    )
    return (
        "(?:"
        + "".join(r"(?!\n)".join(["(?:", t + ")"]) if t[:2] == "[^" else t for t in sets)
        + ")"
    )


class _Matcher:
    def __init__(self, text: str, options: argparse.Namespace) -> None:
        self.text, self.options = text, options
        self.variables = dict(definition.partition("=")[::2] for definition in options.defines)
        self.formats: dict[str, str] = {}
        everywhere = Location(options.checks)
        self.forbidden = [
            _Check("NOT", pattern, everywhere) for pattern in options.implicit_check_not
        ]

    def _number(self, body: str, check: _Check) -> tuple[str | None, str, int]:
        """A numeric block's variable, expression and base."""
        parts = _NUMBER.fullmatch(body if body[0] == "#" else "#" + body)
        assert parts is not None
        inherited = (self.formats.get(name) for name in re.findall(r"\$?\w+", parts["sum"]))
        style = parts["format"] or next(filter(None, inherited), "d")
        base = 16 if style in "xX" else 10
        if parts["name"]:
            self.formats[parts["name"]] = style
        if not parts["sum"].strip():
            return parts["name"], "[0-9a-fA-F]+" if base == 16 else "-?[0-9]+", base
        known = self.variables | {"@LINE": str(check.location.line)}
        terms = re.findall(r"([+-]?)\s*([@$\w]+)", parts["sum"])
        try:
            total = sum(int(sign + known.get(term, term), 0) for sign, term in terms)
        except ValueError:
            raise InputError(f"cannot compute '{parts['sum']}'", check.location) from None
        return parts["name"], format(total, style if base == 16 else "d"), base

    def _regex(self, check: _Check) -> tuple[str, dict[str, tuple[str, int]]]:
        """The expression, and for each variable that it defines the group and the number's base."""
        regex, position = "", 0
        defined: dict[str, tuple[str, int]] = {}
        for piece in () if check.literal else _PIECE.finditer(check.pattern):
            regex += re.escape(check.pattern[position : piece.start()])
            position, body, base = piece.end(), piece[2], 0
            name, colon, inner = (body or "").partition(":")
            if body is None:
                name, inner = "", _posix(piece[1])
            elif body.startswith(("#", "@")):
                variable, inner, base = self._number(body, check)
                name = variable or ""
            elif colon:
                inner = _posix(inner)
            elif name in defined or name in self.variables:
                earlier = f"(?P={defined[name][0]})" if name in defined else None
                name, inner = "", earlier or re.escape(self.variables[name])
            else:
                raise DesignError(f"the variable '{name}' has no value", check.location)
            if name:
                defined[name] = f"v{position}", base
            regex += f"(?P<v{position}>{inner})" if name else inner
        regex += re.escape(check.pattern[position:])
        if check.kind == "EMPTY":
            return r"(?<=\n)$", {}
        if self.options.match_full_lines and check.kind != "NOT":
            regex = f"^{regex}$" if self.options.strict_whitespace else f"^ *{regex} *$"
        return regex, defined

    def find(self, check: _Check, start: int, end: int) -> tuple[int, int] | None:
        regex, defined = self._regex(check)
        try:
            found = re.compile(regex, re.MULTILINE).search(self.text[start:end])
        except re.error as error:
            raise InputError(f"bad regular expression: {error.msg}", check.location) from None
        if found is None:
            return None
        for name, (group, base) in defined.items():
            self.variables[name] = str(int(found[group], base)) if base else found[group]
        return start + found.start(), start + found.end()

    def failure(self, check: _Check, problem: str, what: str, position: int) -> DesignError:
        first = self.text.count("\n", 0, position)
        lines = self.text.split("\n")[first : first + 8]
        shown = "".join(f"\n{first + n:7} | {line[:200]}" for n, line in enumerate(lines, 1))
        return DesignError(
            f"'{check.pattern}' {problem}", check.location, notes=(Note(what + shown),)
        )

    def require(self, check: _Check, start: int, end: int) -> tuple[int, int]:
        span = self.find(check, start, end)
        if span is None:
            raise self.failure(check, "is not in the input", "the search began here:", start)
        breaks = {"NEXT": 1, "EMPTY": 1, "SAME": 0}.get(check.kind)
        if breaks not in (None, self.text.count("\n", start, span[0])):
            line = "next" if breaks else "same"
            raise self.failure(
                check, f"is not on the {line} line", "the last match was here:", start
            )
        return span

    def forbid(self, checks: Sequence[_Check], start: int, end: int) -> None:
        for check in checks:
            if span := self.find(check, start, end):
                raise self.failure(check, "must not be in the input", "it is here:", span[0])

    def unordered(self, checks: Sequence[_Check], start: int, end: int) -> tuple[int, int]:
        """Matches each check at a place of its own. Gives the extent of them all."""
        taken: list[tuple[int, int]] = []
        for check in checks:
            span = self.require(check, start, end)
            while clash := [stop for begin, stop in taken if begin < span[1] and span[0] < stop]:
                span = self.require(check, min(clash), end)
            taken.append(span)
        return min(taken)[0], max(stop for _, stop in taken)

    def section(self, checks: list[_Check], start: int, end: int, is_last: bool) -> None:
        pending = list(self.forbidden)
        while checks:
            count = next((n for n, check in enumerate(checks) if check.kind != "DAG"), len(checks))
            group, checks = checks[: count or 1], checks[count or 1 :]
            if group[0].kind == "NOT":
                pending += group
                continue
            span = (
                self.unordered(group, start, end) if count else self.require(group[0], start, end)
            )
            self.forbid(pending, start, span[0])
            pending, start = [] if count else list(self.forbidden), span[1]
        if is_last:
            self.forbid(pending, start, end)

    def run(self, checks: list[_Check]) -> None:
        """Labels are found first, and fence in the checks between them."""
        start = 0
        while (
            label := next((n for n, c in enumerate(checks) if c.kind == "LABEL"), None)
        ) is not None:
            end = self.require(checks[label], start, len(self.text))[1]
            self.section(checks[: label + 1], start, end, is_last=False)
            checks, start = checks[label + 1 :], end
            if self.options.enable_var_scope:
                self.variables = {k: v for k, v in self.variables.items() if k.startswith("$")}
        self.section(checks, start, len(self.text), is_last=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="FileCheck", description=__doc__, allow_abbrev=False)

    def add(*names: str, **how: object) -> None:
        parser.add_argument(*(dashes + name for name in names for dashes in ("--", "-")), **how)  # type: ignore[arg-type]

    parser.add_argument("checks", help="the file with the directives")
    parser.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE")
    add("check-prefix", "check-prefixes", dest="prefixes", action="append")
    add("implicit-check-not", action="append", default=[])
    add("input-file", help="read this instead of standard input")
    add("dump-input", "dump-input-filter", "dump-input-context", help="ignored")
    for switch in ("strict-whitespace", "match-full-lines", "allow-empty", "enable-var-scope"):
        add(switch, action="store_true")
    add("allow-unused-prefixes", action="store_true")
    add("v", "vv", "color", action="store_true", help="ignored")
    return parser


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    checks = list(_read_checks(options))
    from_pipe = options.input_file in (None, "-")
    text = files.decode_text(
        sys.stdin.buffer.read() if from_pipe else files.read_bytes(options.input_file)
    )
    if not text and not options.allow_empty:
        raise InputError("the input to check is empty")
    _Matcher(_squeezed(text, options), options).run(checks)
    return 0
