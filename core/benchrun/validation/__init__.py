"""Validates records: schemas, ids, scored fields and a benchmark's invariants."""
