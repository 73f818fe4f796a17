"""Helpers for the tests of the reply reader."""

import pytest

from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.choices import NAMINGS, OptionResolver, get_case_options
from benchrun.datatypes.labels import Labels
from benchrun.extraction.expected import Expected
from benchrun.extraction.replies import extract_answers


def make_expected(kind, labels=(), closed=True, **attributes):
    return Expected(
        answer=Answer(field="label", gold="g", kind=kind),
        kind=kind,
        labels=Labels(labels),
        classes=bool(labels),
        closed=closed and bool(labels),
        **attributes,
    )


def make_options(texts):
    return OptionResolver(get_case_options({"options": texts}, ["options"]), NAMINGS["letter"])


def read_answer(reply, expected):
    return extract_answers(reply, [expected]).last.get("label")


def parametrize_replies(*pairs):
    return pytest.mark.parametrize(("reply", "answer"), pairs, ids=lambda value: repr(value)[:40])


CITIES = ["Madrid", "Lisbon", "A small town", "None of the above"]
LETTER = make_expected("label", "ABCD")
WITH_OPTIONS = make_expected("label", "ABCD", options=make_options(CITIES))
NUMBER = make_expected("number")
