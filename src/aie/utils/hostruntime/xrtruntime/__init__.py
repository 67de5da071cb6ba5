"""The runtime and tensors on XRT's Python API, whether real or simulated."""
