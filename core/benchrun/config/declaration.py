"""Parses `benchmark.yaml` into a `Benchmark`, and rejects an inconsistent declaration."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchrun.config.declared_metrics import (
    MetricTypesByName,
    convert_lists_to_tuples,
    derive_group_metric,
    parse_metrics,
)
from benchrun.config.graded_metrics import find_template_problems, inline_templates
from benchrun.config.metric_validation import find_key_problems, find_relation_problems
from benchrun.config.yaml_file import ConfigProblem, KeyPath, YamlFile, raise_for_problems
from benchrun.datatypes.benchmark import (
    ROW,
    Answer,
    Benchmark,
    Condition,
    Extraction,
    Metric,
    Option,
    Published,
    SameRule,
    get_strata_fields,
)
from benchrun.datatypes.composite_ids import FIELD_NAME_SEPARATOR
from benchrun.datatypes.context import parse_option_value
from benchrun.datatypes.labels import fold_label
from benchrun.datatypes.values import format_unknown_name, is_within, show

_NAMED_RULES: Mapping[str, Mapping[str, Any]] = {
    "auto": {},
    "verbatim": {"verbatim": True},
    "code": {"code": True},
}


def parse_declaration(file: YamlFile, types: MetricTypesByName, *, has_python: bool) -> Benchmark:
    """Return the `Benchmark` in `file`, which has passed `benchmark.schema.json`.

    Raise `UsageError` for any problem that the schema cannot detect.
    """
    raise_for_problems(file, find_key_problems(file.data["metrics"], types, has_python))
    benchmark = _build_benchmark(file, types)
    raise_for_problems(file, _find_problems(benchmark, file.data))
    return benchmark


def _build_benchmark(file: YamlFile, types: MetricTypesByName) -> Benchmark:
    data = file.data
    directory = file.path.parent
    metrics = parse_metrics(data["metrics"], types)
    raise_for_problems(file, find_template_problems(file, metrics))
    metrics = {name: inline_templates(metric, directory) for name, metric in metrics.items()}
    primary = data.get("primary", next(iter(metrics)))
    if "group" in data and primary in metrics:
        metrics |= derive_group_metric(metrics[primary], metrics)

    labels = {}
    if "labels" in data:
        labelled_field = _find_labelled_field(metrics, primary)
        if labelled_field:
            labels[labelled_field] = tuple(_parse_labels(file))

    published = None
    if "published" in data:
        published = Published(**convert_lists_to_tuples(data["published"]))
    pair = data.get("pair")
    choices = data.get("choices", ())
    extract = data.get("extract", {})
    if not isinstance(pair, dict):
        pair = {"field": pair}
    id_fields = _parse_field_names(data.get("id", "id"))
    group = data.get("group")
    prediction_id_fields = _parse_field_names(data.get("prediction_id", id_fields))
    return Benchmark(
        file=file.path,
        name=data["name"],
        version=file.spellings.get(("version",), str(data["version"])),
        scorer_version=file.spellings.get(("scorer_version",), "1"),
        description=data.get("description", "").strip(),
        instructions=data.get("instructions", "").strip(),
        notice=data.get("notice", "").strip(),
        id=FIELD_NAME_SEPARATOR.join(id_fields),
        prediction_id=FIELD_NAME_SEPARATOR.join(prediction_id_fields),
        group=FIELD_NAME_SEPARATOR.join(_parse_field_names(group)) if group else None,
        composite_id=id_fields if len(id_fields) > 1 else (),
        composite_prediction_id=prediction_id_fields if len(prediction_id_fields) > 1 else (),
        composite_group=tuple(group) if isinstance(group, list) else (),
        pair=pair["field"],
        pair_is_optional=pair.get("optional", False),
        repeat=data.get("repeat"),
        visible=tuple(data.get("visible", ())),
        incidental=tuple(data.get("incidental", ())),
        other_ids=tuple(data.get("other_ids", ())),
        ordered=tuple(data.get("ordered", ())),
        slices=tuple(dict.fromkeys([*data.get("slices", ()), *get_strata_fields(metrics)])),
        labels=labels,
        schemas={role: directory / name for role, name in data.get("schemas", {}).items()},
        primary=primary,
        metrics=metrics,
        answers=_collect_answers(metrics, data.get("answers", {})),
        options=_parse_entries(Option, data.get("options", {})),
        build_options=_parse_entries(Option, data.get("build_options", {})),
        published=published,
        conditions=_parse_entries(Condition, data.get("conditions", {})),
        example=directory / data["example"] if "example" in data else None,
        columns=tuple(data.get("columns", ())),
        choices=(choices,) if isinstance(choices, str) else tuple(choices),
        extract_gold=_parse_extractions(extract.get("gold", {})),
        extract_prediction=_parse_extractions(
            _get_grader_rules(metrics) | extract.get("prediction", {})
        ),
        same_rules=tuple(SameRule(**keys) for keys in data.get("same_rules", ())),
    )


def _get_grader_rules(metrics: Mapping[str, Metric]) -> dict[str, Any]:
    """Return each graded field's default rule, unless another metric needs a short answer in it."""
    short_fields = {metric.prediction for metric in metrics.values() if metric.takes != "text"}
    return {
        metric.prediction: metric.grading.extract
        for metric in metrics.values()
        if metric.grading and metric.prediction not in short_fields
    }


def _parse_field_names(declared: str | Sequence[str]) -> tuple[str, ...]:
    return (declared,) if isinstance(declared, str) else tuple(declared)


def _parse_extractions(declared: Mapping[str, Any]) -> tuple[Extraction, ...]:
    extractions = []
    for field, rule in declared.items():
        keys = dict(_NAMED_RULES[rule] if isinstance(rule, str) else rule)
        extractions.append(Extraction(field=field, source=keys.pop("from", field), **keys))
    return tuple(extractions)


def _parse_labels(file: YamlFile) -> Iterator[Any]:
    """Yield the labels. One such as `1.10` or `+1` stays text, since a number would alter it."""
    for index, label in enumerate(file.data["labels"]):
        source_text = file.spellings.get(("labels", index), label)
        yield label if fold_label(source_text) == fold_label(label) else source_text


def _parse_entries(entry_type: type, declared: Mapping[str, Any]) -> dict[str, Any]:
    """Return an `entry_type` instance for each named entry of `declared`."""
    return {name: entry_type(**convert_lists_to_tuples(keys)) for name, keys in declared.items()}


def _find_labelled_field(metrics: Mapping[str, Metric], primary: str) -> str | None:
    """Return the gold field that `labels` describes, preferring that of the primary metric."""
    ranked = sorted(metrics.values(), key=lambda metric: metric.name != primary)
    for metric in ranked:
        if metric.answer.kind not in (None, "number", "text"):
            return metric.gold
    return None


def _collect_answers(
    metrics: Mapping[str, Metric], declared: Mapping[str, Any]
) -> tuple[Answer, ...]:
    metric_answers = [metric.answer for metric in metrics.values() if metric.type]
    declared_answers = [
        Answer(field=field, **convert_lists_to_tuples(keys)) for field, keys in declared.items()
    ]
    return tuple(dict.fromkeys(metric_answers + declared_answers))


def _find_problems(benchmark: Benchmark, data: Mapping[str, Any]) -> Iterator[ConfigProblem]:
    if benchmark.primary not in benchmark.metrics:
        message = format_unknown_name("metric", benchmark.primary, list(benchmark.metrics))
        yield ("primary",), message
    if "labels" in data and not benchmark.labels:
        yield ("labels",), "`labels` needs a metric with a `type` that compares labels"
    yield from find_relation_problems(benchmark.metrics, data)
    for key in ("options", "build_options"):
        for name, option in getattr(benchmark, key).items():
            try:
                parse_option_value(option, option.default)
            except ValueError as error:
                yield (key, name, "default"), f"the default must be {error}"
    yield from _find_composite_id_problems(benchmark)
    yield from _find_blinding_problems(benchmark)
    if "extract" in data:
        from benchrun.extraction.rules import find_rule_errors  # it is slow to import

        yield from find_rule_errors(benchmark)


def _find_composite_id_problems(benchmark: Benchmark) -> Iterator[ConfigProblem]:
    gold_fields = benchmark.composite_id
    prediction_fields = benchmark.composite_prediction_id
    if ROW in (*gold_fields, *prediction_fields):
        key = "id" if ROW in gold_fields else "prediction_id"
        yield (key,), f"{ROW} identifies a case alone, and cannot be part of a composite id"
    if prediction_fields and len(prediction_fields) != len(gold_fields):
        counts = f"{len(prediction_fields)} fields, but `id` has {len(benchmark.id_fields)}"
        yield ("prediction_id",), f"`prediction_id` has {counts}; list one for each"


def _find_blinding_problems(benchmark: Benchmark) -> Iterator[ConfigProblem]:
    """Yield each hidden field that is not visible, and each shown field that leaks an answer."""
    shown_fields: list[tuple[KeyPath, str]] = [(("visible",), field) for field in benchmark.visible]
    shown_fields += [(("id",), field) for field in benchmark.composite_id]
    for name, condition in benchmark.conditions.items():
        shown_fields += [(("conditions", name, "show"), field) for field in condition.show]
        for field in condition.hide:
            if not any(
                is_within(field, outer) or is_within(outer, field) for outer in benchmark.visible
            ):
                message = format_unknown_name("visible field", field, benchmark.visible)
                yield ("conditions", name, "hide"), message
    gold_fields = [answer.gold for answer in benchmark.answers]
    for metric in benchmark.graded_metrics:
        gold_fields += [metric.gold, metric.grading.reference_field if metric.grading else ""]
    for key_path, field in shown_fields:
        for gold in dict.fromkeys(filter(None, gold_fields)):
            if _are_overlapping(gold.split("."), field.split(".")):
                yield key_path, f"{show(field)} would show a model the answer in {show(gold)}"


def _are_overlapping(first: list[str], second: list[str]) -> bool:
    """Return whether either path contains the other. A path without an index covers all items."""
    if not first or not second:
        return True
    if first[0].isdecimal() and not second[0].isdecimal():
        return _are_overlapping(first[1:], second)
    if second[0].isdecimal() and not first[0].isdecimal():
        return _are_overlapping(first, second[1:])
    return first[0] == second[0] and _are_overlapping(first[1:], second[1:])
