"""Opens predictions from a file, a run directory or a harness log."""

from dataclasses import replace
from functools import partial
from itertools import chain

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.prediction_fields import remap_fields
from benchrun.config.schemas import get_dotted_keys
from benchrun.datatypes.benchmark import (
    REPEAT,
    Benchmark,
    Kind,
)
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Batches, Source, replace_options
from benchrun.harness_logs.predictions import LogSettings, translate_log
from benchrun.harness_logs.registry import collect_log_formats, is_log_record
from benchrun.readers.registry import collect_readers
from benchrun.readers.sources import Input, open_source
from benchrun.scoring.join_rules import JoinRules
from benchrun.validation.gold import Gold


def open_predictions(benchmark: Benchmark, predictions: Input, repeat_field: str | None) -> Source:
    """Return the source of `predictions`, in which ids and repeats are read as ids."""
    id_fields = (*benchmark.prediction_id_fields, repeat_field or benchmark.repeat or REPEAT)
    source = open_source(predictions, "predictions")
    return replace(source, fields={name: "id" for name in id_fields if name})


def read_prediction_batches(job: Job, source: Source, gold: Gold, rules: JoinRules) -> Batches:
    """Return the records of `source` as predictions. Table cells get the types of gold."""
    run_warnings: list[Finding] = []
    if source.path.is_dir():
        from benchrun.replies.run_directory import open_run_predictions  # slow to import

        source, run_warnings = open_run_predictions(job, source, gold)

    schema = job.plugin.schemas.get("prediction")
    fields = _get_field_kinds(job, source, gold, rules)
    source = replace(source, gold=gold.source, fields=fields)
    log_formats = collect_log_formats(job.plugin.manager, job.benchmark)
    source = replace_options(
        source,
        benchmark=job.benchmark,
        dotted_keys=get_dotted_keys(schema),
        gold_size=len(gold),
        readers=collect_readers(job.plugin.manager),
        is_log_record=partial(is_log_record, log_formats),
    )

    items = chain(run_warnings, job.plugin.read_batches(source, job.context))
    if rules.fields:  # explicit `--field` mappings disable the detection of harness logs
        return remap_fields(items, rules.fields, job.benchmark, source)

    settings = LogSettings(
        formats=log_formats,
        benchmark=job.benchmark,
        has_parse_hook=job.plugin.implements("benchrun_parse"),
        repeat_field=rules.repeat_field or job.benchmark.repeat or REPEAT,
        duplicates=rules.duplicates,
    )
    return translate_log(items, gold, settings)


def _get_field_kinds(job: Job, source: Source, gold: Gold, rules: JoinRules) -> dict[str, Kind]:
    """Return the kind as which a table's cells are read, for each field of a prediction."""
    fields: dict[str, Kind] = dict(source.fields)
    for reference in gold.references:
        names = (reference.answer.field, *reference.answer.aliases)
        fields |= dict.fromkeys(names, reference.cell_kind)

    schema = job.plugin.schemas.get("prediction")
    schema_kinds = schema.kinds(depth=3) if schema else {}
    for name, kind in schema_kinds.items():
        if name in source.fields:
            continue
        if kind in ("text", "label"):  # an answer field keeps the kind from gold
            fields.setdefault(name, kind)
        else:
            fields[name] = kind

    fields |= {rule.source: "text" for rule in job.benchmark.extract_prediction}
    fields |= {path: fields.get(name, "text") for name, path in rules.fields.items()}
    return fields
