"""TriageBench v0.1 in its authors' layout, which `triagebench` selects by `benchrun_variant`.

"The authors' files" in `spec/triagebench.md` has the rules. Start at `hooks.py`.
"""
