"""Runs a lit test inside lit's worker, if it only pipes text through our own tools.

Such a test spends nearly all its time starting Python and importing the compiler. Any other test
is left to a shell.
"""

from __future__ import annotations

import contextlib
import io
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lit.ShUtil
import lit.Test
import lit.TestRunner

from tilewright.entry import run_command
from tilewright.environment import exported
from tilewright.installation.tools import run_tool

Pipeline = list[list[str]]

_TOOLS = ("aie-opt", "aie-translate", "FileCheck")
_ONLY_A_SHELL_KNOWS = re.compile(r"[$`~*?#\\(){}\[\]]")


def execute(test: Any, lit_config: Any) -> Any:
    """lit's result, or None if the test needs a shell."""
    if test.config.unsupported or lit_config.noExecute or lit_config.maxIndividualTestTime:
        return None
    if not (pipelines := _pipelines(test)):
        return None
    folder = Path(test.getExecPath()).parent
    Path(lit.TestRunner.getTempPaths(test)[0]).mkdir(parents=True, exist_ok=True)
    log = io.StringIO()
    with contextlib.chdir(folder), exported(test.config.environment):
        passed = all(_succeeds(pipeline, test.config.pipefail, log) for pipeline in pipelines)
    return lit.Test.Result(lit.Test.PASS if passed else lit.Test.FAIL, log.getvalue())


def _pipelines(test: Any) -> list[Pipeline] | None:
    runner = lit.TestRunner
    script = runner.parseIntegratedTestScript(test)
    if isinstance(script, lit.Test.Result):
        return None
    substitutions = runner.getDefaultSubstitutions(
        test, *runner.getTempPaths(test), normalize_slashes=True
    )
    conditions = dict.fromkeys(test.config.available_features, True)
    lines = runner.applySubstitutions(
        script, substitutions, conditions, test.config.recursiveExpansionLimit
    )
    pipelines = [_pipeline(re.sub(r"^%dbg\([^)]*\)", "", line)) for line in lines]
    return list(filter(None, pipelines)) if all(pipelines) else None


def _pipeline(line: str) -> Pipeline | None:
    if not line.strip() or _ONLY_A_SHELL_KNOWS.search(line):
        return None
    try:
        parsed = lit.ShUtil.ShParser(line).parse()
    except ValueError:
        return None
    if not isinstance(parsed, lit.ShUtil.Pipeline) or parsed.negate:
        return None
    if any(command.redirects or command.args[0] not in _TOOLS for command in parsed.commands):
        return None
    return [command.args for command in parsed.commands]


def _succeeds(pipeline: Pipeline, pipefail: bool, log: io.StringIO) -> bool:
    data, statuses = b"", []
    for words in pipeline:
        print("$", shlex.join(words), file=log)
        with _streams(data, log) as output:
            statuses.append(_status(words))
        data = output.getvalue()
    log.write(data.decode(errors="replace"))
    return not any(statuses if pipefail else statuses[-1:])


def _status(words: list[str]) -> int:
    try:
        return run_command(lambda argv: run_tool(words[0], argv), words[1:])
    except SystemExit as ending:  # as argparse ends
        return int(bool(ending.code))


@contextlib.contextmanager
def _streams(given: bytes, errors: io.StringIO) -> Iterator[io.BytesIO]:
    output, before = io.BytesIO(), (sys.stdin, sys.stdout, sys.stderr)
    text = io.TextIOWrapper(output, "utf-8", write_through=True)
    sys.stdin, sys.stdout, sys.stderr = io.TextIOWrapper(io.BytesIO(given), "utf-8"), text, errors
    try:
        yield output
    finally:
        sys.stdin, sys.stdout, sys.stderr = before
        text.detach()  # Or it would close `output`.
