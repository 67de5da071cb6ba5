"""From abstract operations to the machine's instructions and addressing modes."""
