"""Builders for the ops of each dialect."""
