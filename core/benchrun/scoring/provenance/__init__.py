"""Verifies that predictions answer the inputs of gold, and are not a copy of its answers."""
