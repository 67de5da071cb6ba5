"""LLVM's vectors and the builtins, as operations of the vector units."""
