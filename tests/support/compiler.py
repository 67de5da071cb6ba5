"""Small designs as text, and short ways to lower and run them."""

import numpy as np
import pytest

from tilewright import DesignError, collect_findings, ir
from tilewright.backends import ObjectFinder, backend_for
from tilewright.compiler import Options, compile_module
from tilewright.formats.control_elf import ControlElf
from tilewright.formats.xclbin import Xclbin
from tilewright.ir.builder import children, descendants
from tilewright.ir.dialects import aie
from tilewright.passes import Pass
from tilewright.settings import current_settings
from tilewright.xrt.launch import Design, run_design

TILES = """
%shim = aie.tile(0, 0)
%mem = aie.tile(0, 1)
%a = aie.tile(0, 2)
%b = aie.tile(0, 3)
%far = aie.tile(2, 4)
"""


def design(body, device="npu2", tiles=TILES):
    return f"aie.device({device}) {{{tiles}{body}\n}}\n"


def lowered(text, *passes):
    """The only device of `text` after the passes, each written as on the command line."""
    module = ir.parse_module(text, "design.mlir")
    ir.verify(module)
    for entry in passes:
        name, _, options = entry.partition("=")
        Pass.parse(name, options).run(module)
        ir.verify(module)
    return children(module, aie.DeviceOp)[0]


def ops(root, kind):
    return descendants(root, kind)


def build(text, **options):
    return compile_module(
        ir.parse_module(text, "design.mlir"), Options(current_settings(), **options)
    )


def refusal(text, action=None):
    """The error from compiling `text`, as (its message, the text of its line, its help)."""
    with pytest.raises(DesignError) as caught:
        action(text) if action else build(text, allow_missing_kernels=True).xclbin()
    found = caught.value.diagnostic
    return found.message, text.split("\n")[found.location.line - 1], found.help


def run_build(built, *inputs):
    """Runs once with the first arguments given, and returns all. Any finding is a failure."""
    code = ControlElf.from_bytes(built.instruction_elf())
    return run_checked(Design(Xclbin.from_bytes(built.xclbin()), code, "MLIR_AIE"), inputs)


def run_checked(compiled, inputs):
    with collect_findings() as found:
        arrays = run_design(compiled, dict(enumerate(inputs)))
    assert not found
    return arrays


def run(text, *inputs, **options):
    return run_build(build(text, **options), *inputs)


def words(count):
    return np.arange(1, count + 1, dtype=np.int32)


def transfer(fifo, buffer, length, *, shape="", wait=False, name=None, attributes=""):
    """A task on the shim end of `fifo`. `buffer` is an argument with its type."""
    name = name or f"%{fifo}_task"
    settings = ", ".join(filter(None, ["issue_token = true" * wait, attributes]))
    return f"""
    {name} = aiex.dma_configure_task_for @{fifo} {{
      aie.dma_bd({buffer} offset = 0 len = {length} {shape})
      aie.end
    }} {{{settings}}}
    aiex.dma_start_task({name})
    {f"aiex.dma_await_task({name})" * wait}"""


def through(fifos, count_in, count_out=None, *, device="npu2", fill="", drain="", tiles=TILES):
    """A design that fills `@in` from its first argument and drains `@out` into its second."""
    source, result = f"%x : memref<{count_in}xi32>", f"%y : memref<{count_out or count_in}xi32>"
    steps = (fill or transfer("in", source, count_in)) + (
        drain or transfer("out", result, count_out or count_in, wait=True)
    )
    return design(f"{fifos}\naie.runtime_sequence({source}, {result}) {{{steps}\n}}", device, tiles)


def fifo(name, producer, consumers, size, depth="2 : i32", attributes=""):
    kind = f"!aie.objectfifo<memref<{size}xi32>>"
    return (
        f"aie.objectfifo @{name}({producer}, {{{consumers}}}, {depth}) {{{attributes}}} : {kind}\n"
    )


def acquire(name, port, size, *objects):
    """Acquires one object for each of the value names given."""
    view, memref = f"{objects[0]}_view", f"memref<{size}xi32>"
    kind = f"!aie.objectfifosubview<{memref}>"
    lines = [f"{view} = aie.objectfifo.acquire @{name}({port}, {len(objects)}) : {kind}"]
    for index, value in enumerate(objects):
        lines.append(
            f"{value} = aie.objectfifo.subview.access {view}[{index}] : {kind} -> {memref}"
        )
    return "\n".join(lines) + "\n"


def release(name, port, count=1):
    return f"aie.objectfifo.release @{name}({port}, {count})\n"


def summing(result, sources, size, constant=0):
    """result[i] = constant + the sum of sources[i]."""
    memref = f"memref<{size}xi32>"
    lines = [f"%size = arith.constant {size} : index", "scf.for %i = %zero to %size step %one {"]
    lines.append(f"%sum0 = arith.constant {constant} : i32")
    for number, source in enumerate(sources):
        lines.append(f"%term{number} = memref.load {source}[%i] : {memref}")
        lines.append(f"%sum{number + 1} = arith.addi %sum{number}, %term{number} : i32")
    lines.append(f"memref.store %sum{len(sources)}, {result}[%i] : {memref}")
    return "\n".join(lines) + "\n}\n"


def core(tile, body, rounds=1 << 30, after=""):
    return f"""aie.core({tile}) {{
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %rounds = arith.constant {rounds} : index
    scf.for %round = %zero to %rounds step %one {{
    {body}}}
    {after}aie.end
    }}
    """


def adder(tile, sources, result, size, constant=0):
    """A core that adds one object of each source FIFO, and a constant."""
    names = [f"%from{number}" for number in range(len(sources))]
    body = "".join(acquire(s, "Consume", size, n) for s, n in zip(sources, names, strict=True))
    body += acquire(result, "Produce", size, "%to") + summing("%to", names, size, constant)
    body += "".join(release(source, "Consume") for source in sources)
    return core(tile, body + release(result, "Produce"))


ADD_ONE = through(
    fifo("in", "%shim", "%a", 16)
    + fifo("out", "%a", "%shim", 16)
    + adder("%a", ["in"], "out", 16, 1),
    64,
)


def compile_cores(device, objects=(), allow_missing=False):
    """The program of each core, from the back end that the settings name."""
    finder = ObjectFinder((), dict(objects or ()), allow_missing)
    return backend_for(device, finder, current_settings()).compile(children(device, aie.CoreOp))
