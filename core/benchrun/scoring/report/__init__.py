"""Builds the report from the results of scoring."""
