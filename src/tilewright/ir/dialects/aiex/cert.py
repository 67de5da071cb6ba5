"""CERT control code: pages of cooperatively scheduled jobs, run by a microcontroller (uC)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Region
from xdsl.parser import Parser

from tilewright.ir import codecs
from tilewright.ir.codecs import BOOL, FLAG, I32, NATURAL, REFERENCE, SYMBOL, U32, Codec
from tilewright.ir.fields import attribute, region
from tilewright.ir.op import Op
from tilewright.target import control_code

CONFIGURES = "cert.configure"
"""Marks the job that configures the array, which runs before all others."""
GENERATED_CONFIGURATION = "aie.generated_configure"
"""Marks the sequence that a pass made from a device's configuration, whatever its name."""

_REGISTER = codecs.integer(32, low=0, high=control_code.REGISTERS - 1)
_BYTE = codecs.integer(32, low=0, high=0xFF)
_HALF_WORD = codecs.integer(32, low=0, high=0xFFFF)


def _barrier(prefix: str, count: int) -> Codec:
    """Printed as in assembly; the plain number is the older spelling."""
    named = codecs.enum({number: (f"{prefix}{number}", number) for number in range(count)})

    def parse(parser: Parser) -> Any:
        number = NATURAL.parse(parser)
        return named.parse(parser) if number is None else number

    return replace(named, parse=parse)


def _argument() -> Codec:
    """Unsigned. The older, signed form spelled the code's own address as -1."""
    unsigned = codecs.integer(16, unsigned=True)

    def parse(parser: Parser) -> Any:
        number = I32.parse(parser)
        return control_code.OWN_ADDRESS if number == -1 else number

    def decode(attr: Attribute) -> Any:
        older = isinstance(attr, IntegerAttr) and attr.value.data == -1
        return control_code.OWN_ADDRESS if older else unsigned.decode(attr)

    return replace(unsigned, parse=parse, decode=decode)


class GroupOp(Op):
    """What stands inside runs on the uC with this number."""

    name = "aiex.cert.attach_to_group"
    group_id: int = attribute(I32)
    body: Region = region()
    syntax = "($group_id) $body$attrs"
    parents = ("aie.device",)
    implicit_end = True


class SectionOp(Op):
    """Pages that run only when a `load_pdi` or a `preempt` names them."""

    name = "aiex.cert.section"
    sym_name: str = attribute(SYMBOL)
    body: Region = region()
    syntax = " $sym_name $body$attrs"
    parents = ("aie.device", GroupOp.name)
    implicit_end = True


class PageOp(Op):
    """Jobs that take turns. The next page starts when they have all ended."""

    name = "aiex.cert.page"
    placement: int | None = attribute(I32, default=None)
    body: Region = region()
    syntax = " $body$attrs"
    parents = (*SectionOp.parents, SectionOp.name)
    implicit_end = True


class JobOp(Op):
    """Runs until it waits or yields. Its id is a label; jobs start in the order of the text."""

    name = "aiex.cert.job"
    job_id: int = attribute(_HALF_WORD)
    body: Region = region()
    syntax = "($job_id) $body$attrs"
    parents = (*PageOp.parents, PageOp.name)
    implicit_end = True


class ChainOp(Op):
    """Descriptors for the uC's own DMA, which copies tables of words into the array."""

    name = "aiex.cert.uc_dma_chain"
    sym_name: str | None = attribute(SYMBOL, default=None)
    body: Region = region()
    syntax = "[[ $sym_name]] $body$attrs"
    parents = ("aie.device",)
    implicit_end = True


class DescriptorOp(Op):
    name = "aiex.cert.uc_dma_bd"
    remote_address: str = attribute(REFERENCE)
    local_address: int = attribute(I32)
    length: int = attribute(NATURAL)
    next_bd: bool = attribute(BOOL)
    syntax = " $remote_address, $local_address, $length, $next_bd$attrs"
    parents = (ChainOp.name,)


class InstructionOp(Op):
    """A step of a job. Its fields are the assembler's operands, in order."""

    parents = (JobOp.name,)
    may_wait: ClassVar[bool] = True
    """Whether another job may get a turn here."""

    def reads(self) -> tuple[int, ...]:
        """The uC's registers that it needs."""
        return ()

    def writes(self) -> int | None:
        return None


class _Immediate(InstructionOp):
    may_wait = False


class Write32Op(_Immediate):
    name = "aiex.cert.write32"
    address: int = attribute(U32)
    value: int = attribute(U32)
    syntax = "($address, $value)$attrs"


class MaskWrite32Op(_Immediate):
    name = "aiex.cert.maskwrite32"
    address: int = attribute(U32)
    mask: int = attribute(U32)
    value: int = attribute(U32)
    syntax = "($address, $mask, $value)$attrs"


class Poll32Op(InstructionOp):
    name = "aiex.cert.poll32"
    address: int = attribute(U32)
    value: int = attribute(U32)
    syntax = Write32Op.syntax


class MaskPoll32Op(InstructionOp):
    name = "aiex.cert.maskpoll32"
    address: int = attribute(U32)
    mask: int = attribute(U32)
    value: int = attribute(U32)
    syntax = MaskWrite32Op.syntax


class Write32DOp(_Immediate):
    """A write whose address, value or both may be the number of a register that holds it."""

    name = "aiex.cert.write32_d"
    address: int = attribute(U32)
    value: int = attribute(U32)
    address_is_reg: bool = attribute(FLAG, default=False)
    value_is_reg: bool = attribute(FLAG, default=False)
    syntax = Write32Op.syntax

    def reads(self) -> tuple[int, ...]:
        return (self.address,) * self.address_is_reg + (self.value,) * self.value_is_reg


class Read32Op(_Immediate):
    name = "aiex.cert.read32"
    value: int = attribute(_REGISTER)
    address: int = attribute(U32)
    syntax = "($value, $address)$attrs"

    def writes(self) -> int:
        return self.value


class Read32DOp(_Immediate):
    name = "aiex.cert.read32_d"
    address: int = attribute(_REGISTER)
    value: int = attribute(_REGISTER)
    syntax = Write32Op.syntax

    def reads(self) -> tuple[int, ...]:
        return (self.address,)

    def writes(self) -> int:
        return self.value


class _Assignment(_Immediate):
    dest: int = attribute(_REGISTER)
    value: int = attribute(U32)
    syntax = "($dest, $value)$attrs"

    def writes(self) -> int:
        return self.dest


class MovOp(_Assignment):
    name = "aiex.cert.mov"


class AddOp(_Assignment):
    name = "aiex.cert.add"

    def reads(self) -> tuple[int, ...]:
        return (self.dest,)


class ApplyOffsetOp(_Immediate):
    """Adds the address of argument `offset` to the shim descriptors at the start of a table."""

    name = "aiex.cert.apply_offset_57"
    symbol: str = attribute(REFERENCE)
    num_entries: int = attribute(codecs.integer(16, unsigned=True, low=1, high=0xFFFF))
    offset: int = attribute(_argument())
    syntax = "($symbol, $num_entries, $offset)$attrs"


class PushAndWaitOp(InstructionOp):
    name = "aiex.cert.uc_dma_write_des_sync"
    symbol: str = attribute(REFERENCE)
    syntax = "($symbol)$attrs"


class PushOp(InstructionOp):
    """Starts a chain, and leaves a handle on it in a register."""

    name = "aiex.cert.uc_dma_write_des"
    wait_handle: int = attribute(_REGISTER)
    symbol: str = attribute(REFERENCE)
    syntax = "($wait_handle, $symbol)$attrs"

    def writes(self) -> int:
        return self.wait_handle


class WaitDmaOp(InstructionOp):
    name = "aiex.cert.wait_uc_dma"
    wait_handle: int = attribute(_REGISTER)
    syntax = "($wait_handle)$attrs"

    def reads(self) -> tuple[int, ...]:
        return (self.wait_handle,)


class WaitTokensOp(InstructionOp):
    name = "aiex.cert.wait_tcts"
    tile_id: int = attribute(_HALF_WORD)
    channel_id: int = attribute(_BYTE)
    target_tcts: int = attribute(_BYTE)
    syntax = "($tile_id, $channel_id, $target_tcts)$attrs"


class LocalBarrierOp(InstructionOp):
    name = "aiex.cert.local_barrier"
    local_barrier_id: int = attribute(_barrier("lb", control_code.LOCAL_BARRIERS))
    num_participants: int = attribute(_BYTE)
    syntax = "($local_barrier_id, $num_participants)$attrs"


class RemoteBarrierOp(InstructionOp):
    """Meets one job on each uC whose bit is in the mask."""

    name = "aiex.cert.remote_barrier"
    remote_barrier_id: int = attribute(_barrier("rb", control_code.REMOTE_BARRIERS))
    party_mask: int = attribute(I32)
    syntax = "($remote_barrier_id, $party_mask)$attrs"


class LoadPdiOp(InstructionOp):
    """Runs a section, unless `pdi_id` is that of the last load."""

    name = "aiex.cert.load_pdi"
    pdi_id: int = attribute(U32)
    symbol: str = attribute(REFERENCE)
    syntax = "($pdi_id, $symbol)$attrs"


class PreemptOp(InstructionOp):
    name = "aiex.cert.preempt"
    id: int = attribute(_HALF_WORD)
    save_section: str = attribute(REFERENCE)
    restore_section: str = attribute(REFERENCE)
    syntax = "($id, $save_section, $restore_section)$attrs"


class ReleaseAcquireOp(InstructionOp):
    """Releases a lock and waits to acquire it again, each by the address of the request."""

    name = "aiex.cert.rel_acq_sync"
    rel_address: int = attribute(U32)
    acq_address: int = attribute(U32)
    syntax = "($rel_address, $acq_address)$attrs"


class SleepOp(_Immediate):
    """Holds up the whole uC for `target` microseconds."""

    name = "aiex.cert.sleep"
    target: int = attribute(U32)
    syntax = "($target)$attrs"


class SaveTimeOp(_Immediate):
    """Adds the time to the firmware's log, under the label `unq_id`."""

    name = "aiex.cert.save_timestamps"
    unq_id: int = attribute(U32)
    syntax = "($unq_id)$attrs"


class SaveRegisterOp(_Immediate):
    """Adds a word of the array to the firmware's log, under the label `unq_id`."""

    name = "aiex.cert.save_register"
    address: int = attribute(U32)
    unq_id: int = attribute(U32)
    syntax = "($address, $unq_id)$attrs"


class YieldOp(InstructionOp):
    name = "aiex.cert.yield"


class NopOp(InstructionOp):
    name = "aiex.cert.nop"
