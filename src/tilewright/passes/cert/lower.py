"""Runtime sequences, already lowered to register writes, as CERT jobs."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation

from tilewright.diagnostics import Diagnostic
from tilewright.formats import transaction as txn
from tilewright.ir import error, note, warning
from tilewright.ir.builder import Builder, Symbols, ancestor, body_of, children, descendants, erase
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, aiex, std
from tilewright.ir.dialects.aiex import cert
from tilewright.passes.canonicalize import fold
from tilewright.passes.cert.chains import merge_chains, references
from tilewright.passes.cert.plan import (
    Block,
    Plan,
    Sum,
    add_parameter,
    add_patch,
    first_parameter,
    split,
)
from tilewright.passes.sequence.devices import materialize_sequences
from tilewright.passes.sequence.encode import instructions_of
from tilewright.passes.sequence.npu import new_table, table_words
from tilewright.target import BlockWrite, MaskWrite, Tile, Write
from tilewright.target import control_code as facts

_CONFIGURING_JOB = 1
_MEMORY_TILE_LEVEL = 1  # The most that a preemption point can ask CERT to keep.


def lower_to_cert(module: ModuleOp, device_name: str = "main") -> list[Diagnostic]:
    """Makes a job of each sequence of one device, and a section of each design that they load."""
    device = Symbols(module).find(device_name, aie.DeviceOp)
    if device is None:
        raise error(module, f"there is no device '{device_name}'", help="set device-name")
    materialize_sequences(module)
    merge_chains(device)  # The new ones wait until the pages are cut, since none can cut a chain.
    lowering = _Lowering(module, device)
    lowering.run()
    return lowering.warnings


class _Lowering:
    def __init__(self, module: ModuleOp, device: aie.DeviceOp) -> None:
        self.device, self.designs, self.symbols = device, Symbols(module), Symbols(device)
        self.loaded: list[aie.DeviceOp] = []
        self.warnings: list[Diagnostic] = []
        points = (op.id + 1 for op in descendants(device, cert.PreemptOp))
        self.point_ids = itertools.count(max(points, default=0))
        taken = (job.job_id for job in descendants(device, cert.JobOp))
        self.job_ids = itertools.count(max(_CONFIGURING_JOB, *taken, 0) + 1)

    def run(self) -> None:
        sequences = children(self.device, aie.RuntimeSequenceOp)
        configuration = _configuration(self.device)
        plans = [(op, self._plan(op)) for op in sequences]
        sections = [(design, self._plan(_loaded(design))) for design in self.loaded]
        if not plans:
            return
        names = {
            step.name for _, plan in plans + sections for _, step in plan if isinstance(step, Block)
        }
        data = _Data(self.device, self.loaded, names)
        for op, plan in plans:
            job = _job(_CONFIGURING_JOB if op is configuration else next(self.job_ids), plan, data)
            if op is configuration:
                job.attributes[cert.CONFIGURES] = UnitAttr()
            Builder.before(op)(job)
        body = body_of(self.device)
        end = body.last_op if isinstance(body.last_op, aie.EndOp) else None
        for design, plan in sections:
            section = Builder(body, end, design)(cert.SectionOp(design.sym_name))
            page = Builder.at_end(body_of(section), design)(cert.PageOp())
            Builder.at_end(body_of(page), design)(_job(next(self.job_ids), plan, data))
        first = sequences[0].prev_op
        for replaced in (*sequences, *self.loaded):
            erase(replaced)
        assert first is not None
        data.place(before=first)

    def _plan(self, sequence: aie.RuntimeSequenceOp) -> Plan:
        plan: Plan = []
        fold(sequence)
        first = first_parameter(sequence)
        for instruction, op, _ in instructions_of(sequence, fold_window=False):
            self._check_tile(op, instruction)
            if isinstance(instruction, txn.AddressPatch):
                add_patch(plan, op, instruction)
            elif isinstance(instruction, txn.UpdateRegister):
                add_parameter(plan, op, instruction, first)
            else:
                plan += [(op, step) for step in self._steps(op, instruction)]
        return [
            (op, each)
            for op, step in plan
            for each in (step.steps() if isinstance(step, Sum) else [step])
        ]

    def _check_tile(self, op: Operation, instruction: txn.Op) -> None:
        if isinstance(op, aiex.NpuWrite32Op | aiex.NpuMaskWrite32Op) and op.buffer is None:
            assert isinstance(instruction, Write | MaskWrite)
            target = self.device.target
            if op.column is not None and isinstance(op.address, int):
                named = target.split_address(op.address & 0xFFFFFFFF)[0]
                used = target.split_address(instruction.address)[0]
                if named not in (used, (0, 0)):
                    message = f"this address lies in tile {named}, but the write goes to {used}"
                    self.warnings.append(warning(op, message))

    def _steps(self, op: Operation, instruction: txn.Op) -> Iterator[Block | cert.InstructionOp]:
        match instruction, op:
            case Write(address, value), _:
                yield cert.Write32Op(address, value)
            case MaskWrite(address, value, mask), _:
                yield cert.MaskWrite32Op(address, mask, value)
            case txn.MaskPoll(address, value, mask), _:
                yield cert.MaskPoll32Op(address, mask, value)
            case BlockWrite(address, words), aiex.NpuBlockWriteOp():
                assert isinstance(op.data.owner, memref.GetGlobalOp)
                yield from split(Block(REFERENCE.decode(op.data.owner.name_), address, [*words]))
            case txn.Sync() as sync, _:
                yield from self._waits(op, sync)
            case _, aiex.NpuLoadPdiOp() if op.device_ref:
                yield self._load(op, op.device_ref)
            case txn.Preempt(level), _:
                if level > _MEMORY_TILE_LEVEL:
                    message = f"control code keeps only the memory tiles' data, not level {level}"
                    raise error(op, message, help=f"use level {_MEMORY_TILE_LEVEL}")
                yield cert.PreemptOp(next(self.point_ids), "save", "restore")
            case txn.CreateScratchpad(), _:
                pass  # Its words are among the arguments.
            case _:
                raise error(op, f"control code has no instruction for this {op.name}")

    def _waits(self, op: Operation, sync: txn.Sync) -> Iterator[cert.InstructionOp]:
        direction = min(sync.direction, len(facts.SENDERS) - 1)
        target = self.device.target
        for column in range(sync.column, sync.column + sync.columns):
            for row in range(sync.row, sync.row + sync.rows):
                tile = Tile(column, row)
                actor = facts.actors(target, tile).get((sync.direction, sync.channel))
                if actor is None:
                    channel = f"{facts.SENDERS[direction]} {sync.channel} of tile {tile}"
                    raise error(op, f"a job cannot wait for tokens of channel {channel}")
                yield cert.WaitTokensOp(facts.tile_id(tile), actor, 1)

    def _load(self, op: Operation, name: str) -> cert.InstructionOp:
        design = self.designs.need(op, name, aie.DeviceOp)
        other = design if design is self.device else self.symbols.by_name.get(name)
        if other and not isinstance(other, std.GlobalOp):
            message = f"this needs a section named '{name}', but the name is taken"
            raise error(op, message, note(other, "it is defined here"))
        if design not in self.loaded:
            self.loaded.append(design)
        return cert.LoadPdiOp(self.loaded.index(design) + 1, name)


def _job(number: int, plan: Plan, data: _Data) -> cert.JobOp:
    job = cert.JobOp(number)
    for op, step in plan:
        at = Builder.at_end(body_of(job), op)
        if isinstance(step, Block):
            table = data.table(op, step)
            for argument in step.arguments:
                at(cert.ApplyOffsetOp(table, 1, argument))
            at(cert.PushAndWaitOp(data.chain(op, table, step)))
        else:
            assert not isinstance(step, Sum)
            at(step)
    return job


class _Data:
    """The tables and chains of the new jobs. A table keeps its name and its place if it can."""

    def __init__(
        self,
        device: aie.DeviceOp,
        sections: list[aie.DeviceOp],
        wanted: set[str],
    ) -> None:
        self.device, self.names, self.wanted = device, Symbols(device).by_name, wanted
        self.suffixes: dict[str, Iterator[int]] = defaultdict(itertools.count)
        self.made: list[Operation] = []
        self.tables: dict[tuple[str, tuple[int, ...]], str] = {}
        self.spare: dict[str, std.GlobalOp] = {}  # Only the sequences use these.
        uses = list(references(device))
        lasting = {name for op, _, name in uses if not ancestor(op, aie.RuntimeSequenceOp)}
        used, displaced = {name for _, _, name in uses}, {op.sym_name for op in sections}
        self.names = {op.sym_name: op for op in sections} | self.names
        for table in children(device, std.GlobalOp):
            name = table.sym_name
            if name in displaced:
                table.sym_name = self._numbered(name, table)
                for op, key in ((op, key) for op, key, other in uses if other == name):
                    op.properties[key] = REFERENCE.encode(table.sym_name)
            if name in used and name not in lasting:
                self.spare[name] = table
            elif name in used and name in wanted:
                self.tables[name, table_words(table, table)] = table.sym_name

    def _numbered(self, stem: str, op: Operation) -> str:
        candidates = (f"{stem}_{number}" for number in self.suffixes[stem])
        name = next(n for n in candidates if n not in self.names and n not in self.wanted)
        self.names[name] = op
        return name

    def table(self, origin: Operation, block: Block) -> str:
        """A patch adds to the table itself, so a patched table is never shared."""
        key = (block.name, tuple(block.words))
        if not block.arguments and key in self.tables:
            return self.tables[key]
        table = new_table(block.name, block.words)
        table.location = origin.location
        if aie.device_of(origin) is self.device and (old := self.spare.pop(block.name, None)):
            table.sym_name = old.sym_name
            Builder.before(old).place(table)
            erase(old)
        else:
            if self.names.setdefault(block.name, table) is not table:
                table.sym_name = self._numbered(block.name, table)
            self.made.append(table)
        if not block.arguments:
            self.tables[key] = table.sym_name
        return table.sym_name

    def chain(self, origin: Operation, table: str, block: Block) -> str:
        name = self._numbered("chain", origin)
        chain = cert.ChainOp(name)
        chain.location = origin.location
        descriptor = cert.DescriptorOp(
            table, block.address, block.length or len(block.words), False
        )
        Builder.at_end(body_of(chain), origin)(descriptor)
        self.made.append(chain)
        return name

    def place(self, before: Operation) -> None:
        self.made.sort(key=lambda op: isinstance(op, cert.ChainOp))
        body_of(self.device).insert_ops_before(self.made, before)
        for table in self.spare.values():
            erase(table)


def _configuration(design: aie.DeviceOp) -> aie.RuntimeSequenceOp | None:
    sequences = children(design, aie.RuntimeSequenceOp)
    generated = (op for op in sequences if cert.GENERATED_CONFIGURATION in op.attributes)
    return next(generated, None) or Symbols(design).find("configure", aie.RuntimeSequenceOp)


def _loaded(design: aie.DeviceOp) -> aie.RuntimeSequenceOp:
    if sequence := _configuration(design):
        return sequence
    message = f"'{design.sym_name}' is loaded, but has no sequence 'configure' to load"
    raise error(design, message, help="--convert-aie-to-transaction makes one")
