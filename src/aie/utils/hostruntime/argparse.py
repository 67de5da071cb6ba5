"""The command-line options that design scripts and host scripts have in common."""

from __future__ import annotations

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from aie._errors import misuse
from aie.iron.device import Device, from_name

DEFAULT_DEV_CHOICES = ("npu", "npu2")


def add_compile_args(
    parser: ArgumentParser,
    *,
    with_dev: bool = True,
    dev_choices: tuple[str, ...] = DEFAULT_DEV_CHOICES,
    default_dev: str | None = None,
    short_dev: str | None = "-d",
    with_elf: bool = False,
    with_full_elf: bool = False,
    with_pdi: bool = False,
    with_emit_mlir: bool = False,
) -> None:
    """The options with which `run_design_cli` compiles instead of running."""
    if with_dev:
        flags = filter(None, (short_dev, "--dev"))
        meaning = f"the device to build for (default: {default_dev or 'the one present'})"
        parser.add_argument(*flags, choices=list(dev_choices), default=default_dev, help=meaning)
    if with_emit_mlir:
        parser.add_argument("--emit-mlir", action="store_true", help="only print the design's MLIR")
    outputs = (
        (True, "xclbin", "the xclbin"),
        (True, "insts", "the instructions"),
        (with_elf, "elf", "the instructions as an ELF"),
        (with_full_elf, "full-elf", "the whole design as one ELF"),
        (with_pdi, "pdi", "the PDI"),
    )
    for wanted, name, what in outputs:
        if wanted:
            parser.add_argument(f"--{name}-path", help=f"do not run; write {what} here")


def add_benchmark_args(
    parser: ArgumentParser, *, default_warmup: int = 2, default_iters: int = 5
) -> None:
    _add_count(parser, "-w --warmup", default_warmup, "untimed runs")
    _add_count(parser, "-i --iters", default_iters, "timed runs")


def add_trace_arg(parser: ArgumentParser, *, with_short: bool = True, default: int = 0) -> None:
    _add_count(parser, "-t " * with_short + "--trace_size", default, "bytes of trace; 0 for none")


def _add_count(parser: ArgumentParser, spellings: str, default: int, meaning: str) -> None:
    parser.add_argument(*spellings.split(), type=int, default=default, help=meaning)


def add_runtime_args(
    parser: ArgumentParser, *, with_io_sizes: bool = False, with_benchmark: bool = False
) -> None:
    """The options that `aie.utils.test.create_npu_kernel` reads."""
    add = parser.add_argument
    add("--xclbin", required=True, help="the design's xclbin")
    add("--instr", default="instr.txt", help="the design's instruction file")
    add("-k", "--kernel", default="MLIR_AIE", help="the kernel's name in the xclbin")
    add("-v", "--verbosity", type=int, default=0, help="how much to print")
    add("--verify", action=BooleanOptionalAction, default=True, help="check the output")
    add_trace_arg(parser)
    add("--trace-file", default="trace.txt", help="where the trace goes")
    add(
        "--ddr-id", type=int, default=4, help="the argument for the trace; -1 is the last one's end"
    )
    add("--enable-ctrl-pkts", action="store_true", help="read the trace status by control packets")
    for buffer in ("in1", "in2", "out") if with_io_sizes else ():
        add(f"--{buffer}-size", type=int, default=0, help=f"bytes in the buffer '{buffer}'")
    if with_benchmark:
        add_benchmark_args(parser)


def device_from_args(
    args: Any, *, dev_attr: str = "dev", n_cols: int | str | None = "auto"
) -> Device | None:
    """The device that the options name. "auto" takes their `n_cols`, or else one column."""
    if (name := getattr(args, dev_attr)) is None:
        return None
    match n_cols:
        case "auto":
            return from_name(name, n_cols=getattr(args, "n_cols", None) or 1)
        case str():
            raise misuse(f"n_cols is {n_cols!r}, but must be a count, None or 'auto'")
    return from_name(name, n_cols=n_cols)
