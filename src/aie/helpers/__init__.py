"""Helpers for writing designs: NumPy types, control flow and access patterns."""
