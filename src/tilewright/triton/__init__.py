"""Runs Triton kernels on the NPU. Triton loads this package on every import, so it stays light."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tilewright.diagnostics import InputError

if TYPE_CHECKING:
    from tilewright.triton.design import Design

__all__ = ["activate", "compile_graph", "last_design"]
_TORCH = "2.13"  # The back end uses Inductor's insides, which change with each release.


def _need_triton() -> None:
    try:
        import triton  # noqa: F401
    except ImportError:
        raise InputError(
            "Triton is not installed", help="run: pip install 'tilewright[triton]'"
        ) from None


def activate() -> None:
    """Makes `kernel[grid](...)` run on the NPU, with PyTorch CPU tensors or NumPy arrays."""
    _need_triton()
    from tilewright.triton import driver

    driver.activate()


def compile_graph(graph: Any, inputs: Any, options: dict[str, Any] | None = None) -> Any:
    """What `torch.compile(model, backend="tilewright")` calls."""
    _need_triton()
    import torch

    if not torch.__version__.startswith(f"{_TORCH}."):
        raise InputError(
            f"the torch.compile back end needs PyTorch {_TORCH}, and this is {torch.__version__}",
            help="run: pip install 'tilewright[torch-compile]'",
        )
    from tilewright.triton import inductor

    return inductor.compile_graph(graph, inputs, options)


def last_design() -> Design:
    """The design that this thread launched last. Printing it shows its MLIR."""
    from tilewright.triton.launch import latest

    if (design := latest.get()) is None:
        raise InputError("no Triton kernel has been launched on the NPU yet")
    return design
