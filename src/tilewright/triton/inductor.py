"""The back end for `torch.compile`: Inductor writes Triton kernels, and the NPU runs them."""

from __future__ import annotations

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch._functorch.config
import triton
from torch._inductor.choices import InductorChoices
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.decomposition import select_decomp_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._triton import has_triton, triton_backend, triton_hash_with_backend

from tilewright import delivery
from tilewright.cache import content_key
from tilewright.diagnostics import Diagnostic, Location
from tilewright.settings import current_settings
from tilewright.triton import driver
from tilewright.triton.compiler import Backend
from tilewright.triton.convolutions import convolution

_HOST_CALLS = ("extern_kernels.", "torch.ops.", "aten.", "cpp_fused")


class _CpuBackend(Backend):
    """Inductor names its target after the device on which the tensors lie."""

    @staticmethod
    def supports_target(target: Any) -> bool:
        return bool(target.backend == "cpu")


class _Choices(InductorChoices):  # type: ignore[misc]
    """Which kernels Inductor writes."""

    def uuid(self) -> str:
        return content_key(Path(__file__).read_bytes())

    def get_template_configs(self, *arguments: Any, **named: Any) -> list[Any]:
        """One for each product, since Inductor would time them by the host's clock."""
        choices = super().get_template_configs(*arguments, **named)
        return sorted(choices, key=_block_volume)[-1:]

    def can_fuse_vertical(self, scheduler: Any, first: Any, second: Any, score: int) -> bool:
        """An address or an assertion may come from a reduction only by way of memory."""
        if first.is_reduction() and any(map(_steers, second.get_nodes())):
            return False
        return bool(super().can_fuse_vertical(scheduler, first, second, score))


def _steers(node: Any) -> bool:
    body = getattr(node, "_body", None)
    return bool(body and (body.indirect_vars or body.has_op("device_assert_async")))


def _block_volume(choice: Any) -> int:
    """The largest blocks load their operands the fewest times."""
    shape = choice.info_dict().get("tile_shape", "(0, 0, 0)")
    m, k, n = ast.literal_eval(shape)
    return int(m * k * n)


_SETTINGS = {
    "cpu_backend": "triton",
    "compile_threads": 1,  # A worker process would not have the driver.
    "max_autotune_gemm": True,
    "max_autotune_gemm_backends": "TRITON",
    "max_autotune_conv_backends": "ATEN",  # For those that `convolution` leaves.
    "pattern_matcher": False,  # It would turn attention into a call of the host's library.
    "benchmark_epilogue_fusion": False,
    "triton.autotune_pointwise": False,
    "inductor_choices_class": _Choices,
}


@contextlib.contextmanager
def _as_cpu_backend() -> Iterator[None]:
    """Only for the block, so that other compilations in the process see Triton as it was."""
    backends, before = triton.backends.backends, triton.backends.backends.get("cpu")

    def forget() -> None:
        for answer in (has_triton, triton_backend, triton_hash_with_backend):
            answer.cache_clear()

    with driver.active():
        backends["cpu"] = triton.backends.Backend(_CpuBackend, driver.NPUDriver)
        forget()
        try:
            yield
        finally:
            del backends["cpu"]
            backends.update({"cpu": before} if before else {})
            forget()


def _host_calls(wrapper: str) -> Counter[str]:
    """The operators that Inductor's code for a graph leaves to PyTorch."""
    calls = (node for node in ast.walk(ast.parse(wrapper)) if isinstance(node, ast.Call))
    names = (ast.unparse(call.func) for call in calls)
    return Counter(
        name.removeprefix("extern_kernels.").removeprefix("torch.ops.").removesuffix(".default")
        for name in names
        if name.startswith(_HOST_CALLS)
    )


def _place_of(graph: Any, operator: str) -> Location | None:
    """The line of the model that the operator first came from."""
    for node in graph.graph.nodes:
        if f".{operator.removeprefix('aten.')}." in f"{node.target}." and node.stack_trace:
            if frames := re.findall(r'File "(.*)", line (\d+)', node.stack_trace):
                return Location(frames[-1][0], int(frames[-1][1]))
    return None


def _compile_graph(graph: Any, *arguments: Any, **named: Any) -> Any:
    with _as_cpu_backend():  # Again, because a backward graph is compiled at its first use.
        compiled = compile_fx_inner(graph, *arguments, **named)
    findings = [
        Diagnostic(
            f"'{name}' runs on the host, not on the NPU (calls in this graph: {count})",
            _place_of(graph, name),
            severity="warning",
        )
        for name, count in _host_calls(getattr(compiled, "source_code", "")).items()
    ]
    delivery.report(findings, current_settings())
    return compiled


def compile_graph(
    graph: Any, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are Inductor's."""
    settings = {**_SETTINGS, **(options or {})}
    # A graph from the cache of gradients would not pass `_compile_graph`, which lists host work.
    uncached = torch._functorch.config.patch(enable_autograd_cache=False)
    rewrites = {**select_decomp_table(), torch.ops.aten.convolution.default: convolution}
    with _as_cpu_backend(), sdpa_kernel(SDPBackend.MATH), uncached:
        compiled = compile_fx(graph, inputs, _compile_graph, settings, rewrites)

    def run(*arguments: Any) -> Any:
        with driver.active():
            return compiled(*arguments)

    return run
