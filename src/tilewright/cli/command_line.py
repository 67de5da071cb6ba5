"""The command line of a tool that reads one file and writes one: `aie-opt` and its kin."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tilewright.diagnostics import InputError
from tilewright.files import decode_text, read_stream, read_text, write_whole
from tilewright.llvm_flags import Flag, split_flags


@dataclass
class CommandLine:
    values: dict[str, str] = field(default_factory=dict)
    actions: list[tuple[str, str]] = field(default_factory=list)
    """The passes or translations named, in order, each with the text after its `=`."""
    source: str = "-"

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.values.get(name, str(default)).lower() in ("", "1", "true")

    @property
    def source_name(self) -> str:
        return "<stdin>" if self.source == "-" else self.source

    def read(self) -> str:
        return (
            decode_text(read_stream(sys.stdin.buffer))
            if self.source == "-"
            else read_text(self.source)
        )

    def write(self, content: str | bytes) -> None:
        if (target := self.values.get("o", "-")) != "-":
            write_whole(target, content)
        else:
            sys.stdout.flush()
            sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
            sys.stdout.buffer.flush()


def read_command_line(
    tool: str, argv: list[str], flags: Mapping[str, str], actions: Collection[str]
) -> CommandLine:
    """`flags` maps each flag to its help. One that takes a value is written as `name=WHAT`."""
    takes_value = dict.fromkeys([*actions, "h", "help", "version"], False)
    takes_value |= {name: bool(what) for name, _, what in (flag.partition("=") for flag in flags)}
    line, sources = CommandLine(), []
    for word in split_flags(argv, takes_value):
        if isinstance(word, Flag) and word.name in actions:
            line.actions.append((word.name, word.value or ""))
        elif isinstance(word, Flag):
            line.values["help" if word.name == "h" else word.name] = word.value or ""
        elif word == "-" or not word.startswith("-"):
            sources.append(word)
        else:
            raise InputError(f"{tool} has no flag '{word}'", help=f"{tool} --help lists them")
    if len(sources) > 1:
        raise InputError(f"{tool} reads one file, but was given {', '.join(sources)}")
    line.source = sources[0] if sources else "-"
    return line


def help_rows(rows: Mapping[str, str]) -> str:
    return "\n".join(
        f"  {'-' * min(2, len(n.partition('=')[0])) + n:<42} {text}" for n, text in rows.items()
    )
