"""Converts a model's replies into predictions, using the benchmark's extraction rules."""
