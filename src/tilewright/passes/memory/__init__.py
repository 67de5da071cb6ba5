"""Buffers get addresses, and locks and descriptors get ids."""
