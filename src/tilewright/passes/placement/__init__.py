"""Logical tiles get places on the array."""
