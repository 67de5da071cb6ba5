"""The `aiex.npu` ops: what the NPU's controller can be told to do, at or near one word each."""

from __future__ import annotations

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue
from xdsl.parser import Parser

from tilewright.ir.codecs import BOOL, DENSE_I32, FLAG, I32, I64, REFERENCE, U8, U32, U64
from tilewright.ir.dialects.attributes import DIRECTION, PACKET, Packet, keywords
from tilewright.ir.fields import Scalar, attribute, mixed, operand, optional_operand, scalar
from tilewright.ir.op import Op
from tilewright.ir.syntax import Parsed
from tilewright.target import Direction

EXPAND_MODE = keywords(("none", "write32", "ctrlpkt"))
SCRATCHPAD_FUNCTIONS = ("mul", "incr", "decr")


class NpuDmaMemcpyNdOp(Op):
    """One transfer between a host buffer and a named shim channel, with descriptor `id`.

    Offsets, sizes and strides count elements, outermost first.
    """

    name = "aiex.npu.dma_memcpy_nd"
    memref: SSAValue = operand()
    offsets: tuple[Scalar, ...] = mixed()
    sizes: tuple[Scalar, ...] = mixed()
    strides: tuple[Scalar, ...] = mixed()
    metadata: str = attribute(REFERENCE)
    id: int = attribute(I64)
    packet: Packet | None = attribute(PACKET, default=None)
    issue_token: bool = attribute(BOOL, default=False)
    d0_zero_before: int = attribute(I64, default=0)
    d1_zero_before: int = attribute(I64, default=0)
    d2_zero_before: int = attribute(I64, default=0)
    d0_zero_after: int = attribute(I64, default=0)
    d1_zero_after: int = attribute(I64, default=0)
    d2_zero_after: int = attribute(I64, default=0)
    burst_length: int = attribute(I64, default=0)
    offset_parameter: str | None = attribute(REFERENCE, default=None)
    offset_state_table_idx: int | None = attribute(U8, default=None)
    syntax = "($memref$offsets$sizes$strides[[, packet = $packet]])$attrs : $memref:type"
    older_syntax = (syntax.replace("($memref", "($coordinates()$memref"),)

    @classmethod
    def parse_coordinates(cls, parser: Parser, parsed: Parsed) -> None:
        """Until 2025 a column and a row came first. The channel's own tile is what counted."""
        for _ in range(2):
            parser.parse_integer(allow_boolean=False)
            parser.parse_punctuation(",")


class NpuDmaWaitOp(Op):
    """Waits for a token from a named shim channel."""

    name = "aiex.npu.dma_wait"
    symbol: str = attribute(REFERENCE)


class NpuWriteRTPOp(Op):
    """Writes one 32-bit element of a named buffer."""

    name = "aiex.npu.rtp_write"
    buffer: str = attribute(REFERENCE)
    index: int = attribute(U32)
    value: Scalar = scalar()
    syntax = "($buffer, $index, $value)$attrs : $value:type"
    older_syntax = ("($buffer, $index, $value)$attrs",)


class NpuPushQueueOp(Op):
    """Queues the chain that starts at `bd_id` on a channel, to run `repeat_count` + 1 times."""

    name = "aiex.npu.push_queue"
    column: int = attribute(I32)
    row: int = attribute(I32)
    direction: Direction = attribute(DIRECTION)
    channel: int = attribute(I32)
    issue_token: bool = attribute(BOOL)
    repeat_count: Scalar = scalar()
    bd_id: Scalar = scalar()
    syntax = (
        "($column, $row, $direction : $channel) bd_id $bd_id repeat $repeat_count$attrs"
        " : $bd_id:type, $repeat_count:type"
    )
    older_syntax = ("($column, $row, $direction : $channel)$attrs",)


class NpuWrite32Op(Op):
    """Writes a word. The address counts from `buffer`, or from the tile at `column` and `row`."""

    name = "aiex.npu.write32"
    address: Scalar = scalar()
    value: Scalar = scalar()
    buffer: str | None = attribute(REFERENCE, default=None)
    column: int | None = attribute(I32, default=None)
    row: int | None = attribute(I32, default=None)
    syntax = "($address, $value)$attrs : $address:type, $value:type"
    older_syntax = ("$attrs",)


class NpuMaskWrite32Op(Op):
    """Writes the bits of `mask` in a word, addressed as by `aiex.npu.write32`."""

    name = "aiex.npu.maskwrite32"
    address: Scalar = scalar()
    value: Scalar = scalar()
    mask: Scalar = scalar()
    buffer: str | None = attribute(REFERENCE, default=None)
    column: int | None = attribute(I32, default=None)
    row: int | None = attribute(I32, default=None)
    syntax = "($address, $value, $mask)$attrs : $address:type, $value:type, $mask:type"
    older_syntax = ("$attrs",)


class NpuMaskPollOp(Op):
    """Waits until the bits of `mask` in a word, addressed as by a write, equal `value`."""

    name = "aiex.npu.maskpoll"
    address: Scalar = scalar()
    value: Scalar = scalar()
    mask: Scalar = scalar()
    buffer: str | None = attribute(REFERENCE, default=None)
    column: int | None = attribute(I32, default=None)
    row: int | None = attribute(I32, default=None)
    syntax = NpuMaskWrite32Op.syntax


class NpuBlockWriteOp(Op):
    """Writes the words of a constant global, addressed as by `aiex.npu.write32`."""

    name = "aiex.npu.blockwrite"
    address: int = attribute(U32)
    data: SSAValue = operand()
    buffer: str | None = attribute(REFERENCE, default=None)
    column: int | None = attribute(I32, default=None)
    row: int | None = attribute(I32, default=None)
    syntax = "($data)$attrs : $data:type"


class NpuSyncOp(Op):
    """Waits for a token from one channel of each tile in a rectangle."""

    name = "aiex.npu.sync"
    column: Scalar = scalar()
    row: Scalar = scalar()
    direction: Scalar = scalar()
    channel: Scalar = scalar()
    column_num: Scalar = scalar(default=1)
    row_num: Scalar = scalar(default=1)
    syntax = (
        "($column, $row, $direction, $channel, $column_num, $row_num)$attrs : $column:type, "
        "$row:type, $direction:type, $channel:type, $column_num:type, $row_num:type"
    )
    older_syntax = ("$attrs",)


class NpuAddressPatchOp(Op):
    """Writes at `addr` the device address of a host buffer, plus a number of bytes."""

    name = "aiex.npu.address_patch"
    addr: int = attribute(U32)
    addr_val: SSAValue | None = optional_operand(i32)
    arg_idx: int = attribute(I32)
    arg_plus: Scalar = scalar()
    syntax = "($arg_plus : $arg_plus:type)[[ addr $addr_val : $addr_val:type]]$attrs"
    older_syntax = ("$attrs",)


class NpuAssertBdFieldOp(Op):
    """Refuses to build the instructions if a run-time value is above what its field holds."""

    name = "aiex.npu.assert_bd_field"
    value: Scalar = scalar()
    max: int = attribute(I32)
    syntax = "($value)$attrs : $value:type"


class NpuAssertBdDivisibleOp(Op):
    """Refuses to build the instructions if a run-time value is not whole words."""

    name = "aiex.npu.assert_bd_divisible"
    value: Scalar = scalar()
    divisor: int = attribute(I32)
    allow_unit: bool = attribute(FLAG, default=False)
    syntax = "($value)$attrs : $value:type"


class NpuPreemptOp(Op):
    """A point at which another context may take the device."""

    name = "aiex.npu.preempt"
    level: int = attribute(U8)


class NpuCreateScratchpadOp(Op):
    """Copies the host's table of parameters to the controller."""

    name = "aiex.npu.create_scratchpad"
    size: int = attribute(U32)
    usage_type: int = attribute(U8, default=0)


class NpuUpdateFromScratchpadOp(Op):
    """Adds a function of one parameter to a pair of registers."""

    name = "aiex.npu.update_from_scratchpad"
    state_table_idx: int = attribute(U8)
    func: str = attribute(keywords(SCRATCHPAD_FUNCTIONS), default="incr")
    func_arg: int = attribute(U32, default=0)
    address: int = attribute(U32)
    buffer: str | None = attribute(REFERENCE, default=None)
    column: int | None = attribute(I32, default=None)
    row: int | None = attribute(I32, default=None)
    syntax = "[[<$func>]]$attrs"


class NpuControlPacketOp(Op):
    """A packet that writes or reads registers through the stream network."""

    name = "aiex.control_packet"
    address: int = attribute(U32)
    length: int | None = attribute(I32, default=None)
    opcode: int = attribute(I32)
    stream_id: int = attribute(I32)
    data: tuple[int, ...] | None = attribute(DENSE_I32, default=None)


class NpuWriteBdOp(Op):
    """Writes a buffer descriptor, given as the raw values of its fields."""

    name = "aiex.npu.writebd"
    column: int = attribute(I32)
    bd_id: int = attribute(I32)
    buffer_length: int = attribute(I32)
    buffer_offset: int = attribute(I32)
    enable_packet: int = attribute(I32)
    out_of_order_id: int = attribute(I32)
    packet_id: int = attribute(I32)
    packet_type: int = attribute(I32)
    d0_size: int = attribute(I32)
    d0_stride: int = attribute(I32)
    d1_size: int = attribute(I32)
    d1_stride: int = attribute(I32)
    d2_size: int = attribute(I32)
    d2_stride: int = attribute(I32)
    iteration_current: int = attribute(I32)
    iteration_size: int = attribute(I32)
    iteration_stride: int = attribute(I32)
    next_bd: int = attribute(I32)
    row: int = attribute(I32)
    use_next_bd: int = attribute(I32)
    valid_bd: int = attribute(I32)
    lock_rel_val: int = attribute(I32)
    lock_rel_id: int = attribute(I32)
    lock_acq_enable: int = attribute(I32)
    lock_acq_val: int = attribute(I32)
    lock_acq_id: int = attribute(I32)
    d0_zero_before: int = attribute(I32)
    d1_zero_before: int = attribute(I32)
    d2_zero_before: int = attribute(I32)
    d0_zero_after: int = attribute(I32)
    d1_zero_after: int = attribute(I32)
    d2_zero_after: int = attribute(I32)
    burst_length: int = attribute(I32, default=0)


class NpuLoadPdiOp(Op):
    """Configures the array anew, as the device `device_ref` or from the PDI numbered `id`."""

    name = "aiex.npu.load_pdi"
    device_ref: str | None = attribute(REFERENCE, default=None)
    id: int = attribute(I32, default=0)
    size: int = attribute(I32, default=0)
    address: int = attribute(U64, default=0)
    expand_mode: str | None = attribute(EXPAND_MODE, default=None)
