"""AIE2's loads of compressed vectors and of sparse factors."""

import numpy as np
import pytest

from tests.support.emulator import after, core_of, nops

IN = 0x71000
rng = np.random.default_rng(3)


def compressed(parts):
    """Each part is a bit for each of its bytes, and then those that are not zero."""
    stream = b""
    for part in (part.view(np.uint8) for part in parts):
        stream += np.packbits(part != 0, bitorder="little").tobytes() + part[part != 0].tobytes()
        stream += bytes(-len(stream) % 4)
    return stream


def loaded(kind, lines, stream, start=IN, **registers):
    text = f"vldb.{kind % 'reset'} [p0]\n" + f"vldb.{kind % 'fill'} [p0]\n" * 3
    core = core_of(text + "\n".join(lines) + f"\n{nops(8)}")
    core.write(start, stream)
    return after(core, p0=start, **registers)


def bytes_of(core, name, size=32):
    return core.register(name).to_bytes(size, "little")


@pytest.mark.parametrize("start", [IN, IN + 20])
def test_compressed_vectors_get_their_zeros_back(start):
    shares = np.array([[0.5], [0], [1]])
    parts = (rng.integers(1, 256, (3, 32)) * (rng.random((3, 32)) < shares)).astype(np.uint8)
    lines = [f"vldb.compr.{how} wl{n}, [p0]" for n, how in enumerate(["peek", *["pop"] * 3])]
    core = loaded("compr.%s", lines, compressed(parts), start)
    assert [bytes_of(core, f"wl{n}") for n in range(4)] == [bytes(parts[n]) for n in (0, 0, 1, 2)]
    assert core.register("dp") == start + len(compressed(parts))
    assert not core.warnings


@pytest.mark.parametrize(
    ("bits", "rows", "sums", "setting"), [(8, 4, "i4", 0x3A8), (16, 2, "i8", 0x3BA)]
)
def test_a_sparse_factor_from_memory_multiplies_as_the_whole_would(bits, rows, sums, setting):
    terms, dtype = 128 // bits, f"i{bits // 8}"
    x = rng.integers(-100, 100, (rows, terms)).astype(dtype)
    kept = rng.permuted(np.tile([1, 1, 0, 0], (2 * terms, 1)), axis=1).reshape(8, terms)
    y = (kept * rng.choice([0, 3, -7, 1 << bits - 2], kept.shape)).astype(dtype)
    pops = [f"vldb.sparse.pop.{bits} qw{half}0, [p0]" for half in "lh"]
    lines = [*pops, nops(6), "vmul cm0, x2, qx0, r0"]
    core = loaded(f"sparse.%s.{bits}", lines, compressed(y.reshape(2, -1)), x2=x, r0=setting)
    expected = x.astype(int) @ y.T.astype(int)
    assert np.array_equal(np.frombuffer(bytes_of(core, "cm0", 128), sums), expected.ravel())


def test_an_element_alone_keeps_to_its_half_of_the_group():
    whole = np.zeros(64, np.uint8)
    whole[[1, 6, 8, 11, 14, 15]] = range(1, 7)
    core = loaded("sparse.%s.8", ["vldb.sparse.pop.8 qwl1, [p0]"], compressed([whole]))
    assert list(bytes_of(core, "wl1")[:8]) == [1, 0, 0, 2, 3, 4, 5, 6]


def test_three_of_four_elements_are_a_finding():
    whole = np.repeat(np.uint8([1, 0]), [3, 61])
    core = loaded("sparse.%s.8", ["vldb.sparse.pop.8 qwl1, [p0]"], compressed([whole]))
    assert "more than two of four" in core.warnings[0].message


@pytest.mark.parametrize(("pops", "kinds"), [(32, []), (33, ["fifo"])])
def test_pops_that_outrun_the_fetches_are_a_finding(pops, kinds):
    stream = compressed(np.ones((pops, 32), np.uint8))
    core = loaded("compr.%s", ["vldb.compr.pop wl0, [p0]"] * pops, stream)
    assert [each.kind for each in core.warnings] == kinds
