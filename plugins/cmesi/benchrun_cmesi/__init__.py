"""CMESI: Clinical Multi-Evidence State Integration. `spec/cmesi.md` specifies the rules.

Start at `hooks.py`. `scenario.py` reads a gold record, `answers.py` reads a prediction, and
`scoring.py` computes the metrics.

"The card" is the dataset card that the benchmark's authors publish. A rule is "unread" if its shape
is unknown, so that it could not be parsed. "Twins" are the two scenarios of a pair.
"""
