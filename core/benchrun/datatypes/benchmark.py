"""The parsed form of a benchmark's declaration, `benchmark.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchrun.datatypes.directions import Direction, get_best_value

ROW = "$row"
"""A virtual id field: the record's 1-based index in its file."""

FILE = "$file"
"""A virtual field: the name of the record's file, without its directory and suffixes."""

REPLY = "$reply"
"""The prediction field that holds the model's raw reply."""

REPEAT = "$repeat"
"""The default prediction field that identifies the repeat of a run."""

UNANSWERED = "$unanswered"
"""The field of a blank prediction that holds the reason why the model gave no answer."""

LOCATIONS = "$places"
"""A field in which a loader may store file paths and lines. It is excluded from content hashes."""

Kind = Literal["id", "text", "label", "number", "boolean", "list", "mapping"]
"""The type of a field, which determines how a table's cells are parsed."""

AnswerKind = Literal[
    "label",
    "class",
    "text",
    "quote",
    "number",
    "probability",
    "grade",
    "list",
    "set",
    "tags",
    "mapping",
]
"""The kind of answer that a metric type accepts. `MetricType` documents each value."""

_FIELD_KIND_BY_ANSWER_KIND: Mapping[AnswerKind | None, Kind] = {
    "label": "label",
    "class": "label",
    "text": "text",
    "quote": "text",
    "number": "number",
    "probability": "number",
    "grade": "number",
    "list": "list",
    "set": "list",
    "tags": "list",
    "mapping": "mapping",
}


@dataclass(frozen=True, kw_only=True)
class Grading:
    """What a metric inherits from its grader. `Grader` documents the attributes."""

    gold_kind: Kind
    reference_field: str
    """The gold field whose value must get the best grade, or empty if there is none."""
    extract: str
    templates: tuple[str, ...]
    clips_mean: bool
    max_weight: float | None
    """`None` if all cases have equal weight."""


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric that is computed by the core (it has `type` or `of`) or by the plugin's hooks."""

    name: str
    description: str = ""
    range: tuple[float | None, float | None] = (0, 1)
    better: Direction | None = "higher"
    over: str = "case"
    type: str | None = None
    gold: str = ""
    prediction: str = ""
    takes: AnswerKind | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The parameters of `type`, with defaults applied; for a derived metric, `k` or `slice`."""
    of: str | None = None
    """The base of a derived metric. With `type`, the metric that decides correctness."""
    combine: Literal["mean", "all", "any", "majority"] = "mean"
    lower_bound: str | None = None
    on_screen: bool = True
    answered_only: bool = False
    """Whether missing and invalid predictions are excluded, as the metric's definition requires."""
    needs_every_case: bool = False
    """Whether a `None` from the hook, for any case, makes the whole metric undefined."""
    needs_every_answer: bool = False
    """Whether `type` has no worst-case answer to substitute for a missing one."""
    grading: Grading | None = None
    """Set if `type` is a grader."""

    @property
    def tolerance(self) -> float:
        return float(self.parameters.get("tolerance", 0))

    @property
    def relative_tolerance(self) -> float:
        return float(self.parameters.get("relative_tolerance", 0))

    @property
    def worst(self) -> float | None:
        # With `zero`, substituting either end of the range could cancel a bias of the other sign.
        if self.better in (None, "zero"):
            return None
        low, high = self.range
        return low if self.better == "higher" else high

    @property
    def best(self) -> float | None:
        return get_best_value(self.range, self.better)

    @property
    def counts_unanswered(self) -> bool:
        """Whether a missing or invalid answer can be scored as the worst value."""
        return self.worst is not None and not self.needs_every_answer

    @property
    def is_derived(self) -> bool:
        return self.type is None and self.of is not None

    @property
    def from_plugin(self) -> bool:
        return self.type is None and self.of is None

    @property
    def answer(self) -> Answer:
        """The field that a metric with a `type` scores."""
        if self.grading and self.grading.gold_kind != "text":  # such gold is not an answer
            return Answer(field=self.prediction, kind="text")
        return Answer(
            field=self.prediction, gold=self.gold, kind=_FIELD_KIND_BY_ANSWER_KIND.get(self.takes)
        )


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A scored field of a prediction, and the gold field that holds its reference."""

    field: str
    gold: str = ""
    """Empty if there is no gold field, as for a grade or a probability that is `of` a metric."""
    kind: Kind | None = None
    """`None` for a field that the plugin's hooks score."""
    aliases: tuple[str, ...] = ()
    optional: bool = False

    def serialize(self) -> dict[str, Any]:
        """Return the form that is hashed into saved reports. The keys must not change."""
        return {
            "field": self.field,
            "gold": self.gold,
            "kind": self.kind,
            "aliases": self.aliases,
            "optional": self.optional,
        }


Part = Literal["prompt", "reply", "keys", "best_keys"]


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """A rule that extracts the value of one field from longer text."""

    field: str
    source: str
    """The field that holds the text: the key `from`, which defaults to `field`."""
    pattern: str | None = None
    """A regular expression, or `None` for the rules `auto`, `verbatim` and `code`."""
    match: Literal["first", "last", "all"] = "last"
    verbatim: bool = False
    """The value is the text without its reasoning, otherwise unchanged."""
    code: bool = False
    """The value is the program in the text."""
    reasoning: bool = False
    """The pattern also sees a reply's reasoning."""
    part: Part | None = None
    """The value is this part of a conversation, or of an object of scored options."""

    def serialize(self) -> dict[str, Any]:
        """Return the form that saved reports hash and runs store. The keys must not change."""
        data: dict[str, Any] = {
            "field": self.field,
            "source": self.source,
            "pattern": self.pattern,
            "match": self.match,
        }

        # A flag is present only if it is set, so that a rule without one keeps its hash.
        if self.verbatim:
            data["verbatim"] = True
        if self.code:
            data["code"] = True
        if self.reasoning:
            data["reasoning"] = True
        if self.part:
            data["part"] = self.part
        return data


@dataclass(frozen=True, kw_only=True)
class Option:
    """A setting that the user can change with `--set`."""

    default: bool | int | float | str
    description: str = ""
    range: tuple[float | None, float | None] = (None, None)
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A blinding condition, which hides visible fields or shows hidden ones."""

    description: str = ""
    hide: tuple[str, ...] = ()
    show: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Published:
    """A data set on the Hugging Face hub."""

    repository: str
    splits: Mapping[str, str]
    revision: str | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SameRule:
    """The current and previous hash of a rule that was rewritten without changing any score."""

    rule: str
    now: str
    was: str | None
    """`None` if the previous declaration did not have the key."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A benchmark's declaration. The attributes are the keys of `benchmark.yaml`."""

    file: Path
    name: str
    version: str
    scorer_version: str
    description: str
    instructions: str
    notice: str
    id: str
    prediction_id: str
    group: str | None
    pair: str | None
    repeat: str | None
    visible: tuple[str, ...]
    incidental: tuple[str, ...]
    other_ids: tuple[str, ...]
    ordered: tuple[str, ...]
    slices: tuple[str, ...]
    labels: Mapping[str, tuple[Any, ...]]
    """The declared labels of each gold field that has them."""
    schemas: Mapping[str, Path]
    primary: str
    metrics: Mapping[str, Metric]
    answers: tuple[Answer, ...]
    options: Mapping[str, Option]
    build_options: Mapping[str, Option]
    conditions: Mapping[str, Condition]
    published: Published | None
    example: Path | None
    composite_id: tuple[str, ...] = ()
    """The fields of an `id` that is declared as a list. `id` is then their joined names."""
    composite_prediction_id: tuple[str, ...] = ()
    composite_group: tuple[str, ...] = ()
    pair_is_optional: bool = False
    """Whether a case may have no pair."""
    columns: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    extract_gold: tuple[Extraction, ...] = ()
    extract_prediction: tuple[Extraction, ...] = ()
    same_rules: tuple[SameRule, ...] = ()

    @property
    def id_fields(self) -> tuple[str, ...]:
        return self.composite_id or (self.id,)

    @property
    def prediction_id_fields(self) -> tuple[str, ...]:
        return self.composite_prediction_id or (self.prediction_id,)

    @property
    def group_fields(self) -> tuple[str, ...]:
        if self.composite_group:
            return self.composite_group
        return (self.group,) if self.group else ()

    @property
    def non_input_id_fields(self) -> tuple[str, ...]:
        """The id fields that are no input. A visible part of a composite id is an input."""
        fields = dict.fromkeys([*self.id_fields, *self.prediction_id_fields])
        inputs = set(self.composite_id) & set(self.visible)
        return tuple(name for name in fields if name not in inputs)

    @property
    def independent_unit(self) -> Literal["group", "pair", "case"]:
        """The unit by which standard errors are clustered."""
        if self.group:
            return "group"
        return "pair" if self.pair else "case"

    @property
    def graded_metrics(self) -> list[Metric]:
        """The metrics whose `type` is a grader."""
        return [metric for metric in self.metrics.values() if metric.grading]

    def metrics_of(self, answer: Answer) -> list[Metric]:
        """Return the metrics with a `type` that score `answer`."""
        return [
            metric for metric in self.metrics.values() if metric.type and metric.answer == answer
        ]


def get_input_fields(benchmark: Benchmark) -> list[str]:
    """Return the visible fields other than ids. A predictions file does not normally have them."""
    id_fields = (
        *benchmark.id_fields,
        *benchmark.prediction_id_fields,
        *benchmark.group_fields,
        benchmark.pair,
    )
    return [name for name in benchmark.visible if name not in id_fields]


def get_strata_fields(metrics: Mapping[str, Metric]) -> list[str]:
    """Return the slice field of each metric that is declared with `over: slice`."""
    derived_metrics = [metric for metric in metrics.values() if metric.is_derived]
    return [metric.parameters["slice"] for metric in derived_metrics if metric.over == "slice"]


def restore_original_hashes(benchmark: Benchmark, hashes: Mapping[str, str]) -> dict[str, str]:
    """Return `hashes`, with the previous hash of each rule that is listed in `same_rules`."""
    previous_hashes = {(entry.rule, entry.now): entry.was for entry in benchmark.same_rules}
    restored = {
        rule: previous_hashes.get((rule, current), current) for rule, current in hashes.items()
    }
    return {rule: value for rule, value in restored.items() if value is not None}
