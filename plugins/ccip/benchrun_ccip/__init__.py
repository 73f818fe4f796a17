"""CCIP: Clinical Constraint Intervention Planning. `spec/ccip.md` specifies the rules.

Start at `hooks.py`. `scenario_reader.py` turns a gold record into a `Scenario`, `replay.py` runs a
plan against the scenario's safety rules, and `scoring.py` computes the metrics.

"The card" is the dataset card that the benchmark's authors publish. A value is "unread" if its
shape is unknown, so that it could not be parsed. "Twins" are the two scenarios of a pair.
"""
