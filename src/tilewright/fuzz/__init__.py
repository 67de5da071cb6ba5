"""A differential fuzzer: random C kernels, run on the host back end and as machine code."""
