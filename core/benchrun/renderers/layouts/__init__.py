"""Layouts turn a result into the lines, tables and charts that a person reads.

Each kind of result has one module, named for its `kind`. `components/` holds what they share.
"""
