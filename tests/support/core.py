"""Runs compiled core code against a stand-in for the engine, with no array around it."""

import ctypes
import queue
import threading
from dataclasses import dataclass, field

import numpy as np

from tilewright import cache, hostcode
from tilewright.hostcode.image import Image, Import, Program, Range
from tilewright.hostcode.units import compile_unit
from tilewright.kernels.sources import gather
from tilewright.sim.emulator.alone import Interface

WINDOW = 0x10000
OWN = 0x70000
SLACK = 4096
P = ctypes.c_void_p
U32 = ctypes.c_uint32
I32 = ctypes.c_int32


@dataclass
class Bench:
    """One core. Its locks never block, and everything that it does to the outside is logged."""

    watch_unwritten: bool = False
    cycle_limit: int = 10**9
    stream_in: list = field(default_factory=list)
    stream_out: list = field(default_factory=list)
    cascade: list = field(default_factory=list)
    log: list = field(default_factory=list)
    findings: list = field(default_factory=list)
    printed: str = ""
    names: dict = field(default_factory=dict)
    cycles: int = 0
    stopped_at: object = None

    def __post_init__(self):
        raw = np.zeros(4 * WINDOW + 2 * SLACK + 64, np.uint8)
        start = SLACK + -raw.ctypes.data % 64
        self.memory = raw[start : start + 4 * WINDOW]
        self.written = np.zeros(WINDOW, np.uint8)
        self.loader = hostcode.Loader()

    def view(self, address, dtype, count):
        start = address - 0x40000
        return self.memory[start : start + count * np.dtype(dtype).itemsize].view(dtype)

    def fill(self, address, array):
        self.view(address, array.dtype, array.size)[:] = array.ravel()
        self.written[(address - 0x40000) // 4 : -(-(address - 0x40000 + array.nbytes) // 4)] = 1

    def name_at(self, address):
        return next((name for name, span in self.names.items() if address in span), None)

    def run(self, image, blobs, sites=(), core=(0, 2)):
        """A core that fails is left blocked on its own thread, as the engine abandons a fiber."""
        entry = ctypes.CFUNCTYPE(None, P)(self.loader.entry(core, image, blobs))
        state, over = Interface(deadline=10**5, stack_bytes=1 << 20), queue.Queue()

        def abandon():
            over.put(None)
            threading.Event().wait()

        def fault(_, address):
            found = hostcode.Fault.read(address)
            told = hostcode.explain(
                found, site=lambda n: sites[n].location if sites else None, buffer=self.name_at
            )
            if isinstance(told, str):
                self.printed += told
            else:
                self.findings.append(told)
            if found.fatal:
                abandon()

        def pause(_):
            state.deadline = state.cycles + 10**6
            if state.cycles > self.cycle_limit:
                self.stopped_at = hostcode.read_place(state.place) or state.site
                abandon()

        def cascade_get(_, to):
            ctypes.memmove(to, self.cascade.pop(0), 64)

        def logged(name):
            return lambda _, *arguments: self.log.append((name, *arguments))

        services = [
            ctypes.CFUNCTYPE(*types)(function)
            for types, function in [
                ((None, P, U32, I32), logged("acquire")),
                ((None, P, U32, I32), logged("release")),
                ((ctypes.c_uint64, P), lambda _: self.stream_in.pop(0)),
                ((None, P, U32, U32), lambda _, word, last: self.stream_out.append((word, last))),
                ((None, P, P), cascade_get),
                ((None, P, P), lambda _, data: self.cascade.append(ctypes.string_at(data, 64))),
                ((None, P, U32), lambda _, n: self.log.append(("event", n, state.cycles))),
                ((U32, P, U32), lambda _, offset: offset + 1),
                ((None, P, U32, U32), logged("write")),
                ((None, P), pause),
                ((None, P, P), fault),
            ]
        ]
        table = (P * len(services))(*(ctypes.cast(service, P) for service in services))
        program_memory = ctypes.create_string_buffer(image)
        state.services, state.image = ctypes.addressof(table), ctypes.addressof(program_memory)
        state.column, state.row = core
        for index in range(4):
            state.window[index] = self.memory.ctypes.data + index * WINDOW
            if self.watch_unwritten:
                state.written[index] = self.written.ctypes.data + index * WINDOW // 4

        def work(*kept_alive):
            entry(ctypes.addressof(state))
            over.put(None)

        usual = threading.stack_size(2 << 20)
        threading.Thread(target=work, args=(services, table, program_memory), daemon=True).start()
        threading.stack_size(usual)
        over.get(timeout=60)
        self.cycles = state.cycles
        return self

    def call(self, kernel, calls, stack_size=1024):
        """Makes the calls `(symbol, arguments...)` in turn. Arrays are copied in and back out."""
        placed, address = {}, 0x40000
        for array in (a for call in calls for a in call[1:] if isinstance(a, np.ndarray)):
            if id(array) not in placed:
                if address % WINDOW + array.nbytes > WINDOW:
                    address += -address % WINDOW
                placed[id(array)] = address, array
                self.names[f"arg{len(placed) - 1}"] = range(address, address + array.nbytes)
                self.fill(address, array)
                address += -(-array.nbytes // 64) * 64
        constants, imports = [], []
        lines = ["declare ptr @tw_address(i32)", "declare i32 @tw_constant(i32)"]
        lines += ["define void @body() {", "entry:"]
        for index, (symbol, *arguments) in enumerate(calls):
            typed = []
            for argument in arguments:
                n = len(constants)
                lines.append(f"  %c{n} = call i32 @tw_constant(i32 {n})")
                if isinstance(argument, np.ndarray):
                    constants.append(placed[id(argument)][0])
                    lines.append(f"  %p{n} = call ptr @tw_address(i32 %c{n})")
                    typed.append(f"ptr %p{n}")
                else:
                    is_float = isinstance(argument, float)
                    constants.append(int(np.float32(argument).view("u4") if is_float else argument))
                    typed.append(f"i32 %c{n}")
            imports.append(Import(symbol, 0, "void", tuple(t.split()[0] for t in typed)))
            lines.append(f"  call void @kernel.{index}({', '.join(typed)})")
        body = "\n".join([*lines, "  ret void", "}"])
        program = Program(body, tuple(imports), (kernel.digest,)).to_bytes()
        ranges = tuple(Range(at, array.nbytes) for at, array in placed.values())
        image = Image(cache.content_key(program), kernel.arch, stack_size, tuple(constants), ranges)
        self.run(image.to_bytes(), {image.program: program, kernel.digest: kernel.to_bytes()})
        for at, array in placed.values():
            array[...] = self.view(at, array.dtype, array.size).reshape(array.shape)
        return self


def kernel_of(text, arch="aie2p", **options):
    made = gather(text=text, arch=arch, **options)
    compile_unit(made)
    return made


def run_kernel(kernel, symbol, *arguments, **options):
    return Bench(**options).call(kernel, [(symbol, *arguments)])


def run_clean(kernel, symbol, *arguments):
    bench = run_kernel(kernel, symbol, *arguments)
    assert not bench.findings, "\n".join(map(str, bench.findings))
    return bench


C_TYPES = {
    "int8": "int8", "uint8": "uint8", "int16": "int16", "uint16": "uint16", "int32": "int32",
    "uint32": "uint32", "int64": "int64_t", "float32": "float", "bfloat16": "bfloat16",
}  # fmt: skip


def random_array(random, dtype, count):
    """Integers cover their whole range and always include its ends. Floats vary in scale."""
    if np.dtype(dtype).kind not in "iu":
        return (random.normal(size=count) * 2.0 ** random.integers(-3, 4, count)).astype(dtype)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, count, dtype=dtype, endpoint=True)
    values[random.permutation(count)[:3]] = [limits.min, limits.max, 0]
    return values


@dataclass
class Case:
    """A C++ expression on the vectors a, b, c, and the array that it should give."""

    expression: str
    inputs: tuple
    expected: np.ndarray
    tolerance: float = 0.0


def evaluate(cases, arch, header=""):
    """Compiles all the expressions as one kernel, and returns what each one gives."""
    functions, calls = [], []
    for index, case in enumerate(cases):
        names = dict(zip("abc", case.inputs, strict=False))
        parameters = "".join(f", {C_TYPES[x.dtype.name]} *{n}_in" for n, x in names.items())
        loads = "".join(f"auto {n} = aie::load_v<{x.size}>({n}_in); " for n, x in names.items())
        functions.append(
            f'extern "C" void f{index}(char *out{parameters}) {{ {loads}'
            f"auto result = {case.expression}; "
            f"static_assert(sizeof result == {case.expected.nbytes}); "
            "memcpy(out, &result, sizeof result); }"
        )
        calls.append((f"f{index}", np.zeros_like(case.expected, order="C"), *case.inputs))
    text = "\n".join([header, "#include <aie_api/aie.hpp>", *functions])
    bench = Bench().call(kernel_of(text, arch), calls)
    assert not bench.findings, bench.findings[0]
    return [call[1] for call in calls]


def assert_cases(cases, arch, header=""):
    wrong = [
        f"{case.expression} on {[x.dtype.name for x in case.inputs]}:\n{result}\n{case.expected}"
        for case, result in zip(cases, evaluate(cases, arch, header), strict=True)
        if not (
            np.allclose(result.astype("f8"), case.expected.astype("f8"), case.tolerance, 0)
            if case.tolerance
            else np.array_equal(result, case.expected)
        )
    ]
    assert not wrong, "\n".join(wrong)
