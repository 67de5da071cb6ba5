"""Tools for finding wrong numbers: one kernel alone, and the objects between stages."""
