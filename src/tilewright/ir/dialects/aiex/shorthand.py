"""Older shorthands for groups of flows, and logical locks and copies between tiles."""

from __future__ import annotations

from xdsl.ir import Region, SSAValue

from tilewright.ir.codecs import I8, I32, REFERENCE
from tilewright.ir.dialects.aie.array import index
from tilewright.ir.dialects.aie.streams import PortOp
from tilewright.ir.dialects.attributes import LOCK_ACTION, LockAction
from tilewright.ir.fields import attribute, operand, region
from tilewright.ir.op import Op


class SourcePort(PortOp):
    body: Region = region()
    syntax = "($tile, $bundle : $channel) $body$attrs"
    implicit_end = True


class MulticastOp(SourcePort):
    """Circuit flows from one port to each destination in the region."""

    name = "aiex.multicast"


class MultiDestOp(PortOp):
    name = "aiex.multi_dest"
    parents = (MulticastOp.name,)


class BroadcastPacketOp(SourcePort):
    """Packet flows from one port, one for each id in the region."""

    name = "aiex.broadcast_packet"


class BPIDOp(Op):
    name = "aiex.bp_id"
    ID: int = attribute(I8)
    body: Region = region()
    syntax = "($ID) $body$attrs"
    implicit_end = True


class BPDestOp(PortOp):
    name = "aiex.bp_dest"
    parents = (BPIDOp.name,)


class TokenOp(Op):
    """A lock that has no tile yet, for first-generation devices."""

    name = "aiex.token"
    value: int = attribute(I32)
    syntax = "($value)$attrs"


class UseTokenOp(Op):
    name = "aiex.useToken"
    tokenName: str = attribute(REFERENCE)
    value: int = attribute(I32)
    action: LockAction = attribute(LOCK_ACTION)
    syntax = " $tokenName($action, $value)$attrs"


class MemcpyOp(Op):
    """A copy between the buffers of two tiles, guarded by a token."""

    name = "aiex.memcpy"
    tokenName: str = attribute(REFERENCE)
    acqValue: int = attribute(I32)
    relValue: int = attribute(I32)
    srcTile: SSAValue = operand(index)
    srcBuf: SSAValue = operand()
    srcOffset: int = attribute(I32)
    srcLen: int = attribute(I32)
    dstTile: SSAValue = operand(index)
    dstBuf: SSAValue = operand()
    dstOffset: int = attribute(I32)
    dstLen: int = attribute(I32)
    syntax = (
        " $tokenName($acqValue, $relValue) ($srcTile : <$srcBuf, $srcOffset, $srcLen>, "
        "$dstTile : <$dstBuf, $dstOffset, $dstLen>)$attrs : ($srcBuf:type, $dstBuf:type)"
    )
