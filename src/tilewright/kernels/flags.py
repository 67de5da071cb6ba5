"""Reads a command line of clang's, for every tool and function that takes one.

A flag is honoured, or known to leave a kernel's results alone, or refused.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tilewright.diagnostics import InputError

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter", "--embed-dir=")

_VALUE_FLAGS = (
    *FOLDER_FLAGS,
    *("-D", "-U", "-include", "-x", "-o", "-target", "--target=", "-MF", "-MT", "-MQ", "-mllvm"),
)
#: These shape what the source means, so an object keeps them.
DIALECT = re.compile(
    r"-std=(c|gnu)(\+\+)?\w\w|-trigraphs|-f(no-)?("
    r"wrapv|strict-overflow|(un)?signed-char|short-(enums|wchar)|pack-struct(=\d+)?|char8_t|"
    r"fast-math|finite-math-only|(unsafe-math-optimizations|(associative|reciprocal)-math)|"
    r"signed-zeros|honor-(nans|infinities)|approx-func|builtin(-\w+)?|freestanding|gnu89-inline|"
    r"ms-extensions|declspec|gnu-keywords|operator-names|access-control|elide-constructors|"
    r"lax-vector-conversions(=\w+)?|(constexpr-(depth|steps)|template-depth|bracket-depth)=\d+)"
)
_WARNING = re.compile(r"-W(?![alp],).*|-w|-pedantic(-errors)?")
# Stages, tuning and the layout of the output; and liberties that a compiler need not take.
_NEUTRAL = re.compile(
    r"-(O[0-4sgz]?|g.*|R.*|W[al],.*|M(M?D|P)|[vcS]|pipe|pthread|emit-llvm|nostd(lib|inc)(\+\+)?)|"
    r"-fno-(exceptions|rtti|threadsafe-statics|use-cxa-atexit|stack-protector|lto|common)|"
    r"-f(no-)?((function|data)-sections|stack-(size-section|usage)|pi[ce]|PI[CE]|addrsig|ident|"
    r"(unroll|reroll)-loops|(slp-|tree-)?vectorize|inline.*|jump-tables|omit-frame-pointer|"
    r"optimize-sibling-calls|(asynchronous-)?unwind-tables|zero-initialized-in-bss|permissive|"
    r"strict-(aliasing|enums|return)|finite-loops|delete-null-pointer-checks|math-errno|"
    r"trapping-math|fp-contract=\w+|merge-all-constants|visibility.*|discard-value-names|"
    r"(color|caret)-diagnostics|diagnostics-.*|message-length=.*|[\w-]+-limit=\d+|show-.*|"
    r"(debug|file|macro)-prefix-map=.*|debug-.*|standalone-debug|time-(report|trace.*)|"
    r"save-optimization-record.*|optimization-record-.*|integrated-as|use-ld=.*|verbose-asm)"
)
_SPELLINGS = {"-Ofast": "-ffast-math", "-std=c++2a": "-std=c++20", "-std=gnu++2a": "-std=gnu++20"}


@dataclass
class Flags:
    inputs: list[str] = field(default_factory=list)
    macros: list[str] = field(default_factory=list)
    """As lines for the preprocessor."""
    folders: list[tuple[str, str]] = field(default_factory=list)
    """Each with the flag that names it."""
    forced_includes: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """The last value of each other flag that takes one."""
    dialect: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    switches: list[str] = field(default_factory=list)

    @property
    def language(self) -> str | None:
        return {"": None, "c": "c"}.get(self.values.get("-x", ""), "c++")

    @property
    def arch(self) -> str:
        return self.values.get("-target", "").partition("-")[0]

    def is_source(self, path: str) -> bool:
        return bool(self.language) or path.endswith(SOURCE_SUFFIXES)

    def dialect_of(self, language: str) -> tuple[str, ...]:
        """A design's flags go to all of its kernels, so a standard counts for its own language."""
        standards = [flag for flag in self.dialect if flag.startswith("-std=")]
        chosen = [flag for flag in standards if ("++" in flag) == (language == "c++")][-1:]
        if chosen in (["-std=c++20"], ["-std=gnu++20"]):  # The default.
            chosen = []
        return (*chosen, *(flag for flag in self.dialect if flag not in standards))

    def _take(self, name: str, value: str) -> None:
        if name in ("-D", "-U"):
            macro, equals, text = value.replace("\n", " ").partition("=")
            self.macros.append(f"#undef {macro.partition('(')[0]}")
            if name == "-D":
                self.macros.append(f"#define {macro} {text if equals else 1}")
        elif name == "-include":
            self.forced_includes.append(value)
        elif name in FOLDER_FLAGS:
            self.folders.append((name, value))
        else:
            self.values["-target" if name == "--target=" else name] = value


def _words(given: Iterable[object]) -> Iterator[str]:
    for word in map(str, given):
        if word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif re.match(r"-\w+ +\S", word):  # Python programs often join a flag and its value.
            yield from shlex.split(word)
        elif word not in ("", "-Xclang", "-Xpreprocessor"):
            word = re.sub("^--std=", "-std=", word)
            yield _SPELLINGS.get(word, word)


def read_flags(given: Iterable[object]) -> Flags:
    flags, words = Flags(), _words(given)
    for word in words:
        if name := next(filter(word.startswith, _VALUE_FLAGS), None):
            if not (value := word[len(name) :] or next(words, "")):
                raise InputError(f"the compiler flag '{name}' needs a value")
            flags._take(name, value)
        elif DIALECT.fullmatch(word):
            flags.dialect.append(word)
        elif _WARNING.fullmatch(word):
            flags.warnings.append(word)
        elif _NEUTRAL.fullmatch(word):
            flags.switches.append(word)
        elif word.startswith(("-f", "-m")):
            raise InputError(
                f"the compiler flag '{word}' is not modelled, and may change a kernel's results",
                help="leave it out",
            )
        elif word.startswith("-"):
            raise InputError(f"unknown compiler flag '{word}'")
        else:
            flags.inputs.append(word)
    return flags
