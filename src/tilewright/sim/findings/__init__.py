"""Words what the simulator has seen, in the user's names and at the user's lines."""
