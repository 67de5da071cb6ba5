"""The placers of the oldest API. The compiler now places whatever a design leaves open."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from aie._errors import misuse
from aie.iron.device import Device
from aie.iron.worker import Worker


class Placer(ABC):
    @abstractmethod
    def make_placement(
        self, device: Device, rt: Any, workers: list[Worker], object_fifos: list[Any]
    ) -> None:
        """Pins as much as it likes, by calling `place(tile)` on workers and other endpoints."""


class SequentialPlacer(Placer):
    """With `cores_per_col`, the workers fill the columns in order, that many in each."""

    def __init__(self, cores_per_col: int | None = None) -> None:
        self.cores_per_col = cores_per_col

    def make_placement(
        self, device: Device, rt: Any, workers: list[Worker], object_fifos: list[Any]
    ) -> None:
        # A trace is decoded against the design's source, so that must say where the workers are.
        if self.cores_per_col is None and not rt.trace_options.get("trace_size"):
            return
        cores = device.get_compute_tiles()
        rows = sorted({tile.row or 0 for tile in cores})[: self.cores_per_col]
        taken = {(worker.tile.col, worker.tile.row) for worker in workers}
        free = [tile for tile in cores if tile.row in rows and (tile.col, tile.row) not in taken]
        unplaced = [worker for worker in workers if worker.tile.col is None]
        if len(unplaced) > len(free):
            room = f"{len(free)} cores are free at {self.cores_per_col} a column"
            raise misuse(f"{len(unplaced)} workers need a place, but only {room}")
        for worker, tile in zip(unplaced, free, strict=False):
            worker.place(tile)
