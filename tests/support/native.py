"""Compiles C to machine code, and calls it on an emulated core."""

import numpy as np

from tilewright.backends.native import frontend
from tilewright.backends.native.legalize.module import Module
from tilewright.backends.native.link.linker import link
from tilewright.backends.native.link.objects import compile_object
from tilewright.backends.native.link.units import with_runtime
from tilewright.isa import core_target
from tilewright.kernels.sources import gather
from tilewright.sim.emulator import Core

VARIABLES = range(0x74000, 0x80000)
ARRAYS = 0x40000


def kernel(text, name="kernel.cc", arch="aie2"):
    headers = ["math.h", "string.h", *["aie_api/utils.hpp"] * ("aie::" in text)]
    headers += ["cmath"] * name.endswith(".cc")
    text = "".join(f"#include <{header}>\n" for header in headers) + "#line 1\n" + text
    return gather(text=text, name=name, arch=arch)


class Compiled:
    """Calling a function by name passes arrays in p0.. and numbers after the result, in r0..."""

    def __init__(self, text, name="kernel.cc", others=(), compact=False, arch="aie2"):
        self.target, source = core_target(arch), kernel(text, name, arch)
        self.objects = [compile_object(source, compact), *others]
        self.module = Module(self.target, frontend.kernel_ir(source, compact), ())
        self.cycles = 0
        self.core = None

    def load(self, function):
        program = link(
            self.target, with_runtime(self.target, self.objects), function, data=VARIABLES
        )
        self.core = Core(program, errata=True)
        return self.core

    def __call__(self, function, *arguments):
        core = self.load(function)
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        numbers = [each for each in arguments if not isinstance(each, np.ndarray)]
        places = np.cumsum([ARRAYS, *(-(-each.nbytes // 64) * 64 for each in arrays)]).tolist()
        for place, array in zip(places, arrays, strict=False):
            core.write(place, array.tobytes())
        registers = {f"p{index}": place for index, place in enumerate(places[:-1])}
        first = self.module.definitions[function].returns.words
        registers |= {f"r{index}": int(each) % 2**32 for index, each in enumerate(numbers, first)}
        self.cycles = core.call(function, **registers)
        assert core.warnings == []
        for place, array in zip(places, arrays, strict=False):
            array[...] = np.frombuffer(core.read(place, array.nbytes), array.dtype).reshape(
                array.shape
            )
        return core.register("r0")
