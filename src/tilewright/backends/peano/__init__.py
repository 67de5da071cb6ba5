"""The `peano` back end: AIE machine code, made by AMD's compiler where that is installed."""
