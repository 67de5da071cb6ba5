"""Flows become settings of the stream switches."""
