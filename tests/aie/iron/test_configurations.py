"""Programs of several configurations, which one sequence sets up and runs in turn."""

import numpy as np
import pytest

import aie.iron as iron
from aie.helpers.errors import IronCompileError
from aie.iron import DeviceConfiguration, InOut, ObjectFifo, Program, Runtime, Worker
from aie.iron.controlflow import range_
from aie.iron.device import NPU2
from tests.support.front import array, blamed_line, one_core
from tilewright.xrt.launch import read_design, run_design


def mapping(formula):
    def work(source, sink):
        x, y = source.acquire(1), sink.acquire(1)
        for i in range_(16):
            y[i] = formula(x[i])
        source.release(1)
        sink.release(1)

    return work


def stage(formula, name=None):
    def sequence(x, y, source, sink):
        source.fill(x)
        sink.drain(y, wait=True)

    a, b = ObjectFifo(array(16), name="a"), ObjectFifo(array(16), name="b")
    worker = Worker(mapping(formula), [a.cons(), b.prod()])
    runtime = Runtime(sequence, [array(2, 8), array(2, 8), a.prod(), b.cons()])
    return DeviceConfiguration(name, NPU2(), workers=[worker], runtimes=[runtime])


def composed(sequence, *stages, **options):
    entry = Runtime(sequence, [array(48)])
    host = DeviceConfiguration(NPU2(), runtimes=[entry])
    return Program.compose([*stages, host], entry=entry, **options).resolve_program()


def add_then_triple(**options):
    """The stage that is called "main" is not the entry."""
    adding = stage(lambda v: v + 5, "main")
    built = one_core(mapping(lambda v: v * 3), length=16).resolve_program()
    tripling = DeviceConfiguration.from_module("triple", built)

    def sequence(data):
        with adding.configure():
            adding.runtimes[0].call(data.window(0, (2, 8)), data.window(16, (2, 8)))
        with tripling.configure():
            tripling.runtimes[0].call(data.window(16, (16,)), data.window(32, (16,)))

    return composed(sequence, adding, tripling, **options)


WANTED = [*range(16), *range(5, 21), *range(15, 63, 3)]


@pytest.mark.parametrize("how", [None, "expand_load_pdis", "load_pdi_to_ctrl_pkt"])
def test_each_configuration_works_on_its_window(how):
    @iron.jit
    def design(data: InOut):
        return add_then_triple(**{how: True} if how else {})

    design(data := iron.arange(48, dtype=np.int32))
    assert data.numpy().tolist() == WANTED
    assert design.compile()[0].suffix == ".elf"
    assert design.compilable.build().flags == ((f"--{how}".replace("_", "-"),) if how else ())


def test_its_text_keeps_the_entry(tmp_path):
    (path := tmp_path / "both.mlir").write_text(str(add_then_triple()))
    (result,) = run_design(read_design(path, None, None), {0: np.arange(48, dtype=np.int32)})
    assert result.tolist() == WANTED
    iron.CallableDesign(path)(data := iron.arange(48, dtype=np.int32))
    assert data.numpy().tolist() == WANTED
    with pytest.raises(ValueError, match="an xclbin holds one configuration"):
        iron.CallableDesign(path).compile(tmp_path / "a.xclbin", tmp_path / "a.bin")
    assert not (tmp_path / "a.xclbin").exists()


@pytest.mark.parametrize("others", [0, 1])
def test_an_entry_that_configures_nothing_runs_on_its_own_device(others):
    @iron.jit
    def design(x: InOut, y: InOut):
        own, unused = stage(lambda v: v + 1), [stage(lambda v: v) for _ in range(others)]
        own.runtimes.insert(0, Runtime(lambda: None))
        return Program.compose([*unused, own], entry=own.runtimes[1]).resolve_program()

    design(iron.arange(16, dtype=np.int32), y := iron.zeros(16, dtype=np.int32))
    assert y.numpy().tolist() == [*range(1, 17)]


def test_a_call_under_another_configuration_is_refused_at_its_line():
    first, second = stage(lambda v: v), stage(lambda v: v)

    def sequence(data):
        with first.configure():
            second.runtimes[0].call(data, data)

    with pytest.raises(IronCompileError, match="not set up for the Runtime 'sequence_1'") as caught:
        composed(sequence, first, second)
    assert blamed_line(caught) == "second.runtimes[0].call(data, data)"


def test_a_wrong_composition_is_refused():
    one, idle = stage(lambda v: v, "one"), lambda data: None

    def nested(data):
        with one.configure(), one.configure():
            pass

    borrower = DeviceConfiguration("two", NPU2(), workers=one.workers)
    for message, sequence, stages, options in (
        ("inside another", nested, [one], {}),
        ("at 40 does not fit in 48", lambda data: data.window(40, (16,)), [], {}),
        ("'one' is used twice", idle, [one, stage(lambda v: v, "one")], {}),
        ("Worker is in both 'one' and 'two'", idle, [one, borrower], {}),
        ("lacks mlir-aie's 'reconfig_teardown'", idle, [], {"reconfig_teardown": True}),
    ):
        with pytest.raises(ValueError, match=message):
            composed(sequence, *stages, **options)
    with pytest.raises(ValueError, match="belongs to none"):
        Program.compose([one], entry=Runtime(lambda: None))
