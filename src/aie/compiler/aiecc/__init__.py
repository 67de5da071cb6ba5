"""The `aiecc` command, called from Python."""
