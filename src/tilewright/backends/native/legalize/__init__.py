"""From LLVM's IR to operations on 32-bit words."""
