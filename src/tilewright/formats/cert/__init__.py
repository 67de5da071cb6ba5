"""CERT control code: its assembly, its pages as bytes, and the ELF that carries them."""
