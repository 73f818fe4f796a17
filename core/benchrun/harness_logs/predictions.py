"""Converts the log of another evaluation tool to predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from benchrun.datatypes.benchmark import REPEAT, REPLY, ROW, UNANSWERED, Benchmark
from benchrun.datatypes.completions import check_finish_reasons
from benchrun.datatypes.findings import Finding, Severity, make_file_error
from benchrun.datatypes.log_format import LogFormat, LogSample
from benchrun.datatypes.records import Batches, Record, attach_target, to_batches, to_records
from benchrun.datatypes.values import Data, as_text, assign_field, counted, listing
from benchrun.harness_logs.choices import ChoiceResolver, Question
from benchrun.harness_logs.registry import find_log_format
from benchrun.validation.case_ids import CaseIdIndex
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import EXTRACTED


class LoggedResult(Struct, frozen=True):
    """The log's own result for one prediction. The fields are those of `LogSample`."""

    target: Any
    scores: Mapping[str, float]
    reduced: tuple[str, float] | None
    input: Any


class _Sample(Struct):
    logged: LogSample
    path: str
    line: int | None
    id: Any = None
    """The id of the resulting prediction."""
    question: Question | None = None

    @property
    def task(self) -> str:
        return self.logged.task or self.path


class LogSettings(Struct, frozen=True, kw_only=True):
    """The settings for translating a log."""

    formats: Sequence[LogFormat]
    benchmark: Benchmark
    has_parse_hook: bool
    repeat_field: str
    duplicates: str | None
    """`first` or `last`, which selects one of a log's filters."""


def translate_log(items: Batches, gold: Gold, settings: LogSettings) -> Batches:
    """Yield a log's samples as predictions, or `items` unchanged if they are not a log.

    The format is detected from the first readable record.
    """
    for item in items:
        if isinstance(item, Finding) or item.problem:
            yield item
        elif log_format := find_log_format(settings.formats, item.rows[0]):
            records = to_records(chain([item], items))
            yield from to_batches(_Translator(gold, settings).translate(records, log_format))
        else:
            yield item
            yield from items


class _Translator:
    def __init__(self, gold: Gold, settings: LogSettings) -> None:
        self._benchmark = benchmark = settings.benchmark
        self._gold = gold
        self._formats = settings.formats
        self._repeat_field = settings.repeat_field
        self._duplicates = settings.duplicates
        self._uses_row_ids = ROW in (benchmark.id, benchmark.prediction_id)
        gold_references = [reference for reference in gold.references if reference.answer.gold]
        non_mapping_references = [
            reference
            for reference in gold_references
            if reference.answer.kind not in (None, "mapping")
        ]
        has_single_answer = len({answer.field for answer in benchmark.answers}) == 1
        self._single_reference = (
            non_mapping_references[0] if non_mapping_references and has_single_answer else None
        )
        """The reference of the benchmark's only answer field. A harness extracts at most one."""
        has_rule = any(
            rule.pattern or rule.verbatim or rule.code for rule in benchmark.extract_prediction
        )
        self._has_custom_extraction = has_rule or settings.has_parse_hook

    def translate(
        self, items: Iterable[Record | Finding], log_format: LogFormat
    ) -> Iterator[Record | Finding]:
        """Yield a prediction for each sample in `items`, and findings about the log."""
        samples: list[_Sample] = []
        path = ""
        for item in items:
            if isinstance(item, Finding) or item.problem:
                yield item
            elif record_format := find_log_format(self._formats, item.data):
                path = item.path
                logged_samples = record_format.read(item, self._benchmark.id)
                samples += (_Sample(logged, path, item.line) for logged in logged_samples)
            else:
                yield replace(item, data={}, problem=f"not a sample of {log_format.name}")
        if not samples:
            raise make_file_error("predictions.file", log_format.empty_message, path)
        samples, retry_notes = _select_last_attempts(samples)
        yield from retry_notes
        samples = self._select_filter(samples)
        self._assign_ids(samples)
        path = samples[0].path
        has_repeats = len({as_text(sample.logged.repeat or 1) for sample in samples}) > 1
        samples, invalidation_warnings = _drop_invalidated(samples)
        yield from invalidation_warnings
        endings = [(as_text(sample.id), sample.logged.unknown_ending) for sample in samples]
        yield from check_finish_reasons(endings, path)
        resolver = self._resolve_choices(samples)
        if resolver and resolver.warning:
            yield _make_log_finding("warning", resolver.warning, path)

        unextracted_count = 0
        for sample in samples:
            data: Data = {}
            assign_field(data, self._benchmark.prediction_id, sample.id)
            if has_repeats or self._repeat_field != REPEAT:
                assign_field(data, self._repeat_field, sample.logged.repeat or 1)
            outcome = self._get_answer_fields(sample, resolver)
            if not outcome:
                unextracted_count += 1
            self._assign_answers(data, outcome, sample.logged)
            yield self._build_record(data, sample, resolver)

        message = (
            f"read as {log_format.name}: {len(samples) - unextracted_count:,} answers or failures "
            f"are those that it records, and {unextracted_count:,} answers were looked for in "
            "the replies"
        )
        yield _make_log_finding("note", message, path)

    def _assign_answers(self, data: Data, outcome: Data, logged: LogSample) -> None:
        """Store the reply and the answer fields in `data`. An absent answer is `None`."""
        empty_answers = dict.fromkeys(answer.field for answer in self._benchmark.answers)
        for field, value in (empty_answers | outcome).items():
            assign_field(data, field, value)

        if logged.reply is None:
            data[EXTRACTED] = True  # so that no `extract` rule reads its answer as a reply
        else:
            data[REPLY] = logged.reply

    def _build_record(self, data: Data, sample: _Sample, resolver: ChoiceResolver | None) -> Record:
        """Return the prediction `data` as a record, with the log's own result attached."""
        logged = sample.logged
        target = self._get_target(sample, resolver)
        logged_result = LoggedResult(target, logged.scores, logged.reduced, logged.input)
        return attach_target(Record(data, sample.path, sample.line, untyped=True), logged_result)

    def _select_filter(self, samples: list[_Sample]) -> list[_Sample]:
        """Keep one filter's samples, since a log may repeat them for each of its filters."""
        filters: dict[str, dict[str, None]] = defaultdict(dict)
        for sample in samples:
            filters[sample.path][sample.logged.filter] = None
        filter_by_path = {}
        for path, names in filters.items():
            if len(names) > 1 and self._duplicates is None:
                hint = "choose with --duplicates first|last"
                message = f"the log has the filters {listing(names)}; {hint}"
                raise make_file_error("predictions.duplicate", message, path)
            filter_by_path[path] = list(names)[-1 if self._duplicates == "last" else 0]
        return [sample for sample in samples if sample.logged.filter == filter_by_path[sample.path]]

    def _assign_ids(self, samples: list[_Sample]) -> None:
        numbered_samples = []
        for sample in samples:
            logged = sample.logged
            sample.id = logged.row if self._uses_row_ids else logged.id
            if (self._uses_row_ids or logged.id is None) and type(logged.row) is int:
                numbered_samples.append(sample)
        task_offsets = self._compute_task_offsets(numbered_samples)
        for sample in numbered_samples:
            sample.id = sample.logged.row + task_offsets.get(sample.task, 0)
            if not self._uses_row_ids:
                sample.id -= 1  # the sample's index is the id, and it counts from 0
        if not self._uses_row_ids and any(sample.id == 0 for sample in numbered_samples):
            self._require_zero_based_ids(samples[0].path)

    def _require_zero_based_ids(self, path: str) -> None:
        """Raise `DataError` if gold's ids count from 1, since every index would be off by one."""
        gold_ids = self._gold.row_by_id
        if all(str(number) in gold_ids for number in range(1, len(gold_ids) + 1)):
            message = (
                f"the log has no {self._benchmark.id} field, and numbers its samples from 0, but "
                "gold's ids count from 1; to match them by position, declare `prediction_id: $row`"
            )
            raise make_file_error("predictions.ids", message, path)

    def _compute_task_offsets(self, samples: list[_Sample]) -> dict[str, int]:
        """Return the gold row offset of each task, if each task restarts its sample numbers."""
        rows: dict[str, set[int]] = defaultdict(set)
        for sample in samples:
            rows[sample.task].add(sample.logged.row)
        if not any(sample.logged.task for sample in samples) and len(rows) < 2:
            return {}
        # A task is often named after its gold file, as `mmlu_anatomy` is after `anatomy.csv`.
        shards = self._get_gold_shard_offsets()
        shard_by_task = {task: _match_shard(task, shards) for task in rows}
        if len(shards) > 1 and all(shard_by_task.values()):
            return {task: shards[shard] for task, shard in shard_by_task.items()}
        row_counts = Counter(chain.from_iterable(rows.values()))
        if max(row_counts.values()) == 1 or sum(map(max, rows.values())) > len(self._gold):
            return {}  # these are the parts of one task, or several runs of it
        offsets = {}
        offset = 0
        for task, numbers in rows.items():
            offsets[task] = offset
            offset += max(numbers)
        return offsets

    def _get_gold_shard_offsets(self) -> dict[str, int]:
        """Return the first row of each gold file, keyed by its name without suffixes."""
        gold = self._gold
        offsets: dict[str, int] = {}
        for case in gold.read_cases():
            offsets.setdefault(case.path, gold.row_by_id[case.id])
        return {PurePath(path).name.partition(".")[0]: row for path, row in offsets.items()}

    def _resolve_choices(self, samples: list[_Sample]) -> ChoiceResolver | None:
        """Set `question` on each multiple-choice sample, and return the resolver."""
        choice_samples = [
            (sample, choice) for sample in samples if (choice := sample.logged.choice)
        ]
        if not (choice_samples and self._single_reference):
            return None
        row_by_id = self._gold.row_by_id
        if self._uses_row_ids and self._benchmark.id != ROW:
            row_by_id = {str(row + 1): row for row in range(len(self._gold))}
        rows = CaseIdIndex(row_by_id, exact=False).find_rows(
            [as_text(sample.id) for sample, _ in choice_samples]
        )
        choices = [(choice, row) for (_, choice), row in zip(choice_samples, rows, strict=True)]
        resolver = ChoiceResolver(
            choices, self._gold, self._single_reference, self._benchmark.choices
        )
        for (sample, _), question in zip(choice_samples, resolver.questions, strict=True):
            sample.question = question
        return resolver

    def _get_answer_fields(self, sample: _Sample, resolver: ChoiceResolver | None) -> Data:
        """Return the log's answer or failure, or `{}` if benchrun must extract the answer."""
        logged = sample.logged
        question = sample.question
        if logged.failure:
            return {UNANSWERED: logged.failure}
        if not self._single_reference:
            if logged.reply is None:
                return {UNANSWERED: "it ranks options, and this benchmark needs a reply"}
            return {}
        # With shuffled options, the reply's letters differ from gold's, so it cannot be parsed.
        is_readable = logged.reply is not None and not (question and question.is_shuffled)
        if self._has_custom_extraction and is_readable:
            return {}
        answer = self._single_reference.answer
        if logged.rejection:
            return {UNANSWERED: logged.rejection}
        if resolver and question and question.choice.picked:
            picked = resolver.get_names(question, question.choice.picked)
            if answer.kind == "list":
                return {answer.field: picked}
            if len(picked) > 1:
                return {answer.field: ", ".join(map(as_text, picked))}
            return {answer.field: picked[0]}
        if logged.extracted:
            return {answer.field: logged.extracted}
        return {}

    def _get_target(self, sample: _Sample, resolver: ChoiceResolver | None) -> Any:
        """Return the log's target in the notation of the answer that is scored."""
        logged = sample.logged
        question = sample.question
        if not self._single_reference:
            return None
        if not (resolver and question):
            return logged.target
        if question.is_shuffled and not (question.choice.picked or logged.rejection):
            return logged.target  # the reply's letter is not mapped either
        return resolver.get_names(question, question.choice.right)


def _select_last_attempts(samples: list[_Sample]) -> tuple[list[_Sample], list[Finding]]:
    """Return the samples of each task's last attempt, and a note for each superseded log."""
    attempts = {sample.logged.attempt for sample in samples if sample.logged.attempt}
    last_attempt_by_task = dict(sorted(attempts))  # a later attempt overwrites an earlier one
    superseded_attempts = attempts - last_attempt_by_task.items()
    superseded_paths = {
        sample.path for sample in samples if sample.logged.attempt in superseded_attempts
    }
    message = "not read, because another log is a retry of the same task"
    notes = [_make_log_finding("note", message, path) for path in sorted(superseded_paths)]
    return [sample for sample in samples if sample.logged.attempt not in superseded_attempts], notes


def _drop_invalidated(samples: list[_Sample]) -> tuple[list[_Sample], list[Finding]]:
    """Return the samples that are not invalidated, and a warning that counts the others."""
    invalidated = [sample for sample in samples if sample.logged.invalidated]
    if not invalidated:
        return samples, []
    case_ids = dict.fromkeys(as_text(sample.id) for sample in invalidated)
    message = (
        f"{len(invalidated):,} of {counted(len(samples), 'sample')} are marked as invalidated, so "
        f"they are left out and count as missing: {listing(case_ids, 5)}; run them again"
    )
    check = "predictions.invalidated"
    path = invalidated[0].path
    if len(invalidated) == len(samples):
        raise make_file_error(check, message, path)
    warning = Finding(check=check, severity="warning", message=message, path=path)
    return [sample for sample in samples if not sample.logged.invalidated], [warning]


def _match_shard(task: str, shards: Iterable[str]) -> str:
    """Return the longest shard name that `task` ends with, or an empty string."""
    matches = [name for name in shards if f"_{task}".endswith(f"_{name}")]
    return max(matches, key=len, default="")


def _make_log_finding(severity: Severity, message: str, path: str) -> Finding:
    return Finding(check="predictions.log", severity=severity, message=message, path=path)
