"""From compiled functions to objects, and from objects to the executable of a core."""
