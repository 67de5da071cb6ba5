"""A model of the CERT job runner, and the arrays that it can drive."""
