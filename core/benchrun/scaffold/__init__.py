"""Writes the project of a new benchmark."""
