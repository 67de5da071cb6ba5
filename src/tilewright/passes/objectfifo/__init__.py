"""ObjectFifos become buffers, locks, descriptor chains and flows."""
