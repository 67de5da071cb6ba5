"""The compiler as older scripts import it."""
