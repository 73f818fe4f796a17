"""Selects `rubric`, `pairwise` or `judge` for data whose answers only a judge can score."""

import re
from dataclasses import replace
from typing import Any

from benchrun.autodetect.draft import Draft
from benchrun.autodetect.task_kinds import PROMPT_NAME, DetectedTask
from benchrun.datatypes.values import show

JUDGED_TYPES = ("judge", "rubric", "pairwise")
_BASELINE_NAME = re.compile(r"(?i)baseline")


def draft_judged_metric(draft: Draft, task: DetectedTask) -> Draft | None:
    """Return `draft` with a judged metric, or `None` if none suits `task`."""
    if task.kind == "rubric":
        if not all(_has_weighted_criteria(record.get(task.field)) for record in draft.records):
            return None
        fields = [field for field in (*draft.inputs, draft.answer_key) if field != task.field]
        draft = replace(
            draft,
            metric_type="rubric",
            answer=task.field,
            answer_key=task.field,
            inputs=fields,
            answers=["I do not know."],
            labels=[],
            extract_gold={},
        )
    elif task.kind != "free_text" or not all(isinstance(text, str) for text in draft.answers):
        return None
    elif _BASELINE_NAME.search(draft.answer):
        draft = replace(draft, metric_type="pairwise")
    else:
        warning = (
            f"{show(draft.answer)} holds free text, so a judge compares each answer with it; "
            "rouge_l, chrf and bleu need no judge, but measure only word overlap"
        )
        draft = replace(draft, metric_type="judge", warnings=[*draft.warnings, warning])
    # The judge sees the visible fields. A single input is the question, whatever its name.
    questions = [field for field in draft.inputs if PROMPT_NAME.fullmatch(field)]
    return replace(draft, visible=draft.inputs if len(draft.inputs) == 1 else questions)


def _has_weighted_criteria(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, dict) and item.keys() >= {"criterion", "points"} for item in value
    )
