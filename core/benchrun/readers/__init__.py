"""Converts files to records. Every file format is parsed in this package.

The text of a warning or note about gold is hashed into the key of an accepted finding
(`data_checks/keys.py`), so rewording one invalidates users' `release.accepted.json`.
"""
