"""Exports a design: a folder with all that it takes to run it on a chip, checked beforehand."""

from tilewright.shipping.package import export

__all__ = ["export"]
