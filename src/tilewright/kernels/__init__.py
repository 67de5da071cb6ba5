"""Kernels for every back end: their sources, the compiler, and portable objects and archives."""

ARCHITECTURES = ("aie2", "aie2p")
