"""Whole designs through the native back end, the array and the emulator."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import aie.iron as iron
from aie.iron import CompileTime, In, Kernel, ObjectFifo, Out, Program, Runtime, Worker
from aie.iron.algorithms import transform_binary
from tilewright import cli, collect_findings
from tilewright.backends.native import backend
from tilewright.backends.native.link.linker import ProgramTooLargeError
from tilewright.diagnostics import DesignError

EXAMPLES = Path(__file__).parents[3] / "examples"
ROW = np.ndarray[(16,), np.dtype[np.int32]]
LARGE_FRAME = """
extern "C" void k(int *in, int *out) {
  volatile int history[400];
  for (int i = 0; i < 400; i++) history[i] = in[i % 16];
  for (int i = 0; i < 16; i++) out[i] = history[384 + i] + 1;
}"""


@pytest.fixture(autouse=True, params=["npu1", "npu2"])
def native(monkeypatch, request):
    monkeypatch.setenv("TILEWRIGHT_BACKEND", "native")
    monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
    monkeypatch.setenv("TILEWRIGHT_SILICON_ERRATA", "1")
    return request.param


def run(kernel, *others, rounds=1, stack_size=None):
    """Passes rows through one core that calls the kernel `k`, or these kernels."""
    if isinstance(kernel, str):
        kernel = iron.ExternalFunction("k", source_string=kernel, arg_types=[ROW, ROW])

    @iron.jit(use_cache=False)
    def design(x: In, y: Out):
        whole = np.ndarray[(16 * rounds,), np.dtype[np.int32]]
        inbox, outbox = ObjectFifo(ROW, name="inbox"), ObjectFifo(ROW, name="outbox")

        def work(source, sink, *calls):
            rows = source.acquire(1), sink.acquire(1)
            for call in calls:
                call(*rows)
            source.release(1)
            sink.release(1)

        def sequence(x, y, source, sink):
            source.fill(x)
            sink.drain(y, wait=True)

        worker = Worker(work, [inbox.cons(), outbox.prod(), kernel, *others], stack_size=stack_size)
        runtime = Runtime(sequence, [whole, whole, inbox.prod(), outbox.cons()])
        return Program(iron.get_current_device(), runtime, [worker]).resolve_program()

    x = iron.arange(16 * rounds, dtype=np.int32)
    y = iron.zeros_like(x)
    design(x, y)
    return y.numpy().tolist()


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_the_examples_are_right_and_raise_no_finding(script, capsys):
    with collect_findings() as found:
        runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out == "PASS!\n"
    assert found == []


def test_a_float32_transform_adds_exactly():
    @iron.jit
    def add(a: In, b: In, total: Out, *, length: CompileTime[int]):
        whole = np.ndarray[(length,), np.dtype[np.float32]]
        return transform_binary(lambda x, y: x + y, whole, tile_size=16)

    a, b = np.random.default_rng(0).normal(size=(2, 1024)).astype(np.float32)
    total = iron.zeros(1024, dtype=np.float32)
    add(iron.tensor(a, dtype=np.float32), iron.tensor(b, dtype=np.float32), total, length=1024)
    assert np.array_equal(total.numpy(), a + b)


def test_the_stack_is_sized_from_the_call_graph():
    with collect_findings() as found:
        assert run(LARGE_FRAME) == list(range(1, 17))
    assert found == []


def test_a_stack_size_that_is_too_small_is_refused_with_the_numbers():
    pattern = r"needs 16\d\d bytes of stack, and its stack_size is 1024(?s:.*)set stack_size to 16"
    with pytest.raises(DesignError, match=pattern) as caught:
        run(LARGE_FRAME, stack_size=1024)
    assert "Worker(" in caught.value.diagnostic.location.source_line()


def test_recursion_is_refused_by_name():
    source = """
    extern "C" int ways(int n) { return n < 2 ? 1 : ways(n - 1) * ways(n - 2) + ways(n - 3); }
    extern "C" void k(int *in, int *out) { *out = ways(*in); }"""
    with pytest.raises(DesignError, match=r"no bound.*ways"):
        run(source)


def test_a_program_that_does_not_fit_is_refused_with_the_numbers():
    stores = "".join(f"out[{n % 16}] = {n * 77777};" for n in range(1900))
    with pytest.raises(DesignError, match=r"takes \d{5} bytes, and a core has 16384"):
        run(f'extern "C" void k(int *in, volatile int *out) {{ {stores} }}')


def test_only_the_last_objects_are_compiled_for_size_if_that_is_enough(monkeypatch):
    sizes, link = [], backend.Program

    def too_large_unless_short(target, inputs, *rest):
        sizes.append([unit.compact for unit in inputs.units])
        if not any(sizes[-1]):
            raise ProgramTooLargeError("it does not fit")
        return link(target, inputs, *rest)

    monkeypatch.setattr(backend, "Program", too_large_unless_short)
    source = 'extern "C" void %s(int *, int *b) { for (int i = %d; i < 16; i += 2) b[i] = 3; }'
    kernels = (
        iron.ExternalFunction(name, source_string=source % (name, n), arg_types=[ROW, ROW])
        for n, name in enumerate(("first", "second"))
    )
    assert run(*kernels) == [3] * 16
    assert sizes[-1] == [False, False, True]


def test_statics_start_zeroed_or_constructed_and_last_between_calls():
    source = """
    volatile int seed = 20;
    static int calls, start = seed * 5;
    extern "C" void k(int *in, int *out) {
      calls++;
      for (int i = 0; i < 16; i++) out[i] = start + calls;
    }"""
    assert run(source, rounds=3)[::16] == [101, 102, 103]


def test_an_object_from_cc_links_whichever_back_end_is_set(tmp_path, monkeypatch, native):
    monkeypatch.delenv("TILEWRIGHT_BACKEND")
    source, made = tmp_path / "k.c", tmp_path / "k.o"
    source.write_text(
        "void k(int *a, int *b) { for (int i = 0; i < 16; i++) b[i] = 99 / (a[i] + D); }"
    )
    arch = {"npu1": "aie2", "npu2": "aie2p"}[native]
    assert cli.main(["cc", "-c", "-DD=1", "--arch", arch, str(source), "-o", str(made)]) == 0
    assert run(Kernel("k", str(made), [ROW, ROW])) == [99 // n for n in range(1, 17)]


def test_chess_may_call_its_library_from_a_zero_overhead_loop(tmp_path, native):
    """Each word becomes a half of itself, by way of a float, plus the rounding mode."""
    wait, padding = "nop\n" * 7, "nopa ; nopb ; nops ; nopx ; nopm ; nopv\n" * 7
    steps = ("int32_to_float32", "float32_div", "float32_to_int32_round_to_zero")
    calls = "".join(f"mov r1, r0\nmovxm r2, #0x40000000\njl #{step}\n{wait}" for step in steps)
    arch, link, mode = {"npu1": ("aie2", "r16", "r17"), "npu2": ("aie2p", "r8", "r9")}[native]
    source, made = tmp_path / "k.s", tmp_path / "k.o"
    source.write_text(
        f".globl k\nk:\nmov {link}, lr\nmov p6, p0\nmov p7, p1\n"
        f"movxm p0, #_ZN12me_primitive11control_rndE\nlda.u8 {mode}, [p0, #0]\n"
        f"movxm ls, #ZLS_k\nmovxm le, #ZLE_k\nmovxm lc, #16\n.p2align 4\n{padding}"
        f"ZLS_k:\nlda r0, [p6], #4\n{wait}{calls}add r0, r0, {mode}\nst r0, [p7], #4\n"
        f".p2align 4\nZLE_k:\n{padding}mov lr, {link}\n{wait}ret lr\n{wait}"
    )
    assert cli.main(["as", "--arch", arch, str(source), "-o", str(made)]) == 0
    assert run(Kernel("k", str(made), [ROW, ROW])) == [n // 2 for n in range(16)]


def test_an_abort_names_the_kernels_line():
    source = '#include <assert.h>\nextern "C" void k(int *in, int *out) {\n  assert(in[3] == 4);\n}'
    with pytest.raises(DesignError, match=r"error\[abort\]") as caught:
        run(source)
    assert caught.value.diagnostic.location.line == 3


def test_an_overrun_names_the_kernels_line():
    source = (
        'extern "C" void k(int *in, int *out) {\n  for (int i = 0; i < 4000; i++)\n out[i] = i; }'
    )
    with pytest.raises(DesignError, match=r"error\[out-of-bounds\]") as caught:
        run(source)
    assert caught.value.diagnostic.location.line == 3


def test_the_profile_has_the_remarks_on_loops(capfd):
    assert cli.main(["run", "--profile", str(EXAMPLES / "brighten.py")]) == 0
    assert "brighten.cc:10:3: remark: vector loop, initiation interval" in capfd.readouterr().err
