"""Gives each value a register or a place in the stack frame."""
