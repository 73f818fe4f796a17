"""Match each row of a run to its request, and build one prediction per case.

A run has one row per request, but benchrun scores cases, and a case has several requests.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import benchrun
from benchrun import counted, listing, show
from benchrun_medbench.expected_requests import KEY_FIELDS, ExpectedRequests, RequestKey
from benchrun_medbench.layout import LOCATIONS_KEY, VARIANTS, Data
from benchrun_medbench.messages import make_error
from benchrun_medbench.release import Release
from benchrun_medbench.responses import SCORED_FIELDS, extract_answer, extract_model
from benchrun_medbench.run_logs import RunLog, find_logs

LoadedItem = benchrun.Record | benchrun.Finding


class _Response(NamedTuple):
    answer: Data
    path: str
    line: int | None


def load_predictions(
    source: benchrun.Source, release: Release, context: benchrun.Context
) -> Iterator[LoadedItem]:
    collector = _ResponseCollector(source, release, context)
    for log in find_logs(source):
        yield from collector.read_log(log)
    yield from collector.check_run()
    yield from collector.build_predictions()


class _ResponseCollector:
    """Collects the responses of one run, from one file or from several logs."""

    def __init__(
        self, source: benchrun.Source, release: Release, context: benchrun.Context
    ) -> None:
        self._source = source
        self._manifest = release.manifest.file
        self._expected = ExpectedRequests(release, context)
        self._rejects_unanswered = context.options["unanswered"] == "refuse"
        self._responses: dict[RequestKey, _Response] = {}
        # The second and later responses to a request, in a single file of predictions.
        self._duplicates: dict[RequestKey, list[_Response]] = defaultdict(list)
        # Malformed rows whose request could still be identified.
        self._malformed: dict[RequestKey, _Response] = {}
        # The first location of each model name, and of each request that is not in the release.
        self._models: dict[str, tuple[str, int | None]] = {}
        self._unknown: dict[RequestKey, str] = {}
        self._field_names: set[str] = set()
        self._out_of_scope_row_count = 0
        self._has_rows_beyond_limit = False
        self._has_row_errors = False

    def read_log(self, log: RunLog) -> Iterator[LoadedItem]:
        """Collect a log's rows. Yield findings, and the records that benchrun should reject."""
        yield from self._check_config(log)
        keys_to_score = self._expected.keys_to_score
        for row in log.read_rows():
            if isinstance(row, benchrun.Finding):
                yield row
                continue
            # Fast path: nearly every row has a complete and exact key, which needs one lookup.
            get_field = row.data.get
            dataset = get_field("dataset")
            variant = get_field("variant")
            request_id = get_field("id")
            key = None
            if type(dataset) is type(variant) is type(request_id) is str and request_id.strip():
                key = keys_to_score.get((dataset, variant, request_id))
            items: Sequence[LoadedItem]
            if key and not row.problem:
                items = self._add_response(key, row, log)
            else:
                items = self._resolve_row(row, log)
            for item in items:
                self._has_row_errors |= isinstance(item, benchrun.Finding)
                yield item

    def check_run(self) -> Iterator[benchrun.Finding]:
        """Yield findings about the run as a whole. Call this after reading every log."""
        name = self._source.name
        if len(self._models) > 1:
            models = sorted(self._models)
            message = f"the run mixes models {listing(map(show, models))}; score each separately"
            yield make_error("predictions.models", message, *self._models[models[-1]])
        if self._out_of_scope_row_count:
            rows = counted(self._out_of_scope_row_count, "row")
            message = f"{rows} outside the declared scope not scored"
            yield replace(make_error("predictions.scope", message, name), severity="note")
        if self._has_row_errors:
            return  # the findings below would only be consequences of the row errors
        if not self._responses:
            message = f"the run answers no request. {self._explain_unmatched_rows()}"
            yield make_error("predictions.ids", message, name)
        elif self._field_names.isdisjoint(SCORED_FIELDS):
            message = (
                'no row has "response", "choice" or "noul"; found '
                f"{listing(sorted(self._field_names))}. Rename the field"
            )
            yield make_error("predictions.fields", message, name)
        elif not self._duplicates and not any(
            response.answer for response in self._responses.values()
        ):
            message = (
                f"this is a blank template: none of its {counted(len(self._responses), 'row')} "
                "has an answer. Fill in each choice and noul"
            )
            yield make_error("predictions.blank", message, name)
        elif self._rejects_unanswered:
            yield from self._check_missing_variants()

    def build_predictions(self) -> Iterator[benchrun.Record]:
        """Yield one prediction per case, in gold's order."""
        for (dataset, parent), keys in self._expected.cases.items():
            case_id = f"{dataset}/{parent}"
            first_responses = {}
            for key in keys:
                response = self._responses.pop(key, None) or self._malformed.get(key)
                if response:
                    first_responses[key] = response
            last_duplicates = {
                key: self._duplicates[key][-1] for key in keys if key in self._duplicates
            }
            if last_duplicates:
                # Yield the case twice, so that benchrun rejects it or applies `--duplicates`.
                key = next(iter(last_duplicates))
                yield self._make_prediction(case_id, first_responses, first_responses[key].line)
                yield self._make_prediction(
                    case_id, first_responses | last_duplicates, last_duplicates[key].line
                )
            elif first_responses or self._rejects_unanswered:
                # Also yield a case without responses, so that scoring fails. Otherwise benchrun
                # would treat it as missing and score it as wrong.
                yield self._make_prediction(case_id, first_responses, None)

    def _make_prediction(
        self, case_id: str, responses: dict[RequestKey, _Response], line: int | None
    ) -> benchrun.Record:
        data = {
            "id": case_id,
            "model": next(iter(self._models), None),
            "responses": [
                {"variant": variant, "id": request_id, **response.answer}
                for (_, variant, request_id), response in responses.items()
            ],
            LOCATIONS_KEY: {
                "source": self._source.name,
                "unknown_request": self._first_unknown_request,
                "responses": [(response.path, response.line) for response in responses.values()],
            },
        }
        first_response = next(iter(responses.values()), _Response({}, self._source.name, None))
        return benchrun.Record(data, first_response.path, line or first_response.line)

    @cached_property
    def _first_unknown_request(self) -> str | None:
        """A hint for a missing response: its row may exist under a misspelled id."""
        if not self._unknown:
            return None
        key = min(self._unknown)
        return f"{self._unknown[key]} names the unknown request {show('/'.join(key), 200)}"

    def _resolve_row(self, row: benchrun.Record, log: RunLog) -> Sequence[LoadedItem]:
        """Handle a row that is malformed, abbreviated, misspelled or outside the scope."""
        expected = self._expected
        key = expected.resolve_key(row.data, log.path_fields)
        dataset, variant, request_id = key
        if key in expected.hashes and key not in expected.keys_to_score:
            self._has_rows_beyond_limit = True
            return []
        if row.problem or not request_id:
            problem = row.problem or 'no text or number in the id field "id"'
            self._field_names.update(row.data)
            if key in expected.hashes:
                self._malformed[key] = _Response({"problem": problem}, row.path, row.line)
            return [benchrun.Record({}, row.path, row.line, problem)]
        missing_fields = [field for field, name in zip(KEY_FIELDS, key, strict=True) if not name]
        if missing_fields:
            fields = " or ".join(map(show, missing_fields))
            message = f"the row has no {fields}, and the scope has several"
            return [row.finding("predictions.ids", "error", message)]
        if key in expected.hashes:
            return self._add_response(key, row, log)
        if expected.is_out_of_scope(key):
            self._out_of_scope_row_count += 1
            return []
        # No case has this id, so benchrun reports the row as it does any unknown prediction.
        self._unknown.setdefault(key, f"{row.path}:{row.line}")
        data = {"id": f"{dataset}/{request_id} ({variant})", "responses": []}
        return [benchrun.Record(data, row.path, row.line)]

    def _add_response(
        self, key: RequestKey, row: benchrun.Record, log: RunLog
    ) -> Sequence[benchrun.Finding]:
        """Store `row` as the response to the request `key`, and return any findings about it."""
        findings = []
        self._field_names.update(row.data)
        if row.data.get("request_sha256") not in (None, self._expected.hashes[key]):
            message = (
                f"request_sha256 does not match {show('/'.join(key), 200)} in this release; "
                "score the run against the release that it was made from"
            )
            findings.append(row.finding("predictions.request_sha256", "error", message))
        run_hash = log.config.get("run_hash")
        if run_hash and row.data.get("run_hash") not in (None, run_hash):
            message = "run_hash does not match the run's config; the row is from another run"
            findings.append(row.finding("predictions.models", "error", message))
        if (model := extract_model(row)) and model not in self._models:
            self._models[model] = (row.path, row.line)
        response = _Response(extract_answer(row, key[1]), row.path, row.line)
        previous = self._responses.get(key)
        if previous and previous.path != response.path:
            message = f"duplicate of {previous.path}:{previous.line}; remove one of the responses"
            findings.append(row.finding("predictions.duplicate", "error", message))
        elif previous and log.file is self._source:
            self._duplicates[key].append(response)
        else:
            self._responses[key] = response  # runners log retries; use the last event
        return findings

    def _check_config(self, log: RunLog) -> Iterator[benchrun.Finding]:
        model = log.config.get("expected_response_model") or log.config.get("model_name")
        if isinstance(model, str):
            self._models.setdefault(model, (self._source.name, None))
        if log.config.get("manifest_sha256") not in (None, benchrun.sha256(self._manifest)):
            # Only a warning, because each request's hash is checked as well.
            message = f"the run was made with a manifest other than {self._manifest.name}"
            finding = make_error("predictions.manifest", message, self._source.name)
            yield replace(finding, severity="warning")

    def _explain_unmatched_rows(self) -> str:
        """Return the most likely reason that rows match no request to score."""
        if self._unknown:
            unknown_key = min(self._unknown)
            nearest_key = max(
                self._expected.hashes,
                key=lambda key: (key[0] == unknown_key[0], key[1] == unknown_key[1]),
            )
            return (
                f"The release lacks the dataset, variant and id of "
                f"{counted(len(self._unknown), 'row')}, such as {show(unknown_key, 200)}; it has "
                f"{show(nearest_key, 200)}"
            )
        if self._has_rows_beyond_limit:
            return "The rows are for cases beyond --limit or outside --sample"
        if self._out_of_scope_row_count:
            return "All rows are outside the declared scope"
        if not self._field_names:
            return "The file has no readable row; check the step that wrote it"
        return f'Each row needs an "id"; found {listing(sorted(self._field_names))}'

    def _check_missing_variants(self) -> Iterator[benchrun.Finding]:
        """Yield one finding for each dataset variant that has no responses.

        Scoring would otherwise report each of its requests separately.
        """
        if len(self._responses) == len(self._expected.keys_to_score):
            return
        name = self._source.name
        answered = {key[:2] for key in self._responses}
        counts = self._expected.count_requests_to_score()
        missing = [pair for pair in counts if pair not in answered]
        if not missing:
            return
        for dataset, variant in missing:
            requests = counted(counts[dataset, variant], "request")
            message = f"{dataset}/{variant}: no response to its {requests}"
            yield make_error("responses.missing", message, name)
        options = _suggest_scope_options(list(counts), answered)
        message = (
            f"run the missing requests; or declare a smaller scope with {options}; "
            "or depart from the protocol with --set unanswered=wrong"
        )
        yield make_error("responses.scope", message, name)
        if self._unknown:
            yield make_error("predictions.unknown", self._explain_unmatched_rows(), name)


def _suggest_scope_options(expected: list[tuple[str, str]], answered: set[tuple[str, str]]) -> str:
    """Return the options that restrict the `expected` datasets and variants to those answered."""
    answered_datasets = {dataset for dataset, _ in answered}
    answered_variants = {variant for _, variant in answered}
    all_datasets = list(dict.fromkeys(dataset for dataset, _ in expected))
    datasets = [dataset for dataset in all_datasets if dataset in answered_datasets]
    incomplete = {variant for dataset, variant in set(expected) - answered if dataset in datasets}
    options = []
    if datasets != all_datasets:
        options.append(f"--set datasets={','.join(datasets)}")
    if incomplete:
        variants = [variant for variant in VARIANTS if variant in answered_variants - incomplete]
        options.append(f"--set variants={','.join(variants) or 'NAMES'}")
    return " ".join(options)
