"""Converts the logs of other evaluation tools into predictions."""
