"""A device's CERT ops as control code."""

from __future__ import annotations

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from tilewright.formats.binary import WORD_MASK
from tilewright.formats.cert import code
from tilewright.ir import error, location_of
from tilewright.ir.builder import OpT, Symbols, ancestor, children, descendants
from tilewright.ir.dialects import aie, std
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.sequence.npu import table_words
from tilewright.target.control_code import target_of


def instruction_of(op: cert.InstructionOp) -> code.Instruction:
    operands = [getattr(op, name) for name in op.fields]
    if isinstance(op, cert.Write32DOp):
        flags = op.address_is_reg * code.ADDRESS_IN_REGISTER
        operands = [flags | op.value_is_reg * code.VALUE_IN_REGISTER, op.address, op.value]
    unsigned = tuple(value & WORD_MASK if isinstance(value, int) else value for value in operands)
    return code.Instruction(op.name.removeprefix("aiex.cert."), unsigned, location_of(op))


def jobs_of(page: Operation) -> list[cert.JobOp]:
    """A job outside any page is a page of its own."""
    return [page] if isinstance(page, cert.JobOp) else _only(page, cert.JobOp, "jobs")


def pages_in(scope: Operation) -> list[Operation]:
    """The pages of a device with its groups, or of a section, in the order in which they run."""
    found: list[Operation] = []
    for op in children(scope, Operation):
        if isinstance(op, cert.GroupOp):
            found += pages_in(op)
        elif isinstance(op, cert.PageOp | cert.JobOp):
            found.append(op)
    return sorted(found, key=lambda page: not configures(page))


def configures(page: Operation) -> bool:
    return any(cert.CONFIGURES in job.attributes for job in jobs_of(page))


def controller_of(page: Operation) -> int:
    group = ancestor(page, cert.GroupOp)
    placement = page.placement if isinstance(page, cert.PageOp) else None
    if group and placement not in (None, group.group_id):
        raise error(page, f"this page is placed on uC {placement}, in the group of another")
    return group.group_id if group else placement or 0


class Encoder:
    """Fills `code` with the chains and tables that the pages given to it use."""

    def __init__(self, device: aie.DeviceOp) -> None:
        self.code = code.ControlCode(target_of(device.target), device.target.columns)
        self.symbols = Symbols(device)

    def page(self, page: Operation) -> code.Page:
        return [self.job(job) for job in jobs_of(page)]

    def job(self, job: cert.JobOp) -> code.Job:
        steps = _only(job, cert.InstructionOp, "steps")
        return code.Job(job.job_id, [self._step(op) for op in steps], location_of(job))

    def _step(self, op: cert.InstructionOp) -> code.Instruction:
        instruction = instruction_of(op)
        if table := instruction.patched_table:
            self._table(op, table)
        if (name := instruction.chain) and name not in self.code.chains:
            chain = self.symbols.need(op, name, cert.ChainOp)
            descriptors = _only(chain, cert.DescriptorOp, "descriptors")
            self.code.chains[name] = [self._descriptor(each) for each in descriptors]
        return instruction

    def _descriptor(self, op: cert.DescriptorOp) -> code.Descriptor:
        self._table(op, op.remote_address)
        address = op.local_address & WORD_MASK
        return code.Descriptor(op.remote_address, address, op.length, op.next_bd)

    def _table(self, user: Operation, name: str) -> None:
        if name not in self.code.tables:
            table = self.symbols.need(user, name, std.GlobalOp)
            if not isinstance(table.type.element_type, IntegerType):
                raise error(user, f"'{name}' holds {table.type.element_type}, and not 32-bit words")
            self.code.tables[name] = table_words(user, table)


def _only(parent: Operation, kind: type[OpT], what: str) -> list[OpT]:
    for op in children(parent, Operation):
        if not isinstance(op, kind | aie.EndOp):
            raise error(op, f"{op.name} cannot stand in {parent.name}, which holds only {what}")
    return children(parent, kind)


def control_code_of(device: aie.DeviceOp) -> code.ControlCode:
    encoder = Encoder(device)
    for page in pages_in(device):
        encoder.code.pages.setdefault(controller_of(page), []).append(encoder.page(page))
    for section in descendants(device, cert.SectionOp):
        encoder.code.sections[section.sym_name] = [encoder.page(p) for p in pages_in(section)]
    for load in descendants(device, cert.LoadPdiOp):
        if load.symbol not in encoder.code.sections:
            raise error(load, f"there is no {cert.SectionOp.name} named '{load.symbol}'")
    return encoder.code
