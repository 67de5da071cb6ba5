"""Random C++ kernels on the AIE API: loops over vectors, of the kind that gets pipelined."""

from __future__ import annotations

import random

from tilewright.fuzz.cases import B16, I8, I16, I32, STATEMENT, U8, U16, Case, Field, Node, fill
from tilewright.fuzz.plain_loops import plain_loop

_ARRAY_BYTES = 1024
_ELEMENTS = {
    **{I8: "int8", U8: "uint8", I16: "int16", U16: "uint16"},
    **{I32: "int32", B16: "bfloat16"},
}
# By the bits of an element, shapes that both cores have.
_MATRICES = {8: (8, 8, 8), 16: (4, 4, 8)}

# In these, V is any vector, A any accumulator, K a small constant, and L a lane at run time.
_ANY_LANES = """
    V = aie::load_v<N>(x + i * N);
    V = aie::load_v<N>(y + i * N);
    V = aie::load_unaligned_v<N>(y + i * N + L);
    aie::store_v(z + i * N, V);
    V = aie::load_v<N>(z + i * N);
    aie::store_unaligned_v(z + i * N + L, V);
    V = aie::add(V, V);
    V = aie::sub(V, V);
    V = aie::min(V, V);
    V = aie::max(V, V);
    V = aie::select(V, V, aie::lt(V, V));
    V = aie::select(V, V, aie::ge(V, V) & ~aie::eq(V, V));
    V = aie::shuffle_down_fill(V, V, K);
    V = aie::shuffle_up_rotate(V, L);
    V = aie::reverse(V);
    V = aie::interleave_zip(V, V, 1 << K % 3).second;
    V = aie::interleave_unzip(V, V, 1 << K % 3).first;
    V = aie::broadcast<T, N>(x[i + K]);
    V = aie::broadcast<T, N>(V[L]);
    V.set(V[K], L);
    V = @turn(V, V);
    z[K] = aie::reduce_max(V);
    A = aie::mul(V, V);
    A = aie::mac(A, V, V);
    A = aie::mac(A, V, y[K]);
    A = aie::msc(A, V, V);
    A = aie::add(A, A);
    A = aie::zeros<Sum::value_type, N>();
    A.from_vector(V);
    if (n & 1 << K) V = V;"""
_INTEGERS = """
    V = A.to_vector<T>(K);
    V = A.to_vector<T>(n & 7);
    aie::store_v(z + i * N, A.to_vector<T>(K));
    A.from_vector(aie::load_v<N>(y + i * N), K);
    V = aie::bit_xor(V, aie::bit_not(V));
    V = aie::downshift(V, K);
    z[K] = aie::reduce_add(V);
    aie::set_saturation(aie::saturation_mode(n & 1));
    aie::set_rounding(aie::rounding_mode(8 + K % 6));"""
_FLOATS = """
    V = A.to_vector<T>();
    aie::store_v(z + i * N, A.to_vector<T>());
    A.from_vector(aie::load_v<N>(y + i * N));
    V = aie::abs(V);"""
_HALVES = """
    V = aie::concat(V.extract<N / 2>(1), V.extract<N / 2>(n & 1));
    V.insert(K % 2, aie::filter_even(V, 1));"""

_FILE = """\
namespace @space {{
using T = {element};
constexpr int N = {lanes};
using Vec = aie::vector<T, N>;
using Sum = decltype(aie::mul(Vec(), Vec()));
__attribute__((noinline)) Vec @turn(Vec a, Vec b) {{ return aie::max(aie::reverse(a), b); }}
__attribute__((noinline)) void @kernel({pointer}x, {pointer}y, {pointer}z, int n) {{
$$$}}
extern "C" void @run(char *memory) {{
aie::set_rounding(aie::rounding_mode::conv_even);
aie::set_saturation(aie::saturation_mode::none);
@kernel((T *)memory, (T *)(memory + {size}), (T *)(memory + 2 * {size}), *(uint16 *)memory);
}}
}}
using @space::@run;
"""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


class _Generator:
    def __init__(self, seed: int) -> None:
        self._rng = rng = random.Random(seed)
        self._type = rng.choice([*_ELEMENTS, I16, B16])
        self._bits = rng.choice((256, 512, 512, 512, 1024))
        self._lanes = self._bits // self._type.bits
        self._vectors, self._sums = rng.choice((2, 3, 4, 9)), rng.choice((1, 2, 4))

    def _statement(self, text: str) -> Node:
        rng, lane = self._rng, f"(n + {self._rng.randrange(64)} & N - 1)"
        choices = {
            "V": lambda: f"v{rng.randrange(self._vectors)}",
            "A": lambda: f"a{rng.randrange(self._sums)}",
            "K": lambda: str(rng.randrange(8)),
            "L": lambda: lane,
        }
        filled = "".join(choices[c]() if c in choices else c for c in text)
        return fill(f"{filled}\n", kind=STATEMENT)

    def _choices(self) -> list[str]:
        text = _ANY_LANES + (_FLOATS if self._type.is_float else _INTEGERS)
        found = _lines(text + (_HALVES if self._bits > 256 else ""))
        if not self._type.is_float and (shape := _MATRICES.get(self._type.bits)):
            rows, terms, columns = shape
            if terms * columns == self._lanes:
                first = f"V.extract<{rows * terms}>(0)"
                steps = f"m.mul({first}, V); m.mac({first}, V); V = m.to_vector<T>(K);"
                found += [f"{{ aie::mmul<{rows}, {terms}, {columns}, T, T> m; {steps} }}"] * 3
        return found

    def _loop(self) -> Node:
        """Most have no call and no branch, so that they are one block."""
        rng, most = self._rng, 8 * _ARRAY_BYTES // self._bits - 2
        choices = [
            each
            for each in self._choices()
            if rng.random() < 0.3 or not ("@" in each or "if" in each)
        ]
        steps = [*choices[:2], *rng.choices(choices, k=rng.choice((1, 2, 4, 8, 16)))]
        steps.append(rng.choice([each for each in choices if each.startswith("aie::store_v")]))
        body, least = Node(tuple(map(self._statement, steps))), rng.randint(1, most)
        count, promise = rng.choice(
            [
                (str(least), ""),
                (f"n % {most + 1}", ""),
                (
                    f"{least} + n % {most - least + 1}",
                    f"#pragma clang loop min_iteration_count({least})\n",
                ),
            ]
        )
        loop = f"{promise}for (int i = 0; i < {count}; i++) {{\n$}}\n"
        if rng.random() < 0.25:
            loop = f"for (int again = 0; again < 2 + n % 3; again++) {{\n{loop}}}\n"
        return fill(loop, body, kind=STATEMENT)

    def _nest(self) -> Node:
        """Of fixed counts, with each array walked in its own way and nothing carried."""
        rng, most = self._rng, 8 * _ARRAY_BYTES // self._bits
        counts = [rng.choice((2, 2, 3, 4, 9)) for _ in range(rng.choice((2, 2, 3)))]

        def place(array: str) -> str:
            index, room = "0", most - 1
            for level, count in rng.sample(list(enumerate(counts)), len(counts)):
                stride = rng.randint(0, min(room // (count - 1), 4))
                counter = rng.choice((f"i{level}", f"({count - 1} - i{level})"))
                index, room = f"{index} + {stride} * {counter}", room - stride * (count - 1)
            return f"{array} + ({index} + {rng.randint(0, room)}) * N"

        value, target = f"aie::load_v<N>({place('x')})", place("z")
        for source in rng.sample([place("y"), place("z"), target], rng.randint(1, 2)):
            pick = rng.choice(("max", "min"))
            value = f"aie::{pick}(aie::shuffle_down_rotate({value}, 1), aie::load_v<N>({source}))"
        heads = (
            f"#pragma nounroll\nfor (int i{n} = 0; i{n} < {count}; i{n}++)\n"
            for n, count in enumerate(counts)
        )
        return fill(f"{''.join(heads)}aie::store_v({target}, {value});\n", kind=STATEMENT)

    def _plain_loop(self) -> Node:
        text = plain_loop(self._rng, 8 * _ARRAY_BYTES // self._type.bits)
        return fill(f"{text}\n", kind=STATEMENT)

    def case(self, seed: int) -> Case:
        rng, type_ = self._rng, self._type
        lines = [f"Vec v{k} = aie::load_v<N>(x + {k % 4} * N);\n" for k in range(self._vectors)]
        lines += [f"Sum a{k} = aie::mul(v0, v1);\n" for k in range(self._sums)]
        start = Node(tuple(fill(line, declares=line.split()[1]) for line in lines))
        loops = [self._loop() for _ in range(rng.choice((1, 1, 2)))]
        loops += [self._plain_loop()] * (not type_.is_float and rng.random() < 0.6)
        loops += [self._nest()] * (rng.random() < 0.3)
        ends = ["aie::store_v(y, V);", "aie::store_v(y + N, A.to_vector<T>());"]
        end = Node(tuple(map(self._statement, rng.sample(ends, rng.randrange(3)))))
        pointer = f"T *{rng.choice(('__restrict ', '__restrict ', ''))}"
        text = _FILE.format(
            element=_ELEMENTS[type_], lanes=self._lanes, pointer=pointer, size=_ARRAY_BYTES
        )
        count = 8 * _ARRAY_BYTES // type_.bits
        fields = tuple(Field(name, type_, k * _ARRAY_BYTES, count) for k, name in enumerate("xyz"))
        return Case(seed, fill(text, start, Node(tuple(loops)), end), fields)


def generate(seed: int) -> Case:
    return _Generator(seed).case(seed)
