"""The C and C++ that kernels use, compiled and run, against Python's integers and NumPy."""

import numpy as np
import pytest

from tests.support.native import Compiled, kernel
from tilewright.backends.native.link.objects import compile_object
from tilewright.diagnostics import DesignError


def clamp(value, dtype):
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


def operations(dtype):
    bits = 8 * np.dtype(dtype).itemsize
    mask = 2**bits - 1

    def truncated(a, b):
        return abs(a) // b * (1 if a >= 0 else -1)

    return {
        "U(a) * 1ull * U(b)": lambda a, b: a * b,
        "U(a) - U(b)": lambda a, b: a - b,
        f"U(a) << (b & {bits - 1})": lambda a, b: a << b % bits,
        f"a >> (b & {bits - 1})": lambda a, b: a >> b % bits,
        "a < b ? a : b": min,
        "(a >= b) + 2 * (a == b)": lambda a, b: (a >= b) + 2 * (a == b),
        "a / 7 + a % 10 + a / 16": lambda a, b: (
            truncated(a, 7) + a - 10 * truncated(a, 10) + truncated(a, 16)
        ),
        "__builtin_elementwise_add_sat(V{a}, V{b})[0]": lambda a, b: clamp(a + b, dtype),
        "__builtin_elementwise_sub_sat(V{a}, V{b})[0]": lambda a, b: clamp(a - b, dtype),
        "__builtin_mul_overflow(a, b, &a)": lambda a, b: clamp(a * b, dtype) != a * b,
        "__builtin_popcountg(U(a))": lambda a, b: (a & mask).bit_count(),
        f"__builtin_clzg(U(a), {bits})": lambda a, b: bits - (a & mask).bit_length(),
        f"__builtin_ctzg(U(a), {bits})": lambda a, b: ((a & -a) - 1 & mask).bit_length(),
        f"__builtin_bitreverse{bits}(a)": lambda a, b: int(f"{a & mask:0{bits}b}"[::-1], 2),
        f"__builtin_rotateleft{bits}(a, b)": lambda a, b: a << b % bits | (a & mask) >> -b % bits,
    }


@pytest.mark.parametrize(
    "dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
)
def test_integer_operations_at_every_width(dtype):
    cases, rng, info = operations(dtype), np.random.default_rng(0), np.iinfo(dtype)
    stores = "".join(f"{{ T a = as[i], b = bs[i]; *out++ = {text}; }}\n" for text in cases)
    code = Compiled(f"""
        using T = {dtype.__name__}_t;
        using U = std::make_unsigned_t<T>;
        using V = T __attribute__((vector_size(sizeof(T))));
        extern "C" void k(T *out, T *as, T *bs) {{
          for (int i = 0; i < 200; i++) {{ {stores} }}
        }}""")
    a, b = rng.integers(info.min, info.max, (2, 200), dtype, endpoint=True)
    a, b = (x >> rng.integers(0, info.bits, 200).astype(dtype) for x in (a, b))
    a[:4], b[:4] = [info.min, info.max, 0, info.max], [info.min, 1, 0, info.max]
    out = np.zeros((200, len(cases)), dtype)
    code("k", out, a, b)
    for column, (text, model) in enumerate(cases.items()):
        want = [model(x, y) % 2**info.bits for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        assert [x % 2**info.bits for x in out[:, column].tolist()] == want, text


def test_a_switch_finds_each_case():
    numbers = [-1000, -3, 0, 1, 2, 5, 9, 40, 41, 77, 100000]
    cases = "".join(f"case {n}: out[{i}] = x + {i}; break;" for i, n in enumerate(numbers))
    code = Compiled(
        f"void k(int *out, int x) {{ switch (x) {{ {cases} default: out[15]++; }} }}", "k.c"
    )
    for x in [*numbers, -4, 3, 42]:
        out, want = np.zeros((2, 16), np.int32)
        code("k", out, x)
        want[numbers.index(x) if x in numbers else 15] = x + numbers.index(x) if x in numbers else 1
        assert np.array_equal(out, want)


def test_variables_keep_their_layout_and_their_addresses():
    source = """
    struct row { char tag; long long wide; short small[3]; const char *text; int (*f)(int); };
    static int next(int x) { return x + 1; }
    static int twice(int x) { return 2 * x; }
    struct row rows[] = {{1, 1ll << 40, {2, 3, 4}, "abc", next}, {5, -6, {7}, "xyz" + 1, twice}};
    static int calls;
    int k(int i) {
      struct row *r = &rows[i];
      return sizeof *r + r->f(r->tag + (r->wide >> 38) + r->small[2] + r->text[1]) + 1000 * ++calls;
    }"""
    code = Compiled(source, "k.c")
    assert code("k", 0) == 28 + (1 + 4 + 4 + ord("b") + 1) + 1000
    assert code("k", 1) == 28 + 2 * (5 - 1 + ord("z")) + 1000


def test_a_union_keeps_all_its_bits_beside_a_pointer_or_padding():
    source = """
    union word { int *pointer; int number; };
    union gaps { struct { char a; int b; } parts; char bytes[8]; };
    __attribute__((noinline)) union word pick(union word *from, union gaps gaps, int rounds) {
      union word held = from[0];
      for (int i = 0; i < rounds; i++)
        if (gaps.bytes[1] == i) held.pointer = from[i].pointer;
      return held;
    }
    int k(union word *from, union gaps *gaps, int n) { return pick(from, *gaps, n).number; }"""
    words, gaps = np.int32([0x12345678, 0, 0x7BCDEF01]), np.int8([0, 2, 0, 0, 0, 0, 0, 0])
    code = Compiled(source, "k.c")
    assert [code("k", words, gaps, rounds) for rounds in (1, 3)] == [0x12345678, 0x7BCDEF01]


def test_a_frame_beyond_the_reach_of_the_stack_pointer_works():
    source = """
    __attribute__((noinline)) int
    sum(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
      volatile char big[9001];
      for (int n = 0; n < 9001; n++) big[n] = n;
      return a + b + c + d + e + f + g + h + i + big[3] + big[9000];
    }
    int k(int x) { return sum(x, x, x, x, x, x, x, x, 100 * x); }"""
    assert Compiled(source, "k.c")("k", 2) == 216 + 3 + 40


@pytest.mark.parametrize("size", [1, 3, 4, 7, 16, 30, 64, 100])
def test_block_moves_of_any_size_and_alignment(size):
    source = f"""extern "C" void k(char *bytes, int *words, int at) {{
      memcpy(bytes + at, words, {size});
      memmove(words + 1, words, {size});
      memset(bytes + 128 + at, at, {size});
    }}"""
    code = Compiled(source)
    for at in (4, 5):
        data, words = np.zeros(256, np.uint8), np.arange(128, dtype=np.uint8)
        code("k", data, words, at)
        assert data.tolist() == [
            *[0] * at,
            *range(size),
            *[0] * (128 - size),
            *[at] * size,
            *[0] * (128 - at - size),
        ]
        assert words.tolist() == [0, 1, 2, 3, *range(size), *range(size + 4, 128)]


def test_locks_and_streams_become_instructions():
    source = """extern "C" void k(int lock) {
      acquire_greater_equal(lock, 2);
      bool last = false;
      while (!last) {
        int word = get_ss_int(last);
        put_ms(2 * word, last);
      }
      release(49, 3);
    }"""
    core = Compiled(source).load("k")
    core.locks.update({48: 5, 49: 0})
    core.stream_in.extend([1, 2, 3 | 1 << 32, 4])
    core.call("k", r0=48)
    assert (core.locks[48], core.locks[49]) == (3, 3)
    assert core.stream_out == [2, 4, 6 | 1 << 32]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('printf("%d", n);', "printf"),
        ("volatile int some[n]; some[0] = 1;", "length is known only at run time"),
        ('asm("add r0, r0, r0");', "inline assembly"),
        ("__atomic_fetch_add(p, 1, 0);", "atomicrmw"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_line(statement, reason):
    with pytest.raises(DesignError, match=reason) as caught:
        compile_object(kernel(f"void k(int *p, int n) {{\n  *p = n;\n  {statement}\n}}", "k.c"))
    diagnostic = caught.value.diagnostic
    assert (diagnostic.kind, diagnostic.location[:2]) == ("unmodelled", ("k.c", 3))
