"""Trace ops become routes, register writes, and a transfer to the host."""
