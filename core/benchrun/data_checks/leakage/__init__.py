"""Checks for cases that also occur in another split, or in an external corpus."""
