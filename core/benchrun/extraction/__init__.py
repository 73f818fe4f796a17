"""Extracts answers from the text of model replies."""
