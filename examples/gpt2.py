"""A small model of GPT-2's architecture on the NPU, through `torch.compile`."""

import torch
from torch import nn
from torch.nn import functional

import tilewright.triton as npu


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        batch, length, _ = x.shape
        parts = self.project(self.norm1(x)).view(batch, length, 3, self.heads, -1)
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.merge(seen.transpose(1, 2).reshape(x.shape))
        return x + self.contract(functional.gelu(self.expand(self.norm2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, vocabulary=50257, context=1024, width=768, heads=12, layers=12):
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens):
        x = self.words(tokens) + self.places(torch.arange(tokens.shape[1]))
        return self.norm(self.blocks(x)) @ self.words.weight.T


if __name__ == "__main__":
    torch.manual_seed(0)
    model = GPT2(vocabulary=100, context=16, width=32, heads=2, layers=1).eval()
    tokens = torch.randint(100, (1, 16))
    with torch.no_grad():
        # Where Tilewright is installed, backend="tilewright" says the same.
        logits = torch.compile(model, backend=npu.compile_graph, fullgraph=True)(tokens)
        torch.testing.assert_close(logits, model(tokens), rtol=1e-4, atol=1e-4)
    print("PASS!")
