"""What the graders `judge`, `rubric` and `pairwise` share.

`requests` renders a prompt, `client` sends it through the providers of `run`, and `verdicts` finds
the verdict in the reply. `descriptor` binds them into a `Grader`.
"""
