"""LLVM IR as typed objects, with one parser and one printer."""
