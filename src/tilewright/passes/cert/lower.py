"""Runtime sequences, already lowered to register writes, as CERT jobs."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from tilewright.passes.sequence.devices import materialize_sequences
from tilewright.passes.sequence.encode import instructions_of
from tilewright.passes.sequence.npu import new_table, table_words
from tilewright.target import BlockWrite, Direction, MaskWrite, Tile, Write
from tilewright.target import control_code as facts

_CONFIGURING_JOB = 1
_LINE_WORDS = 4  # of program memory, where a block write must start at a line
_MOST_ARGUMENTS = 1 << 15


@dataclass
class _Block:
    """Words for the uC's DMA to copy, and the argument whose address goes into them."""

    name: str
    address: int
    words: list[int]
    argument: int | None = None

    def part(self, start: int, end: int, name: str) -> _Block:
        argument = None if start else self.argument
        return _Block(name, self.address + 4 * start, self.words[start:end], argument)


_Plan = list[tuple[Operation, _Block | cert.InstructionOp]]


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
            step.name
            for _, plan in plans + sections
            for _, step in plan
            if isinstance(step, _Block)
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

    def _plan(self, sequence: aie.RuntimeSequenceOp) -> _Plan:
        plan: _Plan = []
        fold(sequence)
        for instruction, op, _ in instructions_of(sequence, fold_window=False):
            self._check_tile(op, instruction)
            if isinstance(instruction, txn.AddressPatch):
                _patch(plan, op, instruction)
            else:
                plan += [(op, step) for step in self._steps(op, instruction)]
        return plan

    def _check_tile(self, op: Operation, instruction: txn.Op) -> None:
        if isinstance(op, aiex.NpuWrite32Op | aiex.NpuMaskWrite32Op) and op.buffer is None:
            assert isinstance(instruction, Write | MaskWrite)
            split = self.device.target.split_address
            if op.column is not None and isinstance(op.address, int):
                named, used = split(op.address & 0xFFFFFFFF)[0], split(instruction.address)[0]
                if named not in (used, (0, 0)):
                    message = f"this address lies in tile {named}, but the write goes to {used}"
                    self.warnings.append(warning(op, message))

    def _steps(self, op: Operation, instruction: txn.Op) -> Iterator[_Block | cert.InstructionOp]:
        match instruction, op:
            case Write(address, value), _:
                yield cert.Write32Op(address, value)
            case MaskWrite(address, value, mask), _:
                yield cert.MaskWrite32Op(address, mask, value)
            case txn.MaskPoll(address, value, mask), _:
                yield cert.MaskPoll32Op(address, mask, value)
            case BlockWrite(address, words), aiex.NpuBlockWriteOp():
                assert isinstance(op.data.owner, memref.GetGlobalOp)
                yield from _split(_Block(REFERENCE.decode(op.data.owner.name_), address, [*words]))
            case txn.Sync() as sync, _:
                yield from self._waits(op, sync)
            case _, aiex.NpuLoadPdiOp() if op.device_ref:
                yield self._load(op, op.device_ref)
            case _:
                raise error(op, f"control code has no instruction for this {op.name}")

    def _waits(self, op: Operation, sync: txn.Sync) -> Iterator[cert.InstructionOp]:
        direction = Direction.MM2S if sync.direction else Direction.S2MM
        target = self.device.target
        for column in range(sync.column, sync.column + sync.columns):
            for row in range(sync.row, sync.row + sync.rows):
                tile = Tile(column, row)
                actor = facts.actors(target, tile).get((direction, sync.channel))
                if actor is None:
                    channel = f"{direction.name} {sync.channel} of tile {tile}"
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


def _job(number: int, plan: _Plan, data: _Data) -> cert.JobOp:
    job = cert.JobOp(number)
    for op, step in plan:
        at = Builder.at_end(body_of(job), op)
        if isinstance(step, _Block):
            table = data.table(op, step)
            if step.argument is not None:
                at(cert.ApplyOffsetOp(table, 1, step.argument))
            at(cert.PushAndWaitOp(data.chain(op, table, step)))
        else:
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

    def table(self, origin: Operation, block: _Block) -> str:
        """A patch adds to the table itself, so a patched table is never shared."""
        key = (block.name, tuple(block.words))
        if block.argument is None and key in self.tables:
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
        if block.argument is None:
            self.tables[key] = table.sym_name
        return table.sym_name

    def chain(self, origin: Operation, table: str, block: _Block) -> str:
        name = self._numbered("chain", origin)
        chain = cert.ChainOp(name)
        chain.location = origin.location
        descriptor = cert.DescriptorOp(table, block.address, len(block.words), False)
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


def _split(block: _Block) -> list[_Block]:
    """Into halves, and those into halves, until each fits a page."""
    total = len(block.words)
    if 4 * total < facts.FULL_PAGE_BYTES:
        return [block] if total else []
    half = total // 2 // _LINE_WORDS * _LINE_WORDS
    halves = enumerate(((0, half), (half, total)))
    return [
        part for n, ends in halves for part in _split(block.part(*ends, f"{block.name}_split_{n}"))
    ]


def _patch(plan: _Plan, op: Operation, patch: txn.AddressPatch) -> None:
    """The address goes into the descriptor before that is written, and not afterwards."""
    if patch.argument >= _MOST_ARGUMENTS:
        raise error(op, f"argument {patch.argument} is past the last, {_MOST_ARGUMENTS - 1}")
    for position in reversed(range(len(plan))):
        origin, block = plan[position]
        if not isinstance(block, _Block):
            break
        start, rest = divmod(patch.address - 4 - block.address, 4)
        if not rest and 0 <= start < len(block.words) - 1:
            tail = replace(block.part(start, len(block.words), block.name), argument=patch.argument)
            tail.words[1] = patch.offset
            head = [(origin, block.part(0, start, block.name))] if start else []
            plan[position : position + 1] = [*head, (origin, tail)]
            return
    raise error(op, "in control code, a patch must follow the block write of its descriptor")
