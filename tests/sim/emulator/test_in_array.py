"""Machine code as a core of the array, with and without a debug map."""

import _thread
import contextlib
import dataclasses
import threading
import time

import numpy as np
import pytest

from tests.support.arrays import MM2S, S2MM, Bench, dma, north, ramp, south, zeros
from tests.support.emulator import linked, loop, nops
from tilewright import DesignError, collect_findings
from tilewright.cli.commands import run
from tilewright.diagnostics import Location
from tilewright.formats import debug_map
from tilewright.formats.extras import Extras
from tilewright.formats.pdi import write_pdi
from tilewright.formats.xclbin import Kernel, Xclbin
from tilewright.sim.emulator.state import Program
from tilewright.target import BufferDescriptor, Bundle, Port

WORDS, IN, OUT = 16, 0x400, 0x440
TAKE = f"movx r8, #-1\nmovx r9, #1\nacq #49, r8\nacq #50, r8\n{nops(3)}"
GIVE = f"{nops(10)}rel #48, r9\nrel #51, r9\n"
POINTERS = f"movxm p0, #{0x70000 + IN}\nmovxm p1, #{0x70000 + OUT}\n"


@pytest.fixture(autouse=True)
def npu1(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu1")


def add_one(words=WORDS):
    body = f"lda r1, [p0], #4\n{nops(6)}add r1, r1, #1"
    return f"movx r0, #{words}\n" + loop(body, "st r1, [p1], #4")


class Design(Bench):
    """One core between two buffers, each with its pair of locks."""

    def __init__(self, work, before="", after="", mapped=False):
        super().__init__("npu1_1col")
        text = f"movxm sp, #0x70000\n{before}.Lnext:\n{POINTERS}{TAKE}{work}{GIVE}{after}"
        text += f"j #.Lnext\n{nops(5)}"
        self.code, self.mapped = bytes(linked(text).sections[0].data), mapped
        self.config += self.shim.connect(south(3), north(0)) + self.shim.connect(north(0), south(2))
        self.config += self.memory.connect(south(0), north(0)) + self.memory.connect(
            north(0), south(0)
        )
        self.config += self.core.connect(south(0), dma(0)) + self.core.connect(dma(0), south(0))
        for number, (direction, address, take, give) in enumerate(
            [(S2MM, IN, 0, 1), (MM2S, OUT, 3, 2)]
        ):
            locks = {
                "acquire_enable": 1,
                "acquire_id": take,
                "acquire_value": -1,
                "release_id": give,
            }
            descriptor = BufferDescriptor(
                address, WORDS, **locks, release_value=1, use_next=1, next_id=number
            )
            self.config += [
                self.core.descriptor(number, descriptor),
                self.core.push_task(direction, 0, number),
            ]
        self.config += [self.core.set_lock(0, 1), self.core.set_lock(2, 1)]
        self.config += [self.core.program(self.code), self.core.enable_core()]
        self.transfer(MM2S, 0, 2 * WORDS).transfer(S2MM, 1, 2 * WORDS).wait()

    def xclbin(self, buffers=5):
        image = Xclbin.for_device(self.device, Kernel(write_pdi(self.config), buffers=buffers))
        if not self.mapped:
            return image.to_bytes()
        core = debug_map.CoreInfo(
            (0, 2),
            "stage",
            program=debug_map.digest(self.code),
            program_size=len(self.code),
            sites=(debug_map.SiteInfo("call", "add", Location("design.py", 7)),),
            code=(debug_map.CodeInfo(0, len(self.code), site=0),),
            ranges=((0x70000 + IN, 64, 0, 0), (0x70000 + OUT, 64, 1, 0)),
            pools=((48, 49, 1), (50, 51, 1)),
        )
        places = {"in": IN, "out": OUT, "next": OUT + 64}
        buffers = tuple(debug_map.BufferInfo(name, (0, 2), at, 64) for name, at in places.items())
        known = debug_map.DebugMap(
            (debug_map.DesignMap("main", "npu1", buffers=buffers, cores=(core,)),)
        )
        return dataclasses.replace(image, extras=Extras.of(known)).to_bytes()

    def findings(self):
        with collect_findings() as found:
            try:
                self.result = self.run(ramp(2 * WORDS), zeros(2 * WORDS))[1]
            except DesignError:
                self.result = None
        return found


@pytest.mark.parametrize("mapped", [False, True])
def test_a_sound_core_runs_again_and_again_in_silence(mapped):
    design = Design(add_one(), mapped=mapped)
    for _ in range(2):
        assert design.findings() == []
        assert np.array_equal(design.result, ramp(2 * WORDS) + 1)


@pytest.mark.parametrize(
    ("changes", "kind", "severity", "text"),
    [
        ({"work": add_one(17)}, "out-of-bounds", "error", "writes 4 bytes at offset 64 of 'out'"),
        ({"before": "paddb [sp], #1056\n"}, "stack-overflow", "error", "grows into 'in'"),
        ({"after": f"{POINTERS}lda r1, [p0, #0]\n"}, "not-held", "warning", "no longer holds"),
        ({"work": "lda r1, [p1, #0]\n" + add_one()}, "uninitialized", "warning", "of 'out'"),
        ({"work": "padda [p0], #4\nvlda wl0, [p0, #0]\n"}, "misaligned", "error", "in 'in'"),
    ],
)
def test_a_debug_map_gives_findings_their_names_and_lines(changes, kind, severity, text):
    finding = Design(**{"work": add_one(), **changes}, mapped=True).findings()[-1]
    assert (finding.kind, finding.severity, finding.location) == (
        kind,
        severity,
        ("design.py", 7, 0),
    )
    assert text in str(finding) and "the worker 'stage'" in finding.message


@pytest.mark.parametrize(("frame", "kinds"), [(1024, []), (1056, ["stack-overflow"])])
def test_without_a_map_the_stack_ends_at_the_first_descriptors_buffer(frame, kinds):
    found = Design(add_one(), before=f"paddb [sp], #{frame}\n").findings()
    assert [finding.kind for finding in found] == kinds
    assert all("needs 1056 bytes of stack, and has room for 1024" in each.message for each in found)


def test_a_deadlock_names_the_instruction_that_waits():
    (finding,) = Design(add_one(), after="acq #55, r8\n").findings()
    assert finding.kind == "deadlock" and ": acq #0x37, r8" in str(finding)


def test_a_slow_kernel_that_releases_its_own_locks_is_no_deadlock(monkeypatch):
    monkeypatch.setattr("tilewright.sim.watchdog._FIRST_SEARCH", 0.001)
    design = Design("movxm r0, #20000000\n" + loop("nop", "nop"), mapped=True)
    assert [finding.kind for finding in design.findings()] == ["uninitialized"]


SPIN = f".Lspin:\nj #.Lspin\n{nops(5)}"


def test_the_watchdog_ends_a_core_that_spins(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_WATCHDOG", "0.3")
    (finding,) = Design(SPIN).findings()
    assert finding.kind == "watchdog" and "at program address" in str(finding)


def test_time_spent_translating_is_not_the_cores(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_WATCHDOG", "2")
    monkeypatch.setattr(Program, "translate", lambda self, whole: time.sleep(2.1))
    assert (
        Design(
            "movxm r0, #4000001\n" + loop("nop", "nop") + add_one().replace(".L", ".LL")
        ).findings()
        == []
    )


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_a_core_that_spins():
    design = Design(SPIN)
    Design(add_one()).findings()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        design.findings()


def test_code_for_npu1_is_recognised_on_npu2(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "npu2")
    with pytest.raises(DesignError, match="AIE2 machine code, which is for npu1"):
        Design("", before=f"j #.Lnext\n{nops(5)}").run(ramp(32), zeros(32))


@pytest.mark.parametrize(("flags", "kept"), [([], 1), (["--no-silicon-errata"], 64)])
def test_the_command_loses_loop_end_stores_by_default(flags, kept, tmp_path, monkeypatch, capsys):
    design = Design("movx r0, #64\n" + loop(nops(2), "st.s8 r9, [p1], #1"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.xclbin").write_bytes(design.xclbin())
    (tmp_path / "insts.bin").write_bytes(design.instructions())
    assert run.main(["a.xclbin", "--insts", "insts.bin", "--out", "1=y.npy", *flags]) == 0
    assert (np.load("y.npy").view(np.uint8) == 1).sum() == 2 * kept
    assert "warning[loop-end-store]" in capsys.readouterr().err


@pytest.mark.parametrize(("words", "kinds"), [(300, []), (301, ["watchdog"])])
def test_a_core_may_poll_its_streams(words, kinds, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_WATCHDOG", "0.05")
    get = f".Lget:\nmov.nb r1, SS\n{nops(7)}mov r2, srSS0\njz r2, #.Lget\n{nops(5)}"
    put = f".Lput:\nmov.nb ms, r1\n{nops(2)}mov r2, srMS0\njz r2, #.Lput\n{nops(5)}"
    code = linked(f"{get}add r1, r1, #1\n{put}j #.Lget\n{nops(5)}").sections[0].data
    bench, port = Bench("npu1_1col"), Port(Bundle.CORE, 0)
    for tile, below, above in ((bench.shim, 3, 2), (bench.memory, 0, 0)):
        bench.config += tile.connect(south(below), north(0)) + tile.connect(north(0), south(above))
    bench.config += bench.core.connect(south(0), port) + bench.core.connect(port, south(0))
    bench.config += [bench.core.program(bytes(code)), bench.core.enable_core()]
    bench.transfer(MM2S, 0, 300).transfer(S2MM, 1, words).wait()
    with collect_findings() as found, contextlib.suppress(DesignError):
        assert np.array_equal(bench.run(ramp(300), zeros(words))[1], ramp(300) + 1)
    assert [each.kind for each in found] == kinds


def test_without_checks_a_misaligned_load_drops_the_low_bits(monkeypatch):
    work = f"padda [p0], #4\nvlda wl0, [p0, #0]\n{nops(7)}vst wl0, [p1, #0]\n"
    assert Design(work).findings()[0].notes[-1].message.endswith(f"{0x70000 + IN:#x} instead")
    monkeypatch.setenv("TILEWRIGHT_CHECKS", "0")
    design = Design(work)
    assert design.findings() == []
    assert np.array_equal(design.result[:8], ramp(8))
