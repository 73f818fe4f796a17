"""Describes the answer that is looked for in a reply."""

from typing import Any

from msgspec import Struct

from benchrun.datatypes.benchmark import Answer, Kind
from benchrun.datatypes.choices import OptionResolver
from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import Data


class Expected(Struct, frozen=True, kw_only=True):
    """The type of one answer, and the values that it may take."""

    answer: Answer
    kind: Kind | None
    labels: Labels = Labels(())
    """The declared labels, or else the values in gold."""
    classes: bool = False
    """The labels are classes rather than free text."""
    closed: bool = False
    """Only one of the labels is an answer."""
    is_probability: bool = False
    """A percentage is a share of 1."""
    scale_maximum: float | None = None
    """The top of a rating scale, on which `7/10` is 7."""
    is_grade: bool = False
    """A metric declares the scale, so every fraction is a rating."""
    options: OptionResolver | None = None
    has_numbered_options: bool = False
    """This case's options have the keys 1, 2 and so on, where other cases may have letters."""

    def wrap_answer(self, value: Any) -> Data:
        """Return `value` under the answer's field, or an empty mapping if it is `None`."""
        return {} if value is None else {self.answer.field: value}

    @property
    def is_choice(self) -> bool:
        """Whether the answer is chosen from known labels or options."""
        return self.classes or self.options is not None
