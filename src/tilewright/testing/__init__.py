"""Running hardware test suites on the simulated NPU. A `lit.cfg.py` calls `configure_lit`."""

from __future__ import annotations

from typing import Any

__all__ = ["configure_lit"]


def configure_lit(config: Any, lit_config: Any) -> None:
    """Gives a lit suite the NPU's features, substitutions and tools."""
    from tilewright.testing.lit_setup import configure

    configure(config, lit_config)
