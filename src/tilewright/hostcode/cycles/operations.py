"""Finds the operations of a core, and what each waits for, behind a function's host code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from tilewright.hostcode.cycles.flow import Flow, is_call, is_rare_call, reads_mode
from tilewright.hostcode.cycles.marks import Mark, mark_of, marked_result
from tilewright.hostcode.cycles.schedule import NARROWING_STORE_LATENCY, STORE_LATENCY, Operation
from tilewright.hostcode.provenance import Provenance
from tilewright.hostcode.sizes import host_bits
from tilewright.isa.builtins import ISSUES, BuiltinTable, Unit
from tilewright.llvmir import Block, Call, Function, Instruction, Local, Parameter, Special, Value
from tilewright.llvmir.values import natural

_LOAD = 7
_PART_STORE = 7  # A part of a word is loaded, merged and stored, and holds the unit meanwhile.
_BLOCK_BYTES, _REGISTER_BITS = 32, 512
#: Those of 64 elements of bfp16, which take a fill and a pop, or a push and a flush.
_FIFO_BYTES, _FIFO_ISSUES = (68, 72), 2
_CASTS = frozenset(["bitcast", "sext", "zext", "trunc", "freeze", "ptrtoint", "inttoptr", "fpext"])
_FREE = _CASTS | {"alloca", "extractvalue", "insertvalue"}
_LINEAR = _CASTS | {"add", "sub", "or", "getelementptr", "icmp"}
#: The core has no divider and no scalar floating point. These are its run-time library's cycles.
ROUTINES = {
    "sdiv": 86, "udiv": 82, "srem": 86, "urem": 82, "fadd": 138, "fsub": 138, "fmul": 128,
    "fdiv": 346, "fcmp": 13, "sitofp": 72, "uitofp": 72, "fptosi": 48, "fptoui": 48, "fptrunc": 20,
    "llvm.fmuladd": 266, "llvm.sqrt": 407,
}  # fmt: skip
_UNKNOWN_COPY = 64  # bytes
_IGNORED = ("llvm.annotation", "llvm.assume", "llvm.experimental", "llvm.dbg")


def _is_vector(instruction: Instruction) -> bool:
    return instruction.type.is_vector or any(each.type.is_vector for each in instruction.operands)


def _is_widening(each: Instruction) -> bool:
    """The mask with which the host makes a long index of a word, which a core uses as it is."""
    is_long_and = each.opcode == "and" and not _is_vector(each) and each.type.bits == 64
    return is_long_and and (natural(each.operands[1]) or 0) >> 31 == 1


def _is_linear(each: Instruction, changing: set[Local]) -> bool:
    factors = {"mul": each.operands, "shl": each.operands[1:]}.get(each.opcode, ())
    return each.opcode in _LINEAR or _is_widening(each) or not changing.issuperset(factors)


def _division_steps(each: Instruction) -> tuple[int, ...]:
    """The latencies of a shift or a mask, or of a product with a short number's reciprocal."""
    divisor = natural(each.operands[1]) if each.opcode in ("sdiv", "udiv", "srem", "urem") else 0
    if divisor and divisor.bit_count() == 1:
        return (1,) if each.opcode[0] == "u" else (1, 1, 1, 1)
    if divisor and each.type.bits <= 16:
        return (1, 2, 1) if each.opcode.endswith("div") else (1, 2, 1, 2, 1)
    return ()


class Operations:
    """`of` has what is issued for each instruction, in an order that puts inputs first."""

    def __init__(self, function: Function, flow: Flow, table: BuiltinTable) -> None:
        self._flow, self._table = flow, table
        self._code = [each for block in flow.order for each in block.instructions]
        self._definitions = function.definitions()
        self._provenance = Provenance(function, set())
        self._parameters: dict[Value, Parameter] = {
            each.value: each for each in function.parameters
        }
        self.of: dict[Instruction, list[Operation]] = {}
        self._makers: dict[Value, tuple[Operation, ...]] = {}
        self._owners: dict[Instruction, Operation] = {}
        self._units: dict[Operation, Unit] = {}
        self._anchors: dict[Instruction, list[Operation]] = {}
        self._roots: list[Operation] = []
        self._accessed: dict[Instruction, tuple[Value, Operation]] = {}  # with the pointer's root
        self._constants: set[Value] = set()  # such as the counts of a FIFO's objects in a body
        self._joins = {i for b in flow.order if flow.goes_on(b) for i in b.instructions}
        #: The last blocks of the loops that the core's hardware counts.
        self.loops: dict[Block, list[Block]] = {}
        self._stepped: set[Value] = set()
        for way in flow.simple_loops():
            self._find_steps(way)
        self._claim_marked()
        for block in flow.order:
            self._last_store: Instruction | None = None
            for instruction in block.instructions:
                self._add(instruction, block)
        self._close_loops()
        self._drop_dead()

    # Loops

    def _find_steps(self, way: list[Block]) -> None:
        """Counters cost nothing in a hardware loop, and nor do pointers that step evenly."""
        code = [each for block in way for each in block.instructions]
        inside = {each.result for each in code if each.name}
        following = {
            each.result: each.operands[each.labels.index(way[-1].label)]
            for each in way[0].instructions
            if each.opcode == "phi" and each.type.kind in ("int", "ptr")
        }
        while True:
            stepped: set[Value] = set(following)
            for each in code:
                is_even = [value in stepped or value not in inside for value in each.operands]
                if _is_linear(each, inside) and all(is_even) and not _is_vector(each):
                    stepped.add(each.result)
            if stepped.issuperset(following.values()):
                break
            following = {phi: value for phi, value in following.items() if value in stepped}
        is_plain = not any(is_call(each) or self._routine(each) for each in code)
        if is_plain and way[-1].terminator.operands[0] in stepped:
            self.loops[way[-1]] = way
            self._stepped |= stepped

    def _returned(self, value: Value) -> Value:
        """What an inlined call made. Copies of it may belong to an operation after the loop."""
        while (
            (made := self._definitions.get(value))
            and made.opcode in ("freeze", "shufflevector")
            and made in self._owners
            and made not in self._anchors
        ):
            value = made.operands[0]
        return value

    def _close_loops(self) -> None:
        for block in self._flow.order:
            for each in block.instructions:
                if each.opcode == "phi" and each in self.of and each not in self._joins:
                    phi = self.of[each][0]
                    phi.carried = self._inputs(map(self._returned, each.operands))
                    phi.is_sum = any(source.is_sum for source in phi.carried)
        for way in self.loops.values():
            accesses = [i for block in way for i in block.instructions if i in self._accessed]
            stores = [each for each in accesses if each.opcode == "store"][-1:]
            for load in (each for each in accesses if each.opcode == "load"):
                met = (store for store in stores if self._may_alias(load, store))
                self._accessed[load][1].carried += (self._accessed[store][1] for store in met)

    # Marked operations

    def _is_scratch(self, pointer: Value) -> bool:
        """Memory that the host's calls and lane functions use, where a core has registers."""
        origin = self._provenance.origin(pointer)
        if made := self._definitions.get(origin):
            held = made.source_type
            is_array = held is not None and held.kind == "array" and held.count > 1
            return made.opcode == "alloca" and (not is_array or "tw_" in made.result.name)
        return origin in self._parameters and "sret" in self._parameters[origin].attributes

    def _is_internal(self, each: Instruction, unit: Unit) -> bool:
        """Whether this may be a part of the host's way to compute one operation."""
        if each.opcode == "phi":
            return each in self._joins
        if each.opcode == "insertelement" and unit is not Unit.LOOK_UP:  # Is it a splat's start?
            return isinstance(each.operands[0], Special) and natural(each.operands[2]) == 0
        if each.opcode == "load" and not each.type.is_vector and unit is Unit.LOOK_UP:
            return True
        if each.opcode == "load":
            return self._is_scratch(each.operands[0])
        return not is_call(each) and (each.type.is_vector or unit in (Unit.LOOK_UP, Unit.FUNCTION))

    def _claim_marked(self) -> None:
        """An operation owns all that leads to its result and that no earlier one owns."""
        pending: tuple[Instruction, Mark] | None = None
        results: set[tuple[Value, Unit]] = set()
        for each in self._code:
            if mark := mark_of(each):
                pending = each, mark
                self._anchors[each] = [self._operation(mark)]
            elif pending and (value := marked_result(each)):
                (operation,), unit = self._anchors.pop(pending[0]), pending[1].unit
                while (made := self._definitions.get(value)) and made.opcode in ("bitcast", "zext"):
                    if made.type.is_vector and made.opcode == "zext":
                        break
                    value = made.operands[0]
                if made and (value, unit) not in results:
                    results.add((value, unit))
                    self._claim(made, operation, unit, each)
                pending = None

    def _claim(
        self, result: Instruction, operation: Operation, unit: Unit, mark: Instruction
    ) -> None:
        if result in self._owners or not self._is_internal(result, unit):
            # The host had nothing to do for it. It comes between the value and its later uses.
            self._anchors[mark], self._owners[mark] = [operation], operation
            return
        self._anchors.setdefault(result, []).append(operation)
        if result.opcode == "shufflevector" and unit is Unit.ALU:
            self._roots.append(operation)  # The host merges it with the next, where a core cannot.
        pending = [result]
        while pending:
            if (each := pending.pop()) not in self._owners and self._is_internal(each, unit):
                self._owners[each] = operation
                pending += filter(None, map(self._definitions.get, each.operands))

    def _operation(self, mark: Mark) -> Operation:
        slot, latency, _ = ISSUES[mark.unit]
        made = Operation(slot, latency, mark.issues, products=mark.products, is_vector=True)
        if mark.unit is Unit.MULTIPLIER:
            made.latency = self._table.multiplier_latency
        made.has_bypass = mark.unit in (Unit.MULTIPLIER, Unit.ALU, Unit.BROADCAST)
        if slot == "vec":
            made.sum_stage = self._table.sum_stage
        if mark.unit is Unit.UNPACKER:  # It is the last stage of a load.
            made.read_stage = _LOAD
        made.is_sum = slot == "vec" or mark.unit in (Unit.UPSHIFT, Unit.WIDENER)
        self._units[made] = mark.unit
        return made

    # All instructions

    def _inputs(self, values: Iterable[Value]) -> list[Operation]:
        return list(dict.fromkeys(each for v in values for each in self._makers.get(v, ())))

    def _issue(self, instruction: Instruction, *chain: Operation) -> Operation:
        """Each of the chain waits for the one before."""
        for before, after in pairwise(chain):
            after.inputs.append(before)
        self.of.setdefault(instruction, []).extend(chain)
        if instruction.name:
            self._makers[instruction.result] = chain[-1:]
        return chain[-1]

    def _add(self, each: Instruction, block: Block) -> None:
        operands = [*each.operands]
        if each in self._owners or each in self._anchors:
            self._add_marked(each)
        elif each.callee_name.startswith("llvm.lifetime"):
            self._makers.pop(operands[-1], None)
        elif each.callee_name.startswith(_IGNORED) or reads_mode(each) or is_rare_call(each):
            pass
        elif each.opcode in ("load", "store") or each.callee_name.startswith(
            ("llvm.mem", "tw_mul")
        ):
            self._add_access(each)
        elif is_call(each) or each is block.terminator:
            if is_call(each) or each.opcode == "ret" or self._flow.branches(block):
                inputs = [] if block in self.loops else self._inputs(operands)
                self._roots.append(self._issue(each, Operation("alu", 0, 0, inputs)))
        elif each.opcode == "phi" and each not in self._joins and each.result not in self._stepped:
            self._issue(each, Operation("", 0, 0))
        elif each.name and self._is_folded(each):
            self._constants.add(each.result)
        elif operation := self._plain(each):
            operation[0].inputs += self._inputs(operands)
            self._issue(each, *operation)
        elif each.name:
            self._makers[each.result] = tuple(self._inputs(operands))

    def _is_folded(self, each: Instruction) -> bool:
        return (
            all(v in self._constants or not isinstance(v, Local) for v in each.operands)
            and each.opcode != "alloca"
        )

    def _add_marked(self, each: Instruction) -> None:
        owner = self._owners.get(each)
        if owner:
            takes_scalars = self._units[owner] in (Unit.BROADCAST, Unit.FUNCTION)
            values = [v for v in each.operands if takes_scalars or v.type.is_vector]
            if each.opcode == "load":
                values = [self._provenance.origin(each.operands[0])]
            if value := marked_result(each):
                while (made := self._definitions.get(value)) and made.opcode in ("bitcast", "zext"):
                    value = made.operands[0]
                owner.inputs += self._inputs([value])
                self._makers[value] = (owner,)
            owner.inputs += [
                i for i in self._inputs(values) if i is not owner and i not in owner.inputs
            ]
            self._makers[each.result] = (owner,)
        for operation in self._anchors.get(each, ()):
            self.of.setdefault(each, []).append(operation)
            if not owner:  # With no result to follow, it is taken to be needed.
                self._roots.append(operation)

    def _routine(self, each: Instruction) -> int:
        name = each.callee_name.rpartition(".")[0] or each.opcode
        return 0 if _is_vector(each) or _division_steps(each) else ROUTINES.get(name, 0)

    def _plain(self, each: Instruction) -> list[Operation]:
        """The operations for arithmetic that no mark stands for."""
        opcode = each.opcode
        if (
            opcode in _FREE
            or _is_widening(each)
            or opcode == "phi"
            or not each.name
            or (isinstance(each, Call) and each.callee_name.startswith("tw_"))
        ):
            return []
        if opcode == "extractelement":
            return [Operation("mv", 2)]
        if _is_vector(each):
            size = -(
                -max(host_bits(v.type) for v in (each.result, *each.operands)) // _REGISTER_BITS
            )
            is_own = opcode == "insertelement" or not self._units
            return [
                Operation("mv", 2, size if opcode != "insertelement" else 1, is_vector=True)
            ] * is_own
        if cycles := self._routine(each):
            return [Operation("alu", 1, cycles)]
        if steps := _division_steps(each):
            return [Operation("alu", latency) for latency in steps]
        if opcode == "getelementptr":
            if not any(isinstance(index, Local) for index in each.operands[1:]):
                return []
            is_scaled = each.source_type is not None and each.source_type.size > 1
            return [*[Operation("alu")] * is_scaled, Operation("mv")]
        if opcode == "select" and each.type.bits > 1:
            return [Operation("mv"), Operation("alu")]
        if each.callee_name.startswith(("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax")):
            return [Operation("alu"), Operation("alu")]
        return [Operation("alu", 2 if opcode == "mul" else 1)]

    # Memory

    def _may_alias(self, load: Instruction, store: Instruction) -> bool:
        """Two arguments may, unless one is `__restrict`, here or in a function that was inlined."""
        roots = {self._accessed[each][0] for each in (load, store)}
        given = [self._parameters.get(root) for root in roots]
        is_scoped = any(
            "alias.scope" in one.attachments and "noalias" in other.attachments
            for one, other in ((load, store), (store, load))
        )
        are_plain = all(each and "noalias" not in each.attributes for each in given)
        return len(roots) > 1 and are_plain and not is_scoped

    def _add_access(self, each: Instruction) -> None:
        is_load, operands = each.opcode == "load", each.operands
        pointer = operands[0] if isinstance(each, Call) else operands[-1]
        origin = self._provenance.origin(pointer)
        if self._is_scratch(pointer) or each.callee_name.startswith("tw_"):
            pointers = [self._provenance.origin(v) for v in operands if v.type.kind == "ptr"]
            inputs = tuple(self._inputs([*pointers, *operands[: each.opcode == "store"]]))
            self._makers[each.result if is_load else origin] = inputs
            if is_load and not inputs and not each.type.is_vector:
                self._constants.add(each.result)
            if not is_load and origin in self._parameters:
                self._roots += inputs
            if each.callee_name.startswith("llvm.") and not all(map(self._is_scratch, pointers)):
                self._makers[origin] = (self._copy(each),)
            return
        if isinstance(each, Call):
            self._roots.append(self._copy(each))
            return
        address = [] if pointer in self._stepped else self._inputs([pointer])
        moved = each.type if is_load else operands[0].type
        root = self._provenance.sole_argument(pointer) or origin
        if is_load:
            self._load(each, host_bits(moved) // 8 if moved.is_vector else 0, address)
            load = next(operation for operation in self.of[each] if operation.loads)
            self._accessed[each] = root, load
            if self._last_store and self._may_alias(each, self._last_store):
                load.inputs = [*load.inputs, self._accessed[self._last_store][1]]
        else:
            self._roots.append(self._store(each, host_bits(moved) // 8, address))
            self._accessed[each], self._last_store = (root, self._roots[-1]), each

    def _copy(self, call: Instruction) -> Operation:
        size = natural(call.operands[2])
        align = call.attributes[0].get("align") if isinstance(call, Call) else None
        assert isinstance(align, int | None)
        issues = self._accesses(_UNKNOWN_COPY if size is None else size, align)
        return self._issue(call, Operation("st", _LOAD, issues, stores=True))

    def _accesses(self, size: int, align: int | None) -> int:
        return -(-size // min(self._table.access_bytes, max(align or 1, _BLOCK_BYTES)))

    def _load(self, each: Instruction, size: int, address: list[Operation]) -> None:
        """A vector that is not aligned is cut from the blocks that it lies in."""
        load = Operation("load", _LOAD, 1, address, loads=True, is_vector=size > 0)
        if not size:
            size = host_bits(each.type) // 8 if each.type.kind != "ptr" else 4
            parts = -(-size // min(each.align or 1, 4))
            load.issues, joins = parts, 2 * (parts - -(-size // 4))
            self._issue(each, load, *[Operation("alu", issues=joins)] * (joins > 0))
        elif size in _FIFO_BYTES:
            load.slot, load.issues = "ldb", _FIFO_ISSUES
            self._issue(each, load)
        elif (each.align or 1) >= min(size, _BLOCK_BYTES):
            load.issues = self._accesses(size, each.align)
            self._issue(each, load)
        else:
            load.issues = self._accesses(size, each.align) + 1
            # No access can step it or add an index to it, so it is worked out in a copy.
            if each.operands[0] in self._stepped:
                address = [self._issue(each, Operation("alu"), Operation("mv"))]
            if address:
                load.inputs = address = [self._issue(each, Operation("load", inputs=address))]
            offset = self._issue(each, Operation("mv", inputs=[*address]), Operation("alu"))
            shifts = -(-8 * size // _REGISTER_BITS)
            self._issue(each, load, Operation("mv", 2, shifts, [offset], is_vector=True))

    def _store(self, each: Instruction, size: int, address: list[Operation]) -> Operation:
        value = self._inputs(each.operands[:1])
        store = Operation("st", STORE_LATENCY, 1, address + value, stores=True)
        if not each.operands[0].type.is_vector:
            if size < 4:
                store.issues, store.read_late = _PART_STORE, value
            return self._issue(each, store)
        store.is_vector, store.issues = True, self._accesses(size, each.align)
        if size in _FIFO_BYTES:
            return self._issue(each, replace(store, issues=_FIFO_ISSUES))
        if (each.align or 1) >= min(size, _BLOCK_BYTES):
            return self._issue(each, self._fused(store, value))
        masks = self._issue(each, Operation("mv", inputs=[*address]), Operation("alu", issues=7))
        old = Operation("load", _LOAD, 2 * store.issues, [*address], loads=True)
        merge = Operation("mv", 2, 2 * store.issues, [masks, *value], is_vector=True)
        return self._issue(each, old, merge, replace(store, issues=2 * store.issues, inputs=[]))

    def _fused(self, store: Operation, value: list[Operation]) -> Operation:
        """A narrowing is done by the store that takes its result."""
        if value and all(each.slot == "st" and not each.stores for each in value):
            store.inputs = [each for each in store.inputs if each not in value]
            store.inputs += [source for each in value for source in each.inputs]
            store.read_late = value[-1].inputs if len(value) > 1 else ()
            store.latency = NARROWING_STORE_LATENCY
        return store

    def _drop_dead(self) -> None:
        """Also lets a load do the widening that is all that uses it."""
        readers, pending = Counter(self._roots), [*self._roots]
        while pending:
            operation = pending.pop()
            for each in (*operation.inputs, *operation.carried):
                readers[each] += 1
                pending += [each] * (readers[each] == 1)
        uses = Counter(each for operation in readers for each in operation.inputs)
        for operation, unit in self._units.items():
            latency, inputs = ISSUES[unit].from_memory, operation.inputs
            if latency and len(inputs) == 1 and inputs[0].loads and uses[inputs[0]] == 1:
                inputs[0].slot, operation.issues = "ldb" if unit is Unit.UNPACKER else "lda", 0
                operation.latency, operation.read_stage = latency - _LOAD, 1
        self.of = {key: [each for each in own if readers[each]] for key, own in self.of.items()}
