"""A whole C or C++ file as assembly, or as an object that AMD's linker takes too."""

from __future__ import annotations

import re

from tilewright.backends.native import frontend
from tilewright.backends.native.generate import generate
from tilewright.backends.native.legalize.module import Module
from tilewright.backends.native.link.units import checked, constructor_table
from tilewright.backends.native.remarks import Remark
from tilewright.formats.core_elf import ObjectFile
from tilewright.isa import assemble, core_target
from tilewright.kernels.objects import KernelObject
from tilewright.progress import activity

_REFERENCE = re.compile(r"[A-Za-z_][\w.]*")


@activity("making machine code")
def compile_assembly(kernel: KernelObject, compact: bool = False) -> str:
    """All that the file exports, and whatever of its own that needs."""
    core = core_target(kernel.arch)
    module = Module(
        core, frontend.kernel_ir(kernel, compact), {each.path for each in kernel.sources}
    )
    constructors = module.constructors()
    names = [name for name, each in module.definitions.items() if each.exported] + constructors
    parts = [constructor_table(constructors)] if constructors else []
    for name in (pending := list(dict.fromkeys(names))):
        definition, text = module.definitions[name], generate(module, name, compact).text
        binding = ".weak" if definition.weak else ".globl" if definition.exported else ""
        parts.append(f"{binding} {name}\n{text}" if binding else text)
        mentioned = dict.fromkeys(_REFERENCE.findall(text))
        pending += [
            each for each in mentioned if each in module.definitions and each not in pending
        ]
    return "\n".join(parts)


@activity("making machine code")
def loop_remarks(kernel: KernelObject, compact: bool = False) -> list[Remark]:
    """On the loops of the user's own files, by line."""
    paths = {each.path for each in kernel.sources}
    module = Module(core_target(kernel.arch), frontend.kernel_ir(kernel, compact), paths)
    made = (generate(module, name, compact) for name in module.definitions)
    found = dict.fromkeys(each for assembly in made for each in assembly.remarks if each.location)
    return sorted(found, key=lambda each: tuple(each.location or ()))


def compile_object(kernel: KernelObject, compact: bool = False) -> ObjectFile:
    file = checked(assemble(compile_assembly(kernel, compact), core_target(kernel.arch)))
    file.name = f"'{kernel.name}'"
    return file
