"""Conveniences for building MLIR by hand."""
