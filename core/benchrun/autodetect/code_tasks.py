"""Drafts `code_tests` for data with Python tests in the layout of HumanEval or MBPP."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from benchrun.autodetect.draft import Draft, infer_draft
from benchrun.autodetect.sample import Sample
from benchrun.autodetect.task_kinds import find_problem_fields
from benchrun.datatypes.values import Data

_SAMPLE_SIZE = 200
_SOLUTION_NAME = re.compile(r"(?i)(?:canonical_|reference_)?(?:solution|code)|answer|reference")
_CHECK_FUNCTION = re.compile(r"(?m)^def check\(\w+\):")
_FUNCTION = re.compile(r"(?m)^def (\w+) ?\(")


def draft_code_tests(sample: Sample, answer: str | None) -> Draft | None:
    """Return a draft whose metric runs the tests, or `None` if the layout is not known."""
    records = sample.records[:_SAMPLE_SIZE]
    fields = [field for field in records[0] if field.isidentifier()] if records else []
    solution_fields = [field for field in fields if _SOLUTION_NAME.fullmatch(field)]
    if not solution_fields:
        return None
    solution = answer or solution_fields[0]
    if solution not in solution_fields or not isinstance(records[0][solution], str):
        return None
    fields.remove(solution)
    program = _draft_check_program(fields, records) or _draft_assert_program(fields, records)
    if program is None:
        return None
    draft = infer_draft([sample], solution)
    return replace(
        draft,
        metric_type="code_tests",
        metric_keys={"program": program, "reference": solution},
        answers=[record[solution] for record in draft.records],
        labels=[],
        choices=[],
        extract_gold={},
        visible=find_problem_fields(draft.inputs),
    )


def _draft_check_program(fields: list[str], records: Sequence[Data]) -> str | None:
    """Return the template for a signature, a function `check`, and the name to pass to it."""
    test = _find_field(fields, records, lambda value, _: _CHECK_FUNCTION.search(value))
    other_fields = [field for field in fields if field != test]
    prompt = _find_field(other_fields, records, lambda value, _: _FUNCTION.search(value))
    if not (test and prompt):
        return None
    name = _find_field(
        fields, records, lambda value, record: value in _FUNCTION.findall(record.get(prompt))
    )
    if name is None:
        return None
    return f"{{{{ {prompt} }}}}{{{{ prediction }}}}\n{{{{ {test} }}}}\ncheck({{{{ {name} }}}})"


def _draft_assert_program(fields: list[str], records: Sequence[Data]) -> str | None:
    """Return the template for a list of `assert` statements, with their imports and setup."""
    tests = _find_field(
        fields,
        records,
        lambda value, _: value and all(str(item).lstrip().startswith("assert") for item in value),
    )
    if tests is None:
        return None
    parts = ["prediction", f"{tests} | map('trim') | join('\\n')"]
    if "test_setup_code" in fields:  # it may use the solution's classes
        parts.insert(1, "test_setup_code or ''")
    if "test_imports" in fields:
        parts.insert(0, "test_imports | join('\\n')")
    return "\n".join(f"{{{{ {part} }}}}" for part in parts)


def _find_field(
    fields: list[str], records: Sequence[Data], predicate: Callable[[Any, Any], object]
) -> str | None:
    """Return the first field whose value and record satisfy `predicate` in every record."""
    for field in fields:
        try:
            if all(predicate(record.get(field), record) for record in records):
                return field
        except TypeError:  # the field has a value of another type
            continue
    return None
