import tilewright
from tests.support.emulator import linked, nops
from tilewright.formats import core_elf


def test_machine_code_is_stepped_by_bundle_with_its_registers(tmp_path):
    code = f"add r0, r1, #1\nadd r0, r0, #2\nret lr\n{nops(5)}"
    (tmp_path / "k.elf").write_bytes(core_elf.write(linked(code)))
    core = tilewright.load_core(tmp_path / "k.elf")
    seen = [(step.cycle, step.text, core.register("r0")) for step in core.steps("k", r1=10)]
    assert [(cycle, value) for cycle, _, value in seen[:3]] == [(0, 0), (1, 11), (2, 13)]
    assert "ret" in seen[2][1]
    assert len(seen) == core.call("k") == 8
