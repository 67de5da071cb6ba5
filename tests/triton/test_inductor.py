"""`torch.compile`. A whole model is in examples/gpt2.py."""

import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import tilewright.triton as npu
from tilewright import collect_findings
from tilewright.diagnostics import InputError

torch = pytest.importorskip("torch", reason="needs PyTorch")
triton = pytest.importorskip("triton", reason="needs the triton extra")


def test_the_entry_point_names_the_back_end():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    target = project["project"]["entry-points"]["torch_dynamo_backends"]["tilewright"]
    assert EntryPoint("tilewright", target, "").load() is npu.compile_graph


def test_another_release_of_pytorch_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with pytest.raises(InputError, match=r"needs PyTorch 2\.13, and this is 2\.9\.1"):
        npu.compile_graph(None, [])


def test_what_stays_on_the_host_is_listed_at_its_line_even_from_the_cache():
    def model(x):
        ranks = torch.kthvalue(x, 2).values
        return torch.relu(ranks + 1)

    x = torch.randn(8, 5, generator=torch.manual_seed(0))
    for _ in range(2):
        torch.compiler.reset()
        with collect_findings() as found:
            result = torch.compile(model, backend=npu.compile_graph, fullgraph=True)(x)
        assert torch.equal(result, model(x))
        (finding,) = found
        assert "'aten.kthvalue' runs on the host" in finding.message
        assert "torch.kthvalue" in finding.location.source_line()
        assert "aie.device" in npu.last_design().mlir
    assert "cpu" not in triton.backends.backends


def test_the_result_of_a_reduction_may_be_an_index():
    def model(x):
        return x.gather(1, x.argmax(1, keepdim=True))

    x = torch.randn(4, 9, generator=torch.manual_seed(0))
    result = torch.compile(model, backend=npu.compile_graph, fullgraph=True)(x)
    assert torch.equal(result, x.amax(1, keepdim=True))
