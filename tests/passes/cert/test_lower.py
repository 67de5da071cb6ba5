import numpy as np
import pytest

from tests.support.cert import assembly_of, chain, group, job, program, writes_of
from tests.support.compiler import ADD_ONE, design, lowered, refusal, words
from tilewright.cli import aie_translate, main
from tilewright.formats.transaction import AddressPatch
from tilewright.installation import aiecc
from tilewright.passes import Pass
from tilewright.passes.cert.encode import control_code_of
from tilewright.target import BlockWrite, Direction, MaskWrite, TileWriter, Write


def with_table(count, *steps):
    values, kind = ", ".join(map(str, range(count))), f"memref<{count}xi32>"
    body = "\n".join(steps).replace(
        "WRITE", f"aiex.npu.blockwrite(%t) {{address = 4096 : ui32}} : {kind}"
    )
    return design(f"""memref.global "private" constant @t : {kind} = dense<[{values}]>
    aie.runtime_sequence(%x : memref<4xi32>) {{
      %t = memref.get_global @t : {kind}
      {body}
    }}""")


def patch(address, argument, offset):
    fields = f"addr = {address} : ui32, arg_idx = {argument} : i32, arg_plus = {offset} : i32"
    return f"aiex.npu.address_patch {{{fields}}}"


def test_a_masked_write_keeps_value_and_mask_apart():
    step = "aiex.npu.maskwrite32 {address = 8 : ui32, value = 5 : ui32, mask = 7 : ui32}"
    assert writes_of(lowered(with_table(1, step), "aie-npu-to-cert")) == [MaskWrite(8, 5, 7)]


def test_a_poll_keeps_its_place_and_is_addressed_like_a_write():
    poll = """%c = arith.constant 8 : i32
      %m = arith.constant 12 : i32
      aiex.npu.maskpoll(%c, %c, %m) {column = 1 : i32, row = 2 : i32} : i32, i32, i32"""
    device = lowered(
        with_table(1, "WRITE", poll, "WRITE"), "aie-npu-to-cert", "cert-legalize-pages"
    )
    _, middle, _ = control_code_of(device).pages[0][0][0].instructions
    assert middle[:2] == ("maskpoll32", (0x2200008, 12, 8))


def test_the_newer_shim_has_its_descriptors_and_queues_elsewhere():
    shim = TileWriter(lowered(program()).target, (1, 0))
    assert shim.descriptor_address(2) == 0x2009060
    assert shim.push_task(Direction.MM2S, 1, 5) == Write(0x200931C, 5)


def test_a_long_block_is_shared_out_among_pages():
    device = lowered(with_table(5001, "WRITE"), "aie-npu-to-cert", "cert-legalize-pages")
    written = {w.address + 4 * n: word for w in writes_of(device) for n, word in enumerate(w.words)}
    assert written == {4096 + 4 * n: n for n in range(5001)}
    assert len(control_code_of(device).pages[0]) == 4


def test_each_patch_gets_a_table_of_its_own():
    text = with_table(3, "WRITE", patch(4100, 1, 64), "WRITE", patch(4100, 2, 8), "WRITE")
    assert writes_of(lowered(text, "aie-npu-to-cert")) == [
        *(BlockWrite(4096, (0, 64, 2)), AddressPatch(4100, 1, 2 << 32 | 64)),
        *(BlockWrite(4096, (0, 8, 2)), AddressPatch(4100, 2, 2 << 32 | 8)),
        BlockWrite(4096, (0, 1, 2)),
    ]


def test_a_patch_with_no_descriptor_is_refused():
    text = with_table(3, "WRITE", patch(8196, 0, 0))
    message, line, _ = refusal(text, lambda text: lowered(text, "aie-npu-to-cert"))
    assert "must follow the block write" in message
    assert "address_patch" in line


def test_a_loaded_design_becomes_a_section_and_is_not_loaded_twice_running():
    load = "aiex.npu.load_pdi {device_ref = @other}\n"
    text = design(f"aie.runtime_sequence() {{\n{load}{load}}}")
    text += """aie.device(npu2) @other { aie.runtime_sequence @configure() {
      aiex.npu.write32 {address = 16 : ui32, value = 3 : ui32}
    } }"""
    device = lowered(text, "aie-npu-to-cert", "cert-legalize-pages")
    assert [(write.address, write.value) for write in writes_of(device)] == [(16, 3)]
    main_text, files = assembly_of(device)
    assert ".include other.asm" in main_text
    assert "WRITE_32               0x00000010, 0x00000003" in files["other.asm"]


def loaded(name, value, sequence="@configure()"):
    return f"""aie.device(npu2) @{name} {{
      memref.global "private" constant @t : memref<1xi32> = dense<{value}>
      aie.runtime_sequence {sequence} {{
        %t = memref.get_global @t : memref<1xi32>
        aiex.npu.blockwrite(%t) {{address = 16 : ui32}} : memref<1xi32>
      }} }}"""


def test_tables_of_one_name_stay_apart_and_leave_the_name_to_a_section():
    loads = (f"aiex.npu.load_pdi {{device_ref = @{name}}}" for name in ("t", "other"))
    text = with_table(2, "WRITE", *loads) + loaded("t", 7) + loaded("other", 8)
    device = lowered(text, "aie-npu-to-cert", "cert-legalize-pages")
    assert [write.words for write in writes_of(device)] == [(0, 1), (7,), (8,)]
    assert list(control_code_of(device).sections) == ["t", "other"]


def test_a_generated_configuration_is_known_by_its_mark_and_not_its_name():
    text = with_table(1, "aiex.npu.load_pdi {device_ref = @other}")
    text += loaded("other", 8, "@configure() {} aie.runtime_sequence @made() MARK")
    text = text.replace("MARK", "attributes {aie.generated_configure}")
    assert writes_of(lowered(text, "aie-npu-to-cert")) == [BlockWrite(16, (8,))]


def test_an_address_in_another_tile_than_the_named_one_is_warned_of():
    fields = "address = 0x4300010 : ui32, value = 1 : ui32, column = 1 : i32, row = 2 : i32"
    device = lowered(with_table(1, f"aiex.npu.write32 {{{fields}}}"))
    (found,) = Pass("aie-npu-to-cert").run(device.parent_op())
    assert "lies in tile (2, 3)" in found.message
    assert [write.address for write in writes_of(device)] == [0x2200010]


def test_the_logging_and_locking_steps_reach_the_assembly():
    steps = "sleep(5)", "save_timestamps(6)", "save_register(16, 7)", "rel_acq_sync(32, 48)"
    device = lowered(program(chain("c", 8), job(0, *steps, "apply_offset_57(@c_words, 1, -1)")))
    lines = [" ".join(line.split()) for line in assembly_of(device)[0].split("\n")]
    assert lines[lines.index("START_JOB 0") + 1 : lines.index("END_JOB")] == [
        *("SLEEP 5", "SAVE_TIMESTAMPS 6", "SAVE_REGISTER 0x00000010, 7"),
        *("REL_ACQ_SYNC 0x00000020, 0x00000030", "APPLY_OFFSET_57 @c_words, 1, 65535"),
    ]
    assert writes_of(lowered(program(job(0, *steps)))) == []


def test_each_group_gets_the_data_that_it_uses(tmp_path, capsys):
    steps = "uc_dma_write_des(1, @c)", "wait_uc_dma(1)", "write32_d(1, 5) {address_is_reg}"
    source = tmp_path / "code.mlir"
    source.write_text(program(chain("c", 1, fill=-2), job(0, "nop"), group(2, job(4, *steps))))
    assert aie_translate.main(["--aie-cert-to-asm", str(source)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.split("\n") if line]
    assert lines == [
        *(
            ".target aie2ps",
            ".partition 36column",
            ".attach_to_group 0",
            ".align 16",
            "START_JOB 0",
            "NOP",
        ),
        *(
            "END_JOB",
            ".eop",
            "EOF",
            ".attach_to_group 2",
            ".section .ctrltext",
            ".align 16",
            "START_JOB 4",
        ),
        *("UC_DMA_WRITE_DES $r1, @c", "WAIT_UC_DMA $r1", "WRITE_32_D 1, 0x00000001, 0x00000005"),
        *("END_JOB", ".eop", "EOF", ".align 16", "c:"),
        *(
            "UC_DMA_BD 0, 0x00001000, @c_words, 1, 0, 0",
            ".align 16",
            "c_words:",
            ".long 0xfffffffe",
        ),
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", words(64))
    return tmp_path


def test_a_design_gives_the_same_output_through_control_code(folder):
    (folder / "d.mlir").write_text(ADD_ONE)
    for name, flags in (("plain", []), ("cert", ["--cert", "--strict"])):
        assert main(["run", "d.mlir", "--in", "0=x.npy", "--out", f"1={name}.npy", *flags]) == 0
        assert np.array_equal(np.load(f"{name}.npy"), words(64) + 1)


def test_designs_that_a_sequence_loads_become_sections_and_run(folder):
    designs = [
        ADD_ONE.replace("(npu2)", f"(npu2) @{name}").replace("1 : i32\n", f"{amount} : i32\n")
        for name, amount in (("few", 1), ("many", 100))
    ]
    run = "aiex.configure @{} {{ aiex.run @sequence({}) : (memref<64xi32>, memref<64xi32>) }}\n"
    runs = run.format("few", "%x, %y") + run.format("many", "%y, %x")
    driver = f"aie.runtime_sequence(%x : memref<64xi32>, %y : memref<64xi32>) {{\n{runs}}}"
    (folder / "d.mlir").write_text("".join([f"aie.device(npu2) {{ {driver} }}\n", *designs]))
    for flags in ([], ["--cert"]):
        assert main(["run", "d.mlir", "--in", "0=x.npy", "--out", "0=out.npy", *flags]) == 0
        assert np.array_equal(np.load("out.npy"), words(64) + 101)
    assert aiecc.main(["--get-cert-asm", "d.mlir"]) == 0
    assert "UC_DMA_BD" in (folder / "many_pdi.asm").read_text()


def test_a_token_that_never_comes_is_traced_into_the_array(folder, capsys):
    (folder / "d.mlir").write_text(ADD_ONE.replace("len = 64", "len = 60", 1))
    assert main(["run", "d.mlir", "--cert"]) == 1
    report = capsys.readouterr().err
    assert "error[deadlock]: the control code can never finish: job 2 of uC 0" in report
    assert "12 of the 16 words of its fourth object" in report


def test_a_meeting_at_a_lock_is_refused_by_name_on_the_array(folder, capsys):
    (folder / "d.mlir").write_text(program(job(0, "rel_acq_sync(32, 48)"), device="npu2"))
    assert main(["run", "d.mlir", "--cert"]) == 1
    assert "error[unmodelled]: the simulator does not model rel_acq_sync" in capsys.readouterr().err


def test_aiecc_verifies_before_it_writes_assembly(folder, capsys):
    (folder / "good.mlir").write_text(ADD_ONE)
    (folder / "bad.mlir").write_text(program(job(0, "wait_uc_dma(0)"), device="npu2"))
    assert aiecc.main(["--get-cert-asm", "bad.mlir"]) == 1
    assert "none there" in capsys.readouterr().err
    assert not (folder / "control.asm").exists()
    assert aiecc.main(["--get-cert-asm", "good.mlir"]) == 0
    assert "APPLY_OFFSET_57" in (folder / "control.asm").read_text()
