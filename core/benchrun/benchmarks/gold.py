"""Loads a benchmark's gold through its plugin, and validates it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.repeated_gold import drop_later_repeats
from benchrun.config.schemas import Schema, get_dotted_keys
from benchrun.datatypes.benchmark import ROW, Benchmark, Kind, get_input_fields
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.records import Source, replace_options
from benchrun.datatypes.values import has_field, lookup, show
from benchrun.output.progress import track_progress
from benchrun.readers.registry import collect_readers
from benchrun.validation.gold import Gold
from benchrun.validation.gold_validator import validate_gold
from benchrun.validation.plausibility import check_gold_plausibility
from benchrun.validation.strata import check_strata


def load_valid_gold(job: Job, source: Source, predictions: Source | None = None) -> Gold:
    """Load gold, and raise `DataError` if it cannot be scored.

    `predictions` only selects the hint in that error.
    """
    gold = load_gold(job, source)
    if gold.fatal_errors:
        hint = _suggest_wrong_file(job.benchmark, gold, has_predictions=predictions is not None)
        raise DataError(f"the gold in {source.name} cannot be used{hint}", gold.fatal_errors)
    return gold


def load_gold(job: Job, source: Source) -> Gold:
    """Read and validate all of gold. Errors are returned in `Gold.fatal_errors`, not raised."""
    benchmark = job.benchmark
    schema = job.plugin.schemas.get("gold")
    fields = _get_field_kinds(benchmark, schema)
    source = replace(source, fields=fields)
    source = replace_options(
        source,
        benchmark=benchmark,
        dotted_keys=get_dotted_keys(schema),
        readers=collect_readers(job.plugin.manager),
    )

    expected_fields: list[str] = []
    if not job.plugin.implements("benchrun_blind"):
        expected_fields += list_visible_fields(benchmark)
    if not job.plugin.implements("benchrun_slices"):
        expected_fields += benchmark.slices

    load_all_rows = partial(job.plugin.read_batches, source, job.context)
    load = partial(drop_later_repeats, load_all_rows, benchmark, _list_case_fields(benchmark))
    batches = track_progress(load(), "Reading gold")
    gold = validate_gold(source, batches, load, schema, job.context, expected_fields)
    if gold.fatal_errors:
        return gold

    errors = list(_validate_graded_fields(job, gold))
    if errors:
        return replace(gold, fatal_errors=errors)

    # The values of `benchrun_slices` are known only during scoring, which checks them.
    has_final_slices = not job.plugin.implements("benchrun_slices")
    if has_final_slices:
        errors = check_strata(benchmark, gold, gold.slices)
        if errors:
            return replace(gold, fatal_errors=errors)

    warnings = check_gold_plausibility(gold.references, gold.answers.distinct, len(gold), source)
    return replace(gold, findings=[*gold.findings, *warnings])


def list_visible_fields(benchmark: Benchmark) -> list[str]:
    """Return the fields that a model sees under any condition."""
    fields = list(benchmark.visible)
    for condition in benchmark.conditions.values():
        fields += condition.show
    return fields


def _validate_graded_fields(job: Job, gold: Gold) -> Iterator[Finding]:
    """Yield each defect that a grader's `validate_gold` finds."""
    metric_types = job.plugin.metric_types
    for metric in job.benchmark.graded_metrics:
        grader = metric_types.graders[str(metric.type)]
        if grader.validate_gold is None:
            continue
        for case in gold.read_cases():
            with metric_types.wrap_grader_errors(grader, case):
                messages = list(grader.validate_gold(lookup(case.data, metric.gold)))
            for message in messages:
                finding = Finding(check="gold.answer", message=f"{metric.gold}: {message}")
                yield gold.locate(finding, case.id)


def _list_case_fields(benchmark: Benchmark) -> list[str]:
    """Return the declared fields of gold, which are the same in every repeat of a case."""
    names = [*benchmark.group_fields, benchmark.pair, *benchmark.slices, *benchmark.choices]
    names += list_visible_fields(benchmark)
    sources = {rule.field: rule.source for rule in benchmark.extract_gold}
    names += [sources.get(answer.gold, answer.gold) for answer in benchmark.answers]
    return list(dict.fromkeys(name for name in names if name))


def _get_field_kinds(benchmark: Benchmark, schema: Schema | None) -> dict[str, Kind]:
    """Return the type to which the cells of each field are converted, if gold is a table."""
    names = (
        *benchmark.group_fields,
        benchmark.pair,
        *list_visible_fields(benchmark),
        *benchmark.slices,
    )
    fields: dict[str, Kind] = {name: "text" for name in names if name}
    for answer in benchmark.answers:  # a cell of labels may hold a list of correct answers
        if answer.gold:
            fields[answer.gold] = answer.kind if answer.kind not in (None, "text") else "label"
    for metric in benchmark.graded_metrics:
        if metric.gold and metric.grading and metric.grading.gold_kind != "text":
            fields[metric.gold] = metric.grading.gold_kind

    schema_kinds = schema.kinds(depth=3) if schema else {}
    for name, kind in schema_kinds.items():
        fields[name] = fields.get(name, kind) if kind == "label" else kind
    fields |= {rule.source: "text" for rule in benchmark.extract_gold}
    for name in benchmark.id_fields:
        if name != ROW and fields.get(name) != "number":
            fields[name] = "id"
    return fields


def _suggest_wrong_file(benchmark: Benchmark, gold: Gold, *, has_predictions: bool) -> str:
    """Return a hint if every record is invalid and the file resembles predictions or inputs."""
    if len(gold.invalid_rows) < len(gold) or not gold.fields:
        return ""
    scored_answers = [answer for answer in benchmark.answers if answer.gold]
    for answer in scored_answers:
        if answer.field != answer.gold and has_field(gold.fields, answer.field.split(".")[0]):
            question = "are gold and predictions swapped" if has_predictions else "is it gold"
            return f". It has the prediction field {show(answer.field)}: {question}?"
    has_answers = any(answer.gold.split(".")[0] in gold.fields for answer in scored_answers)
    has_inputs = any(name in gold.fields for name in get_input_fields(benchmark))
    if scored_answers and has_inputs and not has_answers:
        return (
            ". It has inputs and no answers; if `benchrun blind` wrote it, pass it to `run` "
            "or `template` as --inputs"
        )
    return ""
