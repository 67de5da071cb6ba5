"""Pictures of access orders and counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from aie._errors import misuse

if TYPE_CHECKING:
    from aie.helpers.taplib.tap import AccessMap

try:
    from matplotlib import pyplot
    from matplotlib.animation import FuncAnimation
    from matplotlib.ticker import MaxNLocator
except ImportError:
    raise ImportError("pictures need matplotlib: pip install 'tilewright[plots]'") from None

_MOST_ARROWS = 1024


def _draw(title: str, order: AccessMap, count: AccessMap | None) -> tuple[Any, list[Any]]:
    """A figure, and the image in each of its panels. Elements never accessed stay blank."""
    if order.ndim != 2:
        raise NotImplementedError("only vectors and matrices can be drawn")
    panels = {"order of access": np.ma.masked_less(order, 0)}
    if count is not None:
        panels["number of accesses"] = np.ma.masked_less(count, 1)
    height = float(np.clip(6 * order.shape[0] / order.shape[1], 2, 6))
    figure, axes = pyplot.subplots(
        len(panels), squeeze=False, figsize=(7.5, height * len(panels) + 1), layout="constrained"
    )
    figure.suptitle(title, wrap=True)
    images = []
    for panel, (label, values) in zip(axes[:, 0], panels.items(), strict=True):
        images.append(panel.imshow(values, aspect="auto", interpolation="nearest", vmin=0))
        figure.colorbar(images[-1], label=label, ticks=MaxNLocator(integer=True))
        panel.locator_params(integer=True)
    return figure, images


def _draw_arrows(panel: Any, order: AccessMap) -> None:
    visited = np.argsort(order, axis=None)[np.count_nonzero(order < 0) :]
    y, x = np.unravel_index(visited, order.shape)
    style = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.004, "linewidth": 0.4}
    if visited.size > 1:
        panel.quiver(x[:-1], y[:-1], np.diff(x), np.diff(y), color="w", edgecolor="k", **style)


def visualize_from_accesses(
    access_order_tensor: AccessMap,
    access_count_tensor: AccessMap | None,
    title: str = "Accesses",
    show_arrows: bool | None = None,
    file_path: str | None = None,
    show_plot: bool = True,
) -> None:
    figure, images = _draw(title, access_order_tensor, access_count_tensor)
    if show_arrows or (show_arrows is None and access_order_tensor.size < _MOST_ARROWS):
        _draw_arrows(images[0].axes, access_order_tensor)
    if file_path:
        figure.savefig(file_path)
    if show_plot:
        pyplot.show()
    pyplot.close(figure)


def animate_from_accesses(
    access_order_tensors: Sequence[AccessMap],
    access_count_tensors: Sequence[AccessMap] | None,
    title: str = "Accesses",
) -> FuncAnimation:
    orders, counts = access_order_tensors, access_count_tensors
    if not orders or (counts is not None and len(counts) != len(orders)):
        raise misuse("an animation needs one or more frames, each with a count if any has one")
    figure, images = _draw(title, np.max(orders, 0), None if counts is None else np.max(counts, 0))

    def show(frame: int) -> list[Any]:
        images[0].set_data(np.ma.masked_less(orders[frame], 0))
        if counts is not None:
            images[1].set_data(np.ma.masked_less(counts[frame], 1))
        return images

    pyplot.close(figure)
    return FuncAnimation(figure, show, frames=len(orders), interval=500)
