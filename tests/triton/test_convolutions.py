import random

import pytest

import tilewright.triton as npu
from tilewright import collect_findings

torch = pytest.importorskip("torch", reason="needs PyTorch")
pytest.importorskip("triton", reason="needs the triton extra")


@pytest.mark.parametrize("seed", range(40))
def test_products_give_the_numbers_and_the_layout_of_a_convolution(seed):
    from tilewright.triton.convolutions import convolution

    draw = random.Random(seed).randint
    torch.manual_seed(seed)
    rank, groups, inputs = draw(1, 3), draw(1, 3), draw(1, 3)
    kernel, stride, padding, dilation = ([draw(1, 3) for _ in range(rank)] for _ in range(4))
    x = torch.randn(draw(1, 2), groups * inputs, *(draw(7, 9) for _ in range(rank)))
    if rank == 2 and draw(0, 1):
        x = x.to(memory_format=torch.channels_last)
    weight = torch.randn(groups * draw(1, 3), inputs, *kernel)
    bias = torch.randn(len(weight)) if draw(0, 1) else None
    arguments = x, weight, bias, stride, [n - 1 for n in padding], dilation, False, [0], groups
    result, expected = convolution(*arguments), torch.ops.aten.convolution(*arguments)
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=1e-4)
    assert result.is_contiguous() == expected.is_contiguous()


def test_a_convolution_with_a_bias_runs_on_the_device():
    torch.manual_seed(0)
    model, x = torch.nn.Conv2d(3, 16, 3, stride=2, padding=1), torch.randn(1, 3, 8, 8)
    with torch.no_grad(), collect_findings() as found:
        result = torch.compile(model, backend=npu.compile_graph, fullgraph=True)(x)
        torch.testing.assert_close(result, model(x))
    assert not found
