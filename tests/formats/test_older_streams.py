import pytest

from tilewright.diagnostics import InputError
from tilewright.formats.binary import pack_words
from tilewright.formats.transaction import (
    AddressPatch,
    MaskPoll,
    Sync,
    Transaction,
    is_transaction,
    stream_size,
)
from tilewright.target import BlockWrite, MaskWrite, Write

BODY = [
    *(0, 0x1D204, 7),
    *(1, 0x1D000, 20, 5, 6),
    *(3, 0x1D200, 0x300, 0xF00),
    *(4, 0x1D220, 1, 3),
    *(0x81, 24, 0x1D004, 2, 64, 0),
    *(0x80, 16, 0x00020001, 0x01010100),
]
UNPADDED = [0x06030001, 0x104, 6, 16 + 4 * len(BODY), *BODY]
OPS = (
    Write(0x1D204, 7),
    BlockWrite(0x1D000, (5, 6)),
    MaskWrite(0x1D200, 0x300, 0xF00),
    MaskPoll(0x1D220, 1, 3),
    AddressPatch(0x1D004, 2, 64),
    Sync(2, 0, 1, 1),
)
PROLOGUE = [0x11, 0x01000405, 0x01000100, 0x0B590100, *[0x55FF] * 13]


def test_version_1_0_has_the_ops_of_0_1():
    stream = Transaction.from_bytes(pack_words(UNPADDED))
    assert (tuple(stream.ops), stream.family, stream.columns) == (OPS, "npu1", 4)


@pytest.mark.parametrize("layout", ["{:08X}\n", "{:08x}\r\n", "0x{:08x}\n\n"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_hexadecimal_text_reads_as_its_words(layout, mark):
    text = mark + "".join(map(layout.format, UNPADDED)).encode()
    assert is_transaction(text) and tuple(Transaction.from_bytes(text).ops) == OPS


def test_the_ops_after_a_prologue_name_their_tile_and_argument():
    descriptor = [256, 32, 0, 0, 0, 0, 0, 1 << 25]
    words = [*PROLOGUE, 0x02010300, 0x2C00, 9, 0x06010123, 0, *descriptor, 0x03010000, 0x00010100]
    data = pack_words(words) + bytes(64)
    assert stream_size(data) == len(data)
    assert tuple(Transaction.from_bytes(data).ops) == (
        Write(0x2302C00, 9),
        BlockWrite(0x201D060, tuple(descriptor)),
        AddressPatch(0x201D064, 2, 32),
        Sync(1, 0, 0, 0),
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*UNPADDED[:4], 9, *BODY[1:]], "op 0 has the unknown opcode 9"),
        ([0x06030001, 0x104, 2, 28, 0, 4, 7], "op 1 of 2 does not fit"),
        ([*PROLOGUE, 0x07000000], "word 17 has the unknown opcode 7"),
        ([*PROLOGUE, 0x06000100, 0], "cut short"),
    ],
)
def test_a_damaged_stream_says_where(words, message):
    with pytest.raises(InputError, match=message):
        Transaction.from_bytes(pack_words(words))
