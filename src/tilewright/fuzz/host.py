"""The reference: cases on the host back end."""

from __future__ import annotations

import ctypes
import queue
import threading

from tilewright import cache, hostcode
from tilewright.diagnostics import DesignError, Diagnostic
from tilewright.fuzz.cases import MEMORY_BYTES, ROUNDS, Case, file_name, unit
from tilewright.hostcode.image import Image, Import, Program
from tilewright.isa.target import CoreTarget
from tilewright.kernels.sources import gather
from tilewright.sim.emulator.alone import SERVICES, Interface
from tilewright.target.windows import WINDOWS

#: The compilers fold constants to the nearest even bf16, so the core is set to round like that.
ROUNDING = 12
_ALIGN = 128
_CASE_BYTES = ROUNDS * MEMORY_BYTES
MOST_CASES = len(WINDOWS) * WINDOWS.step // _CASE_BYTES

_BODY = f"""\
declare ptr @tw_address(i32)
define void @body() {{
entry:
  %memory = call ptr @tw_address(i32 {WINDOWS.start})
  call void @kernel.0(ptr %memory)
  ret void
}}"""


def _source(cases: list[Case]) -> str:
    prefixes = [f"k{number}_" for number in range(len(cases))]
    linkage = 'extern "C" ' * cases[0].uses_api
    return unit(cases, prefixes) + (
        f"void (*volatile runs[])(char *) = {{{', '.join(f'{each}run' for each in prefixes)}}};\n"
        f"{linkage}void run_all(char *memory) {{\n  tw_set_rounding({ROUNDING});\n"
        f"  for (int n = 0; n < {ROUNDS * len(cases)}; n++)\n"
        f"    runs[n / {ROUNDS}](memory + n * {MEMORY_BYTES});\n}}\n"
    )


def _enter(entry: int, core: Interface) -> None:
    """Code that faults cannot be unwound, so it has a thread on which it can be left."""
    outcomes: queue.Queue[Diagnostic | str | None] = queue.Queue()

    def fault(_: int, address: int) -> None:
        outcomes.put(hostcode.explain(hostcode.Fault.read(address)))
        threading.Event().wait()

    def run() -> None:
        handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(fault)
        services = (ctypes.c_void_p * len(SERVICES))()
        services[list(SERVICES).index("fault")] = ctypes.cast(handler, ctypes.c_void_p)
        core.services = ctypes.addressof(services)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(entry)(ctypes.addressof(core))
        outcomes.put(None)

    threading.Thread(target=run, daemon=True).start()
    if finding := outcomes.get():
        raise DesignError(finding)


def run_on_host(
    target: CoreTarget, cases: list[Case], memories: list[list[bytes]]
) -> list[list[bytes]]:
    """What each case leaves in each of its memories."""
    kernel = gather(text=_source(cases), name=file_name(cases), arch=target.name)
    program = Program(_BODY, (Import("run_all", 0, "void", ("ptr",)),), (kernel.digest,)).to_bytes()
    image = Image(cache.content_key(program), kernel.arch, stack_size=WINDOWS.step)
    blobs = {image.program: program, kernel.digest: kernel.to_bytes()}
    room = ctypes.create_string_buffer(MOST_CASES * _CASE_BYTES + _ALIGN)
    memory = (ctypes.c_char * (MOST_CASES * _CASE_BYTES)).from_buffer(
        room, -ctypes.addressof(room) % _ALIGN
    )
    memory.raw = b"".join(map(b"".join, memories))
    program_memory = ctypes.create_string_buffer(image.to_bytes())
    # The cases are never due to yield.
    core = Interface(deadline=1 << 62, image=ctypes.addressof(program_memory), stack_bytes=1 << 19)
    core.window[0] = ctypes.addressof(memory)
    loader = hostcode.Loader(checks=False)
    _enter(loader.entry(None, image.to_bytes(), blobs), core)
    loader.close()
    data, starts = memory.raw, range(0, len(cases) * _CASE_BYTES, _CASE_BYTES)
    return [
        [data[at : at + MEMORY_BYTES] for at in range(start, start + _CASE_BYTES, MEMORY_BYTES)]
        for start in starts
    ]
