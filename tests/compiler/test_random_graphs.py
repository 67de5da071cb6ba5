"""Random dataflow graphs go through the whole compiler and the simulator, against NumPy."""

import random

import numpy as np
import pytest

from tests.support.compiler import adder, fifo, run, through

SIZE, OBJECTS = 16, 6


class Graph:
    """Grows from the input. Its open stream is a FIFO that has a producer and no consumer yet."""

    def __init__(self, chance):
        self.chance, self.tiles, self.text, self.count = chance, "\n", "", 0
        self.value = np.random.default_rng(0).integers(-999, 999, (OBJECTS, SIZE), np.int32)
        self.input = self.value.ravel()
        self.open = ("in", self.tile("ShimNOCTile"), "")

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def tile(self, kind):
        name = self.name("%t")
        self.tiles += f"{name} = aie.logical_tile<{kind}>(?, ?)\n"
        return name

    def connect(self, stream, consumers, size=SIZE):
        name, producer, layout = stream
        depth = f"{self.chance.randint(1, 3)} : i32"
        by_dma = "via_DMA = true" * (self.chance.random() < 0.2)
        self.text += fifo(name, f"{producer} {layout}", ", ".join(consumers), size, depth, by_dma)
        return name

    def worker(self, tile, sources, size=SIZE):
        """Returns the stream of a core that adds its sources and a constant, and the constant."""
        result, constant = self.name("f"), self.chance.randint(1, 9)
        self.text += adder(tile, sources, result, size, constant)
        return (result, tile, ""), constant

    def add(self):
        tile = self.tile("CoreTile")
        self.open, constant = self.worker(tile, [self.connect(self.open, [tile])])
        self.value = self.value + constant

    def diamond(self):
        """A broadcast to two cores, whose results a third adds."""
        *arms, last = (self.tile("CoreTile") for _ in range(3))
        source = self.connect(self.open, arms)
        streams, constants = zip(*(self.worker(arm, [source]) for arm in arms), strict=True)
        self.open, constant = self.worker(
            last, [self.connect(stream, [last]) for stream in streams]
        )
        self.value = 2 * self.value + sum(constants) + constant

    def transpose(self):
        tile, result = self.tile("MemTile"), self.name("f")
        source = self.connect(self.open, [tile])
        self.text += f"aie.objectfifo.link [@{source}] -> [@{result}]([] [])\n"
        self.open = (
            result,
            tile,
            "dimensionsToStream [<size = 8, stride = 1>, <size = 2, stride = 8>]",
        )
        self.value = self.value.reshape(OBJECTS, 2, 8).transpose(0, 2, 1).reshape(OBJECTS, SIZE)

    def split_and_join(self):
        parts = self.chance.choice([2, 4])
        size, splitter, joiner = SIZE // parts, self.tile("MemTile"), self.tile("MemTile")
        whole, outs, ins, constants = self.connect(self.open, [splitter]), [], [], []
        for _ in range(parts):
            tile = self.tile("CoreTile")
            outs.append(self.connect((self.name("f"), splitter, ""), [tile], size))
            stream, constant = self.worker(tile, outs[-1:], size)
            ins.append(self.connect(stream, [joiner], size))
            constants.append(constant)
        self.open, offsets = (self.name("f"), joiner, ""), list(range(0, SIZE, size))
        self.text += f"aie.objectfifo.link [@{whole}] -> [@{', @'.join(outs)}]([] {offsets})\n"
        self.text += (
            f"aie.objectfifo.link [@{', @'.join(ins)}] -> [@{self.open[0]}]({offsets} [])\n"
        )
        self.value = self.value + np.repeat(constants, size)

    def finish(self, device):
        self.add()
        last = self.connect(self.open, [self.tile("ShimNOCTile")])
        text = self.text.replace(f"@{last}(", "@out(")
        return through(text, OBJECTS * SIZE, device=device, tiles=self.tiles)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_graph_computes_what_numpy_does(seed):
    chance, device = random.Random(seed), ["npu1", "npu2"][seed % 2]
    graph = Graph(chance)
    for _ in range(3 if device == "npu1" else 6):
        stage = chance.choice([graph.add, graph.diamond, graph.transpose, graph.split_and_join])
        if stage in (graph.transpose, graph.split_and_join) and "link" in graph.text[-120:]:
            graph.add()  # A FIFO can be in only one link.
        stage()
    _, result = run(graph.finish(device), graph.input)
    assert np.array_equal(result, graph.value.ravel())
