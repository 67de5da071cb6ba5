"""The Makefile that builds an exported design again with AMD's tools, and the files it reads."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from aie.utils.compile.build import FULL_ELF, INSTRUCTIONS, XCLBIN
from tilewright.diagnostics import InputError
from tilewright.formats.archive import is_archive
from tilewright.kernels.objects import KernelObject, is_portable, parse_objects
from tilewright.kernels.peano import KERNEL_FLAGS
from tilewright.shipping.sources import unpacked

MLIR = "design.mlir"

_OUTPUT_FLAGS = {
    XCLBIN: f"--get-xclbin --xclbin-name={XCLBIN}",
    INSTRUCTIONS: f"--get-npu-insts --npu-insts-name={INSTRUCTIONS}",
    FULL_ELF: f"--get-full-elf --full-elf-name={FULL_ELF}",
}
_PLAIN_PATH = re.compile(r"[\w./+-]+")  # Make cannot name every file.
_IR_FLAGS = {".ll": "-S -emit-llvm", ".bc": "-c -emit-llvm"}
_TEMPLATE = """\
# Builds the design again with AMD's mlir-aie and Peano, in the environment that has them.
#   make          writes build/{image}
#   make run      runs that on the NPU, and checks it against the recorded outputs
#   make check    does the same with the {image} beside this file, and needs only XRT

PYTHON ?= python3
AIECC ?= aiecc
from_aie = $(shell $(PYTHON) -c "from aie.utils import config; print(config.$(1)())")
MLIR_AIE_DIR ?= $(call from_aie,root_path)
PEANO_INSTALL_DIR ?= $(call from_aie,peano_install_dir)
PEANO = "$(PEANO_INSTALL_DIR)/bin"
OBJCOPY ?= $(PEANO)/llvm-objcopy
KERNEL_FLAGS = {kernel_flags}
# Last, so that the kernels find their own copies of helper headers first.
AIE_API = -idirafter "$(MLIR_AIE_DIR)/include"

.PHONY: all run check clean
.DELETE_ON_ERROR:

all: build/{image}

run: all
\t$(PYTHON) host.py build

check:
\t$(PYTHON) host.py

clean:
\trm -rf build

build:
\tmkdir -p build

build/{image}: {mlir}{objects} | build
\tcd build && $(AIECC) {flags} ../{mlir}
"""


def _words(words: Iterable[str]) -> str:
    """For a recipe, which make reads before the shell does."""
    text = shlex.join(words)
    if "\n" in text or "\r" in text:
        raise InputError(f"a Makefile cannot hold the line break in {text!r}")
    return text.replace("$", "$$")


def _rule(target: str, needs: str, commands: Iterable[str]) -> str:
    return f"\nbuild/{target}: {needs} | build\n" + "".join(f"\t{line}\n" for line in commands)


def _compile(
    kernel: KernelObject, target: str, called: Collection[str]
) -> tuple[str, dict[str, bytes]]:
    folder = f"kernels/{target}"
    sources = unpacked(kernel, folder)
    renames = kernel.renames_for(called)
    stage = _IR_FLAGS.get(PurePosixPath(target).suffix)
    is_c = kernel.language == "c"
    words = [f"--target={kernel.arch}-none-unknown-elf", *["-std=c++20"] * (not is_c)]
    words += [*kernel.dialect, *sources.flags]
    # No tool renames the symbols of LLVM IR, so the preprocessor does.
    words += [f"-D{old}={new}" for old, new in renames if stage]
    commands = [
        f"$(PEANO)/{'clang' if is_c else 'clang++'} $(KERNEL_FLAGS) {_words(words)} $(AIE_API) "
        f"{stage or '-c'} $< -o $@"
    ]
    for old, new in () if stage else renames:
        commands.append(f"$(OBJCOPY) {_words([f'--redefine-sym={old}={new}'])} $@")
    needs = [sources.unit, *filter(_PLAIN_PATH.fullmatch, sources.files)]
    return _rule(target, " ".join(dict.fromkeys(needs)), commands), sources.files


def _object(name: str, data: bytes, called: Collection[str]) -> tuple[str, dict[str, bytes]]:
    """The rules that make an object, and the files that they read."""
    if not is_portable(data):
        return _rule(name, f"kernels/{name}", ["cp $< $@"]), {f"kernels/{name}": data}
    kernels = parse_objects(data, name)
    if not is_archive(data):
        return _compile(kernels[0], name, called)
    members = {f"{name}.{number}.o": kernel for number, kernel in enumerate(kernels)}
    rules = _rule(name, " ".join(f"build/{m}" for m in members), ["$(PEANO)/llvm-ar rcs $@ $^"])
    files: dict[str, bytes] = {}
    for member, kernel in members.items():
        rule, read = _compile(kernel, member, called)
        rules, files = rules + rule, files | read
    return rules, files


def rebuilding(
    artefacts: Sequence[str],
    objects: Mapping[str, bytes],
    called: Collection[str],
    aiecc_flags: Sequence[str],
) -> dict[str, bytes]:
    """The Makefile and the kernels' sources. `objects` have plain names."""
    text = _TEMPLATE.format(
        image=artefacts[0],
        mlir=MLIR,
        kernel_flags=" ".join(KERNEL_FLAGS),
        objects="".join(f" build/{name}" for name in objects),
        flags=" ".join([*map(_OUTPUT_FLAGS.__getitem__, artefacts), _words(aiecc_flags)]).strip(),
    )
    files: dict[str, bytes] = {}
    for name, data in objects.items():
        rules, read = _object(name, data, called)
        text, files = text + rules, files | read
    return {"Makefile": text.encode(), **files}
