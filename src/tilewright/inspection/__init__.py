"""Opens the toolchain's files of every kind, to explain them and to check their machine code."""
