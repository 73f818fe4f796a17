"""The commands that make one record for each case: `blind`, `template` and `baseline`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchrun.benchmarks.blinded_inputs import load_gold_or_inputs
from benchrun.benchmarks.blinding import build_view
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import Job, create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.benchmarks.record_ids import build_prediction
from benchrun.datatypes.findings import (
    Finding,
    UsageError,
    downgrade_errors,
    filter_failures,
    sort_findings,
)
from benchrun.datatypes.records import Case
from benchrun.datatypes.restricted import RESTRICTED, find_restriction
from benchrun.datatypes.values import Data, format_unknown_name
from benchrun.output.data_files import RECORD_FORMATS, serialize_records
from benchrun.output.guard import RecordTest, are_blank, are_same_inputs, check_records_output
from benchrun.output.progress import track_progress
from benchrun.output.writing import STDOUT, plan_outputs, write_output
from benchrun.readers.sources import Input, Outputs, open_source
from benchrun.results.redaction.errors import redact_errors
from benchrun.results.redaction.findings import summarize_findings
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    must_redact,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.scoring.shards import check_invariants
from benchrun.validation.gold import Gold

ABLATION = "It reads gold, so it is an ablation of the reference, not a model."
_RowFactory = Callable[[Case, int], list[Data]]


class _Guard(NamedTuple):
    """The existing files that a command may replace."""

    description: str
    test: RecordTest


class Records:
    """The rows that `blind`, `template` and `baseline` return. Only those functions create one.

    It is an iterable of dicts, which are generated lazily. `list(records)` keeps them all.

    Args:
        gold: The validated gold.
        make: A function from a case and its row number to the case's rows.
        notes: Findings to report besides those about gold.

    Attributes:
        cases: The number of cases. Most benchmarks have one row for each.
        findings: Warnings and notes that did not stop the command.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}]
        >>> records = benchrun.blind("benchmark.yaml", gold)
        >>> records.cases, list(records)
        (1, [{'id': 'a', 'question': '2 + 2'}])
    """

    def __init__(self, gold: Gold, make: _RowFactory, notes: list[Finding]) -> None:
        self._gold = gold
        self._make = make
        self.cases = len(gold)
        self._is_private = must_redact()
        findings = [*gold.findings, *notes]
        if self._is_private:
            findings = summarize_findings(findings)
        self.findings = sort_findings(downgrade_errors(findings))

    def __iter__(self) -> Iterator[Data]:
        with redact_errors(self._is_private):  # rows are made after the command returns
            cases = track_progress(self._gold.read_cases(), "Writing", self.cases)
            for row, case in enumerate(cases, 1):
                yield from self._make(case, row)


@protect_private_gold
def blind(
    plugin: PluginLike,
    gold: Input,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Records:
    """Return what a model may see of each case: its id and its visible fields.

    It also runs the invariants and warns if one fails, because an answer may then be visible.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, as a path or an iterable of dicts.
        output: A file to write, or several: `.jsonl`, `.json`, `.csv` or `.tsv`. `-` is standard
            output. By default nothing is written.
        format: The format for standard output: `jsonl`, `json`, `csv` or `tsv`.
        force: Replace an existing output even if it may hold a user's work.
        options: Values for the benchmark's options.
        condition: The name of a blinding condition.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The blinded cases, in gold's order.

    Raises:
        DataError: Gold cannot be read, violates its schema or has a duplicate id.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}]
        >>> list(benchrun.blind("benchmark.yaml", gold))
        [{'id': 'a', 'question': '2 + 2'}]
    """
    job = create_job(plugin, options, condition, cases=gold)
    resolve_privacy(gold)
    outputs = _plan_record_outputs(job, output, format, gold)
    valid_gold = load_valid_gold(job, open_source(gold, "gold"))
    restriction_marker = {RESTRICTED: True} if find_restriction(valid_gold.findings) else {}

    def make_rows(case: Case, row: int) -> list[Data]:
        rows = job.plugin.dump_record(build_view(job, case), "inputs", case, job.context)
        return [record | restriction_marker for record in rows] if restriction_marker else rows

    violations = filter_failures(check_invariants(job, valid_gold), strict=True)
    visible = [field.partition(".")[0] for field in job.benchmark.visible]
    test = partial(are_same_inputs, id_fields=_get_id_fields(job), visible=visible)
    guard = None if force else _Guard("the blinded inputs of the same cases", test)
    return _write_records(job, valid_gold, outputs, make_rows, violations, guard)


@protect_private_gold
def template(
    plugin: PluginLike,
    gold: Input | None = None,
    *,
    inputs: Input | None = None,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Records:
    """Make a blank prediction for each case, using only what a model may see of it.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, as a path or an iterable of dicts.
        inputs: The output of `blind`, instead of `gold`.
        output: A file to write, or several: `.jsonl`, `.json`, `.csv` or `.tsv`. `-` is standard
            output. By default nothing is written.
        format: The format for standard output: `jsonl`, `json`, `csv` or `tsv`.
        force: Replace an existing output even if it may hold a user's work.
        options: Values for the benchmark's options.
        condition: The name of a blinding condition.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The blank predictions, in gold's order.

    Raises:
        DataError: Gold cannot be read, violates its schema or has a duplicate id.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}]
        >>> list(benchrun.template("benchmark.yaml", gold))
        [{'id': 'a', 'answer': None}]
    """
    cases = inputs if gold is None else gold
    job = create_job(plugin, options, condition, cases=cases)
    resolve_privacy(cases)
    outputs = _plan_record_outputs(job, output, format, gold, inputs)

    def make_rows(case: Case, row: int) -> list[Data]:
        blank = job.plugin.build_template(build_view(job, case), case, job.context)
        return build_prediction_rows(job, blank, case, row)

    test = partial(are_blank, id_fields=_get_id_fields(job))
    guard = None if force else _Guard("a blank template", test)
    valid_gold = load_gold_or_inputs(job, gold, inputs)
    return _write_records(job, valid_gold, outputs, make_rows, [], guard)


@protect_private_gold
def baseline(
    plugin: PluginLike,
    gold: Input,
    name: str,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    options: Mapping[str, Any] | None = None,
    condition: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> Records:
    """Make a baseline's prediction for each case.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, as a path or an iterable of dicts.
        name: The baseline. Every benchmark has `oracle`, and `describe` lists the others.
        output: A file to write, or several: `.jsonl`, `.json`, `.csv` or `.tsv`. `-` is standard
            output. By default nothing is written.
        format: The format for standard output: `jsonl`, `json`, `csv` or `tsv`.
        force: Replace an existing output even if it may hold a user's work.
        options: Values for the benchmark's options.
        condition: The name of a blinding condition.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold, and allow a baseline that reads its answers.

    Returns:
        The predictions, in gold's order. They can be passed to `score`.

    Raises:
        DataError: Gold cannot be read, violates its schema or has a duplicate id.
        UsageError: The benchmark has no such baseline, or it would reveal private answers.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": "a", "question": "2 + 2", "sum": 4}]
        >>> list(benchrun.baseline("benchmark.yaml", gold, "oracle"))
        [{'id': 'a', 'answer': 4}]
    """
    job = create_job(plugin, options, condition, cases=gold)
    baselines = job.plugin.get_baselines(job.context)
    if name not in baselines:
        raise UsageError(format_unknown_name("baseline", name, list(baselines)))
    selected_baseline = baselines[name]
    if resolve_privacy(gold) and selected_baseline.reads_gold:
        raise build_disclosure_error(f"the baseline {name}")
    outputs = _plan_record_outputs(job, output, format, gold)
    valid_gold = load_valid_gold(job, open_source(gold, "gold"))

    def make_rows(case: Case, row: int) -> list[Data]:
        baseline_input = case.data if selected_baseline.reads_gold else build_view(job, case)
        answers = job.plugin.run_baseline(selected_baseline, baseline_input, case)
        return build_prediction_rows(job, answers, case, row)

    note = Finding(check=f"baseline.{name}", severity="note", message=ABLATION)
    notes = [note] if selected_baseline.reads_gold else []
    test = partial(are_blank, id_fields=_get_id_fields(job))
    guard = None if force else _Guard("a blank template or this baseline's predictions", test)
    return _write_records(job, valid_gold, outputs, make_rows, notes, guard)


def _get_id_fields(job: Job) -> set[str]:
    """Return the top-level fields that identify a record, and so hold no answer or input."""
    fields = (*job.benchmark.id_fields, *job.benchmark.prediction_id_fields, job.benchmark.repeat)
    names: set[str] = set()
    for field in fields:
        if field:
            names.add(field)
            names.add(field.partition(".")[0])
    return names


def _plan_record_outputs(
    job: Job, output: Outputs, format: str | None, *inputs: Input | None
) -> dict[str, str]:
    """Return the format of each output. No output may overwrite one of `inputs`."""
    return plan_outputs(
        output, format, [*inputs, *job.plugin.list_files()], RECORD_FORMATS, "jsonl"
    )


def _write_records(
    job: Job,
    gold: Gold,
    outputs: Mapping[str, str],
    make_rows: _RowFactory,
    notes: list[Finding],
    guard: _Guard | None,
) -> Records:
    """Write the records to each of `outputs`. `notes` are the command's findings."""
    records = Records(gold, make_rows, notes + job.plugin.manager.findings)
    chunks: dict[str, Iterable[str]] = {
        name: serialize_records(records, format) for name, format in outputs.items()
    }
    for name, format in outputs.items():
        if guard and name != STDOUT and Path(name).is_file():
            text = "".join(chunks[name])
            check_records_output(name, format, text, guard.description, guard.test)
            chunks[name] = [text]
    for name in outputs:
        write_output(name, chunks[name])
    return records


def build_prediction_rows(job: Job, answers: Data, case: Case, row: int) -> list[Data]:
    """Build the rows of a predictions file for one case's answers."""
    prediction = build_prediction(job.benchmark, answers, case, row)
    return job.plugin.dump_record(prediction, "predictions", case, job.context)
