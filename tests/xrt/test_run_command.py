"""`tilewright run` and `tilewright inspect`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.arrays import MM2S, OWN_MEMORY, S2MM, Bench, dma, north, ramp, south
from tilewright.cli import main
from tilewright.target import BufferDescriptor, Bundle, Port

DESIGN = """\
aie.device(npu1_1col) {
  %shim = aie.tile(0, 0)
  %mem = aie.tile(0, 1)
  aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<8xi16>>
  aie.objectfifo @out(%mem, {%shim}, 2 : i32) : !aie.objectfifo<memref<8xi16>>
  aie.objectfifo.link [@in] -> [@out] ([] [])
  aie.runtime_sequence(%a : memref<4x8xi16>, %b : memref<4x8xi16>) {
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 32][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<4x8xi16>
    aiex.npu.dma_memcpy_nd(%b[0, 0, 0, 0][1, 1, 1, 32][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<4x8xi16>
    aiex.npu.dma_wait {symbol = @out}
  }
}
"""  # noqa: E501


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.mlir").write_text(DESIGN)
    np.save("x.npy", np.arange(32, dtype=np.int16))


def save(bench):
    Path("d.xclbin").write_bytes(bench.xclbin())
    Path("d.bin").write_bytes(bench.instructions())
    return ["run", "d.xclbin", "--insts", "d.bin"]


def test_mlir_runs_on_its_own_device_with_its_own_shapes():
    assert main(["run", "design.mlir", "--in", "0=x.npy", "--out", "1=y.npy"]) == 0
    result = np.load("y.npy")
    assert result.dtype == np.int16 and np.array_equal(result, np.arange(32).reshape(4, 8))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--in", "0=wide.npy"], "argument 0 takes int16 of shape (4, 8)"),
        (["--in", "2=x.npy"], "there is no argument 2"),
        (["--in", "0=design.mlir"], "cannot be read as a .npy file"),
        (["--in", "0=none.npy"], "cannot read 'none.npy'"),
    ],
)
def test_a_wrong_input_is_wrong_usage(arguments, words, capsys):
    np.save("wide.npy", np.arange(32))
    assert main(["run", "design.mlir", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_a_deadlock_fails_writes_json_and_leaves_no_output(capsys):
    Path("design.mlir").write_text(DESIGN.replace("1, 32]", "1, 28]", 1))
    assert main(["run", "design.mlir", "--out", "1=y.npy", "--json", "r.json"]) == 1
    assert capsys.readouterr().err.startswith("design.mlir:9:5: error[deadlock]")
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert (finding["kind"], finding["notes"][-1]["location"]["line"]) == ("deadlock", 8)
    assert not Path("y.npy").exists()


def test_an_xclbin_without_a_debug_map_gets_buffers_as_large_as_its_transfers():
    np.save("x.npy", ramp(8))
    command = save(Bench().loop_back().transfer(MM2S, 0, 8).transfer(S2MM, 1, 8, offset=8).wait())
    assert main([*command, "--in", "0=x.npy", "--out", "1=y.npy"]) == 0
    assert list(np.load("y.npy")) == [0, 0, *ramp(8)]


def test_a_script_gets_its_arguments_and_the_simulated_pyxrt(capsys):
    Path("s.py").write_text(
        "import sys, pyxrt\n"
        "print(pyxrt.device(0).get_info(pyxrt.xrt_info_device.name), sys.argv[1:])\n"
        "sys.exit(5)\n"
    )
    assert main(["run", "--device", "npu1", "s.py", "--strict", "x"]) == 5
    assert capsys.readouterr().out == "RyzenAI-npu1 ['--strict', 'x']\n"


def test_a_scripts_own_exception_shows_only_its_own_frames(capsys):
    Path("s.py").write_text("1 / 0\n")
    assert main(["run", "s.py"]) == 1
    printed = capsys.readouterr().err
    assert "ZeroDivisionError" in printed and "runpy" not in printed


def racing(waits):
    """The memory tile sends a buffer that no lock keeps it from sending too early."""
    bench = Bench()
    bench.config += bench.shim.connect(south(3), north(0)) + bench.shim.connect(north(0), south(2))
    bench.config += bench.memory.connect(south(0), dma(0)) + bench.memory.connect(dma(0), south(0))
    bench.config.append(bench.memory.descriptor(0, BufferDescriptor(address=OWN_MEMORY, length=16)))
    bench.ops.append(bench.memory.push_task(S2MM, 0, 0))
    bench.transfer(MM2S, 0, 16, token=True)
    if waits:
        bench.ops[0] = bench.memory.push_task(S2MM, 0, 0, issue_token=True)
        bench.wait(row=1)
        for tile, source in ((bench.memory, Port(Bundle.CONTROL, 0)), (bench.shim, north(1))):
            bench.config += tile.packet_rule(source, 0, mask=0, value=0, arbiter=0, msel=0)
            bench.config.append(tile.packet_master(south(int(tile is bench.memory)), 0, [0]))
    bench.transfer(S2MM, 1, 16).ops.append(bench.memory.push_task(MM2S, 0, 0))
    return [*save(bench.wait()), "--in", "0=x.npy", "--schedules", "3"]


def test_schedules_find_a_result_that_depends_on_timing(capsys):
    assert main(racing(waits=False)) == 1
    printed = capsys.readouterr().err
    assert (
        "error[race]" in printed and "other data in argument 1" in printed and "--seed" in printed
    )
    assert main(racing(waits=True)) == 0


def test_the_profile_and_the_perfetto_trace_agree_on_a_channels_time(capsys):
    bench = Bench().loop_back().transfer(MM2S, 0, 90000, burst=3)
    command = save(bench.transfer(S2MM, 1, 90000, burst=3).wait())
    assert main([*command, "--profile", "--perfetto", "t.json"]) == 0
    assert "channel 0 of tile (0, 0), busy 9" in capsys.readouterr().err
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events if event["name"] == "busy"].count(50.0) == 2


def test_inspect_explains_a_stream_and_refuses_other_files(capsys):
    save(Bench().transfer(S2MM, 1, 8).wait())
    assert main(["inspect", "d.bin"]) == 0
    assert "DMA_S2MM_0_Task_Queue = 0x80000001" in capsys.readouterr().out
    assert main(["inspect", "design.mlir"]) == 2
