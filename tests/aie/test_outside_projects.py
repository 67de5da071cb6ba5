"""What projects built on IRON rely on, beyond what AMD's examples do."""

import gc
import runpy
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.dialects.aie import AIEDevice
from aie.iron import kernels
from aie.iron.algorithms import transform
from aie.utils import config
from aie.utils.verify import Tolerance, compare
from tests.support.front import add
from tilewright import cli
from tilewright.hostcode.members import load_members, take_from_archives
from tilewright.kernels.sources import gather


def test_an_array_keeps_its_tensors_buffer_alive():
    tensor = iron.arange(16, dtype=np.int32)
    buffer, array = weakref.ref(tensor.buffer_object()), tensor.numpy()
    del tensor
    gc.collect()
    assert buffer() is not None and array[15] == 15


@pytest.mark.parametrize("module", ["aie.iron", "aie.dialects.aie"])
def test_numpy_knows_bfloat16_by_name_after_the_import(module):
    script = f"import {module}, numpy; print(numpy.dtype('bfloat16').itemsize)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2"


def test_the_target_model_is_where_the_compiled_bindings_have_it():
    from aie._mlir_libs._aie import get_target_model

    assert get_target_model(AIEDevice.npu2).columns() == 8


def test_a_tensor_has_the_underscored_parts_that_projects_use():
    x, y = (iron.zeros(64, dtype=np.int32) for _ in "xy")
    x._data[:] = 4
    x._sync_to_device()
    add(x, y, amount=1)
    y._sync_from_device()
    assert (y._data == 5).all() and (y._shape, y._bo.size()) == ((64,), 256)


def test_a_linker_takes_from_an_archive_only_what_is_undefined():
    sources = ["void a() {}", "void c(); void b() { c(); }", "void b() {}", "void c() {}"]
    members = load_members(
        gather(None, text=f'extern "C" {{ {text} }}', name="k.cc", arch="aie2") for text in sources
    )
    assert [member.number for member in take_from_archives([], members, ["b"])] == [1, 3]


@pytest.mark.parametrize(
    ("name", "dtype", "centred"),
    [("rms_norm", bfloat16, 0), ("layer_norm", bfloat16, 1), ("layer_norm_f32", np.float32, 1)],
)
def test_a_norm_agrees_with_numpy(name, dtype, centred):
    @iron.jit
    def design(x: iron.In, y: iron.Out):
        return transform(
            getattr(kernels, name)(64), np.ndarray[(64,), np.dtype[dtype]], tile_size=64
        )

    x = np.random.default_rng(0).normal(1, 2, 64).astype(dtype)
    design(iron.tensor(x), y := iron.zeros(64, dtype=dtype))
    x = x.astype(np.float64) - centred * x.astype(np.float64).mean()
    assert compare(y.numpy(), x / np.sqrt((x * x).mean()), Tolerance.relative(0.02, 0.02))


def test_a_tolerance_admits_no_more_than_it_says():
    one, above = (np.array([x], bfloat16) for x in (1, 1 + 2**-6))
    assert [bool(compare(above, one, Tolerance.bf16_ulps(n))) for n in (1, 2)] == [False, True]
    assert not compare(one, [np.nan], Tolerance.relative(max_mismatch_frac=1))
    assert compare([5], [6], Tolerance.lsb()) and not compare([5], [7], Tolerance.lsb())


def test_the_installation_is_laid_out_like_the_wheel():
    for path in (
        "aie_runtime_lib/AIE2/vec_math.h",
        "runtime_lib/x86_64/test_lib/include/cxxopts.hpp",
    ):
        assert Path(config.root_path(), path).is_file()


@pytest.mark.parametrize("last", ["print(add.as_mlir(amount=1))", "add(x, x, amount=1); 1 / 0"])
def test_check_takes_a_script(last, tmp_path, capsys):
    (script := tmp_path / "design.py").write_text(
        f"import aie.iron\nfrom tests.support.front import add\nx = aie.iron.zeros(64)\n{last}\n"
    )
    assert cli.main(["check", str(script)]) == 0
    assert "nothing found" in capsys.readouterr().out


def test_check_stops_at_a_design_that_this_process_has_already_run(tmp_path):
    (script := tmp_path / "design.py").write_text(
        "import aie.iron\nfrom tests.support.front import add\n"
        "x, y = (aie.iron.zeros(64, dtype='int32') for _ in 'xy')\nadd(x, y, amount=1)\n"
    )
    runpy.run_path(str(script))
    assert cli.main(["check", str(script)]) == 0


def test_doctor_says_how_to_mend_a_second_aie(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "mlir_aie-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: mlir_aie\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert cli.main(["doctor"]) == 1
    assert "pip uninstall mlir_aie" in capsys.readouterr().out


def run_kernel(kernel, inputs, *scalars):
    """One call on whole arrays, with the result in the kernel's last array."""
    types = kernel.arg_types()[: len(inputs) + 1]

    @iron.jit
    def design(*tensors):
        fifos = [iron.ObjectFifo(type_, depth=1) for type_ in types]

        def work(function, *ends):
            function(*(end.acquire(1) for end in ends), *scalars)
            for end in ends:
                end.release(1)

        runtime = iron.Runtime()
        with runtime.sequence(*types) as buffers:
            runtime.start(
                iron.Worker(work, [kernel, *(f.cons() for f in fifos[:-1]), fifos[-1].prod()])
            )
            for fifo, buffer in zip(fifos[:-1], buffers, strict=False):
                runtime.fill(fifo.prod(), buffer)
            runtime.drain(fifos[-1].cons(), buffers[-1], wait=True)
        return iron.Program(iron.get_current_device(), runtime).resolve_program()

    design(*map(iron.tensor, inputs), result := iron.zeros_like(inputs[0]))
    return result.numpy().astype(np.float64)


def test_rope_turns_each_pair_like_a_complex_number():
    x, turns = np.random.default_rng(0).integers(-8, 8, (2, 32)).astype(np.float32)
    result = run_kernel(kernels.rope(32), [x.astype(bfloat16), turns.astype(bfloat16)], 32)
    assert (result == (x.view(np.complex64) * turns.view(np.complex64)).view(np.float32)).all()


def test_clamp_takes_its_bounds_as_bits():
    x = np.arange(-16, 16).astype(bfloat16)
    assert (
        run_kernel(kernels.clamp(32), [x], 32, 0xBF80, 0x4000) == np.arange(-16, 16).clip(-1, 2)
    ).all()


def test_the_epilogue_gives_silu():
    x = np.linspace(-4, 4, 32, dtype=np.float32)
    result = run_kernel(kernels.mm_activation_epilogue(32), [x], 32, 1)
    assert np.allclose(result, x / (1 + np.exp(-x)), atol=0.05)


def test_moving_a_tensor_to_the_device_sends_what_was_written_through_a_part_of_its_buffer():
    from aie.utils.hostruntime.xrtruntime.tensor import xrt

    tensor = iron.zeros(32, dtype=np.int32).to("cpu")
    part = xrt.bo(tensor.buffer_object(), 64, 64)
    np.frombuffer(part.map(), np.int32)[:] = 7
    tensor.to("npu")
    assert np.frombuffer(part._buffer.device, np.int32).tolist() == [7] * 16


def test_the_index_dialect_computes_in_a_core():
    from aie.dialects import index
    from aie.dialects.aie import T
    from aie.iron.controlflow import range_

    @iron.jit
    def count(result: iron.Out):
        tile = np.ndarray[(8,), np.dtype[np.int32]]
        fifo = iron.ObjectFifo(tile)

        def body(out):
            held = out.acquire(1)
            for i in range_(8):
                held[i] = index.casts(T.i32(), index.mul(i, index.constant(3)))
            out.release(1)

        runtime = iron.Runtime(lambda to, end: end.drain(to, wait=True), [tile, fifo.cons()])
        workers = [iron.Worker(body, [fifo.prod()])]
        return iron.Program(iron.get_current_device(), runtime, workers).resolve_program()

    count(result := iron.zeros(8, dtype=np.int32))
    assert result.numpy().tolist() == list(range(0, 24, 3))
