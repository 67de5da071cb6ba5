"""Runtime sequences, already lowered to register writes, as CERT jobs."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation

from tilewright.formats import transaction as txn
from tilewright.ir import error, note
from tilewright.ir.builder import Builder, Symbols, body_of, children, descendants, erase, walk
from tilewright.ir.codecs import REFERENCE
from tilewright.ir.dialects import aie, aiex, std
from tilewright.ir.dialects.aiex import cert
from tilewright.ir.types import element_count
from tilewright.passes.sequence.devices import materialize_sequences
from tilewright.passes.sequence.encode import instructions_of
from tilewright.passes.sequence.npu import new_table
from tilewright.target import BlockWrite, Direction, MaskWrite, Tile, Write
from tilewright.target import control_code as facts

_MOST_DATA = facts.PAGE_BYTES - 256  # Of one chain: the rest is for the steps that go with it.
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


def lower_to_cert(module: ModuleOp, device_name: str = "main") -> None:
    """Makes a job of each sequence of one device, and a section of each design that they load."""
    device = Symbols(module).find(device_name, aie.DeviceOp)
    if device is None:
        raise error(module, f"there is no device '{device_name}'", help="set device-name")
    materialize_sequences(module)
    _Lowering(module, device).run()
    _merge_chains(device)


class _Lowering:
    def __init__(self, module: ModuleOp, device: aie.DeviceOp) -> None:
        self.device, self.designs, self.symbols = device, Symbols(module), Symbols(device)
        self.loaded: list[aie.DeviceOp] = []
        self.tables: dict[tuple[str, tuple[int, ...]], str] = {}
        highest = max((job.job_id for job in descendants(device, cert.JobOp)), default=0)
        self.job_ids, self.chain_ids = itertools.count(highest + 1), itertools.count()

    def run(self) -> None:
        sequences = children(self.device, aie.RuntimeSequenceOp)
        sequences.sort(key=lambda op: op.sym_name != "configure")
        plans = [(op, self._plan(op)) for op in sequences]
        sections = [(design, self._plan(_configuration(design))) for design in self.loaded]
        self._erase(sequences)
        body = body_of(self.device)
        self.end = body.last_op if isinstance(body.last_op, aie.EndOp) else None
        self.symbols = Symbols(self.device)
        self.symbols.by_name |= {design.sym_name: design for design in self.loaded}
        jobs = [self._job(op, plan) for op, plan in plans]
        for job, (op, _) in zip(jobs, plans, strict=True):
            if op.sym_name == "configure":
                job.attributes[cert.CONFIGURES] = UnitAttr()
            self._at(op)(job)
        for design, plan in sections:
            job = self._job(design, plan)
            Builder.at_end(body_of(self._at(design)(cert.SectionOp(design.sym_name))), design)(job)
            erase(design)

    def _at(self, origin: Operation) -> Builder:
        return Builder(body_of(self.device), self.end, origin)

    def _erase(self, sequences: list[aie.RuntimeSequenceOp]) -> None:
        """With the sequences go the tables that only they use, whose names are then free."""
        used = _references(self.device)
        for sequence in sequences:
            erase(sequence)
        for name in used.keys() - _references(self.device).keys():
            if table := self.symbols.find(name, std.GlobalOp):
                erase(table)

    def _plan(self, sequence: aie.RuntimeSequenceOp) -> _Plan:
        plan: _Plan = []
        for instruction, op, _ in instructions_of(sequence, fold_window=False):
            if isinstance(instruction, txn.AddressPatch):
                _patch(plan, op, instruction)
            else:
                plan += [(op, step) for step in self._steps(op, instruction)]
        return plan

    def _steps(self, op: Operation, instruction: txn.Op) -> Iterator[_Block | cert.InstructionOp]:
        match instruction, op:
            case Write(address, value), _:
                yield cert.Write32Op(address, value)
            case MaskWrite(address, value, mask), _:
                yield cert.MaskWrite32Op(address, mask, value)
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
        if other := self.symbols.by_name.get(name, design if design is self.device else None):
            message = f"this needs a section named '{name}', but the name is taken"
            raise error(op, message, note(other, "it is defined here"))
        if design not in self.loaded:
            self.loaded.append(design)
        return cert.LoadPdiOp(self.loaded.index(design) + 1, name)

    def _job(self, origin: Operation, plan: _Plan) -> cert.JobOp:
        job = cert.JobOp(next(self.job_ids))
        for op, step in plan:
            at = Builder.at_end(body_of(job), op)
            if not isinstance(step, _Block):
                at(step)
                continue
            table = self._table(op, step)
            if step.argument is not None:
                at(cert.ApplyOffsetOp(table, 1, step.argument))
            names = (f"chain_{number}" for number in self.chain_ids)
            name = next(name for name in names if name not in self.symbols.by_name)
            chain = self.symbols.by_name[name] = self._at(op)(cert.ChainOp(name))
            descriptor = cert.DescriptorOp(table, step.address, len(step.words), False)
            Builder.at_end(body_of(chain), op)(descriptor)
            at(cert.PushAndWaitOp(name))
        return job

    def _table(self, origin: Operation, block: _Block) -> str:
        """A patch adds to the table itself, so a patched table is never shared."""
        key = (block.name, tuple(block.words))
        if block.argument is None and key in self.tables:
            return self.tables[key]
        name = self.symbols.fresh(block.name, origin)
        self._at(origin)(new_table(name, block.words))
        if block.argument is None:
            self.tables[key] = name
        return name


def _configuration(design: aie.DeviceOp) -> aie.RuntimeSequenceOp:
    if sequence := Symbols(design).find("configure", aie.RuntimeSequenceOp):
        return sequence
    message = f"'{design.sym_name}' is loaded, but has no sequence 'configure' to load"
    raise error(design, message, help="--convert-aie-to-transaction makes one")


def _references(device: aie.DeviceOp) -> Counter[str]:
    names: Counter[str] = Counter()
    for op in walk(device):
        if isinstance(op, memref.GetGlobalOp):
            names[REFERENCE.decode(op.name_)] += 1
        elif isinstance(op, cert.DescriptorOp):
            names[op.remote_address] += 1
        elif isinstance(op, cert.ApplyOffsetOp | cert.PushOp | cert.PushAndWaitOp):
            names[op.symbol] += 1
    return names


def _split(block: _Block) -> list[_Block]:
    """Into equal parts that each fit a page, and end at whole lines of program memory."""
    count, total = -(-4 * len(block.words) // _MOST_DATA), len(block.words)
    if count <= 1:
        return [block] * count
    size = -(-total // count // 4) * 4
    starts = enumerate(range(0, total, size))
    return [block.part(start, start + size, f"{block.name}_split_{n}") for n, start in starts]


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


def _merge_chains(device: aie.DeviceOp) -> None:
    """One push serves chains that run back to back, if nothing else uses them."""
    symbols, uses = Symbols(device), _references(device)

    def chain_of(op: Operation | None) -> Block | None:
        if isinstance(op, cert.PushAndWaitOp) and uses[op.symbol] == 1:
            if chain := symbols.find(op.symbol, cert.ChainOp):
                return body_of(chain)
        return None

    for push in descendants(device, cert.PushAndWaitOp):
        before, after = chain_of(push.prev_op), chain_of(push)
        if before is None or after is None:
            continue
        first, second = (descendants(block, cert.DescriptorOp) for block in (before, after))
        tables = [symbols.find(op.remote_address, std.GlobalOp) for op in first + second]
        words = [(table and element_count(table.type)) or facts.PAGE_BYTES for table in tables]
        size = sum(facts.DESCRIPTOR_BYTES + facts.DATA_ALIGNMENT + 4 * count for count in words)
        if first and second and size <= _MOST_DATA and all(op.next_bd for op in first[:-1]):
            first[-1].next_bd = True
            before.insert_ops_after([after.detach_op(op) for op in second], first[-1])
            erase(symbols.by_name[push.symbol])
            erase(push)
