"""How large an input may be. Each limit is far above real designs; docs/commands.md lists them."""

FILE_BYTES = 256 << 20
NESTING = 100
"""Of regions, attributes and types."""
OPS = 2_000_000
"""In a text, and in a runtime sequence once its loops are unrolled."""
DENSE_ELEMENTS = 1 << 24
"""In one constant."""
EXPANSION = 1 << 28
"""The bytes that the constants of a text take, at four an element."""
ELEMENTS = 1 << 48
"""In the shape of a type."""
FIFO_OBJECTS = 4096
CONTROL_PAGES = 1 << 14
"""Of control code, on all uCs together."""
NESTED_LOADS = 16
"""Of sections that load sections."""
INTEGER_BITS = 4096
VECTOR_LANES = 1 << 16
GUESSED_BUFFER_BYTES = 256 << 20
DECLARED_BUFFER_BYTES = 4 << 30
"""For an argument that `tilewright run` makes itself: sized by its transfers, or by its type."""

RECORDED_BLOCK = 50_000
"""The ops that Python puts into one block: many times what program memory holds."""
RECORDED_SEQUENCE = 500_000
"""The same for a runtime sequence: 125,000 transfers that are each awaited and freed."""
RECORDED_CONTROL = 150_000
"""The ops that Python puts into all loops and branches of a runtime sequence."""
OPEN_TASKS = 20_000
"""The tasks that Python sets up in a sequence without ending them. No array has the descriptors."""
RECORDED_DESIGN = 500_000
"""The ops that Python puts into all blocks outside the sequences."""
