"""What the parser reads and the printer writes must be the same program to clang."""

import pytest

from tilewright import llvmir
from tilewright.kernels import toolchain

CONSTRUCTS = r"""
typedef int v8 __attribute__((vector_size(32)));
struct __attribute__((packed)) Packed { char tag; int number; };
struct Large { float values[9]; union { int whole; char parts[4]; } either; };
struct Shape { virtual int area(int) const; int side = 3; Shape(); };
Shape::Shape() {}
int Shape::area(int scale) const { return side * side * scale; }
Shape first;
template <class T> __attribute__((noinline)) T twice(T x) { static T sum; return sum += x + x; }
Packed packed[2] = {{1, -2}, {3, 4}};
int *inside = &packed[1].number;
__attribute__((section(".words"))) char text[] = "a \"quote\"; @at \\ \xff\n";
float floats[] = {0.1f, -0.0f, 1e-42f, __builtin_inff(), __builtin_nansf("1")};
double doubles[] = {0.1, 1e300, __builtin_nan("")};
__bf16 brief = (__bf16)1.5f;
_Float16 half = -2.5f;
long double wide = 1.1L;
extern int größe asm("odd name");
extern "C" int report(const char *, ...);
Large scaled(Large given, short by) { for (float &x : given.values) x *= by; return given; }
int choose(int x, unsigned char *p) {
  switch (x) { case 1: return twice(x); case -7: p[2]++; case 9: return report(text, x, 1.5); }
  return x > größe ? *(volatile int *)64 : x / p[0];
}
void lanes(v8 *a, v8 *b, int i) {
  v8 c = __builtin_shufflevector(*a, *b, 0, 8, 1, 9, -1, 10, 3, 11) + 3;
  c[i] = (*a)[i & 3];
  *a = c < *b ? c : -*b;
}
int atomics(int *p, int old) {
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  __atomic_store_n(p + 1, __atomic_load_n(p, __ATOMIC_RELAXED), __ATOMIC_RELEASE);
  __atomic_compare_exchange_n(p, &old, 5, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
  return __atomic_fetch_add(p, old, __ATOMIC_SEQ_CST) + __atomic_fetch_xor(p, 1, __ATOMIC_RELAXED);
}
int jumps(int n, int (*call)(int *)) {
  static void *const to[] = {&&one, &&two};
  int room[n];
  asm volatile("" : "+r"(n) : : "memory");
  asm goto("" : : : : two);
  goto *to[n & 1];
one: n += call(room);
two: return __builtin_mul_overflow(n, n, &n) ? -1 : n;
}
"""


def clang(folder, *arguments):
    toolchain.check_zig("clang", "-w", *arguments, cwd=folder)


def read_whole(text):
    module = llvmir.parse(text)
    assert all(function.blocks for function in module.functions.values() if function.is_defined)
    assert list(module.metadata.values())
    return module


@pytest.mark.parametrize(
    "target, flags",
    [
        ("i386-linux-gnu", ["-march=pentium4", "-O2", "-gline-tables-only"]),
        ("x86_64-windows-gnu", ["-O0", "-fno-discard-value-names", "-gdwarf", "-g"]),
        ("aarch64-linux-gnu", ["-O2", "-ffast-math", "-g"]),
    ],
)
def test_printed_ir_compiles_to_the_same_object(tmp_path, target, flags):
    (tmp_path / "unit.cc").write_text(CONSTRUCTS, "utf-8")
    emit = ["-fno-exceptions", "-fno-rtti", "-S", "-emit-llvm", "-o", "unit.ll"]
    clang(tmp_path, "-target", target, *flags, "unit.cc", *emit)
    given = (tmp_path / "unit.ll").read_text("utf-8")
    printed = llvmir.Printer().module(read_whole(given))
    assert llvmir.Printer().module(read_whole(printed)) == printed
    objects = []
    for text in (given, printed, llvmir.Printer().module(llvmir.parse(given))):
        (tmp_path / "unit.ll").write_text(text, "utf-8")
        clang(tmp_path, "-target", target, "-O0", "-c", "unit.ll", "-o", "unit.o")
        objects.append((tmp_path / "unit.o").read_bytes())
    assert objects[0] == objects[1] == objects[2]
