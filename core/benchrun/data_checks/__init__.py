"""Checks for defects within each split of a release."""
