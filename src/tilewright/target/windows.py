"""Where an NPU's core sees data memory: that to the south, west and north, and then its own."""

WINDOWS = range(0x40000, 0x80000, 0x10000)
OWN_MEMORY = range(WINDOWS[-1], WINDOWS.stop)
