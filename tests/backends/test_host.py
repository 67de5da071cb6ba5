"""Core bodies in MLIR, compiled for the host and run on one core, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.compiler import compile_cores
from tests.support.core import OWN, Bench, kernel_of, random_array
from tilewright import hostcode, ir
from tilewright.diagnostics import DesignError
from tilewright.ir.builder import descendants
from tilewright.ir.dialects import aie

ELEMENTS = {"int8": "i8", "int16": "i16", "int32": "i32", "float32": "f32", "bfloat16": "bf16"}
INDICES = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 4, 8, 16))


def device_of(text):
    module = ir.parse_module(f"aie.device(npu2) {{\n{text}\n}}", "design.mlir")
    return descendants(module, aie.DeviceOp)[0]


def design(body, arrays, around=""):
    lines = ["%t = aie.tile(0, 2)", around]
    for index, (name, array) in enumerate(arrays.items()):
        type_ = f"memref<{'x'.join(map(str, array.shape))}x{ELEMENTS[array.dtype.name]}>"
        place = f'address = {1024 * (index + 1)} : i32, sym_name = "{name}"'
        lines.append(f"%{name} = aie.buffer(%t) {{{place}}} : {type_}")
        body = (
            body.replace(f"!{name} ", f"{type_} ")
            .replace(f"!{name},", f"{type_},")
            .replace(f"!{name}\n", f"{type_}\n")
        )
    return "\n".join([*lines, INDICES, f"aie.core(%t) {{\n{body}\naie.end\n}}"])


def run(body, around="", objects=None, bench=None, unwritten=(), **arrays):
    """In `body`, `!x` stands for the type of the buffer `%x`. The arrays are updated in place."""
    text = design(body + "\n", arrays, around)
    (program,) = compile_cores(device_of(text), objects=objects)
    bench = bench or Bench()
    bench.lines = ["", "", *text.split("\n")]
    places = {name: OWN + 1024 * (index + 1) for index, name in enumerate(arrays)}
    for name, array in arrays.items():
        bench.names[name] = range(places[name], places[name] + array.nbytes)
        if name not in unwritten:
            bench.fill(places[name], array)
    bench.run(program.image, program.blobs, program.sites)
    for name, array in arrays.items():
        array[...] = bench.view(places[name], array.dtype, array.size).reshape(array.shape)
    return bench


def elementwise(type_, operations, a, b):
    """Row i of the result is operation i, on scalars and then on vectors."""
    out, lines = np.zeros((2, len(operations), 16), a.dtype), []
    vector = f"vector<16x{type_}>"
    for row, operation in enumerate(operations):
        operands = "%x" if operation in UNARY else "%x, %y"
        lines.append(f"""
        %row{row} = arith.constant {row} : index
        scf.for %i = %c0 to %c16 step %c1 {{
          %x = memref.load %a[%i] : !a
          %y = memref.load %b[%i] : !b
          %z = {operation} {operands} : {type_}
          memref.store %z, %out[%c0, %row{row}, %i] : !out
        }}
        scf.execute_region {{
          %x = vector.load %a[%c0] : !a, {vector}
          %y = vector.load %b[%c0] : !b, {vector}
          %z = {operation} {operands} : {vector}
          vector.store %z, %out[%c1, %row{row}, %c0] : !out, {vector}
          scf.yield
        }}""")
    assert not run("\n".join(lines), a=a, b=b, out=out).findings
    return out


UNARY = ("math.absi", "math.ctpop", "math.floor", "math.tanh", "math.exp", "arith.negf", "math.erf")


def test_integer_ops_match_numpy():
    random = np.random.default_rng(0)
    a, b = random_array(random, "int16", 16), random.choice([-7, -1, 2, 3, 300], 16).astype("i2")
    x, y = a.astype(int), b.astype(int)
    models = {
        "arith.muli": x * y,
        "arith.divsi": np.trunc(x / y).astype(int),
        "arith.remsi": np.fmod(x, y),
        "arith.floordivsi": x // y,
        "arith.ceildivsi": -(-x // y),
        "arith.ceildivui": -(-(x & 0xFFFF) // (y & 0xFFFF)),
        "arith.maxui": np.maximum(x & 0xFFFF, y & 0xFFFF),
        "math.absi": abs(x),
        "math.ctpop": np.array([int(v & 0xFFFF).bit_count() for v in x]),
    }
    assert (
        elementwise("i16", list(models), a, b) == np.array(list(models.values())).astype("i2")
    ).all()


def test_float_ops_match_numpy_and_bfloat16_rounds_down_at_first():
    random = np.random.default_rng(1)
    a, b = (random_array(random, "float32", 16) for _ in range(2))
    models = {
        "arith.divf": a / b,
        "arith.minimumf": np.minimum(a, b),
        "math.floor": np.floor(a),
        "math.tanh": np.tanh(a),
        "arith.negf": -a,
    }
    assert np.allclose(elementwise("f32", list(models), a, b), list(models.values()), rtol=1e-6)
    a, b = a.astype(bfloat16), b.astype(bfloat16)
    exact = a.astype("f8") * b.astype("f8")
    unit = 2.0 ** (np.frexp(exact)[1] - 8)
    assert (
        elementwise("bf16", ["arith.mulf"], a, b).astype("f8") == np.floor(exact / unit) * unit
    ).all()


def test_control_flow_carries_values_and_buffers():
    out, even, odd = np.zeros(4, "i4"), np.full(4, 10, "i4"), np.full(4, 1000, "i4")
    around = """
    func.func @split(%x: i32) -> (i32, i32) {
      %two = arith.constant 2 : i32
      %q = arith.divsi %x, %two : i32
      %r = arith.remsi %x, %two : i32
      return %q, %r : i32, i32
    }"""
    body = """
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %total = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %zero) -> (i32) {
        %turn = arith.remui %i, %c2 : index
        %from = scf.index_switch %turn -> !even
        case 0 { scf.yield %even : !even }
        default { scf.yield %odd : !odd }
        %x = memref.load %from[%i] : !even
        %next = arith.addi %sum, %x : i32
        scf.yield %next : i32
      }
      memref.store %total, %out[%c0] : !out
      %end:2 = scf.while (%n = %total, %ones = %zero) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi ne, %n, %zero : i32
        scf.condition(%more) %n, %ones : i32, i32
      } do {
      ^bb0(%n: i32, %ones: i32):
        %parts:2 = func.call @split(%n) : (i32) -> (i32, i32)
        %sum = arith.addi %ones, %parts#1 : i32
        scf.yield %parts#0, %sum : i32, i32
      }
      memref.store %end#1, %out[%c1] : !out
      affine.for %i = 0 to 2 {
        affine.store %one, %out[%i * -1 + 3] : !out
      }
      cf.br ^loop(%zero : i32)
    ^loop(%k: i32):
      %following = arith.addi %k, %one : i32
      %again = arith.cmpi slt, %following, %total : i32
      cf.cond_br %again, ^loop(%following : i32), ^done
    ^done:
      memref.store %k, %out[%c3] : !out
    """
    assert not run(body, around, out=out, even=even, odd=odd).findings
    assert out.tolist() == [1020, 8, 1, 1019]


def test_views_copies_globals_and_the_stack():
    source, out = np.arange(32, dtype="i4").reshape(4, 8), np.zeros((3, 4), "i4")
    around = 'memref.global "private" constant @table : memref<4xi32> = dense<[5, 6, 7, 8]>'
    body = """
      %corner = memref.subview %source[1, %c1] [2, 4] [2, 2]
        : !source to memref<2x4xi32, strided<[16, 2], offset: ?>>
      %scratch = memref.alloca() : memref<2x4xi32>
      memref.copy %corner, %scratch
        : memref<2x4xi32, strided<[16, 2], offset: ?>> to memref<2x4xi32>
      %flat = memref.collapse_shape %scratch [[0, 1]] : memref<2x4xi32> into memref<8xi32>
      %head = memref.reinterpret_cast %out to offset: [0], sizes: [8], strides: [1]
        : !out to memref<8xi32>
      memref.copy %flat, %head : memref<8xi32> to memref<8xi32>
      %last = memref.subview %out[2, 0] [1, 4] [1, 1]
        : !out to memref<4xi32, strided<[1], offset: 8>>
      %table = memref.get_global @table : memref<4xi32>
      memref.copy %table, %last : memref<4xi32> to memref<4xi32, strided<[1], offset: 8>>
    """
    assert not run(body, around, source=source, out=out).findings
    assert out.tolist() == [*source[1::2, 1::2].tolist(), [5, 6, 7, 8]]


def test_vector_ops_match_numpy():
    random = np.random.default_rng(2)
    a, b = (random_array(random, "int8", 32).reshape(shape) for shape in ((4, 8), (8, 4)))
    out = np.zeros((7, 4), "i4")
    body = """
      %pad = arith.constant 9 : i8
      %x = vector.transfer_read %a[%c0, %c0], %pad {in_bounds = [true, true]} : !a, vector<4x8xi8>
      %y = vector.transfer_read %b[%c0, %c0], %pad : !b, vector<8x4xi8>
      %start = arith.constant dense<1> : vector<4x4xi32>
      %product = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
        affine_map<(m, n, k) -> (k, n)>,
        affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
        %x, %y, %start : vector<4x8xi8>, vector<8x4xi8> into vector<4x4xi32>
      %turned = vector.transpose %product, [1, 0] : vector<4x4xi32> to vector<4x4xi32>
      vector.transfer_write %turned, %out[%c0, %c0] : vector<4x4xi32>, !out
      %row = vector.extract %product[2] : vector<4xi32> from vector<4x4xi32>
      %greatest = vector.multi_reduction <maxsi>, %product, %row [0]
        : vector<4x4xi32> to vector<4xi32>
      vector.store %greatest, %out[%c4, %c0] : !out, vector<4xi32>
      %sum = vector.reduction <add>, %row : vector<4xi32> into i32
      %spread = vector.broadcast %sum : i32 to vector<4xi32>
      %mixed = vector.shuffle %spread, %row [0, 7, 1, 4] : vector<4xi32>, vector<4xi32>
      %c5 = arith.constant 5 : index
      %c6 = arith.constant 6 : index
      vector.store %mixed, %out[%c5, %c0] : !out, vector<4xi32>
      %edge = vector.transfer_read %a[%c3, %c6], %pad : !a, vector<4xi8>
      %wide = arith.extsi %edge : vector<4xi8> to vector<4xi32>
      vector.transfer_write %wide, %out[%c6, %c1] : vector<4xi32>, !out
    """
    assert not run(body, a=a, b=b, out=out).findings
    product = a.astype(int) @ b + 1
    row = product[2]
    rest = [product.max(0), [row.sum(), row[3], row.sum(), row[0]], [0, a[3, 6], a[3, 7], 9]]
    assert (out == np.vstack([product.T, *rest])).all()


def test_locks_streams_and_cascade_reach_the_engine():
    around = """
      %north = aie.tile(0, 3)
      %own = aie.lock(%t, 1)
      %far = aie.lock(%north, 2)
    """
    body = """
      %port = arith.constant 0 : i32
      scf.for %i = %c0 to %c2 step %c1 {
        %first = arith.cmpi eq, %i, %c0 : index
        %lock = arith.select %first, %own, %far : index
        %count = aie.get_stream(%port : i32) : i32
        aie.use_lock(%lock, AcquireGreaterEqual, %count)
        aie.use_lock(%lock, Release, 1)
        aie.put_stream(%port : i32, %count : i32)
      }
      %words = aie.get_cascade() : vector<16xi32>
      %twice = arith.addi %words, %words : vector<16xi32>
      aie.put_cascade(%twice : vector<16xi32>)
    """
    bench = run(body, around, bench=Bench(stream_in=[0, 3], cascade=[np.ones(16, "i4").tobytes()]))
    assert bench.log == [("release", 49, 1), ("acquire", 34, -3), ("release", 34, 1)]
    assert bench.stream_out == [(0, 0), (3, 0)]
    assert bench.cascade == [np.full(16, 2, "i4").tobytes()]


FIFO = """
  %free = aie.lock(%t, 0) {init = 2 : i32, sym_name = "f_prod_lock_0"}
  %full = aie.lock(%t, 1) {init = 0 : i32, sym_name = "f_cons_lock_0"}
  func.func private @bump(memref<4xi32>) attributes {link_with = "bump.o"}
  %seven = arith.constant 7 : i32
"""
BUMP = 'extern "C" void bump(int *p) {\n  p[1] += 1; }'
STEPS = {
    "acquire": "aie.use_lock(%free, AcquireGreaterEqual, 1)",
    "release": "aie.use_lock(%full, Release, 1)",
    "store0": "memref.store %seven, %f_buff_0[%c1] : memref<4xi32>",
    "store1": "memref.store %seven, %f_buff_1[%c1] : memref<4xi32>",
    "overrun": "memref.store %seven, %f_buff_0[%c4] : memref<4xi32>",
    "bump0": "func.call @bump(%f_buff_0) : (memref<4xi32>) -> ()",
}


def findings_of(steps, **options):
    body = "\n".join(STEPS[step] for step in steps.split())
    buffers = {f"f_buff_{n}": np.zeros(4, "i4") for n in range(2)}
    objects = {"bump.o": kernel_of(BUMP).to_bytes()}
    bench = run(body, FIFO, objects, Bench(watch_unwritten=True), **options, **buffers)
    return bench.findings, lambda where: bench.lines[where.line]


def test_touching_a_released_object_names_both_lines():
    assert not findings_of("acquire store0 bump0 release acquire store1 release")[0]
    (finding,), line = findings_of("acquire store0 release acquire store0 release")
    assert (finding.kind, finding.severity) == ("not-held", "warning")
    assert (line(finding.location), line(finding.notes[0].location)) == (
        STEPS["store0"],
        STEPS["release"],
    )
    (finding,), line = findings_of("bump0 acquire release")
    assert "'f_buff_0' before acquiring it" in finding.message
    assert (finding.location[:2], line(finding.notes[0].location)) == (
        ("kernel.cc", 2),
        STEPS["bump0"],
    )


def test_adding_to_memory_that_nothing_wrote_is_a_warning():
    assert not findings_of("acquire store0 bump0 release", unwritten=["f_buff_0"])[0]
    (finding,), _ = findings_of("acquire bump0 release", unwritten=["f_buff_0"])
    assert (finding.kind, finding.severity, finding.location.line) == (
        "uninitialized",
        "warning",
        2,
    )
    assert "reads 4 bytes at offset 4 of 'f_buff_0'" in finding.message


def test_a_body_that_overruns_is_stopped_at_its_line():
    (finding,), line = findings_of("acquire overrun release")
    assert (finding.kind, finding.severity, line(finding.location)) == (
        "out-of-bounds",
        "error",
        STEPS["overrun"],
    )


TWO_CORES = 'func.func private @next(memref<1xi32>) attributes {link_with = "k.o"}' + "".join(
    f"""
    %t{n} = aie.tile({n}, 2)
    %b{n} = aie.buffer(%t{n}) {{address = {1024 + 64 * n} : i32}} : memref<1xi32>
    aie.core(%t{n}) {{
      func.call @next(%b{n}) : (memref<1xi32>) -> ()
      aie.end
    }}"""
    for n in range(2)
)


def test_equal_bodies_share_code_but_never_statics():
    kernel = kernel_of('extern "C" void next(int *p) { static int n = 0; *p = ++n; }')
    first, second = compile_cores(device_of(TWO_CORES), objects={"k.o": kernel.to_bytes()})
    assert first.blobs == second.blobs
    assert first.image != second.image
    loader = hostcode.Loader()
    assert loader.entry(0, first.image, {}) != loader.entry(1, second.image, {})


@pytest.mark.parametrize(
    ("source", "arch", "complaint"),
    [
        (None, "aie2p", "cannot find the kernel object 'k.o'"),
        ("void next(int *) {}", "aie2p", 'declare it extern "C"'),
        ('extern "C" void other() {}', "aie2p", "the functions there are: other"),
        ('extern "C" void next() {}', "aie2", "compiled for aie2, not aie2p"),
    ],
)
def test_a_kernel_that_cannot_be_linked_is_an_error_in_the_design(source, arch, complaint):
    objects = {"k.o": kernel_of(source, arch).to_bytes()} if source else {}
    with pytest.raises(DesignError) as caught:
        compile_cores(device_of(TWO_CORES), objects=objects)
    assert str(caught.value).startswith("design.mlir:")
    assert complaint in str(caught.value)


def test_a_dry_run_needs_no_kernels():
    program, _ = compile_cores(device_of(TWO_CORES), allow_missing=True)
    assert not Bench().run(program.image, program.blobs).findings
