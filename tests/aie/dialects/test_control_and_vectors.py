"""Ops of MLIR's own dialects that a worker can be written with."""

import io

import numpy as np
import pytest

import aie.iron as iron
from aie.dialects import arith, cf, memref, scf, vector
from aie.dialects.func import FuncOp, return_
from aie.extras import types as T
from aie.extras.context import mlir_mod_ctx
from aie.extras.util import find_parent_of_type
from aie.ir import AffineConstantExpr, AffineDimExpr, AffineMap, InsertionPoint, MemRefType
from aie.iron import In, Out
from tests.support.front import one_core
from tilewright import DesignError

LINE = np.arange(1, 17, dtype=np.int32)


@pytest.fixture(params=["host", "native"])
def run(request, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_BACKEND", request.param)

    def on_line(body):
        def work(source, sink):
            body(source.acquire(1), sink.acquire(1))
            source.release(1)
            sink.release(1)

        @iron.jit
        def design(x: In, y: Out):
            return one_core(work, length=16, while_true=False).resolve_program()

        design(iron.tensor(LINE), y := iron.zeros(16, dtype=np.int32))
        return y.numpy().tolist()

    return on_line


def test_a_while_loop_runs_until_its_condition_fails(run):
    def count_halvings(x, y):
        for i in scf.for_(16):
            types = [T.i32(), T.i32()]
            loop = scf.WhileOp(types, [x[i], arith.constant(0)])
            with InsertionPoint(test := loop.before.blocks.append(*types)):
                scf.condition(test.arguments[0] > 0, test.arguments)
            with InsertionPoint(body := loop.after.blocks.append(*types)):
                scf.yield_([body.arguments[0] >> 1, body.arguments[1] + 1])
            y[i] = loop.results[1]

    assert run(count_halvings) == [int(n).bit_length() for n in LINE]


def test_branches_pass_values_between_blocks(run):
    def distance_from_five(x, y):
        with InsertionPoint(find_parent_of_type(lambda op: op.name == "aie.core")):
            distance = FuncOp("distance", ([T.i32()], [T.i32()]))
        entry = distance.add_entry_block()
        negate, done = (distance.body.blocks.append(T.i32()) for _ in range(2))
        with InsertionPoint(entry):
            difference = entry.arguments[0] - 5
            cf.cond_br(difference < 0, [difference], [difference], negate, done)
        with InsertionPoint(negate):
            cf.br([-negate.arguments[0]], done)
        with InsertionPoint(done):
            return_(done.arguments)
        for i in scf.for_(16):
            y[i] = distance(x[i])

    assert run(distance_from_five) == abs(LINE - 5).tolist()


def test_a_transfer_pads_past_the_end_and_broadcasts_a_constant_dimension(run):
    def body(x, y):
        eight, plain = T.vector(8, T.i32()), AffineMap.get(1, 0, [AffineDimExpr.get(0)])
        tail = vector.transfer_read(eight, x, [12], plain, -1, [False])
        same = AffineMap.get(1, 0, [AffineConstantExpr.get(0)])
        third = vector.transfer_read(eight, x, [2], same, 0, [True])
        vector.transfer_write(None, tail, y, [0], plain, [True])
        vector.transfer_write(None, third, y, [8], AffineMap.get_identity(1), [True])

    assert run(body) == [13, 14, 15, 16, -1, -1, -1, -1, *[3] * 8]


def test_maps_are_spelled_as_in_mlir():
    assert str(AffineMap.get_permutation([1, 0])) == "affine_map<(d0, d1) -> (d1, d0)>"
    assert str(AffineMap.get_minor_identity(3, 1)) == "affine_map<(d0, d1, d2) -> (d2)>"
    with pytest.raises(DesignError, match="not a permutation"):
        AffineMap.get_permutation([0, 0])


def test_a_memref_type_keeps_a_views_layout_and_refuses_a_memory_space():
    with mlir_mod_ctx():
        view = memref.alloca([4, 4], T.i32())[1:3, 1:3].type
    assert MemRefType.get(view.shape, T.i32(), view.layout, view.memory_space) == view
    with pytest.raises(DesignError, match="memory space"):
        MemRefType.get([4], T.i32(), memory_space=2)


def test_ops_go_in_order_after_a_given_op():
    with mlir_mod_ctx() as ctx:
        first, last = arith.constant(1).owner, arith.constant(4).owner
        with InsertionPoint.after(first):
            arith.constant(2), arith.constant(3)
        with InsertionPoint.after(last):
            arith.constant(5)
    assert [op.value for op in ctx.module.body.operations] == [1, 2, 3, 4, 5]


def test_an_op_prints_itself_in_either_form(capsys):
    with mlir_mod_ctx() as ctx:
        arith.constant(7)
    ctx.module.operation.print()
    assert "%c7_i32 = arith.constant 7 : i32" in capsys.readouterr().out
    ctx.module.operation.print(print_generic_op_form=True, file=(file := io.StringIO()))
    assert '"arith.constant"() <{value = 7 : i32}>' in file.getvalue()
