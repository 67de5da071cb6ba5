"""A design as a layer of a PyTorch model, on bfloat16 tensors. It needs `pip install torch`."""

import numpy as np
import torch
from ml_dtypes import bfloat16

import aie.iron as iron
from aie.iron import CompileTime, In, Out, kernels
from aie.iron.algorithms import transform_parallel

ROW = 1024


@iron.jit
def softmax(scores: In, shares: Out, *, rows: CompileTime[int]):
    matrix = np.ndarray[(rows, ROW), np.dtype[bfloat16]]
    return transform_parallel(kernels.softmax(tile_size=ROW), matrix, tile_size=ROW)


class NpuSoftmax(torch.nn.Module):
    """For inference: it has no gradient."""

    def forward(self, scores):
        shares = torch.empty_like(scores)
        softmax(scores, shares, rows=len(scores))
        return shares


if __name__ == "__main__":
    torch.manual_seed(0)
    linear = torch.nn.Linear(64, ROW, dtype=torch.bfloat16)
    model = torch.nn.Sequential(linear, NpuSoftmax())
    x = torch.randn(32, 64, dtype=torch.bfloat16)
    with torch.no_grad():
        expected = linear(x).float().softmax(dim=1)
        torch.testing.assert_close(model(x).float(), expected, rtol=0.08, atol=0)
    print("PASS!")
