"""Draws the results and findings of runs as text, JSON and HTML. It runs and loads nothing."""
