"""Loads the selected benchmark, and calls its hooks."""
