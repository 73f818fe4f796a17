"""Parses `benchmark.yaml`, `release.yaml`, the lock file and JSON Schemas."""
