"""What stands in for an installed MLIR-AIE and Peano: its folders, settings and programs."""
