"""The result of `--dry-run`."""

from dataclasses import dataclass, field
from typing import Any

from benchrun.results.base import CommandResult


@dataclass(frozen=True, kw_only=True, repr=False)
class DryRun(CommandResult):
    """What `run` would send to the model, and what `run` or `score` would send to graders.

    Args:
        model: The model, as `PROVIDER:NAME`. For `score` it is empty, and there are no `requests`.
        cases: The number of cases that it would be asked about.
        requests: The number of requests, over all prompts and repeats.
        first: The content of the first request. It is empty if the inputs are restricted.
        input_tokens: An estimate of the tokens in all requests, at four bytes to a token.
        max_output_tokens: The most tokens that all replies may have, if `max_tokens` is set.
        input_cost: The cost of `input_tokens`, if a price was given.
        max_output_cost: The cost of `max_output_tokens`, if both that and a price are known.
        graders: For each metric that has a grader, the number of its `requests`, the number that
            are omitted as `cached`, and the grader's own estimates. An answer that is not yet
            known counts as short.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> gold = "quiz/example/data/test.jsonl"
        >>> plan = benchrun.run("quiz", gold, "openai:any", repeats=3, max_tokens=9, dry_run=True)
        >>> plan.cases, plan.requests, plan.max_output_tokens
        (12, 36, 324)
    """

    kind = "dry_run"  # not a field, because `report` does not open this result

    model: str
    cases: int
    requests: int
    first: dict[str, Any]
    input_tokens: int = 0
    max_output_tokens: int | None = None
    input_cost: float | None = None
    max_output_cost: float | None = None
    graders: dict[str, dict[str, Any]] = field(default_factory=dict)
