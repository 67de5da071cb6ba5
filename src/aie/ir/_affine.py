"""Affine maps, as far as a vector transfer needs them: each result is a dimension or a number."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from aie._errors import misuse
from aie.ir._types import Attribute


class AffineExpr(Attribute):
    @staticmethod
    def get_dim(position: int, context: object = None) -> AffineExpr:
        return AffineExpr(f"d{position}")

    @staticmethod
    def get_constant(value: int, context: object = None) -> AffineExpr:
        return AffineExpr(str(int(value)))


class AffineDimExpr:
    get = staticmethod(AffineExpr.get_dim)


class AffineConstantExpr:
    get = staticmethod(AffineExpr.get_constant)


class AffineMap(Attribute):
    @staticmethod
    def get(
        dim_count: int, symbol_count: int, exprs: Iterable[AffineExpr], context: object = None
    ) -> AffineMap:
        dims = ", ".join(f"d{n}" for n in range(dim_count))
        symbols = ", ".join(f"s{n}" for n in range(symbol_count))
        inputs = f"({dims})[{symbols}]" if symbols else f"({dims})"
        return AffineMap(f"affine_map<{inputs} -> ({', '.join(map(str, exprs))})>")

    @classmethod
    def get_minor_identity(cls, n_dims: int, n_results: int, context: object = None) -> AffineMap:
        """Keeps the last `n_results` dimensions."""
        return cls.get(n_dims, 0, map(AffineExpr.get_dim, range(n_dims - n_results, n_dims)))

    @classmethod
    def get_identity(cls, n_dims: int, context: object = None) -> AffineMap:
        return cls.get_minor_identity(n_dims, n_dims)

    @classmethod
    def get_permutation(cls, permutation: Sequence[int], context: object = None) -> AffineMap:
        if sorted(permutation) != list(range(len(permutation))):
            raise misuse(f"{list(permutation)} is not a permutation")
        return cls.get(len(permutation), 0, map(AffineExpr.get_dim, permutation))


class AffineMapAttr:
    @staticmethod
    def get(affine_map: AffineMap) -> AffineMap:
        return affine_map
