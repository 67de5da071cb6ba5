"""What `aie-translate` makes of lowered IR, other than the binary formats themselves."""
