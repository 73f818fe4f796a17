"""TriageBench: choosing the next action in a triage dialogue. `spec/triagebench.md` has the rules.

Start at `hooks.py`. `scoring.py` computes the metrics, and `build.py` turns pathway files into a
release. This package implements v0.1 in benchrun's layout, and `v01/` in the authors' layout. Their
v0.2 is a separate benchmark, in `v02/`.
"""
