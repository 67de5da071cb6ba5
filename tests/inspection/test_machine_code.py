import random

import pytest

from tests.support.isa import (
    SAMPLE,
    archive_of,
    assemble,
    code_of,
    function,
    loop,
    mutated,
    startup,
)
from tilewright import cli, isa
from tilewright.formats import core_elf, pdi
from tilewright.formats.binary import padded
from tilewright.formats.debug_map import BufferInfo, DebugMap, DesignMap, digest
from tilewright.formats.extras import Extras
from tilewright.formats.xclbin import Kernel, Xclbin
from tilewright.hostcode.image import Image
from tilewright.target import BufferDescriptor, TileWriter, device_named

DEVICE = device_named("npu1")
BAD_LOOP = loop("nop\nst.s8 r0, [p0], #1\n" + "nop\n" * 6, "st.s8 r0, [p0], #1")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command among files given as keywords, in which `_` stands for `.`."""
    monkeypatch.chdir(tmp_path)

    def command(line, **files):
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            (tmp_path / name.replace("_", ".")).write_bytes(data)
        status = cli.main(line.split())
        return (status, *capsys.readouterr())

    return command


def program(frame, body=""):
    return code_of(startup() + function("main", frame, body)).segments[0]


def xclbin(cores, descriptor=None, buffers=None):
    writes = []
    for tile, code in cores.items():
        writer = TileWriter(DEVICE, tile)
        writes.append(writer.program(padded(code, 4)))
        if descriptor:
            writes.append(writer.descriptor(3, BufferDescriptor(address=descriptor, length=16)))
    image = pdi.write_pdi(writes)
    design = DesignMap("main", "npu1", digest(image), buffers=buffers or ())
    extras = Extras.of(debug_map=DebugMap((design,))) if buffers else None
    return Xclbin.for_device(DEVICE, Kernel(image), extras).to_bytes()


def test_as_takes_back_what_objdump_prints(run, tmp_path):
    assert run("as k.s", k_s=SAMPLE) == (0, "", "")
    _, listing, _ = run("objdump -dr k.o")
    assert "00000000 <total>:" in listing
    assert "mova r0, #0x0 ; movxm p0, #0x0\n          00000000:  R_AIE_44  table+0x4" in listing
    _, source, _ = run("objdump --source --no-print-imm-hex k.o")
    assert "mova r0, #0 ; movxm p0, #(table+4)" in source
    assert run("as a.s", a_s=listing)[0] == run("as b.s", b_s=source)[0] == 0
    k, a, b = (core_elf.read((tmp_path / f"{name}.o").read_bytes()) for name in "kab")
    assert (a.sections[0], b.sections) == (k.sections[0], k.sections)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_assembly_saved_on_windows_gives_the_same_object(run, tmp_path, encoding):
    run("as a.s", a_s=SAMPLE)
    run("as b.s", b_s=SAMPLE.replace("\n", "\r\n").encode(encoding))
    assert (tmp_path / "a.o").read_bytes() == (tmp_path / "b.o").read_bytes()


def test_raw_bytes_go_both_ways(run, tmp_path):
    run("as --raw k.s", k_s="nop\nthere: j #there\n")
    _, listing, _ = run("objdump k.bin --address 0x100 --no-show-raw-insn")
    assert listing.splitlines()[-2:] == ["     100: nop", "     102: j #0x2"]
    run("as --raw again.s", again_s=listing)
    assert (tmp_path / "again.bin").read_bytes() == (tmp_path / "k.bin").read_bytes()


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("as k.s", "nop\n  add r0\n", "k.s:2:9: error: 'add' needs ',' next\n    2 |   add r0"),
        ("as k.s", b"\x7fELF\0\0", "is not text"),
        ("as k.s -o k.s", "nop", "would replace"),
        ("as k.s --raw", "j #far", "k.s:1: error: 'far' is not defined"),
        ("as k.s --raw", SAMPLE, "needs one section"),
        ("objdump k.bin", b"", "holds no machine code"),
        ("objdump k.bin", "Some prose, which is not code at all.\n" * 9, "no core's code"),
        ("objdump k.bin", b"\x01\0" * (1 << 20), "beyond a core's addresses"),
        ("objdump k.bin --core 1,2", xclbin({(0, 2): program(0)}), "its cores are (0, 2)"),
        ("lint k.bin", xclbin({(0, 2): Image("00" * 16, "aie2").to_bytes()}), "host back end"),
    ],
    ids=range(10),
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, line, content, message):
    name = line.split()[1]
    status, _, errors = run(line, **{name.replace(".", "_"): content})
    assert (status, message in errors) == (2, True), errors
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_objdump_shows_the_cores_of_an_xclbin(run):
    data = xclbin({(0, 2): program(32), (1, 3): program(64)})
    _, both, _ = run("objdump k.xclbin", k_xclbin=data)
    assert "core (0, 2): AIE2" in both and "core (1, 3): AIE2" in both
    _, one, _ = run("objdump k.xclbin --core 1,3")
    assert "paddb [sp], #0x40" in one and "paddb [sp], #0x20" not in one


@pytest.mark.parametrize("command", ["objdump", "lint"])
def test_code_of_another_core_is_refused_as_unmodelled(run, command):
    foreign = core_elf.ObjectFile([core_elf.Section(".text", bytes(4))], arch="aie2ps")
    status, _, errors = run(f"{command} k.bin", k_bin=core_elf.write(foreign))
    assert (status, "error[unmodelled]: AIE2PS" in errors) == (1, True)


def test_aie2p_code_is_told_from_aie2_code(run):
    code = isa.assemble("paddxm [sp], #64\nret lr\n" + "nop\n" * 5, isa.core_target("aie2p"))
    for data in (core_elf.write(code), xclbin({(0, 2): code.sections[0].data})):
        status, text, _ = run("objdump k.bin", k_bin=data)
        assert (status, "paddxm [sp], #0x40" in text) == (0, True)
        assert run("lint k.bin", k_bin=data)[0] == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("k_s", BAD_LOOP),
        ("k_o", core_elf.write(assemble(BAD_LOOP))),
        ("k_a", archive_of({"k.o": core_elf.write(assemble(BAD_LOOP))})),
        ("k_bin", code_of(BAD_LOOP).segments[0]),
        ("k_xclbin", xclbin({(0, 2): code_of(BAD_LOOP).segments[0]})),
    ],
    ids=["assembly", "object", "archive", "raw", "xclbin"],
)
def test_lint_finds_the_same_in_each_kind_of_file(run, name, content):
    status, _, errors = run(f"lint {name.replace('_', '.')}", **{name: content})
    assert (status, errors.count("error[")) == (1, 2)
    assert "error[loop-end-store]" in errors and "error[store-spacing]" in errors
    assert "at 0x92: st.s8" in errors


def test_lint_points_at_lines_of_assembly_and_is_silent_on_sound_code(run):
    assert "k.s:21: error[loop-end-store]" in run("lint k.s", k_s=BAD_LOOP)[2]
    assert run("lint k.s", k_s=SAMPLE) == (0, "", "")


def test_the_loop_of_unlinked_bytes_is_checked_once_its_bounds_are_given(run):
    status, _, remark = run("lint k.bin", k_bin=assemble(BAD_LOOP).sections[0].data)
    assert (status, "remark: a loop that is not linked" in remark) == (0, True)
    status, _, errors = run("lint k.bin --loop 0x80 0x92")
    assert (status, "loop-end-store" in errors, "remark" in errors) == (1, True, False)


@pytest.mark.parametrize(
    ("neighbours", "options", "victim"),
    [
        ({}, {"descriptor": 1024}, "the buffer at 0x70400, which DMA descriptor 3 moves"),
        ({}, {"buffers": (BufferInfo("in", (0, 2), 1024, 64),)}, "the buffer 'in'"),
        ({(0, 3): program(0, "movxm p0, #0x40400\n")}, {}, "which core (0, 3) uses"),
    ],
)
def test_the_stack_of_an_xclbin_ends_at_the_next_buffer(run, neighbours, options, victim):
    fitting, large = (xclbin({(0, 2): program(n), **neighbours}, **options) for n in (1024, 1216))
    assert run("lint k.xclbin", k_xclbin=fitting) == (0, "", "")
    status, _, errors = run("lint k.xclbin", k_xclbin=large)
    assert (status, victim in errors) == (1, True)
    assert "core (0, 2): the stack needs 1216 bytes, and has room for 1024" in errors


def test_an_object_is_held_against_a_given_stack_size(run):
    assert run("lint k.s --stack-size 1216", k_s=function("k", 1216))[0] == 0
    assert "error[stack-overflow]" in run("lint k.s --stack-size 0x400")[2]


def test_inspect_sums_up_each_core(run):
    data = xclbin({(0, 2): program(1216), (0, 4): code_of(BAD_LOOP).segments[0]}, 1024)
    _, text, _ = run("inspect k.xclbin", k_xclbin=data)
    assert "  stack: 1216 bytes of 1024\n  `tilewright lint` finds: stack-overflow" in text
    assert "  loop from 0x80 to 0x92: 9 bundles" in text


def test_a_mutated_xclbin_or_program_never_gives_a_traceback(run):
    generator, code, statuses = random.Random(9), code_of(startup("total") + SAMPLE), set()
    for _ in range(120):
        changed = mutated(b"".join(code.segments.values()), generator, 12) or b"\x01"
        data = generator.choice([changed, xclbin({(0, 2): changed}, 1024)])
        data = mutated(data, generator) if data and generator.random() < 0.3 else data
        for command in ("lint --arch aie2", "objdump", "inspect"):
            statuses.add(run(f"{command} k.bin", k_bin=data)[0])
    assert statuses == {0, 1, 2}
