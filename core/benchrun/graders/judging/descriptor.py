"""Creates the descriptor of a grader that asks a judge."""

from functools import partial

from benchrun.datatypes.graders import Grader
from benchrun.graders.judging.client import JudgeClient
from benchrun.graders.judging.settings import SETTING_NAMES

create_judged_grader = partial(
    Grader,
    templates=("prompt",),
    setting_names=SETTING_NAMES,
    resolve_settings=lambda context: JudgeClient(context).resolve_settings(),
    run_requests=lambda context, requests: JudgeClient(context).run_requests(requests),
    estimate_cost=lambda context, requests: JudgeClient(context).estimate_cost(requests),
    summarize_results=lambda context, results: JudgeClient(context).summarize_usage(results),
)

VALUE_SCHEMA = {"type": "number", "minimum": 0, "maximum": 1}
"""The JSON Schema of a verdict's value."""
