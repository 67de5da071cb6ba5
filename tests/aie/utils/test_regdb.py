from aie.ir import Module
from aie.utils import regdb
from tests.support.compiler import design


def test_an_address_and_a_name_lead_to_each_other():
    decoder = regdb.AIEAddressDecoder()
    address = decoder.encode_address(3, 4, "Lock2_value")
    assert address == 3 << 25 | 4 << 20 | 0x1F020
    found = decoder.parse_address(address)
    assert (found["col"], found["row"], found["module"]) == (3, 4, "memory")
    assert decoder.parse_address(1 << 20 | 0x7FFFC)["register"] == "DataMemory+0x7FFFC"
    assert decoder.parse_address(0x100)["register"] == "unknown"
    assert decoder.encode_address(0, 0, "Core_Control") is None


def test_a_masked_write_is_described_by_the_fields_that_it_changes():
    write = "aiex.npu.maskwrite32 {address = 0x32000 : ui32, column = 1 : i32, row = 3 : i32, "
    write += "value = 2 : ui32, mask = 2 : ui32}"
    module = Module.parse(design(f"aie.runtime_sequence() {{ {write} }}"))
    assert regdb.MLIRModuleAnnotator().annotate_module(module) == 1
    assert 'Name: Core_Control | Mask 0x2, Value 0x2: Reset=1"' in str(module)


def test_the_command_finds_a_register_or_says_that_there_is_none(capsys):
    assert regdb.main(["--col", "0", "--row", "2", "-r", "Core_Control", "-b"]) == 0
    assert "0x232000" in capsys.readouterr().out
    assert regdb.main(["--col", "0", "--row", "2", "-r", "Nothing"]) == 2
