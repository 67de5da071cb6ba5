"""The operations of AIE2P's vector units."""

from tilewright.isa.builtins import (
    BF16,
    BFP16,
    F32,
    I4,
    I8,
    I16,
    I32,
    I64,
    WORD,
    Builtin,
    BuiltinTable,
    Product,
    Unit,
    common_builtins,
    conversions,
    convolution,
    elementwise,
    matrix,
    mode,
    packings,
    transposed,
)

_FLOAT = F32 * 1

BUILTINS = BuiltinTable(
    builtins=(
        *conversions(
            *((I8, I32, 32), (I8, I32, 64), (I16, I32, 16), (I16, I32, 32)),
            *((I16, I64, 16), (I16, I64, 32), (I32, I64, 8), (I32, I64, 16)),
            *((BF16, F32, 16), (BF16, F32, 32)),
        ),
        *packings(512, 1024),
        *common_builtins(2048),
        *(
            Builtin("to_blocks", BFP16 * 64, (F32 * 64,), Unit.ROUNDER, ("rounding",), size)
            for size in (8, 16)
        ),
        Builtin("exp2", BF16 * 16, (F32 * 16,), Unit.ALU),
        Builtin("tanh", BF16 * 16, (F32 * 16,), Unit.ALU),
        Builtin("inverse", _FLOAT, (_FLOAT,), Unit.FUNCTION),
        Builtin("inverse_sqrt", _FLOAT, (_FLOAT,), Unit.FUNCTION),
        Builtin("sqrt", _FLOAT, (_FLOAT,), Unit.FUNCTION),
        Builtin("float_to_fixed", WORD, (_FLOAT, WORD), Unit.FUNCTION),
        Builtin("fixed_to_float", _FLOAT, (WORD, WORD), Unit.FUNCTION),
    ),
    products=(
        # Peano unpacks the 4-bit factor and multiplies twice, so this has no known mode.
        Product(matrix(4, 16, 16), I8 * 64, I4 * 256, I32),
        Product(matrix(8, 8, 8), I8 * 64, I8 * 64, I32, mode(0, 1, 0)),
        Product(elementwise(64), I8 * 64, I8 * 64, I32, mode(0, 1, 1)),
        Product(elementwise(64, 2), I8 * 128, I8 * 128, I32, mode(0, 1, 1)),
        Product(convolution(8, 8, 8), I8 * 128, I8 * 64, I32, mode(0, 1, 2)),
        Product(convolution(64, 8), I8 * 128, I8 * 64, I32, mode(0, 1, 4)),
        Product(matrix(4, 8, 16), I8 * 64, I8 * 128, I32, mode(0, 1, 6)),
        Product(matrix(8, 4, 8), I16 * 32, I8 * 64, I32, mode(0, 2, 0)),
        Product(matrix(4, 4, 4, 4), I16 * 64, I8 * 64, I32, mode(0, 2, 1)),
        Product(matrix(8, 2, 8), I16 * 32, I16 * 32, I32, mode(0, 3, 0)),
        Product(elementwise(64), I16 * 64, I16 * 64, I32, mode(0, 3, 1)),
        Product(matrix(4, 2, 8), I32 * 16, I16 * 32, I64, mode(1, 0, 0)),
        Product(matrix(4, 8, 8), I16 * 32, I8 * 64, I64, mode(1, 2, 0)),
        Product(matrix(4, 4, 8), I16 * 32, I16 * 32, I64, mode(1, 3, 0)),
        Product(elementwise(32), I16 * 32, I16 * 32, I64, mode(1, 3, 2)),
        Product(elementwise(32, 2), I16 * 64, I16 * 64, I64, mode(1, 3, 2)),
        Product(convolution(32, 4), I16 * 64, I16 * 32, I64, mode(1, 3, 3)),
        Product(convolution(4, 4, 8), I16 * 64, I16 * 32, I64, mode(1, 3, 1)),
        Product(elementwise(32), BF16 * 32, BF16 * 32, F32, mode(2, 3, 1)),
        Product(elementwise(64), BF16 * 64, BF16 * 64, F32, mode(2, 3, 1)),
        Product(transposed(8, 8, 8), BFP16 * 64, BFP16 * 64, F32, mode(2, 1, 0)),
        # These modes are those that the same shapes have on AIE2PS or AIE2.
        Product(transposed(4, 8, 16), BFP16 * 64, BFP16 * 128, F32, mode(2, 1, 6)),
        Product(transposed(8, 16, 8), I8 * 128, I8 * 128, I32, mode(0, 1, 5)).sparse(),
        Product(transposed(4, 16, 8), I16 * 64, I8 * 128, I64, mode(1, 2, 2)).sparse(),
        Product(transposed(4, 8, 8), I16 * 32, I16 * 64, I64, mode(1, 3, 5)).sparse(),
    ),
    accumulator_bits=2048,
    shuffle_modes=56,
    table_run=32,
    multiplier_latency=6,
    sum_stage=4,
    access_bytes=64,
)
