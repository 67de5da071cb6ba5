"""The flags of `aiecc`, in the spellings of every release."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from tilewright.compiler.options import Options
from tilewright.diagnostics import InputError
from tilewright.llvm_flags import Flag, split_flags
from tilewright.settings import Settings

OUTPUTS = {
    "input-with-addresses": "the design with its buffers, locks and descriptors numbered",
    "input-with-symbols": "the design before it is placed",
    "scratchpad-parameters": "the table of parameters, params.txt",
    "core-elfs": "each core's program",
    "npu-insts": "each sequence's instructions",
    "npu-cpp": "for each sequence, C++ that builds its instructions at run time",
    "elf": "the instructions as an ELF file",
    "cdo": "the configuration as CDO files",
    "pdi": "the configuration as a PDI",
    "txn": "the configuration as a sequence, in MLIR",
    "ctrlpkt": "the configuration as control packets, and the instructions that send them",
    "xclbin": "an xclbin",
    "full-elf": "one ELF file with every design and sequence",
    "cert-asm": "a device's jobs and sequences as CERT control code, in assembly",
    "cert-elf": "that control code assembled, as the ELF that XRT loads",
    "locmap": "the source line of each instruction, as JSON",
    "host": "the host program, from the sources among the arguments",
}
_OLDER_OUTPUT_FLAGS = {
    **{
        f"--aie-generate-{name}": name
        for name in ("npu-insts", "elf", "cdo", "pdi", "txn", "ctrlpkt", "xclbin")
    },
    "--aie-generate-npu": "npu-insts",
    "--generate-full-elf": "full-elf",
    "--compile-host": "host",
}
_FILE_NAMES = {
    "npu-insts": "insts_{0}.bin",
    "npu-cpp": "npu_{0}.cpp",
    "elf": "design.elf",
    "pdi": "{0}.pdi",
    "txn": "{0}_transaction.mlir",
    "ctrlpkt": "{0}_ctrlpkt.bin",
    "ctrlpkt-dma-seq": "{0}_ctrlpkt_dma_seq.bin",
    "ctrlpkt-elf": "{0}_ctrlpkt.elf",
    "cert-asm": "control.asm",
    "cert-elf": "control.elf",
    "xclbin": "aie.xclbin",
    "full-elf": "aie.elf",
}
_SWITCHES = {
    "--dynamic-objFifos": ("dynamic_objfifos", "pick each FIFO object at run time (the default)"),
    "--packet-sw-objFifos": ("packet_sw_objfifos", "carry FIFOs as packets"),
    "--generate-ctrl-pkt-overlay": ("ctrl_pkt_overlay", "route control packets to every tile"),
    "--expand-load-pdis": ("expand_load_pdis", "reconfigure by register writes"),
    "--load-pdi-to-ctrl-pkt": ("load_pdi_to_ctrl_pkt", "reconfigure by control packets"),
    "--fold-ddr-addr-offset": (
        "fold_ddr_addr_offset",
        "offset late arguments into the host window",
    ),
    "--npu-cpp-emit-dispatch-shim": ("dispatch_shim", "give that C++ entry points for C"),
    "--progress": ("progress", "show a progress bar (the default on a terminal)"),
    "--xchesscc": ("chess", "accepted; the default back end compiles the cores"),
    "--xbridge": ("chess", "accepted; the default back end links the cores"),
}
# These tune tools that Tilewright does not have, and so change nothing.
_IDLE_SWITCHES = (
    *("--no-xchesscc", "--no-xbridge", "--no-aiesim", "--no-compile-host", "--compile", "--link"),
    *("--no-compile", "--no-link", "--unified", "--no-unified", "--vectorize", "--bf16-emulation"),
    *("--enable-repeater-scripts", "--disable-repeater-scripts"),
    *("--verify-each", "--no-share-core-objects", "--skip-objectFifo-verify"),
    *("--no-measure-stack-size", "--no-measure-data-size", "--no-check-bank-placement"),
    *("--no-enforce-dma-queue-depth", "--allow-deadlock-prone-routing", "--reclaim-runtime-bds"),
)
# To pass over it would claim a check that was not made.
_REFUSED = ("--check-lut-banks",)
_IDLE_VALUES = (
    *("--peano", "--aietools", "--sysroot", "--host-target", "--opt-level", "-O", "--placer"),
    *("--sa-seed", "--xclbinutil-path", "--repeater-output-dir"),
    *("--sa-effort", "--placement-budget", "--device-cache"),
)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "1", "false", "0"):
        raise argparse.ArgumentTypeError(f"'{text}' is neither true nor false")
    return text.lower() in ("true", "1")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message, help="aiecc --help lists the flags")


def _parser() -> _Parser:
    parser = _Parser(
        prog="aiecc",
        usage="aiecc [FLAGS] DESIGN.mlir [HOST SOURCES] [-- HOST COMPILER FLAGS]",
        description="Compiles a design into the files that an NPU runs.",
        allow_abbrev=False,
    )
    add: Any = parser.add_argument
    for name, meaning in OUTPUTS.items():
        older = [flag for flag, same in _OLDER_OUTPUT_FLAGS.items() if same == name]
        add(
            f"--get-{name}", *older, dest="outputs", action="append_const", const=name, help=meaning
        )
    for name, default in _FILE_NAMES.items():
        add(f"--{name}-name", default=default, metavar="FILE", help=f"default {default}")
    for flag, (key, meaning) in _SWITCHES.items():
        add(flag, dest=key, type=_truth, metavar="", help=meaning)
    for flag in _IDLE_SWITCHES:
        add(flag, dest="idle", type=_truth, help=argparse.SUPPRESS)
    for flag in _IDLE_VALUES:
        add(flag, dest="idle", help=argparse.SUPPRESS)
    for letter in "ILl":
        add(
            f"-{letter}",
            dest="host_flags",
            action="append",
            type=f"-{letter}".__add__,
            help=argparse.SUPPRESS,
        )
    _add_settings(add)
    return parser


def _add_settings(add: Any) -> None:
    add("-o", dest="host_name", default="a.out", metavar="FILE", help="the host program's name")
    add("--output-dir", default=".", metavar="DIR", help="where the outputs go")
    add("--tmpdir", metavar="DIR", help="where intermediate files go; default DESIGN.mlir.prj")
    add("--dump-intermediates", action="store_true", help="also keep the routed and lowered IR")
    add("--device-name", metavar="NAME", help="compile only this device")
    add("--sequence-name", metavar="NAME", help="compile only this sequence")
    add("--default-stack-size", type=int, metavar="N", help="for cores with no stack_size")
    add(
        "--check-against-image",
        metavar="FILE",
        help="fail unless only the sequences differ from this input_with_addresses.mlir",
    )
    add("--await-link-files", action="store_true", help="first wait for a line on standard input")
    add("--cores-per-col", type=int, metavar="N", help="place at most N cores in a column")
    add(
        "--alloc-scheme",
        choices=("bank-aware", "basic-sequential", ""),
        help="how buffers are laid out",
    )
    add(
        "--no-materialize",
        dest="materialize",
        action="store_const",
        const=False,
        help="leave aiex.configure as it is",
    )
    add("--xclbin-kernel-name", dest="kernel_name", metavar="NAME")
    add("--xclbin-instance-name", dest="instance_name", metavar="NAME")
    add("--xclbin-kernel-id", dest="kernel_id", type=lambda text: int(text, 0), metavar="N")
    add("--xclbin-input", metavar="FILE", help="add the kernel to this xclbin's")
    add("-j", "--nthreads", dest="jobs", type=int, metavar="N", help="compile N programs at once")
    add("-n", dest="dry_run", action="store_true", help="compile, but write nothing")
    add("-v", "--verbose", action="store_true", help="name each step and each file written")
    add("--profile", action="store_true", help="print the time of each step")
    add("--no-progress", dest="progress", action="store_const", const=False, help=argparse.SUPPRESS)
    add("--version", "--aie-version", action="store_true", help="print the version")


def parse_flags(argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """The flags, and in order the arguments that are not ours: files and host compiler flags."""
    words = list(argv)
    cut = words.index("--") if "--" in words else len(words)
    parser = _parser()
    switches = {*_SWITCHES, *_IDLE_SWITCHES}
    takes_value = {
        flag[2:]: action.nargs != 0 and flag not in switches
        for action in parser._actions
        for flag in action.option_strings
        if flag.startswith("--")
    }
    spelled = []
    for word in split_flags(words[:cut], takes_value):
        if isinstance(word, Flag):
            flag, value = f"--{word.name}", word.value
            value = "true" if value is None and flag in switches else value
            word = flag if value is None else f"{flag}={value}"
        spelled.append(word)
    flags, rest = parser.parse_known_args(spelled)
    if "--aie-generate-cdo" in spelled and any(w.startswith("--xclbin-name") for w in spelled):
        flags.outputs.append("xclbin")  # In 2025 this flag made the xclbin too.
    for word in rest:
        if (flag := word.partition("=")[0]) in _REFUSED:
            parser.error(f"'{flag}' is not supported")
        if word.startswith("--") and "host" not in (flags.outputs or ()):
            parser.error(f"there is no flag '{word.partition('=')[0]}'")
    return flags, [*rest, *words[cut + 1 :]]


def options_from(
    flags: argparse.Namespace, settings: Settings, search_dirs: tuple[Path, ...]
) -> Options:
    chosen = {field.name: getattr(flags, field.name, None) for field in fields(Options)}
    given = {name: value for name, value in chosen.items() if value is not None}
    return Options(settings, search_dirs, **given)
